"""Self-contained HTML pages: no script, and nothing loaded from elsewhere."""

import base64
from collections.abc import Iterable
from typing import Any

import jinja2

from retrieval.base.overwriting import Output
from retrieval.outputs import pictures
from retrieval.photos.archives import PhotoReader
from retrieval.results.photo import Reference

THUMBNAIL = 128
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("retrieval.outputs"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def data_url(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


class Thumbnails:
    """Each reference's picture once, as a CSS class, however often the page shows it."""

    def __init__(self, references: Iterable[Reference]) -> None:
        self.urls: list[str] = []
        self._numbers: dict[str, int | None] = {}
        with PhotoReader() as reader:
            for reference in sorted(references, key=_place_on_disk):
                if reference.hash not in self._numbers:
                    picture = pictures.reference_picture(reference, THUMBNAIL, reader)
                    self._numbers[reference.hash] = len(self.urls) if picture else None
                    self.urls += [data_url(picture)] if picture else []

    def number(self, reference: Reference) -> int | None:
        """The picture's place in `urls`, or None if it is out of reach."""
        return self._numbers[reference.hash]


def _place_on_disk(reference: Reference) -> tuple[str, int]:
    """In this order an archive is read from its start to its end."""
    return reference.source, reference.offset or 0


def write_page(output: Output, template: str, **values: Any) -> None:
    with output.writing() as partial, partial.open("w", encoding="utf-8") as file:
        file.writelines(_TEMPLATES.get_template(template).generate(**values))


def rendered(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)
