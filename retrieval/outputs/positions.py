"""Which positions an export shows, and how exactly."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor, hypot
from typing import NamedTuple

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.progress import log
from retrieval.results.photo import Photo
from retrieval.results.visits import Visit

_SOURCES = {"none": (), "sheet": ("sheet",), "exif": ("sheet", "exif")}
_METRES_A_DEGREE = 111_700  # at most
_FINEST_STEP, _COARSEST_STEP = 0.0001, 1


class Position(NamedTuple):
    latitude: float | None = None
    longitude: float | None = None
    altitude: float | None = None


@dataclass(frozen=True)
class Positions:
    """The choice of `--positions`."""

    sources: tuple[str, ...]  # the values of `Photo.position_source` that may go out
    step: float | None = None  # in degrees
    is_chosen: bool = True  # whether the user named the source

    @classmethod
    def parse(cls, text: str | float | None) -> "Positions":
        """A source, a step to round to, or both, as in `exif,0.1`. The camera's go out only when they are named."""
        words = [] if text is None else [word.strip() for word in str(text).lower().split(",")]
        sources = [word for word in words if word in _SOURCES]
        try:
            steps = [float(word) for word in words if word not in _SOURCES]
        except ValueError:
            steps = [0]
        if len(sources) > 1 or len(steps) > 1 or not all(_FINEST_STEP <= step <= _COARSEST_STEP for step in steps):
            raise RetrievalError(
                f"--positions {text} is not clear. Give sheet, exif or none; or the degrees to round to, from "
                f"{_FINEST_STEP} to {_COARSEST_STEP}; or both, as in exif,0.1."
            )
        source = sources[0] if sources else "sheet"
        return cls(_SOURCES[source], step=steps[0] if steps else None, is_chosen=bool(sources))

    def say_what_is_left_out(self, photos: Iterable[Photo]) -> None:
        if not self.is_chosen and any(photo.position_source == "exif" for photo in photos):
            cause = "Positions that the camera recorded are left out."
            log.warning(Advised(cause, terminal_advice="To include them, add --positions exif."))

    @property
    def uncertainty_metres(self) -> int | None:
        return ceil(hypot(self.step, self.step) / 2 * _METRES_A_DEGREE) if self.step else None

    def of(self, visit: Visit) -> Position:
        """That of its first photo which has one. An exact altitude would narrow down a rounded position."""
        allowed = [photo for photo in visit.photos if (photo.position_source or "sheet") in self.sources]
        altitude = next((photo.altitude for photo in allowed if photo.altitude is not None), None)
        for photo in allowed:
            if photo.latitude is not None and photo.longitude is not None:
                if self.step:
                    return Position(_rounded(photo.latitude, self.step, 90), _rounded(photo.longitude, self.step, 180))
                return Position(photo.latitude, photo.longitude, altitude)
        return Position(altitude=None if self.step else altitude)


def _rounded(degrees: float, step: float, limit: float) -> float:
    nearest = round(floor(degrees / step + 0.5) * step, 6)
    return max(-limit, min(limit, nearest))
