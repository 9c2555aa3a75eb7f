"""`retrieval.Project`. Each of its bases adds the methods of one feature to `ProjectCore`."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from retrieval.api import PathLike, Paths
from retrieval.base.errors import RetrievalError
from retrieval.base.garbage import collector_paused
from retrieval.base.progress import log
from retrieval.estimation.summary import Summary
from retrieval.project import seasons
from retrieval.project.asking import Asking
from retrieval.project.blind_sample import BlindSample
from retrieval.project.combining import (
    CombineReport,
    other_copy,
    refuse_unseen_changes,
    rename_in_index,
    species_changes_between,
)
from retrieval.project.core import as_list
from retrieval.project.files import ProjectFiles
from retrieval.project.framing import Framing
from retrieval.project.point_sample import PointSample
from retrieval.project.reviewing import Reviewing
from retrieval.project.searching import Searching
from retrieval.project.species_editing import SpeciesEditing
from retrieval.project.summarising import summarise_survey
from retrieval.survey.copies import copies_beside, take_in


class Project(Reviewing, Asking, Searching, SpeciesEditing, Framing, BlindSample, PointSample):
    """A saved survey, with its decisions and its index. A photo is given by its `quadrat_id`.

    Each decision is on disk when its call returns, and threads may share one project.
    """

    @classmethod
    def open(
        cls,
        survey: PathLike,
        reviewer: str = "",
        *,
        index: PathLike | None = None,
        device: str = "auto",
        heal: bool = True,
    ) -> "Project":
        """Open a survey that `query` saved. `index` takes the place of the one that it names.

        Marks and frames that the index or the results have yet to take in, as after a crash, are taken in first.
        """
        with collector_paused():
            project = cls(ProjectFiles(Path(survey).resolve(), Path(index) if index else None), reviewer, device)
            needs_healing = heal and project.is_behind
        if needs_healing:
            log.info("Taking in the latest marks and frames.")
            project._score_if_possible()
        return project

    def summary(
        self, by: Iterable[str] = (), *, change: str | None = None, groups: str | None = None, unit: str | None = None
    ) -> Summary:
        """Mean cover for each group of the plot sheet's columns `by`, or its `change` along one more column.

        `groups` is a column of the checklist, by which species are added up. `unit` is the column that names the
        replicates, where the plot sheet should not decide that.
        """
        self.files.catch_up()
        if self.behind(but_for_lists=True):
            self._score_if_possible()
        if not any(photo.cover for photo in self.files.snapshot().plots):
            with suppress(RetrievalError, OSError):  # the summary then says that there are no maps
                self.score(heal=False)
        return summarise_survey(self.files.snapshot(), self.files.reviews_now(), as_list(by), change, groups, unit)

    def add_season(self, photos: Paths = (), *, plots: Paths = (), score: bool = True) -> list[str]:
        """Add photos to the survey, under its recipe and checklist. Those that it has keep their ids and their plots.

        Args:
            photos: Folders or files. A folder that the survey has already is searched for new photos.
            plots: Plot sheets. With no `photos`, they describe the photos that the survey has.
            score: Score the survey too. Otherwise the new photos wait for `rescore`.

        Returns:
            The ids of the photos that are new.
        """
        with self._scoring:
            new = seasons.add_season(self.files, seasons.as_paths(photos), seasons.as_paths(plots))
        if score:
            self.rescore()
        return new

    def photo_folders(self) -> dict[Path, list[str]]:
        """The folders that the survey's photos came with, the latest last, each with the ids of its photos."""
        self.files.catch_up()
        return seasons.photos_by_folder(self.files.snapshot())

    def take_out(self, photos: Paths = (), *, missing: bool = False, dry_run: bool = False) -> seasons.TakenOut:
        """Take photos out of the survey. Their files stay, and their decisions return if they are added again.

        Args:
            photos: Folders or files, which need not exist any more.
            missing: Take out the photos whose files have gone.
            dry_run: Only say what would be taken out.
        """
        paths = seasons.as_paths(photos)
        if dry_run:
            return seasons.plan_taking_out(self.files, paths, missing)
        with self._scoring:
            return seasons.take_out(self.files, paths, missing)

    def combine(
        self, others: PathLike | Iterable[PathLike] = (), *, heal: bool = True, force: bool = False
    ) -> CombineReport:
        """Take in the work on other copies, given as surveys, folders or decisions files, or lying beside it.

        Args:
            others: The copies, none of which is changed.
            heal: Score the photos again afterwards, if need be.
            force: Go on even if a merge or a removal there takes work that was done here without their knowing.
        """
        files = self.files
        files.catch_up()
        paths = [Path(others)] if isinstance(others, str | os.PathLike) else list(map(Path, others))
        copies = [other_copy(path, files.survey) for path in (*paths, *copies_beside(files.path))]
        with files.deciding():
            for other in () if force else copies:
                refuse_unseen_changes(files.decisions.log, other.log, files.reviews.taxonomy)
            files.decisions.note_renames(files.decisions.log.with_renames_in(files.contents.species))
            before = files.decisions.log
            new = [entry for other in copies for entry in take_in(files.survey, files.decisions, other)]
            changes = species_changes_between(before, files.decisions.log)
        files.doubtful_copies = []
        self._follow_species_changes()
        if files.contents.snapshot and files.decisions.log.noted_renames:
            rename_in_index(Path(files.survey.index), files.contents.species, files.decisions.log.renames)
        files.catch_up()
        self._unmark_explained_codes()
        if heal and self.is_behind:
            self.score(self.behind)
        with files.lock:
            conflicts = [photo.quadrat_id for photo in files.survey.plots if files.reviews[photo].conflicts]
            disputed = sum(files.reviews[photo].disputed_points for photo in files.survey.plots)
            return CombineReport.of(new, self._entries(), conflicts, disputed, *changes)
