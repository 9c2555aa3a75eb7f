"""The part of `Project` by which species are renamed, merged, removed and brought back."""

from collections.abc import Callable, Sequence
from pathlib import Path

from retrieval.api import PathLike
from retrieval.base.errors import RetrievalError
from retrieval.decisions.kinds import Decision, SpeciesRemoved, SpeciesRenamed, SpeciesRestored
from retrieval.inputs.names import ANOTHER_PLANT, is_another_plant, name_key, near_matches, tidy_name
from retrieval.project.core import Decided, ProjectCore
from retrieval.project.others_work import refuse_to_take
from retrieval.project.restoring import add_photos_again, folders_to_restore
from retrieval.project.wording import Step


class SpeciesEditing(ProjectCore):
    def rename(self, old: str, new: str, *, merge: bool = False, force: bool = False) -> Step:
        """Rename a species in the index and in every photo. It can be undone, and `combine` passes it on.

        Args:
            old: Its name, which may be a working name.
            new: Its new name.
            merge: Allow `new` to be a species already, and join the two.
            force: Merge them even if a colleague has told the two apart.
        """

        def decision() -> Decision:
            in_use = self._names_in_use()
            name, new_name = self._existing(old, in_use), tidy_name(new)
            if not new_name or is_another_plant(new_name):
                raise RetrievalError(f"The new name can't be empty, or {ANOTHER_PLANT}.")
            known = self.files.contents.species.find(new_name)
            other = self.files.reviews.taxonomy.typed(new_name).name
            is_taken = name_key(other) in in_use or bool(known and known.removed)
            if not is_taken or name_key(other) == name_key(name):
                return SpeciesRenamed(name=new_name, instead_of=name)
            is_background = in_use[name_key(name)][1]
            if in_use.get(name_key(other), (other, is_background))[1] != is_background:
                raise RetrievalError(
                    f"Of {name} and {other}, one is a species and one a background, so they can't be merged. Remove "
                    "the marks, and mark those places again."
                )
            if not merge:
                state = "is already a species here" if name_key(other) in in_use else "was removed from the index"
                raise RetrievalError(
                    f"{other} {state}.", terminal_advice="Add --merge to make the two one species.", code="name_taken"
                )
            return SpeciesRenamed(name=other, instead_of=name, is_merge=True)

        return self._change_species(decision, force)

    def remove_species(self, name: str, *, force: bool = False) -> Step:
        """Take a species out of the index, so that it is no longer found. It can be undone.

        Its marks are kept and teach nothing, and it stays on record where a person has marked or accepted it.

        Args:
            name: Its name.
            force: Go on even if a colleague has marked it.
        """
        self.files.catch_up()
        if not self.files.contents.species.find(name):
            self.score(lambda: [])  # the index may not have taken in its marks yet
        return self._change_species(lambda: SpeciesRemoved(name=self.files.contents.species.require(name).name), force)

    def restore_species(
        self, name: str, photos: PathLike | None = None, *, roots: Sequence[Path] = (), score: bool = True
    ) -> str:
        """Bring back a species that was removed, with its marks and references. Returns what was done.

        Args:
            name: Its name.
            photos: A folder of its photos, for one that was removed from the index outside this project.
            roots: Folders of references in which to look for its folder instead.
            score: Score the photos again too.
        """
        self.files.catch_up()
        index = self.index()
        species, folders = folders_to_restore(index, name, self.files, Path(photos) if photos else None, roots)
        self._change_species(lambda: SpeciesRestored(name=species.name), force=True)
        message = add_photos_again(index, species, folders, self.files)
        if score:
            self.score(self.behind)
        return message

    def _change_species(self, decide: Callable[[], Decision], force: bool) -> Step:
        def decided() -> Decided:
            decision = decide()
            if not force:
                colleagues = [entry for entry in self._entries() if entry.decision.reviewer != self.reviewer]
                refuse_to_take([decision], colleagues, self.files.reviews.taxonomy)
            # Every decision is filed under a photo, though this one holds for all.
            return [(next(photo for photo in self.files.survey.plots if photo.key), decision)]

        if not any(photo.key for photo in self.files.survey.plots):
            raise RetrievalError("No photo has been scored yet. Try again in a moment.")
        step = self._record(decided)
        self._follow_species_changes()
        return step

    def _names_in_use(self) -> dict[str, tuple[str, bool]]:
        """By `name_key`, each name of the index or of a decision, and whether it is a background."""
        files = self.files
        reviews = [files.reviews[photo] for photo in files.survey.plots if photo in files.reviews]
        names = [(verdict.name, False) for review in reviews for verdict in review.present]
        names += [(name, False) for review in reviews if review.field_list for name in review.field_list.names]
        names += [(mark.name, mark.background) for review in reviews for mark in review.marks]
        names += [(point.name, point.background) for review in reviews for point in review.points]
        names += [(species.name, species.background) for species in files.contents.species.present()]
        return {name_key(name): (name, is_background) for name, is_background in names if name}

    def _existing(self, name: str, in_use: dict[str, tuple[str, bool]]) -> str:
        key = self.files.reviews.taxonomy.typed(name).key
        if key not in in_use or is_another_plant(name):
            near = near_matches(name, (spelt for spelt, _ in in_use.values()))
            hint = f" Did you mean {' or '.join(near)}?" if near else ""
            raise RetrievalError(f"This project has no species {name!r}.{hint}")
        return in_use[key][0]
