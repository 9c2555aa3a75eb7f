"""The last step: a photo's cover, shared among the species that are present. It adds no finding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retrieval.cover.mapper import CoverMap, MarkedSpot
from retrieval.cover.naming import Present
from retrieval.cover.regions import regions_of
from retrieval.cover.sheet_model import SheetReading
from retrieval.cover.unnamed import unnamed_kinds
from retrieval.decisions.kinds import Rejected
from retrieval.decisions.review import Review
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.evidence import Evidence
from retrieval.querying.explaining import rounded
from retrieval.querying.findings import Findings
from retrieval.querying.lessons import Lessons
from retrieval.querying.observing import Observation
from retrieval.results.cover import Cover, encoded_map
from retrieval.results.photo import Finding, Tile
from retrieval.tiling.frame import Corners

_FEWEST_TILES = 64  # a recipe that makes no pass needs one for cover, which would slow a lighter one too much


class Mapped(NamedTuple):
    cover: Cover
    unnamed: list[Tile]  # a place of each kind of unnamed plant, the largest first; its score is that kind's share


def cover_of(
    observation: Observation, lessons: Lessons, evidence: Evidence, found: Findings, review: Review
) -> Mapped | None:
    """`review` is of the photo with these findings. None if the recipe makes no map, or the frame misses it."""
    recipe = lessons.recipe
    tile_count = len(observation.sources(recipe.tiling)[0].boxes)
    if not (
        recipe.tiles.confirm or recipe.boxes or tile_count >= _FEWEST_TILES or lessons.recognisers[0] or lessons.sheets
    ):
        return None
    species = present_species([*found.findings, *found.off_list], review, lessons.ensemble)
    spots = marked_spots(lessons, review)
    if (cover_map := map_photo(observation, lessons, evidence, species, review.frame, spots)) is None:
        return None
    regions, pixels = regions_of(cover_map)
    shown = {name for region in regions for name in region.names}
    cover = Cover(
        regions=regions,
        basis={layer.name: layer.basis for layer in (*cover_map.plants, *cover_map.grounds) if layer.name in shown},
        off_list=[finding.name for finding in found.off_list if finding.name in shown],
        map=encoded_map(pixels),
        overruled=review.overruled,
        field_estimates=_field_estimates(evidence.by_sheets),
    )
    kinds = unnamed_kinds(cover_map, recipe.cover)
    return Mapped(cover, [Tile(box=box, score=rounded(share)) for box, share in kinds])


def _field_estimates(reading: SheetReading | None) -> dict[str, float]:
    return dict(zip(reading.names, reading.field_estimates.round(1).tolist(), strict=True)) if reading else {}


def present_species(findings: Sequence[Finding], review: Review | None, ensemble: Ensemble) -> list[Present]:
    """The findings that nobody has rejected, and the species that a person has seen, at the places where they did."""
    present = {finding.name: [tile.box for tile in finding.tiles] for finding in findings}
    if review and not review.sampled:
        rejected = {key for key, verdict in review.verdicts.items() if isinstance(verdict, Rejected)}
        present = {name: boxes for name, boxes in present.items() if review.taxonomy.key(name) not in rejected}
        found = set(map(review.taxonomy.key, present))
        present |= {seen.name: review.places_of(seen) for seen in review.present if seen.taxon.key not in found}
    return [Present(name, boxes, ensemble.has_photos_of(name)) for name, boxes in present.items()]


def marked_spots(lessons: Lessons, review: Review) -> list[MarkedSpot]:
    ensemble = lessons.ensemble
    return [
        MarkedSpot(ensemble.map_name(mark.name), ensemble.is_plant_on_map(mark.name, mark.background), mark.box)
        for mark in review.marks_with(ensemble.marks_on(review.latest, 0))
    ]


def map_photo(
    observation: Observation,
    lessons: Lessons,
    evidence: Evidence,
    species: Sequence[Present],
    frame: Corners | None,
    spots: Sequence[MarkedSpot],
) -> CoverMap | None:
    """In an ensemble, this is the first index's work. None if nothing of the photo lies inside the frame."""
    surface, ensemble = observation.surface(lessons.recipe.tiling, 0, frame), lessons.ensemble
    if not surface.is_inside.any():
        return None
    # A mark in a table makes no verdict, and its plant is there all the same.
    named = {present.name for present in species}
    marked = {
        spot.name: Present(spot.name, [spot.box], False)
        for spot in spots
        if spot.is_plant and spot.name and spot.name not in named
    }
    backgrounds = []
    for column in np.flatnonzero(~ensemble.is_plant):
        scores = evidence.scores[:, column]
        won = np.flatnonzero((scores > 0) & (scores >= evidence.scores.max(axis=1)))
        if len(won) and ensemble.map_name(name := ensemble.names[column]):
            backgrounds.append(Present(name, [evidence.boxes[row] for row in won[np.argsort(-scores[won])]]))
    by_sheets = evidence.by_sheets and (evidence.by_sheets, lessons.sheet_weights)
    return lessons.mapper.predict_proba(surface, [*species, *marked.values()], backgrounds, spots, by_sheets)
