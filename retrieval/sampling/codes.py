"""What the labels of a points file are taken for in a project."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from retrieval.decisions.review import Reviews
from retrieval.inputs.labels import NO_ANSWER, Meaning, is_short_code, label_key, usual_meaning
from retrieval.inputs.names import near_matches
from retrieval.inputs.tables import csv_bytes
from retrieval.outputs.tables import text_table
from retrieval.references.point_files import PointFile
from retrieval.results.photo import Photo
from retrieval.sampling.points import AnswerNormaliser

# For each code, its kind alone, or its kind and its name.
Meanings = Mapping[str, str | tuple[str, str]]


class Code(NamedTuple):
    """A label of some points, and what it is taken for."""

    label: str
    points: int
    kind: str  # "plant", "ground" or "no answer"; empty for a short code that nobody has explained
    name: str
    is_new: bool  # the project has not met it before
    near: str = ""  # a species of the index that it may be a misspelling of

    @property
    def meaning(self) -> Meaning:
        return Meaning.of_answer(self.name, self.kind == "ground")


def codes_text(codes: Sequence[Code]) -> str:
    rows = [
        (code.label, f"{code.points:,}", code.kind or "not known", code.name + (code.near and f" (or {code.near}?)"))
        for code in codes
    ]
    return text_table(rows, ("label", "points", "taken as", "name"))


def code_table(codes: Sequence[Code]) -> bytes:
    """To be filled in, and read back by `read_code_table`."""
    return csv_bytes([("code", "points", "kind", "name"), *(code[:4] for code in codes)])


def codes_in_file(file: PointFile, photos: Sequence[Photo], reviews: Reviews) -> list[Code]:
    """The labels that people gave, the commonest first."""
    marks = [point.given for point in file.points if point.given.mark.species and not point.given.is_machines]
    stated = {label_key(given.mark.species): given.is_ground for given in marks if given.is_ground is not None}
    namer, taxonomy = AnswerNormaliser(reviews, photos), reviews.taxonomy
    met = {label_key(code.label) for code in codes_in_project(photos, reviews)} | taxonomy.meanings.keys()
    species = [known.name for known in taxonomy.species.present()]
    codes = []
    for label, count in _counted(given.mark.species for given in marks):
        key, is_known = label_key(label), namer.knows(label)
        meaning = usual_meaning(label, stated.get(key))
        is_explained = is_known or key in taxonomy.meanings or key in stated or meaning == NO_ANSWER
        is_new = not is_known and key not in met and label != "?"
        if is_short_code(label) and not is_explained:
            codes.append(Code(label, count, "", "", is_new))
            continue
        meaning = Meaning.of_answer(*namer(label if key in taxonomy.meanings else meaning.name, meaning.is_ground))
        near = near_matches(meaning.name, species) if is_new and meaning.kind == "plant" else []
        codes.append(Code(label, count, *meaning, is_new, "".join(near[:1])))
    return codes


def codes_in_project(photos: Sequence[Photo], reviews: Reviews) -> list[Code]:
    """The labels of the points that have been read or named, the commonest first."""
    points = [point for photo in photos if photo in reviews for point in reviews[photo].points if point.label]
    latest = {label_key(point.label): point for point in points}
    codes = []
    for label, count in _counted(point.label for point in points):
        key = label_key(label)
        meaning = Meaning.of_answer(latest[key].name, latest[key].background)
        is_explained = meaning.name or reviews.taxonomy.explains(label)
        codes.append(Code(label, count, meaning.kind if is_explained else "", meaning.name, is_new=False))
    return codes


def _counted(labels: Iterable[str]) -> list[tuple[str, int]]:
    """Each label under its first spelling."""
    spellings: dict[str, str] = {}
    counts = Counter[str]()
    for label, count in Counter(labels).items():
        counts[spellings.setdefault(label_key(label), label)] += count
    return counts.most_common()
