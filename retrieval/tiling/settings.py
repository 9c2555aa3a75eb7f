"""The `tiles` stage of a recipe."""

from functools import lru_cache
from math import ceil
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from retrieval.base.stage import Stage
from retrieval.tiling.layouts import Square, finest_possible, grid_boxes

MAX_GRID = 32
MAX_PASS_GRID = 8  # a pass holds every block's keys and values for all its tiles at once
_LEAST_DETAIL = 8
# A confirming tile may be enlarged a little, which lets most phones' JPEGs be decoded at half size.
_LEAST_SHARPNESS = 0.75


def checked_grid(value: object) -> str:
    text = str(value).strip()
    if not (text.removesuffix("h").isdecimal() and 1 <= int(text.removesuffix("h")) <= MAX_GRID):
        raise ValueError(f"{text!r} is not a grid: give 1 to {MAX_GRID}, with h after it for half-stride windows")
    return text


Grids = Annotated[list[Annotated[str, BeforeValidator(checked_grid)]], Field(min_length=1)]


class Confirm(Stage):
    """Light windows propose species, and each candidate gets a real tile."""

    windows: Grids = Field(default=["8h"])
    grid: Annotated[int, Field(ge=1, le=MAX_GRID)] = 8  # the real tiles are as large as this grid's
    spare: Annotated[float, Field(gt=0)] = 2  # candidates for each species that the windows' scores add up to
    floor: Annotated[float, Field(ge=0, le=1)] = 0  # a score that a candidate also needs, in some window
    most: Annotated[int, Field(ge=1, le=1000)] = 60

    def window_boxes(self, width: int, height: int) -> list[Square]:
        return _boxes(width, height, *((finest_possible(width, height, n), h) for n, h in _layouts(self.windows)))


class Tiles(Stage):
    grids: Grids
    confirm: Confirm | None = None
    ten_crop: bool = False
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] | None = None

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.ten_crop and (self.jpeg_quality or self.confirm):
            raise ValueError("ten_crop goes with neither jpeg_quality nor confirm")
        if self.confirm and (
            len(self.grids) > 1 or not self.grids[0].isdecimal() or int(self.grids[0]) > MAX_PASS_GRID
        ):
            raise ValueError(f"confirm needs one plain grid of at most {MAX_PASS_GRID}, such as grids = [4]")
        return self

    @property
    def detail(self) -> int:
        """The grid for which photos are decoded finely enough. Recipes that agree on it share their tiles."""
        finest = max(grid for grid, _ in _layouts(self.grids))
        if not self.confirm:
            return max(finest, _LEAST_DETAIL)
        return max(finest, ceil(self.confirm.grid * _LEAST_SHARPNESS))

    @property
    def with_pass(self) -> "Tiles":
        """These if they give windows and patches, or else the default's."""
        return self if self.confirm else ONE_PASS

    @property
    def cut(self) -> str:
        if self.ten_crop:
            return "ten"
        return f"jpeg{self.jpeg_quality}" if self.jpeg_quality else "whole"

    def boxes(self, width: int, height: int) -> list[Square]:
        if self.ten_crop and self.grids == ["1"]:
            return [(0, 0, width, height)]  # ten-crop squashes the whole photo
        return _boxes(width, height, *_layouts(self.grids))


ONE_PASS = Tiles(grids=["4"], confirm=Confirm())


def _layouts(grids: list[str]) -> list[tuple[int, bool]]:
    """Each grid's size, and whether its squares overlap."""
    return [(int(grid.removesuffix("h")), grid.endswith("h")) for grid in grids]


@lru_cache(64)
def _boxes(width: int, height: int, *layouts: tuple[int, bool]) -> list[Square]:
    return list(dict.fromkeys(box for layout in layouts for box in grid_boxes(width, height, *layout)))
