"""The methods paragraph of a paper, written from a survey."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from retrieval.base.words import counted
from retrieval.decisions.review import Reviews
from retrieval.estimation.covers import Covers
from retrieval.estimation.inventory import Inventory, inventories
from retrieval.estimation.provenance import provenance
from retrieval.estimation.summarising import summarise
from retrieval.estimation.summary import Summary
from retrieval.evaluation.summary import with_interval
from retrieval.survey.survey import Survey


def methods_paragraph(
    survey: Survey,
    metrics: dict[str, Any] | None = None,
    summary: Summary | None = None,
    reviews: Reviews | None = None,
) -> str:
    """What was done, in the past tense.

    `metrics` are those that `evaluate` gave for this survey. `summary` is the result that the paragraph is to go with,
    by default the mean of all photos. `reviews` saves reading the decisions again.
    """
    reviews, scored = reviews or survey.reviews(), [photo for photo in survey.plots if photo.is_scored]
    visits = [[reviews[photo] for photo in visit.photos if photo.status != "failed"] for visit in survey.visits]
    total = sum(any(photo.is_scored for photo in visit.photos) for visit in survey.visits)
    sentences = provenance(survey)
    if taught := sum(any(review.field_list or review.finished_list for review in visit) for visit in visits):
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
    sentences.append(_checking(inventories(survey.plots, reviews)))
    pool = max((reviews[photo].drawn_among for photo in scored), default=0)
    sentences += _error_rates(metrics, pool, total)
    if summary is None and any(reviews[photo].latest.cover for photo in scored):
        summary = summarise(Covers([reviews[photo] for photo in survey.plots]), may_ask=False)
    return " ".join([*sentences, summary.methods] if summary else sentences)


def _checking(visits: Sequence[Inventory]) -> str:
    """It counts the same visits as the summary's column `checked`."""
    counts = Counter(_way_of_checking(visit) for visit in visits if visit.is_checked)
    if not counts:
        return "No visit was checked whole or listed by a person."
    ways = ", and ".join(f"{count:,} {way}" if len(counts) > 1 else way for way, count in counts.most_common())
    return f"A person checked or listed all the species in {counts.total():,} of the visits, {ways}."


def _way_of_checking(visit: Inventory) -> str:
    if all(review.finished and review.is_complete for review in visit.reviews):
        return "by judging every finding"
    return "by a list made in the field" if visit.has_field_list else "by a list made blind"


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
