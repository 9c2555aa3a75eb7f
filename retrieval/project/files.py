"""A project's three files as they are in memory, kept in step with the disk and so with other programs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.garbage import collector_paused
from retrieval.decisions.review import UNTAUGHT, Reviews, Stamp
from retrieval.index.manifest import MANIFEST
from retrieval.project.index_contents import IndexContents
from retrieval.results.photo import Photo
from retrieval.survey.copies import copies_beside, take_in_conflicted_copies
from retrieval.survey.survey import Survey


class _OvertakenError(RetrievalError):
    """Another program wrote the survey while this one was writing it."""


class ProjectFiles:
    """Hold `lock` to read or change it. Nothing slow is done under that lock, so no decision waits for a scoring."""

    def __init__(self, path: Path, index: Path | None = None) -> None:
        self.path, self._index = path, index
        self.lock = threading.RLock()
        self.revision = 0  # rises whenever something that people see may have changed
        self.loads = 0
        self._disk = threading.RLock()  # for whoever reads or writes the survey's file; taken before `lock`
        self._unsaved: set[str] = set()  # the photos that have newer results here than on disk
        self.survey: Survey
        self._load()

    def _load(self) -> None:
        version, survey = _version_of(self.path), Survey.load_to_change(self.path)
        if self._index:
            survey.relink([], self._index)
        index_version, contents = _version_of(Path(survey.index) / MANIFEST), IndexContents(Path(survey.index))
        copies, decisions = self._copies_now(), survey.decisions
        doubtful = take_in_conflicted_copies(survey, decisions)
        reviews, missing = survey.reviews_under(decisions), _out_of_reach(survey)
        with self.lock:
            earlier = self.survey if self._unsaved else None
            self.survey, self.decisions, self.contents, self.reviews = survey, decisions, contents, reviews
            self.doubtful_copies, self.missing = doubtful, missing
            self._version, self._index_version, self._copies = version, index_version, copies
            self._places = {photo.quadrat_id: place for place, photo in enumerate(survey.plots)}
            self._take_decisions()
            if earlier:
                self._keep_newer_results(earlier)
            self.loads += 1
            self.revision += 1

    def _keep_newer_results(self, earlier: Survey) -> None:
        """Another program has written the survey while this one had results to save."""
        unsaved, self._unsaved, stamps = self._unsaved, set(), self.stamps()
        if self._is_same_query(earlier):
            for photo in earlier.plots:
                if (id := photo.quadrat_id) in unsaved and photo.is_scored:
                    theirs = self.photo(id)
                    is_current = theirs.is_scored and self.stamp_of(theirs) == stamps[id]
                    if not is_current or earlier.scored_with.get(id, UNTAUGHT) == stamps[id]:
                        self.put(photo, earlier)

    def catch_up(self, wait: bool = True) -> bool:
        """Take in a new query, a changed index, and other people's decisions. Returns whether there were any."""
        before = self.revision
        if self._disk.acquire(blocking=wait):
            try:
                if _version_of(self.path) not in (None, self._version) or self._copies != self._copies_now():
                    self._load()
                if (version := _version_of(Path(self.survey.index) / MANIFEST)) != self._index_version:
                    self._read_index()
                    self._index_version = version
            finally:
                self._disk.release()
        with self.lock:
            self._take_decisions()
            return self.revision != before

    def _read_index(self) -> None:
        contents = IndexContents(Path(self.survey.index))
        with self.lock:
            if contents.names != self.contents.names:
                self.reviews = self.survey.reviews_under(self.decisions)
            self.contents = contents
            self.revision += 1

    def _take_decisions(self) -> None:
        self.decisions.catch_up()
        if (log := self.decisions.log) is not self.reviews.log:
            is_renamed = log.renames != self.reviews.log.renames
            self.revision += is_renamed or log.by_photo != self.reviews.log.by_photo
            self.reviews = self.survey.reviews_under(self.decisions) if is_renamed else self.reviews.after(log)

    def _copies_now(self) -> object:
        return [(path, _version_of(path)) for path in copies_beside(self.path)]

    @contextmanager
    def deciding(self) -> Iterator[None]:
        """No other program can decide anything meanwhile, and what is added is on disk when this ends."""
        self.catch_up(wait=False)
        self.survey.require_writable()
        with self.lock:
            try:
                with self.decisions.writing():
                    self.revision += self.decisions.log.by_photo != self.reviews.log.by_photo
                    self.reviews = self.reviews.after(self.decisions.log)
                    yield
            finally:
                self._take_decisions()
            is_first = not self.survey.reviewed and any(photo in self.reviews for photo in self.survey.plots)
        if is_first:
            self.save()  # the survey then knows that it has decisions, and can tell if they go missing

    def photo(self, id: str) -> Photo:
        if id not in self._places:
            raise RetrievalError(f"The survey has no photo {id}.")
        return self.survey.plots[self._places[id]]

    @collector_paused()
    def stamps(self) -> dict[str, Stamp]:
        """Those that the photos would get if they were scored now."""
        return self.reviews.stamps(self.survey.plots, self.contents.marks)

    def stamp_of(self, photo: Photo) -> Stamp:
        return self.survey.scored_with.get(photo.quadrat_id, UNTAUGHT)

    def put(self, photo: Photo, scored: Survey) -> None:
        """A result from a copy of the survey counts only if no new query has changed its inputs since."""
        photo.pack()
        with self.lock:
            id, stamp = photo.quadrat_id, scored.scored_with.get(photo.quadrat_id, UNTAUGHT)
            if self._is_same_query(scored):
                before = self.photo(id)
                if photo != before or stamp != self.stamp_of(before):
                    self.survey.put(photo, self._places[id], stamp, scored.references)
                    self._unsaved.add(id)
                    self.revision += 1

    def _is_same_query(self, other: Survey) -> bool:
        return (other.inputs, other.index) == (self.survey.inputs, self.survey.index)

    def snapshot(self) -> Survey:
        """The survey as it is now, for slow work to read at leisure."""
        with self.lock:
            return self.survey.with_photos(self.survey.plots)

    def reviews_now(self) -> Reviews:
        """The same for the decisions."""
        with self.lock:
            return self.reviews.after(self.reviews.log)

    def save(self, scored: Survey | None = None) -> None:
        """`scored` is a copy that was just scored whole."""
        with self._disk:
            self.catch_up()
            with self.lock:
                facts = {"reviewed": self.survey.reviewed or any(photo in self.reviews for photo in self.survey.plots)}
                if scored and self._is_same_query(scored):
                    facts |= scored.model_dump(include={"index_commit", "synonyms", "model"})
                if not self._unsaved and self.path.exists() and facts == self.survey.model_dump(include=set(facts)):
                    return
                has_new_synonyms = facts.get("synonyms", self.survey.synonyms) != self.survey.synonyms
                self.survey, unsaved, self._unsaved = self.survey.model_copy(update=facts), self._unsaved, set()
                if has_new_synonyms:
                    self.reviews = self.survey.reviews_under(self.decisions)
                survey = self.snapshot()
            survey.drop_unused_references()
            try:
                survey.save_again(self._require_unchanged)
            except BaseException as error:
                self._unsaved |= unsaved
                if isinstance(error, _OvertakenError):
                    return self.save(scored)
                raise
            self._version, self.missing = _version_of(self.path), _out_of_reach(survey)

    def _require_unchanged(self) -> None:
        if _version_of(self.path) not in (None, self._version):
            raise _OvertakenError("A new query has written the survey meanwhile. Try again.")

    def relink(self, folders: list[Path], index: Path | None) -> list[Photo]:
        """Returns the photos that are still missing."""
        with self._disk:
            self.save()
            survey = self.snapshot().model_copy(deep=True)
            missing = survey.relink(folders, index)
            survey.save_again(self._require_unchanged)
            self._index = None
            self.catch_up()
        return missing


def _version_of(path: Path) -> object:
    """Each of these files is replaced whole, and so becomes another file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _out_of_reach(survey: Survey) -> int:
    return sum(photo.is_scored and not Path(photo.path).exists() for photo in survey.plots)
