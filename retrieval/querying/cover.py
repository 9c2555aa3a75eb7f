"""The last step: a photo's map. It adds no finding, but what it shows of marked species is evidence."""

from dataclasses import replace

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.querying.cover_map import SIGHTING_BAR, CoverMap
from retrieval.querying.cover_patterns import FoundTiles, OwnMark
from retrieval.querying.evidence import Evidence
from retrieval.querying.findings import Findings
from retrieval.querying.lessons import Lessons
from retrieval.scoring.marks import MarkRule
from retrieval.scoring.scorers import mark_rule
from retrieval.survey.results import Photo
from retrieval.survey.review import Review
from retrieval.tiling.layouts import Square
from retrieval.tiling.sources import TileSource
from retrieval.tiling.surface import Surface

_TEACHING_TILES = 8  # of each finding, the best
_NEAR_THE_BAR = 0.85  # the bar's distance from a mark, over a window's
_SMALL_MARK = 1 / 16  # of the photo's longer side, which is half a window


def map_photo(photo: Photo, source: TileSource, lessons: Lessons, found: Findings, review: Review) -> CoverMap | None:
    """In an ensemble, cover is the first index's work."""
    if (surface := Surface.of(source)) is None:
        return None
    ensemble, looks, reviewed = lessons.ensemble, lessons.looks, []
    for mark in review.marks:
        known = None if (column := ensemble.column_of(mark.name)) is None else ensemble.species[column]
        reviewed.append(OwnMark(known.name if known else mark.name, not (known or mark).background, mark.box))
    # Those of the review come last and in their order, since the latest on a spot wins.
    own_marks = [*(mark for mark in looks.marks_on(photo) if mark not in reviewed), *reviewed]
    tiles = [*_species_tiles(source, lessons, found), *_ground_tiles(source, lessons)]
    return CoverMap(surface, looks.patterns, own_marks, tiles, looks.examples, review.frame)


def with_stands(
    evidence: Evidence, cover_map: CoverMap, photo: Photo, source: TileSource, lessons: Lessons, found: Findings
) -> Evidence:
    """With the marked species that only the map shows, on the tiles' scale of scores."""
    if not (for_marks := mark_rule(lessons.recipe.score)):
        return evidence
    (rule, at_bar), pooled, stands = for_marks, evidence.pooled.copy(), {}
    settled = {
        *(one.name for one in (*found.findings, *found.off_list)),
        *_unlike_their_marks(lessons, rule, photo, source),
    }
    for name, places in cover_map.sightings():
        column = lessons.ensemble.column_of(name)
        if column is not None and name not in settled and column not in evidence.doubted:
            beyond = [(box, max(cosine - SIGHTING_BAR, 0.001) / (1 - SIGHTING_BAR)) for box, cosine in places]
            stands[column] = [(box, at_bar + (1 - at_bar) * share) for box, share in beyond]
            pooled[column] = stands[column][0][1]
    return replace(evidence, pooled=pooled, stands=stands)


def _species_tiles(source: TileSource, lessons: Lessons, found: Findings) -> list[FoundTiles]:
    grid: dict[Square, Floats] = dict(zip(*source.grid(), strict=True))
    own_species, tiles = lessons.ensemble.index.species, []
    for finding in (*found.findings, *found.off_list):
        column = lessons.ensemble.column_of(finding.species)
        if column is not None and column < len(own_species) and lessons.looks.has_only_marks(own_species[column]):
            continue
        if boxes := [tile.box for tile in finding.tiles[:_TEACHING_TILES]]:
            vectors = np.array([grid[box] if box in grid else source.vectors([box])[0] for box in boxes])
            tiles.append(FoundTiles(finding.name, True, boxes, vectors))
    return tiles


def _ground_tiles(source: TileSource, lessons: Lessons) -> list[FoundTiles]:
    """For each background that is known from photos, the grid's tiles which are most like it."""
    index = lessons.ensemble.index
    grounds = [at for at, one in enumerate(index.species) if one.background and not lessons.looks.has_only_marks(one)]
    if not grounds:
        return []
    boxes, vectors = source.grid()
    nearest = index.whitened.prototype_cosines(index.whitened.transform(vectors)).argmax(axis=1)
    return [
        FoundTiles(index.species[column].name, False, [boxes[row] for row in rows], vectors[rows])
        for column in grounds
        if len(rows := np.flatnonzero(nearest == column))
    ]


def _unlike_their_marks(lessons: Lessons, rule: MarkRule, photo: Photo, source: TileSource) -> list[str]:
    """The marked species that no window of the photo comes near. A few like patches are then only a box's ground.

    Windows can't judge a point or a small box, nor overrule a mark on this very photo.
    """
    if not (index := lessons.ensemble.index).marks:
        return []
    least_side = _SMALL_MARK * max(photo.width, photo.height)
    small = (mark for mark in index.marks if min(mark.box[2] - mark.box[0], mark.box[3] - mark.box[1]) < least_side)
    spared = {
        *(index.snapshot.species[mark.species].name for mark in small),
        *(one.name for one in lessons.looks.marks_on(photo)),
    }
    odds, columns = rule.odds(index.marked, source.windows()[1], source.grid()[1])
    far = (index.species[column].name for column in columns[odds.max(axis=0) < _NEAR_THE_BAR**rule.power].tolist())
    return [name for name in far if name not in spared]
