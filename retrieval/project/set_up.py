"""From a project's settings to a survey that waits to be scored, with a look at the inputs first."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retrieval.api import Index
from retrieval.base.errors import RetrievalError, Skipped, list_skipped
from retrieval.base.progress import log
from retrieval.embedding.presets import DEFAULT_MODEL
from retrieval.index.manifest import HEAD, MANIFEST
from retrieval.index.species import SpeciesTable
from retrieval.inputs.checklist import match_checklist
from retrieval.inputs.tables import open_table
from retrieval.photos.find import walk_photos
from retrieval.photos.readable import unreadable
from retrieval.project.index_contents import IndexContents
from retrieval.project.seasons import refuse_references_among
from retrieval.project.settings import FETCHED, Settings, path_in, shown_path
from retrieval.references.fetching.fetch import fetch
from retrieval.references.fetching.months import parse_months
from retrieval.references.fetching.report import REPORT
from retrieval.references.sources import UNCLEAR_FOLDER, label_folders
from retrieval.results.visits import visits_of
from retrieval.survey.seasons import gather, is_within
from retrieval.survey.survey import Survey

_MOST_SHOWN = 200
_MOST_OPENED = 5000  # references, in a preview; the build opens them all


def can_have_built_in_species(contents: IndexContents) -> bool:
    """An index keeps its model, and only the default one is known to have a head of plants."""
    manifest = contents.snapshot and contents.snapshot.manifest
    return not manifest or HEAD in manifest.learned or manifest.model.name == DEFAULT_MODEL


def unserved_names(project: Path, species: SpeciesTable) -> list[dict[str, str]]:
    """The names for which the last fetch got no photo, and that have had no reference since."""
    if not (report := project / FETCHED / REPORT).is_file():
        return []
    with open_table(
        report, {name: (name,) for name in ("name", "photos", "note")}, needs=[("name", "photos")]
    ) as table:
        rows = [row for _, row in table.records() if row["photos"] == "0"]
    return [
        {"name": row["name"], "note": row.get("note", "")}
        for row in rows
        if not ((known := species.find(row["name"])) and known.present)
    ]


@dataclass(frozen=True)
class SetUp:
    """One choice of inputs for a project, which may have an index and a survey already.

    Attributes:
        project: The project's folder.
        settings: What was chosen.
        index: The index's folder.
        survey: The survey's file.
        device: Where the model runs.
    """

    project: Path
    settings: Settings
    index: Path
    survey: Path
    device: str

    def preview(self) -> dict[str, Any]:
        """What the inputs are understood to be. Nothing is written."""
        self._check()
        earlier = Survey.replaced_at(self.survey, force=True)
        gathered = gather(self._sources, self._sheets, earlier, force=True)
        photos, unread = gathered.photos, list(gathered.unread)
        new_ids = {photo.quadrat_id for photo in gathered.new}
        visits = sorted(visits_of(photos), key=lambda visit: visit.photos[0].quadrat_id not in new_ids)
        contents = IndexContents(self.index)
        references = self._reference_folders(contents.species, unread)
        checklist = self._checklist_match(contents, has_new_references=bool(references))
        searched = [source.resolve() for source in self._sources]
        paths = [Path(photo.path) for photo in photos if is_within(photo, searched)]
        unread = [*unreadable([path for path in paths if path.exists()]), *unread]
        fields = {"plot", "date", "latitude", "longitude", "area"}
        return {
            "photos": len(photos),
            "earlier": len(photos) - len(gathered.new),
            "visits": len(visits),
            "rows": [
                {"id": visit.id, "photos": len(visit.photos), **visit.photos[0].model_dump(include=fields)}
                for visit in visits[:_MOST_SHOWN]
            ],
            "withoutPhoto": gathered.without_photo,
            "withoutRow": [photo.quadrat_id for photo in photos if gathered.sheets and not (photo.plot or photo.date)],
            "references": references,
            "indexed": len(contents.species.present()),
            "checklist": checklist,
            "unread": [{"path": shown_path(self.project, Path(file.path)), "reason": file.reason} for file in unread],
        }

    def prepare(self, on_stage: Callable[[str], None], force: bool = False) -> None:
        """Make the index, and save a survey whose new photos wait to be scored. Running it again resumes.

        Args:
            on_stage: Is given the title of each stage as it begins.
            force: Go on though a reviewed picture has been replaced by another.
        """
        self._check()
        self.settings.write(self.project)
        index = self._make_index(on_stage)
        on_stage("Reading the photos and tables")
        earlier = Survey.replaced_at(self.survey, force)
        survey = index.query(
            self._sources,
            recipe=earlier.checked_recipe() if earlier and self.settings.references != "built-in" else "default",
            also=earlier.also_indexes if earlier else (),
            checklist=self._checklist,
            plots=self._sheets,
            out=self.survey,
            force=force,
            score=False,
        )
        survey.save(self.survey, force=force)

    def _make_index(self, on_stage: Callable[[str], None]) -> Index:
        settings = self.settings
        model = None if (self.index / MANIFEST).exists() else settings.model
        folder = self._folder
        if settings.references == "fetch" and self._checklist:
            on_stage("Fetching reference photos from GBIF")
            folder = self.project / FETCHED
            fetched = fetch(
                self._checklist,
                folder,
                per_species=settings.per_species,
                months=settings.months,
                non_commercial=settings.non_commercial,
            )
            log.info("%s", fetched.summary())
        on_stage("Making the index")
        if settings.references == "built-in":
            built_in = path_in(self.project, settings.checkpoint) or DEFAULT_MODEL
            index = Index.build(path=self.index, model=model and built_in, from_head=True, device=self.device)
        elif folder:
            index = Index.build(folder, self.index, model=model, restore=settings.restore, device=self.device)
        else:
            return Index.create(self.index, model=model, device=self.device)
        log.info("References: %s\n%s", index.report.summary(), list_skipped(index.report.skipped))
        return index

    def _check(self) -> None:
        choice = self.settings.references
        if choice == "fetch" and not self._checklist:
            raise RetrievalError("Choose a checklist: reference photos are fetched for its names.")
        if choice == "fetch":
            parse_months(self.settings.months)
        if choice == "folder" and not self._folder:
            raise RetrievalError("Choose the folder of reference photos.")
        if choice == "index" and not (self.index / MANIFEST).exists():
            raise RetrievalError("This project has no index yet. Choose where its references come from.")
        for path in (*self._sources, self._folder, *self._sheets, self._checklist):
            if path and not path.exists():
                raise RetrievalError(f"{path}: no such file or folder.")
        contents = IndexContents(self.index)
        if choice == "built-in" and not can_have_built_in_species(contents):
            raise RetrievalError(
                "This project's index was made with a model that has no built-in species. Choose other references."
            )
        chosen = self.project / FETCHED if choice == "fetch" else self._folder
        for photos in self._sources:
            refuse_references_among(photos, contents, self.settings.reference_folders(self.project), chosen)
            if self._folder and photos.resolve().is_relative_to(self._folder.resolve()):
                raise RetrievalError(
                    f"The quadrat photos in {photos} would be taken for references, since that lies inside "
                    f"{self._folder}. Keep the references in a folder of their own."
                )

    def _reference_folders(self, species: SpeciesTable, unread: list[Skipped]) -> dict[str, int]:
        """How many photos each species' folder has. They join `species`, so that the checklist can be matched."""
        if not (self._folder and self._folder.is_dir()):
            return {}
        if not (paths := list(map(Path, walk_photos(self._folder, unread)))):
            raise RetrievalError(f"{self._folder} holds no photos.")
        broken = {file.path: file for file in unreadable(paths[:_MOST_OPENED])}
        folders = sorted({path.parent for path in paths})
        places = [(str(self._folder), folder.as_posix()) for folder in folders]
        labels = dict(zip(folders, label_folders(places), strict=True))
        counts = Counter[str]()
        for path in paths:
            label = labels[path.parent]
            if str(path) in broken:
                unread.append(broken[str(path)])
            elif label.is_unclear and not species.find(label.name):
                unread.append(Skipped(str(path), UNCLEAR_FOLDER))
            else:
                counts[label.name] += 1
        for name in counts:
            species.enter(name)
        return dict(sorted(counts.items()))

    def _checklist_match(self, contents: IndexContents, has_new_references: bool) -> dict[str, Any] | None:
        if not self._checklist:
            return None
        plants = [species for species in contents.species if not species.background]
        kept = [plant for plant in plants if self.settings.restore or not plant.removed]
        match = match_checklist(self._checklist, kept)
        # As for a query, an index that is taught by marks alone need not have met any of the list's species yet.
        has_photos = sum(species.photos for species in contents.species) > len(contents.marks)
        has_head = any(plant.in_head for plant in plants)
        if has_new_references or (self.settings.references == "index" and (has_photos or has_head)):
            match.require_a_match(self._checklist)
        return {"matched": match.matched, "synonyms": match.synonyms | match.admitted, "missing": match.missing}

    @property
    def _sources(self) -> list[Path]:
        if photos := path_in(self.project, self.settings.photos):
            return [photos]
        if not self.survey.exists():
            raise RetrievalError("Choose the folder of quadrat photos.")
        return []

    @property
    def _folder(self) -> Path | None:
        return path_in(self.project, self.settings.folder) if self.settings.references == "folder" else None

    @property
    def _sheets(self) -> list[Path]:
        sheet = path_in(self.project, self.settings.sheet)
        return [sheet] if sheet else []

    @property
    def _checklist(self) -> Path | None:
        return path_in(self.project, self.settings.checklist)
