"""A few pictures of what a name stands for, to compare a place with."""

from collections.abc import Iterable

from retrieval.decisions.review import PlacedMark
from retrieval.project.files import ProjectFiles
from retrieval.results.photo import Photo, Reference


def examples_of(files: ProjectFiles, names: Iterable[str], count: int) -> dict[str, list[Reference]]:
    """For each name, up to `count` of its reference photos and then its marks, the earliest first."""
    marked: dict[str, list[Reference]] = {name: [] for name in names}
    if not marked:
        return {}
    # The marks are read from the decisions, since the index hears of a new one, or of its undoing, only later.
    with files.lock:
        contents, entries = files.contents, []
        for photo in files.survey.plots:
            review = files.reviews[photo]
            wanted = (mark for mark in review.marks if mark.name in marked)
            entries += [(review.mark_history[mark.hash].clock, mark, photo) for mark in wanted]
    for _, mark, photo in sorted(entries, key=lambda entry: entry[0]):
        if len(marked[mark.name]) < count:
            marked[mark.name].append(_as_reference(mark, photo))

    examples = {}
    for name, marks in marked.items():
        indexed = contents.references(name, 0, count)
        photos = [reference for reference in indexed if reference.hash not in contents.marks]
        examples[name] = [*photos, *marks][:count] or indexed  # only the index knows the marks of other surveys
    return examples


def _as_reference(mark: PlacedMark, photo: Photo) -> Reference:
    return Reference(
        species=mark.name,
        source=photo.path,
        box=mark.box,
        turn=photo.turn,
        hash=mark.hash,
        file_hash=photo.hash,
        identity=photo.identity,
    )
