"""What a person chose for a project, kept in its folder."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from retrieval.base.errors import RetrievalError
from retrieval.base.files import write_whole
from retrieval.index.manifest import MANIFEST
from retrieval.survey.seasons import photo_folders
from retrieval.survey.survey import Survey

FILE_NAME = "retrieval-project.json"
FETCHED = "fetched-references"
_USUAL_FOLDERS = {"photos": "photos", "folder": "references"}
_PATHS = ("folder", "checkpoint", "photos", "sheet", "checklist")


class Settings(BaseModel):
    """A path inside the project is relative to it, so that the folder can move."""

    references: Literal["built-in", "folder", "fetch", "marks", "index"] = "folder"
    folder: str = ""  # of reference photos
    per_species: int = Field(default=30, ge=1, le=1000)
    months: str = ""  # the field season, for `fetch`
    non_commercial: bool = False
    model: str = "dinov2-small"  # the one that a laptop runs in minutes
    checkpoint: str = ""  # a copy of the built-in species' model, for when it can't be downloaded
    restore: bool = False  # of references that were removed; it is asked for one run, and not kept
    photos: str = ""  # the folder to read now; the survey keeps those that were read before
    sheet: str = ""  # the same for plot sheets
    checklist: str = ""

    @classmethod
    def read(cls, project: Path) -> "Settings | None":
        try:
            return cls.model_validate_json((project / FILE_NAME).read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError as error:
            raise RetrievalError(
                f"{project / FILE_NAME} is damaged. Delete it, and choose the inputs again."
            ) from error

    @classmethod
    def current(cls, project: Path, index: Path, survey: Survey | None) -> "Settings":
        """Those that were saved, or else what the folder suggests. A survey knows best what it was made from."""
        saved = cls.read(project)
        usual = {field: name for field, name in _USUAL_FOLDERS.items() if (project / name).is_dir()}
        settings = saved or cls.model_validate(usual)
        is_half_built = saved and not survey and saved.references != "marks"
        if (index / MANIFEST).exists() and not is_half_built:
            settings.references = "index"
        if survey:
            settings.photos = shown_path(project, photo_folders(survey)[-1])
            settings.sheet = shown_path(project, survey.sheets[-1]) if survey.sheets else ""
            settings.checklist = shown_path(project, survey.checklist_file) if survey.checklist_file else ""
        return settings

    def reference_folders(self, project: Path) -> list[Path]:
        """Where the project keeps reference photos."""
        return [folder for folder in (path_in(project, self.folder), project / FETCHED) if folder and folder.is_dir()]

    def write(self, project: Path) -> None:
        paths = {name: path for name in _PATHS if (path := path_in(project, getattr(self, name)))}
        shown = {name: shown_path(project, path) for name, path in paths.items()}
        tidied = self.model_copy(update={**shown, "restore": False})
        write_whole(project / FILE_NAME, tidied.model_dump_json(indent=1).encode())


def path_in(project: Path, typed: str) -> Path | None:
    """A path as people paste it, perhaps in the quotes that Windows' "Copy as path" adds."""
    if "\0" in (text := typed.strip().strip('"')):
        raise RetrievalError(f"{typed!r} is not a path.")
    return Path(os.path.normpath(project / os.path.expanduser(text))) if text else None  # noqa: PTH111


def shown_path(project: Path, path: Path) -> str:
    return path.relative_to(project).as_posix() if path.is_relative_to(project) else str(path)
