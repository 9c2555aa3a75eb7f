"""Photos that share a plot and a date are one visit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from retrieval.results.photo import Photo

Grain = Literal["visit", "photo"]


@dataclass(frozen=True)
class Visit:
    id: str
    photos: list[Photo]
    is_part: bool = False  # one of a visit's several photos, taken by itself

    @property
    def plot(self) -> str | None:
        return self.photos[0].plot

    @property
    def region(self) -> str | None:
        return self.photos[0].region

    @property
    def date(self) -> str | None:
        return self.photos[0].date

    @property
    def area(self) -> float | None:
        """The sheet gives the plot's area with each of its photos."""
        return max((photo.area for photo in self.photos if photo.area), default=None)

    @property
    def sheet_columns(self) -> dict[str, str]:
        """Where its photos' rows differ, each text once."""
        headings = dict.fromkeys(heading for photo in self.photos for heading in photo.sheet_columns)
        cells = {heading: [photo.sheet_columns.get(heading) for photo in self.photos] for heading in headings}
        return {heading: "; ".join(dict.fromkeys(filter(None, texts))) for heading, texts in cells.items()}


def visits_of(photos: Iterable[Photo], by: Grain = "visit") -> list[Visit]:
    """In the order of their first photos. A photo of no known plot is a visit by itself, under its own id."""
    photos = list(photos)
    groups: dict[object, list[Photo]] = defaultdict(list)
    for number, photo in enumerate(photos):
        groups[(photo.region, photo.plot, photo.date) if photo.plot else number].append(photo)
    if by == "photo":
        parts = {id(photo) for group in groups.values() if len(group) > 1 for photo in group}
        return [Visit(photo.quadrat_id, [photo], id(photo) in parts) for photo in photos]
    ids = _visit_ids([group[0] for group in groups.values()])
    return [Visit(name, group) for name, group in zip(ids, groups.values(), strict=True)]


def _visit_ids(firsts: Sequence[Photo]) -> list[str]:
    """The plot's name, with the region if two regions share a name, and with the date if any plot was revisited."""
    visits = [photo for photo in firsts if photo.plot]
    places = {(photo.region, photo.plot) for photo in visits}
    needs_region, needs_date = len(places) > len({plot for _, plot in places}), len(visits) > len(places)
    ids, seen = [], Counter[str]()
    for photo in firsts:
        parts = [photo.region if needs_region else None, photo.plot, photo.date if needs_date else None]
        name = "_".join(filter(None, parts)) if photo.plot else photo.quadrat_id
        seen[name] += 1
        ids.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return ids
