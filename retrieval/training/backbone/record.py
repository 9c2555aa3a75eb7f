"""`training.json`: what a run was given, and how it has fared."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from retrieval.base.errors import RetrievalError, Skipped
from retrieval.base.files import write_whole
from retrieval.embedding.model_files import RECORD
from retrieval.training.backbone.settings import TrainingSettings


class TrainedTaxon(BaseModel):
    name: str
    id: str
    genus: str
    family: str
    background: bool


class Validation(BaseModel):
    step: int
    loss: float | None  # the mean since the validation before
    top_1: float | None  # None if no photo could be spared


class TrainingReport(BaseModel):
    base_model: str
    base_fingerprint: str
    references: str  # a digest of the index's references and their names
    settings: TrainingSettings
    photos: int
    validation_photos: int
    history: list[Validation] = []
    skipped: list[Skipped]
    taxa: list[TrainedTaxon]

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / RECORD).read_bytes())
        except ValidationError as error:
            raise RetrievalError(f"{folder / RECORD} is damaged, or is not ours. Use another --out.") from error

    def write(self, folder: Path) -> None:
        write_whole(folder / RECORD, self.model_dump_json(indent=1).encode())

    def summary(self) -> str:
        trained = f"Trained on {self.photos:,} photos of {sum(not taxon.background for taxon in self.taxa):,} species."
        before, after = self.history[0].top_1, self.history[-1].top_1
        if before is None or after is None:
            return f"{trained} No species has photos to spare for validation, so the gain is not known."
        change = (
            f"Top-1 on {self.validation_photos:,} photos kept for validation went from {before:.3f} to {after:.3f}."
        )
        advice = "" if after > before else " That shows no gain, so you may want to keep the model that you had."
        return f"{trained} {change}{advice}"
