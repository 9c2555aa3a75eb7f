"""The colour of each name, which is the same in all of a survey's photos, on the page and in its files."""

import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from retrieval.decisions.taxonomy import Taxon, Taxonomy
from retrieval.inputs.names import name_key
from retrieval.results.cover import OUTSIDE, UNNAMED_GROUND, UNNAMED_PLANT, Cover
from retrieval.results.packed import skimmed

if TYPE_CHECKING:
    from retrieval.survey.survey import Survey

FIXED_COLOURS = {OUTSIDE: "#000000", UNNAMED_GROUND: "#4d4038", UNNAMED_PLANT: "#b8e6b0"}
# No green and no brown, so that each stands out on a quadrat. After the first twelve, each is the farthest in Oklab
# from all before it.
_SPECIES_COLOURS = (
    *("#ff2d95", "#1e78ff", "#ff8c00", "#9d3cff", "#00e0e8", "#ffe100", "#f01e1e", "#ffb0d8"),
    *("#9cc4ff", "#2a1fb8", "#ffcf9e", "#00747f", "#78002d", "#964b87", "#e178ff", "#5aa5a5"),
    *("#690087", "#c387a5", "#000078", "#e100e1", "#5a0fff", "#b4002d", "#4b4b87", "#a5ffff"),
    *("#8796ff", "#6978b4", "#a500b4", "#ff6969", "#c35a69", "#c35ab4", "#784bc3", "#005ac3"),
    *("#ffffa5", "#c30078", "#00b4f0", "#ff78c3", "#0000ff", "#3c0078", "#6900c3", "#d2a5ff"),
    *("#871e69", "#003c78", "#ffa587", "#f0b400", "#9669e1", "#784b5a", "#87c3c3", "#ff4be1"),
    *("#8796c3", "#0096d2", "#5a8787", "#695aff", "#c35aff", "#1e4bff", "#966978", "#f06900"),
    *("#e12d69", "#e100a5", "#005a78", "#a5e1ff", "#4b2d96", "#4b3cc3", "#0078c3", "#b487e1"),
)
_BACKGROUND_COLOURS = ("#c9a66b", "#8d99a6", "#7a4a2b", "#e8e0d0", "#a8763e", "#5c6670", "#b8b0a0", "#7d7248")


class _RegionNames(Struct):
    is_plant: bool
    names: tuple[str, ...] = ()


class Palette:
    """A name asks for the colour at its code in the index, which no rename, removal or new species changes.

    If that colour is taken it gets the next free one, so names share a colour only when there are more than colours.
    """

    def __init__(self, survey: "Survey", taxonomy: Taxonomy) -> None:
        self._taxonomy = taxonomy
        self._assigned: dict[str, str] = {}  # by `name_key`
        free = {False: set(_SPECIES_COLOURS), True: set(_BACKGROUND_COLOURS)}
        for name, background, number in self._preferred_colours(survey):
            if free[background] and name_key(name) not in self._assigned:
                colour = next(colour for colour in _starting_at(number, background) if colour in free[background])
                free[background].remove(colour)
                self._assigned[name_key(name)] = colour

    def colour(self, name: str, background: bool = False) -> str:
        if name in FIXED_COLOURS:
            return FIXED_COLOURS[name]
        key = self._taxonomy.key(name)
        return self._assigned.get(key) or _starting_at(zlib.crc32(key.encode()), background)[0]

    def of_map(self, cover: Cover) -> dict[str, str]:
        return {share.name: self.colour(share.name, share.kind == "background") for share in cover.by_region()}

    def _preferred_colours(self, survey: "Survey") -> Iterator[tuple[str, bool, int]]:
        """Each name, whether it is a background, and the number of the colour that it asks for."""
        table = self._taxonomy.species
        indexed = sorted(table, key=lambda species: species.code)
        # An index of thousands would leave no colour for the checklist's species.
        if survey.checklist and len(indexed) > len(_SPECIES_COLOURS):
            indexed = [*filter(None, map(table.find, survey.checklist.species)), *indexed]
        yield from ((species.name, species.background, species.code) for species in indexed)
        # The index may be out of reach, or may not have heard yet of a mark that is on a map already.
        covers = (photo.cover for photo in survey.plots if photo.cover)
        regions = (region for cover in covers for region in skimmed(cover.regions, _RegionNames))
        on_maps = {(name, not region.is_plant) for region in regions for name in region.names[:1]}
        next_code = max((species.code + 1 for species in indexed), default=0)
        for name, background in sorted(on_maps):
            yield self._taxonomy.current(Taxon(name)).name, background, next_code


def _starting_at(number: int, background: bool) -> tuple[str, ...]:
    colours = _BACKGROUND_COLOURS if background else _SPECIES_COLOURS
    start = number % len(colours)
    return colours[start:] + colours[:start]
