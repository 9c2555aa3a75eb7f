"""Adding images that have no file. The index keeps their pictures itself."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from retrieval.index.pictures import picture_path
from retrieval.photos.in_memory import ImageInput, file_suffix


class Staged(NamedTuple):
    paths: list[Path]  # of every source, in order
    image_names: dict[str, str]  # for messages: the name of each image from memory, by its temporary path


@contextmanager
def staged(sources: Iterable[ImageInput]) -> Iterator[Staged]:
    """Give each image in memory a temporary file.

    The files are laid out as another index's pictures, so the writer copies in exactly those that it stores.
    """
    with tempfile.TemporaryDirectory(prefix="retrieval-images-") as folder:
        paths, image_names = [], {}
        for source in sources:
            if isinstance(source, Path):
                paths.append(source)
                continue
            content = source.file_content()
            path = picture_path(Path(folder), "original", content, file_suffix(content))
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            paths.append(path)
            image_names[str(path)] = source.name
        yield Staged(paths, image_names)
