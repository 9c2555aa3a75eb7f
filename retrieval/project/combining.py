"""Taking in the work that was done on another copy of a project."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.base.words import counted
from retrieval.building.build import changing
from retrieval.building.renaming import rename as rename_species
from retrieval.decisions.file import FILE_NAME, Decisions, Entry, Log, Rename
from retrieval.decisions.kinds import PointNamed
from retrieval.decisions.taxonomy import Taxonomy
from retrieval.index.species import SpeciesTable
from retrieval.inputs.names import name_key
from retrieval.project.others_work import refuse_to_take
from retrieval.project.wording import species_change
from retrieval.survey.copies import read_copy
from retrieval.survey.survey import Survey


@dataclass(frozen=True)
class CombineReport:
    steps: dict[str, int]  # how many of each reviewer's were new
    elsewhere: int  # of these, about photos that this survey lacks; they are kept for when it has them
    conflicts: list[str]  # the photos on which people now disagree
    points: int  # the new answers to points
    disputed_points: int
    renames: list[tuple[str, str]]  # each old name and its new one, merges among them
    species_changes: list[str]  # in words: those, and the removals and what was undone

    @classmethod
    def of(
        cls,
        new: Sequence[Entry],
        here: Iterable[Entry],
        conflicts: list[str],
        disputed_points: int,
        renames: list[tuple[str, str]],
        species_changes: list[str],
    ) -> "CombineReport":
        steps_here = {entry.step for entry in here}
        steps = Counter(entry.decision.reviewer for entry in new)
        elsewhere, points = (
            sum(entry.step not in steps_here for entry in new),
            sum(isinstance(entry.decision, PointNamed) for entry in new),
        )
        return cls(dict(sorted(steps.items())), elsewhere, conflicts, points, disputed_points, renames, species_changes)

    def summary(self) -> str:
        by = " and ".join(
            f"{counted(count, 'decision')} by {name or 'an unnamed reviewer'}" for name, count in self.steps.items()
        )
        sentences = [f"Took in {by}."] if by else []
        if self.species_changes:
            sentences.append(f"Species that were changed there, and now here too: {'; '.join(self.species_changes)}.")
        if self.elsewhere:
            sentences.append(f"Of these, {self.elsewhere:,} will count once this survey has their photos.")
        if self.conflicts:
            sentences.append(
                f"People disagree on {counted(len(self.conflicts), 'photo')}, such as {self.conflicts[0]}. "
                "Both sides are kept, and review shows them."
            )
        if self.points:
            sentences.append(f"Answers to points: {self.points:,}.")
        if self.disputed_points:
            sentences.append(
                f"Points that were named differently, and wait for a new answer: {self.disputed_points:,}."
            )
        return " ".join(sentences) or "There was nothing new to take in."


def other_copy(path: Path, ours: Survey) -> Decisions:
    """From a survey, its folder or its decisions file, none of which is changed."""
    if not path.exists():
        raise RetrievalError(f"{path}: no such file or folder.")
    survey_path = path / Path(ours.saved_as).name if path.is_dir() else path
    theirs = None
    if survey_path.suffix.lower() == ".json" and survey_path.exists():
        theirs = Survey.load(survey_path)
        if theirs.picture_keys().isdisjoint(ours.picture_keys()):
            raise RetrievalError(f"{path} has none of this survey's photos, so it is no copy of it.")
        file = theirs.decisions_path
    else:
        file = path / FILE_NAME if path.is_dir() else path
    if not file.exists() and (theirs is None or theirs.reviewed):
        raise RetrievalError(f"{path} has no {FILE_NAME}, which holds the work. Ask for the whole project folder.")
    decisions = read_copy(file)
    if theirs:
        decisions.note_renames(decisions.log.with_renames_in(theirs.taxonomy().species))
    return decisions


def refuse_unseen_changes(ours: Log, theirs: Log, taxonomy: Taxonomy) -> None:
    """Raise if a merge or a removal in the other copy would take work that its author could not see."""
    their_steps = {entry.step for entries in theirs.by_photo.values() for entry in entries}
    known = {entry.step for entry in ours.project_entries}
    changes = [entry.decision for entry in theirs.species_changes if entry.step not in known]
    unseen = [entry for entries in ours.by_photo.values() for entry in entries if entry.step not in their_steps]
    refuse_to_take(changes, unseen, taxonomy)


def species_changes_between(before: Log, after: Log) -> tuple[list[tuple[str, str]], list[str]]:
    """The new renames, each with its old name and its new one, and all that has changed in words."""
    known = {rename[1:] for rename in before.renames}
    renames = [rename for rename in after.renames if rename[1:] not in known]
    words = [f"{rename.old} is now {rename.new}" for rename in renames if rename in after.noted_renames]
    words += [species_change(entry.decision) for entry in after.species_changes if entry not in before.species_changes]
    undone = (entry for entry in before.species_changes if entry not in after.species_changes)
    words += [f"no longer {species_change(entry.decision)}" for entry in undone]
    for old in dict.fromkeys(rename.old for rename in renames):
        given = [rename.new for rename in after.renames if rename.old == old]
        if len(set(given)) > 1:
            words.append(f"{old} was given several names, and the latest stands: {given[-1]}")
    return [(rename.old, rename.new) for rename in renames], words


def rename_in_index(root: Path, species: SpeciesTable, renames: Sequence[Rename]) -> None:
    """Where two people gave one species different names, the later stands and the other becomes a synonym."""

    def is_settled(names: list[str]) -> bool:
        found = list(map(species.find, names))
        return not any(match and match.present for match in found) or all(
            match and name_key(match.name) == name_key(names[-1]) for match in found
        )

    if not (unsettled := [names for names in _names_of_each_species(renames) if not is_settled(names)]):
        return
    with changing(root, wait=30) as update:
        table = update.writer.species
        for *earlier, name in unsettled:
            try:
                for old in earlier:
                    if (old_species := table.find(old)) and old_species.present and old_species is not table.find(name):
                        rename_species(update.writer, old_species.name, name, merge=True)
                rename_species(update.writer, name, name, merge=False)
                table.add_synonyms(table.require(name), earlier)
            except RetrievalError as error:
                log.warning("%s keeps its name here. %s", earlier[0], error)


def _names_of_each_species(renames: Sequence[Rename]) -> list[list[str]]:
    """Each list ends with today's name."""
    groups: dict[str, list[str]] = {}
    for _, old, new, _ in renames:
        before, after = (groups.get(name_key(name), [name]) for name in (old, new))
        if before is not after:
            names = [*before, *after]
        elif name_key(before[-1]) == name_key(old):  # back to an earlier name
            names = [*(name for name in before if name_key(name) != name_key(new)), new]
        else:
            continue
        groups |= dict.fromkeys(map(name_key, names), names)
    return list({id(names): names for names in groups.values()}.values())
