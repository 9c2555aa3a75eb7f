"""Records: the species in each visit, once decisions are applied."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from retrieval.decisions.cover_scale import braun_blanquet
from retrieval.decisions.review import Item, Review, Reviews
from retrieval.decisions.taxonomy import Taxon
from retrieval.results.photo import Photo
from retrieval.results.visits import Grain, Visit, visits_of
from retrieval.survey.survey import Survey

# From the weakest word to the strongest.
_IDENTIFIED_BY = {
    "pending": "machine",
    "disputed": "disputed",
    "added": "person",
    "accepted": "machine, confirmed by a person",
}
ALL_PLANTS = "All plants"
_LEAST_CHANGE = 0.1  # in points of cover, that is worth offering


@dataclass(frozen=True)
class CoverFigure:
    percent: float
    cover_class: str
    source: str  # "person", "machine, from marks" or "machine, from tiles"; several if its photos differ


@dataclass(frozen=True)
class Record:
    taxon: Taxon  # under the checklist's accepted name
    index_taxon: Taxon
    identified_by: str
    reviewer: str
    reviewed_at: str
    score: float | None
    cover: CoverFigure | None

    @property
    def is_reviewed(self) -> bool:
        return self.identified_by not in ("machine", "disputed")


@dataclass(frozen=True)
class Releve:
    """A visit and its records."""

    visit: Visit  # its photos are as people see them, with their maps under the decisions
    records: list[Record]
    is_finished: bool

    @property
    def total_cover(self) -> float | None:
        return area_mean([(photo, photo.cover.total_cover) for photo in self.visit.photos if photo.cover])

    @property
    def other_cover(self) -> dict[str, float]:
        """What is no species: each background, and the unnamed plants and ground."""
        mapped = [
            (photo, {share.name: share.percent for share in photo.cover.shares() if share.kind != "species"})
            for photo in self.visit.photos
            if photo.cover
        ]
        names = dict.fromkeys(name for _, percents in mapped for name in percents)
        return {name: area_mean([(photo, percents.get(name, 0)) for photo, percents in mapped]) or 0 for name in names}

    def field_estimate(self, record: Record) -> float | None:
        """The percent that a field sheet would give the species, if sheets have taught the map."""
        name = record.index_taxon.name
        estimates = ((photo, photo.cover.field_estimates) for photo in self.visit.photos if photo.cover)
        return area_mean([(photo, of_photo[name]) for photo, of_photo in estimates if name in of_photo])

    @property
    def bare_ground(self) -> float | None:
        return None if self.total_cover is None else round(100 - self.total_cover, 2)


class Change(NamedTuple):
    """What the latest scoring would make of a species in a finished photo. None is absent, and 0 has no figure."""

    name: str
    before: float | None
    after: float | None


def releves(survey: Survey, reviews: Reviews, by: Grain = "visit", reviewed_only: bool = False) -> list[Releve]:
    """A visit is whole or left out: it waits for any photo that is not yet scored or is hidden.

    Photos that failed say nothing about what grows there, so a visit with no other photo is left out too.
    """
    found = []
    for visit in visits_of(survey.plots, by):
        visit_reviews = [reviews[photo] for photo in visit.photos if photo.status != "failed"]
        is_finished = all(review.is_complete for review in visit_reviews)
        if (
            visit_reviews
            and all(review.photo.is_scored for review in visit_reviews)
            and (is_finished or not reviewed_only)
        ):
            shown = [reviews[photo].photo.model_copy(update={"cover": reviews[photo].cover}) for photo in visit.photos]
            found.append(Releve(replace(visit, photos=shown), _records(visit_reviews), is_finished))
    return found


def _records(reviews: Sequence[Review]) -> list[Record]:
    """A species is in a visit if it is in any of its photos."""
    taxonomy, covers = reviews[0].taxonomy, list(map(photo_cover, reviews))
    by_species: dict[str, list[list[Item]]] = defaultdict(lambda: [[] for _ in reviews])
    for number, review in enumerate(reviews):
        for item in review.items:
            if item.is_present:
                by_species[taxonomy.published(item.taxon).key][number].append(item)
    records = []
    for by_photo in by_species.values():
        items = [item for photo_items in by_photo for item in photo_items]
        best = max(items, key=lambda item: list(_IDENTIFIED_BY).index(item.state))
        # A photo that lacks the species counts as 0. One that holds it, and has no figure, can't say.
        figures = [
            (review.photo, [cover[item.taxon.key] for item in photo_items if item.taxon.key in cover])
            for review, cover, photo_items in zip(reviews, covers, by_photo, strict=True)
            if not photo_items or any(item.taxon.key in cover for item in photo_items)
        ]
        records.append(
            Record(
                taxon=taxonomy.published(best.taxon),
                index_taxon=best.taxon,
                identified_by=_IDENTIFIED_BY[best.state],
                reviewer=best.decision.reviewer if best.decision else "",
                reviewed_at=best.decision.time if best.decision else "",
                score=max(
                    (scored.finding.score for scored in items if scored.finding and scored.state != "added"),
                    default=None,
                ),
                cover=_averaged(figures),
            )
        )
    return records


def photo_cover(review: Review) -> dict[str, CoverFigure]:
    """Of the species that are present, by name key. A person's figure wins over the machine's."""
    machine = {
        Taxon(share.name).key: CoverFigure(share.percent, braun_blanquet(share.percent), f"machine, from {share.basis}")
        for share in (review.cover.shares() if review.cover else ())
        if share.kind == "species"
    }
    typed = {
        key: CoverFigure(typed.percent, typed.class_in("braun-blanquet"), "person")
        for key, typed in review.typed_cover.items()
    }
    return {
        item.taxon.key: figure
        for item in review.items
        if item.is_present and (figure := (machine | typed).get(item.taxon.key))
    }


def offered_changes(review: Review) -> list[Change]:
    """How a finished photo's figures would change if the latest were taken, the largest change first."""

    def figures(version: Review) -> dict[str, float]:
        covers = {key: figure.percent for key, figure in photo_cover(version).items()}
        total = {ALL_PLANTS: version.cover.total_cover} if version.cover else {}
        return {item.name: covers.get(item.taxon.key, 0) for item in version.items if item.is_present} | total

    if review.offered is review or review.is_hidden:
        return []
    before, after = figures(review), figures(review.offered)
    changes = [Change(name, before.get(name), after.get(name)) for name in before | after]
    sizes = {
        change: 100 if change.before is None or change.after is None else abs(change.after - change.before)
        for change in changes
    }
    return sorted((change for change in changes if sizes[change] >= _LEAST_CHANGE), key=lambda change: -sizes[change])


def area_mean(percents: Sequence[tuple[Photo, float]]) -> float | None:
    """Each photo weighs as much as its area, if the plot sheet gives them all one."""
    areas = [photo.area or 0 for photo, _ in percents]
    return round(fmean([percent for _, percent in percents], areas if all(areas) else None), 2) if percents else None


def _averaged(by_photo: Sequence[tuple[Photo, Sequence[CoverFigure]]]) -> CoverFigure | None:
    if not (figures := {figure for _, photo_figures in by_photo for figure in photo_figures}):
        return None
    if len(figures) == 1 and all(len(photo_figures) == 1 for _, photo_figures in by_photo):
        return figures.pop()
    percent = (
        area_mean([(photo, sum(figure.percent for figure in photo_figures)) for photo, photo_figures in by_photo]) or 0
    )
    return CoverFigure(percent, braun_blanquet(percent), "; ".join(sorted({figure.source for figure in figures})))
