"""A photo's cover as it is stored: enough, with no index or cache, to draw its map and to apply decisions."""

import base64
import io
import zlib
from collections import defaultdict
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from retrieval.base.arrays import Pixels
from retrieval.base.errors import RetrievalError
from retrieval.results.packed import Packable

Basis = Literal["marks", "tiles", "sheets"]
Kind = Literal["species", "background", "unnamed plant", "unnamed ground"]
UNNAMED_PLANT, UNNAMED_GROUND, OUTSIDE = "Unnamed plant", "Unnamed ground", "Outside the frame"
SEEN_FROM_ABOVE = "Cover is as seen from above: leaves that lie under others are not counted."
BASIS_WORDS: dict[str, str] = {
    "marks": "learned from marks",
    "tiles": "learned from the tiles where it was found, which is rougher than from marks",
    "sheets": "learned from field sheets",
}
MOST_REGIONS = 255  # a pixel of the map is one byte, and 0 is outside the frame


class Region(BaseModel):
    """All the pixels that were given the same names."""

    names: list[str] = Field(default_factory=list)  # the best, then any runner-up; none where it is unnamed
    is_plant: bool
    percent: float
    is_unsure: bool = False


class Share(NamedTuple):
    name: str
    kind: Kind
    percent: float
    basis: Basis | Literal[""]


class Cover(BaseModel):
    """Percentages are of the ground inside the frame."""

    regions: Annotated[list[Region], Packable]
    basis: dict[str, Basis]  # what the look of each name on the map was learned from
    off_list: list[str] = Field(default_factory=list)  # names that count only once they are accepted
    map: str  # a PNG of the whole photo in base64, where a pixel of value n belongs to `regions[n - 1]`
    overruled: list[str] | None = None  # `Review.overruled` when it was drawn; None for a map that took no verdicts
    # The percent that a field sheet would give each species. It counts hidden leaves, and is no part of the map.
    field_estimates: dict[str, float] = Field(default_factory=dict)

    @property
    def total_cover(self) -> float:
        """All plants, named or not."""
        return round(sum(region.percent for region in self.regions if region.is_plant), 2)

    @property
    def bare_ground(self) -> float:
        """All that is no living plant: soil, rock and litter, named or not."""
        return round(100 - self.total_cover, 2)

    @property
    def unsure(self) -> float:
        """The part whose name is in doubt. It is counted under that name all the same."""
        return round(sum(region.percent for region in self.regions if region.is_unsure), 2)

    def pixels(self) -> Pixels:
        try:
            return np.asarray(Image.open(io.BytesIO(base64.b64decode(self.map)), formats=["PNG"]))
        except (OSError, ValueError) as error:
            raise RetrievalError("A cover map in this survey is damaged. Run the query again.") from error

    def renamed(self, name_now: Callable[[str, bool], str | None]) -> "Cover":
        """Each name, with whether it is a plant's, is given its name now, or None if its area is to go to the next."""
        plants = {name for region in self.regions if region.is_plant for name in region.names}
        new = {name: name_now(name, name in plants) for name in self.basis}
        regions = [
            region.model_copy(update={"names": list(dict.fromkeys(filter(None, map(new.get, region.names))))})
            for region in self.regions
        ]
        basis = {now: self.basis[name] for name, now in reversed(new.items()) if now}
        estimates = {now: percent for name, percent in self.field_estimates.items() if (now := name_now(name, True))}
        return Cover(regions=regions, basis=basis, map=self.map, field_estimates=estimates)

    def by_region(self) -> list[Share]:
        """What each region is. A name that is off the checklist leaves its area to the runner-up."""
        shares = []
        for region in self.regions:
            if name := next((name for name in region.names if name not in self.off_list), None):
                shares.append(
                    Share(name, "species" if region.is_plant else "background", region.percent, self.basis[name])
                )
            elif region.is_plant:
                shares.append(Share(UNNAMED_PLANT, "unnamed plant", region.percent, ""))
            else:
                shares.append(Share(UNNAMED_GROUND, "unnamed ground", region.percent, ""))
        return shares

    def shares(self) -> list[Share]:
        """Every part of the map, largest first. They add up to 100."""
        parts: dict[tuple[str, Kind], list[Share]] = defaultdict(list)
        for share in self.by_region():
            parts[share.name, share.kind].append(share)
        shares = [same[0]._replace(percent=round(sum(part.percent for part in same), 2)) for same in parts.values()]
        return sorted(shares, key=lambda share: -share.percent)

    def percentages(self) -> dict[str, float]:
        """Each species' cover. One that is missing has no figure, which does not mean that it covers nothing."""
        return {share.name: share.percent for share in self.shares() if share.kind == "species"}


def encoded_map(pixels: Pixels) -> str:
    """For `Cover.map`."""
    image, content = Image.fromarray(pixels), io.BytesIO()
    # With a palette of 16 entries or fewer, PNG packs several pixels into a byte.
    image.putpalette([level for level in range(int(pixels.max()) + 1) for _ in range(3)])
    image.save(content, "PNG", compress_type=zlib.Z_RLE)
    return base64.b64encode(content.getvalue()).decode()
