"""The methods paragraph of a paper, written from a survey."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from retrieval.base.words import counted
from retrieval.evaluation.summary import with_interval
from retrieval.index.manifest import HEAD
from retrieval.index.snapshot import Snapshot
from retrieval.survey.records import releves
from retrieval.survey.survey import Survey


def methods_paragraph(survey: Survey, metrics: dict[str, Any] | None = None) -> str:
    """What was done, in the past tense. `metrics` are those that `evaluate` gave for this survey."""
    reviews, scored = survey.reviews(), [photo for photo in survey.plots if photo.is_scored]
    visits, total = releves(survey, reviews), sum(any(photo.is_scored for photo in one.photos) for one in survey.visits)
    sentences = [
        f"Plants in {counted(len(scored), 'photograph')} of {counted(total, 'visit')} were identified with "
        f"quadrat-retrieval {version('quadrat-retrieval')}, using the image model {survey.model_name} at "
        f"{survey.model['image_size']} pixels (weights {survey.model['weights_hash'][:8]}).",
        _references(survey),
    ]
    if survey.checklist:
        sentences.append("Results were limited to a local checklist, and to other species that a person confirmed.")
    if any(photo.cover for photo in scored):
        sentences.append(
            "Cover was estimated as seen from above, and averaged by area over the photographs of a visit."
        )
    if typed := sum(len(reviews[photo].typed_cover) for photo in scored):
        sentences.append(f"A person's own estimate of cover was used in {counted(typed, 'case')}.")
    finished = sum(one.is_finished for one in visits)
    listed = sum(not one.is_finished and reviews[one.visit.photos[0]].blind_list is not None for one in visits)
    ways = [f"every finding in {finished:,}"] * bool(finished) + [f"by a list made blind in {listed:,}"] * bool(listed)
    sentences.append(f"A person checked {finished + listed:,} of the visits{': ' * bool(ways)}{', and '.join(ways)}.")
    pool = max((reviews[photo].drawn_among for photo in scored), default=0)
    return " ".join([*sentences, *_error_rates(metrics, pool, total)])


def _references(survey: Survey) -> str:
    snapshot, recipe = Snapshot.open(Path(survey.index)), survey.checked_recipe()
    marks = sum(int(segment.is_mark.sum()) for segment in snapshot.segments())
    photos = sum(segment.entry.rows for segment in snapshot.segments()) - marks
    sources = [counted(photos, "reference photograph")] if photos else []
    sources += [f"{counted(marks, 'mark')} drawn on quadrat photographs"] if marks else []
    sources += ["the model's own classifier"] if HEAD in snapshot.manifest.learned else []
    threshold = f", reporting species from a score of {recipe.threshold}" if recipe.threshold is not None else ""
    return (
        f"Square tiles of each photograph were compared with {snapshot.manifest.species:,} species, known from "
        f'{" and ".join(sources) or "no references"}, under the recipe "{recipe.description}"{threshold}.'
    )


def _error_rates(metrics: dict[str, Any] | None, drawn_among: int, visits: int) -> list[str]:
    if metrics is None or metrics["truth"] == "review":
        return ["The accuracy of the automatic identifications was not measured independently."]
    lists = f"independent species lists for {counted(metrics['plots'], 'visit')}"
    if metrics["truth"] == "blind":
        among = f" from the {drawn_among:,} whose results nobody had seen" if drawn_among < visits else ""
        lists = (
            "lists made from the photographs without seeing the results, for "
            f"{counted(metrics['plots'], 'visit')} drawn at random{among}"
        )
    sentences = [
        f"Against {lists}, the automatic identifications, uncorrected, had a precision of "
        f"{with_interval(metrics, 'precision')} and a recall of {with_interval(metrics, 'recall')}, with 95% Wilson "
        "intervals adjusted for clustering by visit."
    ]
    if cover := metrics["cover"]:
        sentences.append(
            f"Cover differed from those lists by {cover['mean_error']:.1f} percentage points on average, over "
            f"{counted(cover['records'], 'record')}."
        )
    return sentences
