"""The decisions that say what the labels of points mean. Nothing is stored here."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.decisions.kinds import CodeMapped, Decision
from retrieval.decisions.points import Point
from retrieval.inputs.code_table import kind_named
from retrieval.inputs.labels import NO_ANSWER, Meaning, label_key
from retrieval.inputs.names import ANOTHER_PLANT, is_another_plant, name_key, near_matches, tidy_name
from retrieval.project.files import ProjectFiles
from retrieval.project.marking import marks_following
from retrieval.results.photo import Photo
from retrieval.sampling.codes import Meanings, codes_in_project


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
