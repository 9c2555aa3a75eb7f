"""What the writer of an export is given: the survey, the options, and the records that follow from both."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.overwriting import Output
from retrieval.base.progress import log
from retrieval.decisions.review import Review, Reviews
from retrieval.outputs.positions import Positions
from retrieval.outputs.sheets import Values
from retrieval.project.project import Project
from retrieval.results.visits import Grain
from retrieval.survey.records import Releve, offered_changes, releves
from retrieval.survey.survey import Survey

_OPEN_WORK: dict[str, Callable[[Review], object]] = {
    "Visits left out until they have been listed blind": lambda review: review.is_hidden,
    "Visits left out until all their photos are scored": lambda review: review.photo.status == "waiting",
    "Visits with a photo that can't be read, which is left out": lambda review: review.photo.status == "failed",
    "Visits on which reviewers disagree": lambda review: review.conflicts,
    "Visits that keep their finished figures, and have newer ones on offer in review": offered_changes,
}


@dataclass(frozen=True)
class ExportRequest:
    """One call of `retrieval.export`, which describes the options."""

    source: Survey | Project
    output: Output
    by: Grain
    values: Values | None
    reviewed_only: bool
    positions: Positions
    title: str | None
    contact: str | None
    licence: str | None
    date: str | None

    @cached_property
    def survey(self) -> Survey:
        """It includes the results that await a blind list, which only `reviews` hides."""
        return self.source if isinstance(self.source, Survey) else self.source.files.snapshot()

    @cached_property
    def reviews(self) -> Reviews:
        return self.survey.reviews()

    @cached_property
    def project(self) -> Project:
        if isinstance(self.source, Project):
            return self.source
        if not self.source.saved_as:
            raise RetrievalError("Save the survey first, since its decisions are kept beside it.")
        return Project.open(self.source.saved_as)

    def releves(self, may_be_empty: bool = False) -> list[Releve]:
        """The visits that go out, each with its records. It warns of those that are left out or still in doubt."""
        self._warn_of_open_work()
        kept = releves(self.survey, self.reviews, self.by, self.reviewed_only)
        if not kept and not may_be_empty:
            lacking = "been finished in review" if self.reviewed_only else "results that may be shown"
            raise RetrievalError(f"No visit has {lacking} yet, so there is nothing to export.")
        if self.reviewed_only and (left_out := len(releves(self.survey, self.reviews, self.by)) - len(kept)):
            log.warning("Visits left out because they are not finished, or have something left to check: %d.", left_out)
        return kept

    def write(self, content: bytes, companions: dict[Output, bytes] | None = None) -> list[Path]:
        """Write the output and any files that go with it, or none of them if any may not be replaced."""
        files = {self.output: content, **(companions or {})}
        for file in files:
            file.check()
        for file, file_content in files.items():
            file.write(file_content)
        return [file.path for file in files]

    def _warn_of_open_work(self) -> None:
        if not any(photo in self.reviews for photo in self.survey.plots):
            log.warning(
                "No photo of this survey has a review decision, so everything in this export is the machine's word."
            )
        visits = self.survey.visits
        for words, applies in _OPEN_WORK.items():
            ids = [visit.id for visit in visits if any(applies(self.reviews[photo]) for photo in visit.photos)]
            if ids:
                log.warning("%s: %d, such as %s.", words, len(ids), ids[0])
