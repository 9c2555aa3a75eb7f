"""What a build, an add or a merge did."""

from dataclasses import dataclass, field

from retrieval.base.errors import Advised, Skipped


@dataclass(frozen=True)
class SelfCheck:
    """How a species' new photos fare when each is left out of the index in turn."""

    species: str
    photos: int
    found: int | None  # None: a lone photo leaves nothing to be found
    confused_with: dict[str, int]

    def summary(self) -> str:
        if self.found is None:
            likeness = "".join(f" It is most like {name}." for name in self.confused_with)
            return f"{self.species}: one photo can't be checked; add more.{likeness}"
        rivals = ", ".join(f"{name} ({count} of {self.photos})" for name, count in self.confused_with.items())
        found = f"{self.species}: {self.found} of {self.photos} new photos find it when left out."
        return f"{found} Confused with {rivals}." if rivals else found


@dataclass
class BuildReport:
    added: int = 0
    head_species: int = 0
    already_stored: int = 0
    duplicates: int = 0
    kept_out: int = 0  # removed earlier, and not restored
    skipped: list[Skipped] = field(default_factory=list)
    checks: list[SelfCheck] = field(default_factory=list)
    unit: str = "photo"  # or mark

    def summary(self) -> str:
        counts = {
            "already stored": self.already_stored,
            "stored once though given twice": self.duplicates,
            "kept out because they were removed": self.kept_out,
            "skipped": len(self.skipped),
        }
        parts = [f"{self.head_species:,} species from the model's head"] if self.head_species else []
        parts.append(f"{self.added:,} {self.unit if self.added == 1 else self.unit + 's'} added")
        parts += [f"{count:,} {what}" for what, count in counts.items() if count]
        return Advised(
            f"{', '.join(parts)}.", terminal_advice="--restore brings back what was removed." if self.kept_out else ""
        )
