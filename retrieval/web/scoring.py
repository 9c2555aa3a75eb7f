"""When an open project is scored. It happens in the background, and new work overtakes old."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import ProgressBar, listening
from retrieval.decisions.taxonomy import Taxon, Taxonomy
from retrieval.outputs.pictures import plot_photo
from retrieval.project.project import Project
from retrieval.project.urgency import likeliest_to_change
from retrieval.results.photo import Photo
from retrieval.web.jobs import Job, Jobs, give_way

SAVE_SECONDS = 30.0


class Overtaken(BaseException):
    """What is being scored is already out of date."""


class ScoringChanges:
    """What scoring again has changed, and how many marks and frames led to that."""

    def __init__(self) -> None:
        self.causes = 0
        self._before: dict[str, set[str]] = {}  # each photo's findings when this scoring began
        self._now: dict[str, set[str]] = {}

    def note(self, before: Photo, now: Photo) -> None:
        self._before.setdefault(now.quadrat_id, _found_names(before))
        self._now[now.quadrat_id] = _found_names(now)

    def summary(self, taxonomy: Taxonomy) -> dict[str, Any]:
        """How many photos were compared, and in how many each species is new or gone. The largest change is first."""
        names = {name for found in (*self._before.values(), *self._now.values()) for name in found}
        todays = {name: taxonomy.current(Taxon(name)).name for name in names}  # so that a rename is no change
        gained, lost = Counter[str](), Counter[str]()
        for photo, found in self._now.items():
            before = {todays[name] for name in self._before[photo]}
            now = {todays[name] for name in found}
            gained.update(now - before)
            lost.update(before - now)
        rows = [{"name": name, "gained": gained[name], "lost": lost[name]} for name, _ in (gained + lost).most_common()]
        return {"photos": len(self._now), "causes": self.causes, "species": rows}


def _found_names(photo: Photo) -> set[str]:
    return {finding.name for finding in (*photo.findings, *photo.off_list)}


class BackgroundScoring:
    def __init__(self, project: Project, jobs: Jobs) -> None:
        self._project, self._files, self._jobs = project, project.files, jobs
        self.changes = ScoringChanges()
        self.on_screen = ""  # the id of the photo that was opened last
        self._turns = threading.Condition(project.files.lock)
        self._is_running = False  # the job exists, and scores for as long as there is work
        self._is_taken = False  # a scoring, or a job that paused it, has its turn
        self._is_wanted = False  # there is newer work than the scoring that has its turn knows of
        self._is_warm = False  # the model is loaded, or being loaded
        self._wants_everything = False  # and not only the photos that are behind
        self._wants_redraw = False  # of the open photo, before all else
        self._wants_healing = False  # another look at what is behind, once this turn ends
        self._pauses = 0  # how many other jobs have or await their turn
        self.heal()

    def heal(self) -> None:
        """Catch up with marks and frames that came from another program, or that a crash cut short."""
        with self._turns:
            self._wants_healing = self._is_running  # a scoring that is under way may have begun too early for them
            if not (self._is_running or self._pauses) and self._project.is_behind:
                self.request()

    def request(self, *, everything: bool = False) -> None:
        """Returns at once. Only the photos that are behind are scored, unless `everything` is asked for."""
        with self._turns:
            self._is_wanted = self._is_warm = True
            self._wants_everything |= everything
            if not self._is_running:
                self._is_running = True
                self.changes = ScoringChanges()
                self._jobs.start("scoring", "Scoring", self._run, takes_over=True)

    def learn_from(self, photos: list[str]) -> None:
        """After a mark or a frame has changed. The open map is redrawn before the index has heard of it."""
        with self._turns:
            if self.on_screen not in photos:
                self.on_screen = photos[0]
            self._wants_redraw = True
            self.request()
            self.changes.causes += 1

    def warm_up(self) -> None:
        """Load the model while a person types the name of their first mark."""
        if not self._is_warm:
            self._is_warm = True
            threading.Thread(target=self._load_model, daemon=True).start()

    def _load_model(self) -> None:
        give_way()
        with suppress(RetrievalError, OSError):
            embedder = self._project.index().ensemble().embedders[0]
            if picture := plot_photo(self._files.photo(self.on_screen), embedder.model.image_size):
                embedder(picture.cut((0, 0, picture.width, picture.height), embedder.model.image_size)[None])

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For another job that changes the index or the survey. Scoring starts over afterwards."""
        with self._turns:
            self._pauses += 1
            self._turns.wait_for(lambda: not self._is_taken)
            self._is_taken = True
        try:
            yield
        finally:
            with self._turns:
                self._pauses -= 1
                self._end_turn()
                self.heal()

    def _run(self, job: Job) -> None:
        try:
            while self._take_turn():
                try:
                    self._score(job)
                except Overtaken:
                    self._is_wanted = True
                finally:
                    self._end_turn()
        except BaseException:
            self._give_up()
            raise

    def _score(self, job: Job) -> None:
        files = self._files
        job.progress = None
        bars: dict[bool, ProgressBar] = {}  # by whether its photos are new
        saved_at = time.monotonic()

        def check(_: object = None) -> None:
            job.report(job.progress)
            if self._is_wanted or self._pauses:
                raise Overtaken

        def chosen() -> list[str]:
            """The open photo comes first. With no new marks or frames, those that were never scored come next."""
            urgent = likeliest_to_change(self._project, self._project.behind())
            behind, photos = {id: rank for rank, id in enumerate(urgent)}, files.snapshot().plots
            photos = [photo for photo in photos if self._wants_everything or photo.quadrat_id in behind]
            photos.sort(
                key=lambda photo: (
                    photo.quadrat_id != self.on_screen,
                    behind.get(photo.quadrat_id, len(behind)),
                    photo.is_scored,
                )
            )
            # New photos take far longer than cached ones, so each kind has its own count and time left.
            for is_new, count in Counter(photo.status == "waiting" for photo in photos).items():
                bars[is_new] = ProgressBar(count, "Scoring" if is_new else "Scoring again", "photos", job.report)
            if photos:
                bars[photos[0].status == "waiting"].update(0)
            return [photo.quadrat_id for photo in photos]

        def show(before: Photo, now: Photo) -> None:
            nonlocal saved_at
            self._note(before, now)
            bars[before.status == "waiting"].update(1)
            if time.monotonic() - saved_at > SAVE_SECONDS:
                files.save()
                saved_at = time.monotonic()

        with listening(check):
            if self._wants_redraw:
                self._wants_redraw = False
                self._project.score(lambda: [self.on_screen], self._note, heal=False)
            self._project.score(chosen, show)

    def _note(self, before: Photo, now: Photo) -> None:
        with self._files.lock:
            if before.is_scored and not self._files.reviews[now].is_hidden:
                self.changes.note(before, now)

    def _take_turn(self) -> bool:
        with self._turns:
            self._turns.wait_for(lambda: not self._pauses)
            self._wants_everything &= self._is_wanted
            has_work = self._is_wanted or (self._wants_healing and self._project.is_behind)
            self._is_running = self._is_taken = has_work
            self._is_wanted = self._wants_healing = False
            return self._is_running

    def _end_turn(self) -> None:
        with self._turns:
            self._is_taken = False
            self._turns.notify_all()

    def _give_up(self) -> None:
        try:
            self._files.save()
        finally:
            with self._turns:
                self._is_running = self._wants_everything = False
                if self._is_wanted:  # a mark came at the last moment
                    self.request()
