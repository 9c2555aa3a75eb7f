"""The last step: a photo's cover. It adds no finding."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask, unit
from retrieval.querying.cover_regions import regions_of
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.evidence import Evidence
from retrieval.querying.explaining import rounded
from retrieval.querying.findings import Findings
from retrieval.querying.taught_map import STAND_PATCHES, TaughtMap
from retrieval.scoring.learner import without_style
from retrieval.survey.cover import Basis, Cover, encoded_map
from retrieval.survey.results import Tile
from retrieval.tiling.layouts import Square
from retrieval.tiling.patches import narrowed

# These change what is pointed out, and no figure.
_MOST_UNNAMED, _TRIES, _LEAST_UNNAMED = 4, 5, 0.003
_MOST_NAMES = 120  # of species, and of backgrounds, so that a pixel of the map stays one byte


class Layer(NamedTuple):
    name: str
    basis: Basis
    chances: Floats  # for each patch


class Mapped(NamedTuple):
    cover: Cover
    unnamed: list[Tile]  # a place of each kind of unnamed plant, the largest first; its score is that kind's share


def cover_of(evidence: Evidence, found: Findings, ensemble: Ensemble) -> Mapped | None:
    """Of the species that were found, and every background. None if there is no map, or the frame misses it."""
    if (taught := evidence.taught) is None or not taught.area.any():
        return None
    off_list = [one.name for one in found.off_list]
    tiles = {one.name: [tile.box for tile in one.tiles] for one in (*found.findings, *found.off_list)}
    # A name that the index has yet to take in can't be a finding, and is kept for the mark that made it.
    new = [name for name in taught.named[True].names if name and ensemble.column_of(name) is None]
    taught = _with_pale_plants(
        taught, [boxes for name, boxes in tiles.items() if name not in taught.named[True].names], evidence
    )
    plants = _layers(taught, True, {**tiles, **dict.fromkeys(new, ())}, evidence)
    grounds = _layers(
        taught, False, {**dict.fromkeys(taught.named[False].names, ()), **_grounds(evidence, ensemble)}, evidence
    )
    regions, pixels = regions_of(taught, *([(one.name, one.chances) for one in own] for own in (plants, grounds)))
    shown = {name for region in regions for name in region.names}
    cover = Cover(
        regions=regions,
        basis={layer.name: layer.basis for layer in (*plants, *grounds) if layer.name in shown},
        off_list=[name for name in off_list if name in shown],
        map=encoded_map(pixels),
    )
    return Mapped(cover, _unnamed(taught, plants))


def _layers(taught: TaughtMap, is_plant: bool, tiles: dict[str, Sequence[Square]], evidence: Evidence) -> list[Layer]:
    """A name that the marks show is theirs. Any other takes the places that are like its `tiles` in this photo."""
    named, shares = taught.named[is_plant], taught.shares[is_plant]
    shown = {name: at for at, name in enumerate(named.names) if name in tiles and named.margins[at].max() > 0}
    layers = [Layer(name, "marks", named.chances[at]) for name, at in shown.items()]
    seeds = {name: _seeds(taught, boxes, evidence, shares) for name, boxes in tiles.items() if name not in shown}
    if not (seeds := {name: own for name, own in seeds.items() if own.any()}):
        return layers[:_MOST_NAMES]
    likeness, is_like = _like(taught, list(seeds.values()), shares)
    by_marks = (named.likeness * (named.chances > 0.5)).max(axis=0, initial=0)
    wins = is_like & (likeness >= np.where(is_like, likeness, 0).max(axis=0)) & (likeness > by_marks)
    layers = [layer._replace(chances=layer.chances * ~wins.any(axis=0)) for layer in layers]
    # Where another name wins, a trace is left, which makes this one the runner-up.
    chances = np.where(wins, 1, is_like * likeness * 1e-3).astype(np.float32)
    return [*layers, *(Layer(name, "tiles", own) for name, own in zip(seeds, chances, strict=True))][:_MOST_NAMES]


def _with_pale_plants(taught: TaughtMap, found: Sequence[Sequence[Square]], evidence: Evidence) -> TaughtMap:
    """A species whose best tile was recognised by what has no plant's colour, such as white petals, is plant there."""
    inside, pale = taught.shares[True] + taught.shares[False], np.zeros_like(taught.shares[True])
    for boxes in found:
        seeds = _seeds(taught, boxes[:1], evidence, inside) * taught.shares[False]
        if seeds.sum() > 0.5:
            under = np.max([taught.surface.lattice.under(box) for box in boxes], axis=0)
            pale = np.maximum(pale, under * _like(taught, [seeds], seeds / seeds.max())[1][0])
    return taught.with_pale_plants_at(pale) if pale.any() else taught


