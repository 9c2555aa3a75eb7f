"""A survey's JSON with a line for each photo, so that a large one is read and written a photo at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypedDict, TypeVar

import msgspec
from pydantic import BaseModel

from retrieval.base.files import replacing
from retrieval.base.garbage import collector_paused
from retrieval.results.cover import Cover
from retrieval.results.packed import KEEP_PACKED
from retrieval.results.photo import Finding, Photo
from retrieval.survey.contents import SURVEY_FORMAT, SurveyContents

Contents = TypeVar("Contents", bound=SurveyContents)
_OPENING, _CLOSING = b',"plots":[\n', b"]}\n"
_BUFFER_BYTES = 2**20


def _outline(model: type[BaseModel], **types: Any) -> Any:
    """The type that has msgspec read a model's fields as they come, but for these."""
    return TypedDict(model.__name__, dict.fromkeys(model.model_fields, Any) | types, total=False)  # type: ignore[operator]


_FINDINGS = list[_outline(Finding, tiles=msgspec.Raw)]  # type: ignore[misc, valid-type]
_PHOTO = msgspec.json.Decoder(
    _outline(
        Photo,
        **dict.fromkeys(("findings", "unsure", "off_list"), _FINDINGS),
        cover=_outline(Cover, regions=msgspec.Raw) | None,
    )
)


def write_lines(survey: SurveyContents, path: Path, last_check: Callable[[], None] | None = None) -> None:
    with replacing(path) as partial, partial.open("wb", _BUFFER_BYTES) as file:
        file.write(survey.model_dump_json(exclude={"plots"}).encode().removesuffix(b"}") + _OPENING)
        for number, photo in enumerate(survey.plots, 1):
            file.write(msgspec.json.encode(photo.model_dump(context=KEEP_PACKED)))
            file.write(b",\n" if number < len(survey.plots) else b"\n")
        file.write(_CLOSING)
        if last_check:
            last_check()


def read_lines(kind: type[Contents], path: Path) -> Contents | None:
    """None for a file that is laid out otherwise, is damaged or is too new. Reading it whole tells which."""
    with path.open("rb", _BUFFER_BYTES) as file, collector_paused():
        if not (first := file.readline()).endswith(_OPENING):
            return None
        try:
            survey = kind.model_validate_json(first + _CLOSING)
            while (line := file.readline()) != _CLOSING:
                survey.plots.append(Photo.model_validate(_PHOTO.decode(line.rstrip(b",\n"))))
        except (ValueError, msgspec.DecodeError):
            return None
    return survey if survey.format <= SURVEY_FORMAT else None
