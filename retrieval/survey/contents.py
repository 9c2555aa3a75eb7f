"""What a survey holds: the photos of one query, and the settings that gave their results."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pydantic import BaseModel, Field, PrivateAttr

from retrieval.base.errors import RetrievalError, Skipped
from retrieval.base.results import Tabular
from retrieval.base.words import counted
from retrieval.decisions.file import FILE_NAME, Decisions, Rename
from retrieval.decisions.review import UNTAUGHT, Reviews, Stamp
from retrieval.decisions.taxonomy import Taxonomy
from retrieval.index.snapshot import Snapshot
from retrieval.index.species import SpeciesTable
from retrieval.results.findings_table import findings_table
from retrieval.results.photo import ChecklistMatch, Photo, Reference
from retrieval.results.visits import Visit, visits_of
from retrieval.scoring.recipe import Recipe, validated

SURVEY_FORMAT = 4


class SurveyContents(BaseModel, Tabular):
    format: int = SURVEY_FORMAT
    saved_as: str = ""  # its own path, from which it tells that its folder has moved
    reviewed: bool = False  # so that it can tell when its decisions have gone
    index: str
    index_commit: int
    also_indexes: list[str] = Field(default_factory=list)
    model: dict[str, Any]
    precision: str = "auto"
    recipe: dict[str, Any]
    checklist: ChecklistMatch | None = None
    tables: list[str] = Field(default_factory=list)  # the checklist, if there is one, and then the plot sheets
    folders: list[str] = Field(default_factory=list)  # of photos, as they were given, the latest last
    plots: list[Photo]
    without_photo: list[str] = Field(default_factory=list)  # rows of the plot sheet that match no photo
    unread: list[Skipped] = Field(default_factory=list)  # folders and files that never became a photo
    references: dict[str, Reference] = Field(default_factory=dict)
    synonyms: dict[str, str] = Field(default_factory=dict)  # earlier names of renamed species
    inputs: str = ""  # a digest of the photos, tables and settings, by which two copies of one query know each other
    # By photo, the stamp of the marks and the frame that its results were made with, where there were any.
    scored_with: dict[str, Stamp] = Field(default_factory=dict)
    _given_recipe: Recipe | None = PrivateAttr(None)  # it may hold a program's own stages, which `recipe` only names

    def use_recipe(self, recipe: Recipe) -> None:
        self.recipe, self._given_recipe = recipe.model_dump(mode="json", exclude_none=True), recipe

    def checked_recipe(self) -> Recipe:
        given = self._given_recipe
        is_current = given and given.model_dump(mode="json", exclude_none=True) == self.recipe
        return given if given and is_current else validated(self.recipe, "The survey's recipe")

    @property
    def model_name(self) -> str:
        """For what gets shared: a checkpoint's folders are nobody else's business."""
        return Path(self.model["name"]).name

    @property
    def checklist_file(self) -> Path | None:
        return Path(self.tables[0]) if self.checklist and self.tables else None

    @property
    def sheets(self) -> list[Path]:
        """The plot sheets, the latest last."""
        return list(map(Path, self.tables[1:] if self.checklist else self.tables))

    @property
    def skipped(self) -> list[Skipped]:
        reasons = (
            (photo, photo.error or "not yet scored") for photo in self.plots if photo.status in ("failed", "waiting")
        )
        return [*self.unread, *(Skipped(photo.path, reason) for photo, reason in reasons)]

    @property
    def visits(self) -> list[Visit]:
        return visits_of(self.plots)

    def to_arrow(self) -> pa.Table:
        """The machine's findings, a row for each. A photo with none has one row, with no species."""
        return findings_table(self.plots)

    def __repr__(self) -> str:
        species = {name for photo in self.plots for name in photo.species}
        skipped = f", {len(self.skipped):,} skipped" if self.skipped else ""
        return f"<Survey: {counted(len(self.plots), 'photo')}, {len(species):,} species{skipped}>"

    __str__ = __repr__

    def note_inputs(self) -> None:
        given = self.model_dump_json(include={"also_indexes", "recipe", "checklist", "plots"})
        self.inputs = hashlib.sha256(given.encode()).hexdigest()[:16]

    def put(self, photo: Photo, place: int, stamp: Stamp, references: Mapping[str, Reference]) -> None:
        """A newer result for the photo at that place."""
        self.plots[place] = photo
        self.references |= {key: references[key] for key in photo.reference_keys & references.keys()}
        self.scored_with.pop(photo.quadrat_id, None)
        self.scored_with |= {photo.quadrat_id: stamp} if stamp != UNTAUGHT else {}

    def outdate(self, photo: Photo) -> None:
        """Have it scored again when the project is next opened."""
        self.scored_with[photo.quadrat_id] = self.scored_with.get(photo.quadrat_id, UNTAUGHT)._replace(marks="outdated")

    def drop_unused_references(self) -> None:
        used = {key for photo in self.plots for key in photo.reference_keys}
        self.references = {key: reference for key, reference in self.references.items() if key in used}

    def index_snapshot(self) -> Snapshot | None:
        """None where the index has gone, since a survey can be reviewed and exported without it."""
        with suppress(RetrievalError, OSError):
            return Snapshot.open(Path(self.index))
        return None

    def taxonomy(self, renames: Iterable[Rename] = ()) -> Taxonomy:
        species = snapshot.species if (snapshot := self.index_snapshot()) else SpeciesTable()
        return Taxonomy(species, {rename.old: rename.new for rename in renames} | self.synonyms, self.checklist)

    def reviews_under(self, decisions: Decisions) -> Reviews:
        log = decisions.log
        if self.reviewed and not any(map(log.of, self.plots)):
            raise RetrievalError(
                f"{self.saved_as} was reviewed, but its decisions are not beside it. Bring {FILE_NAME} back to that "
                "folder. If it is lost for good, the survey can be replaced by a new one.",
                terminal_advice="For that, run the query again with --force.",
                code="would_replace",
            )
        return Reviews(self.taxonomy(log.renames), log, decisions.figures)

    def with_photos(self, photos: Iterable[Photo]) -> Self:
        """Scoring replaces a photo and never changes it, so copies of a survey can share theirs."""
        copied = {"plots": list(photos), "references": dict(self.references), "scored_with": dict(self.scored_with)}
        return self.model_copy(update=copied)

    def picture_keys(self) -> set[str]:
        return {key for photo in self.plots for key in (photo.hash, photo.identity)} - {""}
