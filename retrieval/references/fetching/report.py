"""What a fetch got for each name."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

REPORT = "fetch-report.csv"
FEW = 5  # species with no more photos than this are often missed


class NameResult(NamedTuple):
    name: str  # as the checklist has it
    gbif_name: str  # the name that GBIF accepts for it
    photos: int
    note: str


@dataclass(frozen=True)
class FetchReport:
    folder: Path
    per_species: int
    names: list[NameResult]
    out_of_season: int = 0  # photos that are not known to be from the months that were asked for

    @property
    def photos(self) -> int:
        return sum(result.photos for result in self.names)

    @property
    def few(self) -> list[NameResult]:
        return [result for result in self.names if 0 < result.photos <= min(FEW, self.per_species - 1)]

    @property
    def none(self) -> list[NameResult]:
        return [result for result in self.names if not result.photos]

    def summary(self, most: int = 20) -> str:
        found = len(self.names) - len(self.none)
        lines = [f"Photos in {self.folder}: {self.photos:,}, for {found:,} of {len(self.names):,} names."]
        if self.out_of_season:
            lines.append(f"Not known to be from your field season: {self.out_of_season:,}. {REPORT} says whose.")
        for title, results in (("Few photos", self.few), ("No photos", self.none)):
            if results:
                lines.append(f"{title} ({len(results):,}):")
                lines += [f"  {result.name}: {result.photos or 'none'}. {result.note}" for result in results[:most]]
            if len(results) > most:
                lines.append(f"  and {len(results) - most:,} more")
        return "\n".join(lines)
