"""The methods paragraph of a paper, written from a survey."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from retrieval.base.words import counted
from retrieval.estimation.summary import Summariser
from retrieval.evaluation.summary import with_interval
from retrieval.index.manifest import HEAD
from retrieval.index.snapshot import Snapshot
from retrieval.survey.records import releves
from retrieval.survey.review import Reviews
from retrieval.survey.survey import Survey

_MOST_LISTED = 4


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
    if taught := sum(
        any(reviews[one].field_list or reviews[one].finished_list for one in visit.photos) for visit in survey.visits
    ):
        sentences.append(
            f"Each species' scores were then shifted as learned from the species lists of {counted(taught, 'visit')}, "
            "always without a visit's own list, so that any comparison with those lists is a cross-validation."
        )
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
    return " ".join([*sentences, *_error_rates(metrics, pool, total), *_points(survey, reviews)])


def _points(survey: Survey, reviews: Reviews) -> list[str]:
    """The design, the points, the map's bias, and which names were confused."""
    if not any(reviews[photo].latest.cover for photo in survey.plots):
        return []
    summariser = Summariser(survey, reviews)
    intervals = "Intervals are 95% t intervals with plots as replicates, paired by plot for changes."
    if not (tally := summariser.tally).named:
        return ["Mean cover was taken from the automatic maps, whose error was not measured.", intervals]
    sentences = []
    if drawn := tally.named - tally.imported:
        sentences.append(
            f"A person who could not see the map named {counted(drawn, 'point')}, drawn at random in "
            f"{counted(tally.rounds, 'round')} with known probabilities that were higher where the map was unsure. "
            "Each round's map and probabilities were fixed before its points were named."
        )
    if tally.imported:
        sentences.append(
            f"{counted(tally.imported, 'point')} that had been placed at random or on a grid in another program were "
            "each compared with a map learned without the points of their own plot."
        )
    sentences.append(
        "Mean cover was estimated as the map's mean plus its errors at the points, weighted by their inverse "
        "probabilities (a model-assisted estimator), which is unbiased however poor the map."
    )
    if left_out := tally.untold + tally.skipped:
        sentences.append(
            f"A further {counted(left_out, 'point')} could not be named or were skipped, and were left out."
        )
    rows = [row for row in summariser.means([]).rows if row["margin"] is not None]
    if biases := [
        f"{row['map_cover'] - row['cover']:+.1f} ± {row['margin']:.1f} for {row['species']}"
        for row in rows[:_MOST_LISTED]
    ]:
        sentences.append(f"Uncorrected, the final map's bias in percentage points was {', '.join(biases)}.")
    wrong = [(pair, count) for pair, count in tally.confusions().most_common() if pair[0] != pair[1]]
    if mistakes := [f"{said} for {named} ({count})" for (named, said), count in wrong[:_MOST_LISTED]]:
        sentences.append(f"At the points, the map's commonest mistakes were to give {', '.join(mistakes)}.")
    return [*sentences, intervals, "None is narrower than the 95% error of measuring."]


def _references(survey: Survey) -> str:
    snapshot, recipe = Snapshot.open(Path(survey.index)), survey.checked_recipe()
    marks = sum(int(segment.is_mark.sum()) for segment in snapshot.segments())
    photos = sum(segment.entry.rows for segment in snapshot.segments()) - marks
    sources = [counted(photos, "reference photograph")] if photos else []
    sources += [f"{counted(marks, 'mark')} on quadrat photographs"] if marks else []
    sources += ["the model's own classifier"] if HEAD in snapshot.manifest.learned else []
    threshold = f", reporting species from a score of {recipe.threshold}" if recipe.threshold is not None else ""
    return (
        f"Square tiles of each photograph were compared with {snapshot.manifest.species:,} species, known from "
        f'{" and ".join(sources) or "no references"}, under the recipe "{recipe.description}"{threshold}.'
    )


def _error_rates(metrics: dict[str, Any] | None, drawn_among: int, visits: int) -> list[str]:
    if metrics is None or metrics["truth"] == "review":
        return ["The accuracy of the automatic identifications was not measured independently."]
    lists = f"species lists made without the machine for {counted(metrics['plots'], 'visit')}"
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
