"""What a person chose for a project, kept in its folder."""

import os
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from retrieval.base.errors import RetrievalError
from retrieval.base.files import write_whole

FILE_NAME = "retrieval-project.json"
_PATHS = ("folder", "checkpoint", "photos", "sheet", "checklist")


class Settings(BaseModel):
    """A path inside the project is relative to it, so that the folder can move."""

    references: Literal["built-in", "folder", "fetch", "marks", "index"] = "folder"
    folder: str = ""  # of reference photos
    per_species: int = Field(30, ge=1, le=1000)
    months: str = ""  # the field season, for `fetch`
    non_commercial: bool = False
    model: str = "dinov2-small"  # the one that a laptop runs in minutes
    checkpoint: str = ""  # a copy of the built-in species' model, for when it can't be downloaded
    restore: bool = False  # of references that were removed; it is asked for one run, and not kept
    photos: str = ""
    sheet: str = ""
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