def _seeds(taught: TaughtMap, boxes: Sequence[Square], evidence: Evidence, shares: Floats) -> Floats:
    if not (rows := [row for row, box in enumerate(evidence.boxes) if box in boxes]):
        return np.zeros_like(shares)
    return taught.seeds([evidence.boxes[row] for row in rows], narrowed(evidence.vectors[rows]), shares).sum(axis=0)


def _like(taught: TaughtMap, seeds: Sequence[Floats], shares: Floats) -> tuple[Floats, Mask]:
    """Each patch's likeness to each set of seeds, and whether that is enough.

    It is if the patch is at most twice as far off as the seeds are, or nearer to them than to the photo as a whole.
    """
    means = np.stack([taught.surface.mean(own) for own in seeds])
    cosines, own = taught.surface.along(unit(means)), np.linalg.norm(means, axis=1)[:, None, None]
    likeness = without_style(cosines, shares, taught.surface.lattice, taught.settings)
    return likeness, likeness > np.minimum(2 * own - 1, (own + cosines.mean(axis=(1, 2), keepdims=True)) / 2)


def _grounds(evidence: Evidence, ensemble: Ensemble) -> dict[str, Sequence[Square]]:
    """For each background that is known from photos, the tiles which are most like it."""
    index = ensemble.index
    if not (index.has_photos and (columns := np.flatnonzero(~ensemble.is_plant[: len(index.species)]).tolist())):
        return {}
    nearest = index.whitened.prototype_cosines(index.whitened.transform(evidence.vectors)).argmax(axis=1)
    found = {index.species[at].name: [evidence.boxes[row] for row in np.flatnonzero(nearest == at)] for at in columns}
    return {name: boxes for name, boxes in found.items() if boxes}


def _unnamed(taught: TaughtMap, layers: Sequence[Layer]) -> list[Tile]:
    lattice, plants = taught.surface.lattice, taught.shares[True]
    whole = float((plants + taught.shares[False]).sum())

    def kinds(left: Floats) -> Iterator[Tile]:
        for _ in range(_TRIES):
            if left.sum() < _LEAST_UNNAMED * whole:
                return
            density = lattice.smoothed(left, np.ones_like(left), STAND_PATCHES / 4) * (left > 0)
            row, column = np.unravel_index(density.argmax(), left.shape)
            square = lattice.square_around(int(row), int(column), STAND_PATCHES)
            here = lattice.under(square)
            alike = _like(taught, [here * left * density**4], plants)[1][0] | (here > 0)
            # A patch on a plant's edge is like nothing, and goes with its neighbours.
            is_alike = lattice.smoothed(alike.astype(np.float32), np.ones_like(left), 1) > 0.1
            if (share := float(left[is_alike].sum()) / whole) >= _LEAST_UNNAMED:
                yield Tile(box=square, score=rounded(share))
            left = left * ~is_alike

    named = sum((layer.chances for layer in layers), np.zeros_like(plants))
    return sorted(kinds(plants * (named < 0.5)), key=lambda tile: -tile.score)[:_MOST_UNNAMED]
