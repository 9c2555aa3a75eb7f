"""How near a survey's species list is to being complete."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from retrieval.decisions.review import Answer, Review, Reviews
from retrieval.questions.candidates import threshold_of, uncertainty
from retrieval.survey.survey import Survey

_FEWEST_ANSWERS = 20
_DOUBTFUL = 0.5  # a record is doubtful if its odds are within a factor of two of the threshold's


@dataclass(frozen=True)
class Completeness:
    """A species is met once a person has confirmed it in some photo, by an answer or in any other way.

    Attributes:
        curve: The number of species met after each answer.
        met: Their names.
        unmet: An estimate of how many more the photos show, or None while there are too few answers to tell.
        unconfirmed: The species that the machine reports, and that nobody has confirmed anywhere.
        doubtful: How many records and suggestions lie near the threshold, with no decision on them.
        never_seen: The checklist's species that are neither met nor reported.
    """

    curve: list[int]
    met: list[str]
    unmet: float | None
    unconfirmed: list[str]
    doubtful: int
    never_seen: list[str]

    def __repr__(self) -> str:
        unmet = "" if self.unmet is None else f", about {self.unmet:.0f} unmet"
        return (
            f"<Completeness: {len(self.curve):,} answers, {len(self.met):,} species met{unmet}, "
            f"{self.doubtful:,} doubtful records>"
        )


def completeness(survey: Survey, reviews: Reviews) -> Completeness:
    """Photos that await a blind list take no part."""
    shown = [review for photo in survey.plots if (review := reviews[photo]).photo.is_scored]
    answers = [(answer, review) for review in shown for answer in review.answers]
    answers.sort(key=lambda pair: pair[0].clock)
    records = [_record_of(answer, review) for answer, review in answers]
    confirmed = {(review.latest.quadrat_id, verdict.name) for review in shown for verdict in review.present}
    listed_in = ((review, review.field_list) for review in shown)
    confirmed |= {(review.latest.quadrat_id, name) for review, said in listed_in if said for name in said.names}
    met = {name for _, name in confirmed}

    seen = met - {record[1] for record in records if record}  # without any question
    curve = []
    for record in records:
        seen |= {record[1]} if record else set()
        curve.append(len(seen))

    threshold = threshold_of(survey.checked_recipe())
    undecided = [item for review in shown for item in review.items if item.finding and not item.decision]
    reported = {item.name for item in undecided if item.is_present}
    open_items = (item for review in shown if not review.finished for item in review.items if not item.decision)
    doubtful = sum(uncertainty(item.finding.score, threshold) >= _DOUBTFUL for item in open_items if item.finding)

    listed = [*survey.checklist.species, *survey.checklist.missing] if survey.checklist else []
    on_record = set(map(reviews.taxonomy.key, met | reported))
    never_seen = sorted(name for name in listed if reviews.taxonomy.typed(name).key not in on_record)
    unmet = estimate_unmet(records, confirmed)
    return Completeness(curve, sorted(met), unmet, sorted(reported - met), doubtful, never_seen)


def _record_of(answer: Answer, review: Review) -> tuple[str, str] | None:
    """The photo and the species, if the answer names one."""
    return (review.latest.quadrat_id, answer.mark.name) if answer.mark and not answer.mark.background else None


def estimate_unmet(records: Sequence[tuple[str, str] | None], confirmed: set[tuple[str, str]]) -> float | None:
    """The estimator of Chao and Lin (2012) for sampling without replacement.

    Args:
        records: For each answer in order, its photo and species, or None if it names no species.
        confirmed: Every photo and species that a person has confirmed.
    """
    if len(records) < _FEWEST_ANSWERS:
        return None
    photo_counts = Counter(Counter(name for _, name in confirmed).values())
    singletons, doubletons = photo_counts[1], photo_counts[2]
    recent = len(records) // 3
    new_records = set(records[-recent:]) - set(records[:-recent]) - {None}
    share_left = (len(new_records) + 0.5) / (recent + 1)
    return singletons**2 / (2 * (doubletons + 1) + singletons * (1 - share_left) / share_left)
