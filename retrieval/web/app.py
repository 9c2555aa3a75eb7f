"""A folder as the server has it open: its settings, its jobs, and its project once there is a survey."""

import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from retrieval.base.errors import RetrievalError
from retrieval.base.files import cache_folder, write_whole
from retrieval.project.files import ProjectFiles
from retrieval.project.index_contents import IndexContents
from retrieval.project.project import Project
from retrieval.project.set_up import SetUp
from retrieval.project.settings import Settings
from retrieval.survey.survey import DamagedSurveyError
from retrieval.web.bell import Bell
from retrieval.web.jobs import Job, Jobs
from retrieval.web.scoring import BackgroundScoring
from retrieval.web.views import Views

SURVEY, INDEX = "survey.json", "index/default"


@dataclass(frozen=True)
class OpenProject:
    project: Project
    scoring: BackgroundScoring
    views: Views


class App:
    def __init__(self, survey_path: Path, reviewer: str = "", index: Path | None = None, device: str = "auto") -> None:
        """The survey need not exist yet. `index` takes the place of the one that it names."""
        self.survey_path = survey_path.resolve()
        self.folder = self.survey_path.parent
        self.bell = Bell()
        self.jobs = Jobs(self.bell)
        self.usual_reviewer = reviewer or _remembered_reviewer()  # whom a new tab starts with
        self._index, self._device, self._opening = index, device, threading.Lock()
        self._scratch = TemporaryDirectory(prefix="retrieval-", ignore_cleanup_errors=True)
        self._open: OpenProject | None = None
        self._loads = 1  # of the survey, when the scoring last looked at it
        with suppress(DamagedSurveyError):  # the page says so, and setting up makes it anew
            self.catch_up()

    def catch_up(self, wait: bool = False) -> None:
        with self._opening:
            if self._open is None and self.survey_path.exists():
                project = Project.open(self.survey_path, index=self._index, device=self._device, heal=False)
                self._open = OpenProject(project, BackgroundScoring(project, self.jobs), Views(project))
        if self._open:
            # A scoring that saves, or another request, may have been the first to read another program's survey.
            files = self._open.project.files
            if files.catch_up(wait) or files.loads != self._loads:
                self._loads = files.loads
                self._open.scoring.heal()

    def close(self) -> None:
        self.jobs.stop_all()
        self._scratch.cleanup()

    @property
    def scratch(self) -> Path:
        """For downloads, which leave nothing behind in the project."""
        return Path(self._scratch.name)

    @property
    def has_survey(self) -> bool:
        return self._open is not None

    def scoring_paused(self) -> AbstractContextManager[None]:
        return self._open.scoring.paused() if self._open else nullcontext()

    @property
    def open(self) -> OpenProject:
        if self._open is None:
            raise RetrievalError("This project has no survey yet. Set it up first.")
        return self._open

    @property
    def files(self) -> ProjectFiles:
        return self.open.project.files

    @property
    def index_path(self) -> Path:
        return Path(self.files.survey.index) if self._open else self.folder / INDEX

    @property
    def contents(self) -> IndexContents:
        return self.files.contents if self._open else IndexContents(self.index_path)

    def remember_reviewer(self, name: str) -> None:
        """It is kept on this computer, not in the project, which may be synced to a colleague's."""
        self.usual_reviewer = name
        with suppress(OSError):
            write_whole(_reviewer_file(), name.encode())

    def settings(self) -> Settings:
        return Settings.current(self.folder, self.index_path, self.files.snapshot() if self._open else None)

    def chosen(self, settings: Settings) -> SetUp:
        return SetUp(self.folder, settings, self.index_path, self.survey_path, self._device)

    def set_up(self, job: Job, settings: Settings, force: bool) -> None:
        with self.scoring_paused():
            with suppress(DamagedSurveyError):
                if self._open:
                    self.files.save()
            self.chosen(settings).prepare(job.begin, force)
            self.catch_up(wait=True)
            self.open.scoring.request(everything=True)

    def status(self, reviewer: str) -> dict[str, Any]:
        """One word of the stream that the page follows."""
        # In this order: a later change rings again, and once a job is over the revision is that of its last change.
        event = self.bell.rings
        jobs = {kind: job.status() for kind, job in self.jobs.latest.items()}
        survey = self._survey_status(reviewer) if self._open else None
        return {"event": event, "name": self.folder.name, "reviewer": reviewer, "jobs": jobs, "survey": survey}

    def _survey_status(self, reviewer: str) -> dict[str, Any]:
        project, files = self.open.project.under_name(reviewer), self.files
        with files.lock:
            history, contents = project.history(), files.contents
            return {
                "revision": files.revision,
                "indexVersion": f"{contents.commit}-{files.loads}",
                "waiting": sum(photo.status == "waiting" for photo in files.survey.plots),
                "missing": files.missing,
                "copies": [path.name for path in files.doubtful_copies],
                "indexProblem": contents.problem,
                "isStale": contents.commit not in (None, files.survey.index_commit),
                "changes": self.open.scoring.changes.summary(files.reviews.taxonomy),
                "undo": project.described(history.done[-1]).description if history.done else "",
                "redo": project.described(history.undone[-1]).description if history.undone else "",
            }


def _reviewer_file() -> Path:
    return cache_folder("app") / "reviewer.txt"


def _remembered_reviewer() -> str:
    try:
        return _reviewer_file().read_text("utf-8")
    except OSError:
        return ""
