"""What the labels of a points file mean in this project, and the decisions that change that. Nothing is stored here."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.inputs.code_table import kind_named
from retrieval.inputs.labels import NO_ANSWER, Meaning, is_short_code, label_key, usual_meaning
from retrieval.inputs.names import ANOTHER_PLANT, is_another_plant, name_key, near_matches, tidy_name
from retrieval.inputs.tables import csv_bytes
from retrieval.outputs.tables import text_table
from retrieval.project.files import ProjectFiles
from retrieval.project.marking import marks_following
from retrieval.project.points import Namer
from retrieval.references.point_files import PointFile
from retrieval.survey.decision_kinds import CodeMapped, Decision
from retrieval.survey.points import Point
from retrieval.survey.results import Photo
from retrieval.survey.review import Reviews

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
    namer, taxonomy = Namer(reviews, photos), reviews.taxonomy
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


def code_decisions(files: ProjectFiles, given: Meanings, reviewer: str) -> Iterator[tuple[Photo, Decision]]:
    """For the codes whose meaning changes, and for the marks that their points became."""
    taxonomy, photos = files.reviews.taxonomy, files.survey.plots
    labels = {label_key(label): label for label in given}
    today = {label_key(code.label): code.name for code in codes_in_project(photos, files.reviews)}
    meanings = {key: _checked(files, label, given[label], today.get(key, "")) for key, label in labels.items()}
    changes = {key: meaning for key, meaning in meanings.items() if taxonomy.meanings.get(key) != meaning}
    for key, meaning in changes.items():
        # Every decision is filed under a photo. This one holds for all, even once that photo has left the survey.
        yield photos[0], CodeMapped(name=meaning.name, code=labels[key], background=meaning.is_ground)
    yield from marks_following(files, points_meaning(files, changes), reviewer)


def points_meaning(files: ProjectFiles, meanings: Mapping[str, Meaning]) -> dict[str, list[Point]]:
    """By photo, the points whose labels have these meanings, as they are under them."""
    by_photo = defaultdict(list)
    for photo in files.survey.plots if meanings else ():
        for point in files.reviews[photo].points:
            if meaning := meanings.get(label_key(point.label)):
                name = files.reviews.taxonomy.renamed(meaning.name)
                by_photo[photo.quadrat_id].append(replace(point, name=name, background=meaning.is_ground))
    return by_photo


def _checked(files: ProjectFiles, label: str, given: str | tuple[str, str], name_today: str) -> Meaning:
    kind, name = (given, "") if isinstance(given, str) else given
    kind = kind_named(kind, label)
    if not label_key(label):
        raise RetrievalError("A blank is no code, and is always no answer.")
    if kind == "no answer":
        return NO_ANSWER
    name = tidy_name(name) or name_today or tidy_name(label)
    if is_another_plant(name):
        return Meaning("plant", ANOTHER_PLANT)
    name = files.reviews.taxonomy.typed(name).name
    known = files.contents.species.find(name)
    # The index may know the name only from these very points.
    if known and known.present and known.background != (kind == "ground") and name_key(name) != name_key(name_today):
        other = "ground" if known.background else "a plant"
        raise RetrievalError(f"{label}: the index has {known.name} as {other}. Give that kind, or another name.")
    if not known and (near := near_matches(name, [species.name for species in files.contents.species.present()])):
        log.warning("%s now means %s, which is a new name. If you meant %s, give that instead.", label, name, near[0])
    return Meaning(kind, name)
