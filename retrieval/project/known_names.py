"""Every name that a person may mean when they type one."""

from typing import Literal, NamedTuple

from retrieval.decisions.file import undone_steps
from retrieval.decisions.kinds import Added, Noted, Rejected, Unnoted
from retrieval.decisions.review import Reviews
from retrieval.inputs.names import NOT_THE_PLOT, genus_of, is_another_plant
from retrieval.project.files import ProjectFiles


class KnownName(NamedTuple):
    name: str
    source: Literal["used", "synonym", "checklist", "index", "background"]
    genus: str = ""
    means: str | None = None  # the index's name for one of the checklist's synonyms
    unlisted: bool = False  # whether the checklist keeps it from being reported


def known_names(files: ProjectFiles) -> list[KnownName]:
    """In alphabetical order. Where several sources have a name, the index counts most and the decisions least."""
    contents, checklist = files.contents, files.survey.checklist
    indexed = [species for species in contents.species.present() if not is_another_plant(species.name)]
    names = [KnownName(name, "used") for name in _typed_names(files.reviews)]
    names.append(KnownName(NOT_THE_PLOT, "background"))
    allowed = {species.code for species in indexed}
    if checklist:
        names += [KnownName(alias, "synonym", means=name) for alias, name in checklist.aliases.items()]
        names += [KnownName(name, "checklist", genus_of(name)) for name in checklist.missing]
        listed = map(contents.species.find, (*checklist.species, *checklist.missing))
        allowed = {species.code for species in listed if species}
        allowed |= {mark.species for mark in contents.marks.values()}
    for species in indexed:
        is_unlisted = species.code not in allowed
        names.append(
            KnownName(
                species.name, "background" if species.background else "index", species.genus, unlisted=is_unlisted
            )
        )
    return sorted({known.name: known for known in names}.values())


def _typed_names(reviews: Reviews) -> set[str]:
    """Those that people added or listed, in any survey of this folder, and did not reject afterwards."""
    entries = sorted(entry for of_photo in reviews.log.by_photo.values() for entry in of_photo)
    undone = undone_steps(entries)
    names = set[str]()
    for decision in (entry.decision for entry in entries if entry.step not in undone):
        if isinstance(decision, Rejected | Unnoted):
            names.discard(decision.name)
        elif isinstance(decision, Added | Noted):
            names.add(decision.name)
    return {reviews.taxonomy.typed(name).name for name in names}
