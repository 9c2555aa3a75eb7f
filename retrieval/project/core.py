"""What every feature of `Project` needs: reading the survey, recording a step, undoing it, and scoring again."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Self

from retrieval.api import Index
from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.decisions.file import Entry
from retrieval.decisions.kinds import (
    AboutSpecies,
    Decision,
    Marked,
    Redone,
    Undone,
)
from retrieval.decisions.review import Review
from retrieval.inputs.names import tidy_name
from retrieval.project import steps
from retrieval.project.files import ProjectFiles
from retrieval.project.wording import Step, describe, turned_back, with_outcome
from retrieval.querying.healing import are_species_in_line, differences, heal_species
from retrieval.querying.query import score_survey
from retrieval.questions.chooser import Chooser
from retrieval.results.photo import Photo
from retrieval.survey.survey import Survey

Photos = str | Iterable[str]
Decided = Iterable[tuple[Photo, Decision]]


class ProjectCore:
    def __init__(self, files: ProjectFiles, reviewer: str = "", device: str = "auto") -> None:
        """Use `Project.open`."""
        self.files, self.reviewer, self._device = files, tidy_name(reviewer), device
        self._scoring = threading.RLock()
        self._indexes: dict[object, Index] = {}
        self._choosers: dict[object, Chooser] = {}
        self._histories: dict[str, tuple[object, steps.History]] = {}

    def under_name(self, reviewer: str) -> Self:
        """The same open project, for another person."""
        other = copy(self)
        other.reviewer = tidy_name(reviewer)
        return other

    @property
    def survey(self) -> Survey:
        """The machine's latest results, but for those of visits that are still to be listed blind."""
        self.files.catch_up()
        with self.files.lock:
            return self.files.survey.without_hidden(self.files.reviews)

    def review(self, photo: str) -> Review:
        """Its `items` are the photo's species with their states, and its `cover` is the map under the decisions."""
        self.files.catch_up()
        return self._review(photo)

    def photos_of_visit(self, photo: str) -> list[str]:
        """This photo and the others of its visit."""
        with self.files.lock:
            wanted = self.files.photo(photo)
            [visit] = (visit for visit in self.files.survey.visits if any(other is wanted for other in visit.photos))
            return [other.quadrat_id for other in visit.photos]

    def require_pictures(self, pictures: Mapping[str, str]) -> None:
        """Raise unless each id still stands for the picture with that `Photo.key`. A new query can move an id."""
        for id, key in pictures.items():
            photo = self.files.photo(id)
            if photo.is_scored and key not in (photo.identity, photo.hash):
                raise RetrievalError(f"{id} is another picture since the last query. Look at it again first.")

    def undo(self) -> Step:
        """Take back your own last decision."""
        return self._turn_back(is_undo=True)

    def redo(self) -> Step:
        return self._turn_back(is_undo=False)

    def decide(self, photos: Photos, decisions: Callable[[Review], Sequence[Decision]]) -> Step:
        """One step of whatever `decisions` makes of each photo's review. This is not a stable interface."""
        return self._record(
            lambda: (
                (photo, decision)
                for photo in map(self._scored, as_list(photos))
                for decision in decisions(self.files.reviews[photo])
            )
        )

    def rescore(self) -> None:
        """Score every photo against the index and the decisions as they are now, and save the survey."""
        try:
            self.score()
        except KeyboardInterrupt:
            self.files.save()
            raise

    def behind(self, but_for_lists: bool = False) -> list[str]:
        """The photos whose results are from before the latest marks, points or lists of species, or their frame."""
        with self.files.lock:
            if self.files.contents.snapshot is None:
                return []
            scored, stamps = [photo for photo in self.files.survey.plots if photo.is_scored], self.files.stamps()
            is_index_behind, parts = self._is_index_behind, slice(-1 if but_for_lists else None)
            return [
                photo.quadrat_id
                for photo in scored
                if is_index_behind
                or self.files.stamp_of(photo)[parts] != stamps[photo.quadrat_id][parts]
                or self.files.reviews[photo].needs_new_map
            ]

    @property
    def is_behind(self) -> bool:
        return bool(self.behind()) or self._is_index_behind

    @property
    def _is_index_behind(self) -> bool:
        with self.files.lock:
            snapshot = self.files.contents.snapshot
            if snapshot is None:
                return False
            if not are_species_in_line(snapshot.manifest, self.files.reviews.log):
                return True
            return bool(differences(self.files.survey, self.files.reviews, snapshot))

    def _follow_species_changes(self) -> None:
        """It needs no model, so it is done at once. The photos follow when they are next scored."""
        files = self.files
        if files.contents.snapshot and heal_species(Path(files.survey.index), files.reviews_now().log):
            files.catch_up()

    def score(
        self,
        photos: Callable[[], Sequence[str]] | None = None,
        on_photo: Callable[[Photo, Photo], None] | None = None,
        heal: bool = True,
    ) -> None:
        """Score the `photos`, which are asked for once the index has its marks. This is not a stable interface.

        `on_photo` is given each photo as it was and as it is, and may raise to stop. Without `heal` it
        is a quick look, for which the index is not changed and nothing is saved.
        """
        files = self.files
        with self._scoring:
            files.catch_up()
            survey, index = files.snapshot(), self.index()
            ensemble = (
                index.healed(survey, reviews=files.reviews_now()) if heal else index.ensemble(survey.also_indexes)
            )
            files.catch_up()
            before = {photo.quadrat_id: photo for photo in survey.plots}

            def put(photo: Photo) -> None:
                if not heal:
                    survey.outdate(photo)
                files.put(photo, survey)
                if on_photo:
                    on_photo(before[photo.quadrat_id], photo)

            chosen = [before[id] for id in (photos() if photos else before) if id in before]
            if chosen:
                score_survey(ensemble, survey, True, chosen, put, files.reviews_now(), is_quick_look=not heal)
            left = before.keys() - {photo.quadrat_id for photo in chosen}
            if heal:
                files.save(None if any(before[id].is_scored for id in left) else survey)

    def index(self) -> Index:
        """The survey's own, whose model stays loaded."""
        survey = self.files.survey
        if (key := (survey.index, survey.model["weights_hash"], survey.precision)) not in self._indexes:
            self._indexes.clear()
            self._indexes[key] = Index.open(survey.index, device=self._device, precision=survey.precision)
        return self._indexes[key]

    def history(self) -> steps.History:
        with self.files.lock:
            state, kept = (self.files.reviews.log.by_photo, self.files.loads), self._histories.get(self.reviewer)
            if kept is None or kept[0] != state:
                kept = self._histories[self.reviewer] = state, steps.History.of(self._entries(), self.reviewer)
            return kept[1]

    def described(self, entries: Sequence[Entry]) -> Step:
        return describe(self._by_photo(entries))

    def _by_photo(self, entries: Sequence[Entry]) -> dict[str, list[Decision]]:
        log, by_key = self.files.reviews.log, defaultdict(list)
        for entry in entries:
            by_key[log.identities.get(entry.photo, entry.photo)].append(entry.decision)
        keys = {photo.quadrat_id: log.key_of(photo) for photo in self.files.survey.plots}
        return {id: by_key[key] for id, key in keys.items() if key in by_key}

    def _as_stored(self, photos: Iterable[str]) -> dict[str, Review]:
        """With what has been added in the step that is being recorded."""
        reviews = self.files.reviews.after(self.files.decisions.log)
        return {id: reviews[self.files.photo(id)] for id in photos}

    def _score_if_possible(self) -> None:
        """A read-only copy can still be read."""
        try:
            self.score(self.behind)
        except (RetrievalError, OSError) as error:
            log.warning("The results are from before the latest marks or frames. %s", error)

    def _record(self, decided: Callable[[], Decided]) -> Step:
        with self.files.deciding():
            if not (rows := list(decided())):
                raise RetrievalError("There was nothing to decide.")
            stored = self._by_photo(self.files.decisions.add(rows, self.reviewer, self.files.contents.species))
            return with_outcome(describe(stored), stored, self._as_stored(stored))

    def _turn_back(self, is_undo: bool) -> Step:
        with self.files.deciding():
            history, verb = self.history(), "undo" if is_undo else "redo"
            if not (stack := history.done if is_undo else history.undone):
                is_barred = is_undo and history.is_after_sample
                raise RetrievalError(
                    "A blind sample or list can't be undone." if is_barred else f"You have nothing to {verb}."
                )
            if not is_undo and any(isinstance(line.decision, Marked) and not line.decision.box for line in stack[-1]):
                raise RetrievalError(
                    "An earlier release made that mark, and did not record where it was. Draw it again."
                )
            stored = self._by_photo(stack[-1])
            step, before = describe(stored), self._as_stored(stored)
            turned = (Undone if is_undo else Redone)(reference=stack[-1][0].step)
            rows = [(self.files.photo(id), turned) for id in step.photos]
            self.files.decisions.add(rows, self.reviewer, self.files.contents.species)
            after = self._as_stored(stored)
        is_about_species = isinstance(stack[-1][0].decision, AboutSpecies)
        if is_about_species:
            self._follow_species_changes()
        return turned_back(
            step if is_undo else with_outcome(step, stored, after), is_undo, before, after, is_about_species
        )

    def _entries(self) -> list[Entry]:
        """Other surveys in the folder share the file."""
        return [entry for photo in self.files.survey.plots for entry in self.files.reviews.log.of(photo)]

    def _review(self, photo: str) -> Review:
        with self.files.lock:
            return self.files.reviews[self.files.photo(photo)]

    def _scored(self, id: str, may_be_hidden: bool = False) -> Photo:
        if not (photo := self.files.photo(id)).is_scored:
            raise RetrievalError(f"{id} has not been scored, so nothing can be decided about it.")
        if self.files.reviews[photo].is_hidden and not may_be_hidden:
            raise RetrievalError(f"{id} is in the blind sample. List its species first.")
        return photo


def as_list(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))
