"""Keeping what a project has learned in its index, so that it teaches new projects."""

import secrets
import string

from retrieval.base.words import counted
from retrieval.building.build import changing
from retrieval.decisions.review import Reviews
from retrieval.index.manifest import LESSONS
from retrieval.querying.analysis import Analyst
from retrieval.querying.carried import ELSEWHERE, Carried, kept_in
from retrieval.querying.ensemble import Ensemble
from retrieval.recognition.labelled import MOST_OF_A_NAME, first_of_each
from retrieval.survey.survey import Survey


def keep_lessons(ensemble: Ensemble, survey: Survey, reviews: Reviews) -> str:
    """They take the place of those that this project kept before. Returns what was kept."""
    lessons = Analyst(ensemble, survey, survey.checked_recipe(), reviews).lessons[-1]
    points = lessons.marks.take(~lessons.marks.is_stored & (lessons.marks.photos != ELSEWHERE))
    points = points.take(first_of_each(points.names, MOST_OF_A_NAME))
    verdicts = lessons.verdicts.take(lessons.verdicts.visits != ELSEWHERE)
    outcomes = [
        (lessons.ensemble.names[outcome.column], *outcome[2:])
        for outcome in lessons.outcomes
        if outcome.visit != ELSEWHERE
    ]
    sheets = lessons.sheets if lessons.sheets and len(lessons.sheets.visits) else None
    photos = sorted(survey.picture_keys())
    carried = Carried(photos, points, verdicts, outcomes, sheets and sheets.for_other_surveys())

    earlier = [kind for kind, kept in kept_in(ensemble.index) if not set(photos).isdisjoint(kept.photos)]
    with changing(ensemble.index.snapshot.root) as update:
        for kind in earlier:
            update.writer.manifest.learned.pop(kind, None)
        update.writer.learn(
            LESSONS + "".join(secrets.choice(string.ascii_lowercase) for _ in range(8)), carried.as_arrays()
        )
    parts = [counted(len(points), "point"), counted(len(verdicts), "judged tile")]
    parts.append(f"how readily to report {len({outcome[0] for outcome in outcomes}):,} species")
    parts += [f"the map from {counted(len(sheets.visits), 'field sheet')}"] if sheets else []
    return f"The index now holds, beside the marks: {', '.join(parts)}. They teach any new project that uses it."
