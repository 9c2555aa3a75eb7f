"""Adding a season's photos to a project, and taking photos out of it."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.compute as pc

from retrieval.api import Paths
from retrieval.base.errors import RetrievalError
from retrieval.base.words import counted
from retrieval.photos.find import walk_photos
from retrieval.photos.matching import photo_order
from retrieval.project.files import ProjectFiles
from retrieval.project.index_contents import IndexContents
from retrieval.project.settings import Settings
from retrieval.survey.seasons import gather, is_within, photo_folders
from retrieval.survey.survey import Survey


@dataclass(frozen=True)
class TakenOut:
    """The photos that leave a survey.

    Attributes:
        photos: Their ids.
        visits: How many visits lose a photo.
        dates: Their first and last date, if they have any.
        reviewed: How many of them have decisions, marks or points.
    """

    photos: list[str]
    visits: int
    dates: tuple[str, ...]
    reviewed: int

    @property
    def question(self) -> str:
        """What a person should know before they agree."""
        question = (
            f"This takes {self._description} out of the survey, such as {self.photos[0]}. They will be in no summary "
            "or export, and their plots, dates and positions are forgotten. The files are not deleted."
        )
        if self.reviewed:
            question += (
                f" Decisions, marks or points lie on {counted(self.reviewed, 'photo')}. These are kept, and count "
                "again if you add the photos again."
            )
        return question

    @property
    def message(self) -> str:
        return f"Took {self._description} out of the survey."

    @property
    def _description(self) -> str:
        dates = f" ({' to '.join(self.dates)})" if self.dates else ""
        return f"{counted(len(self.photos), 'photo')} of {counted(self.visits, 'visit')}{dates}"


def as_paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


def photos_by_folder(survey: Survey) -> dict[Path, list[str]]:
    return {
        folder: [photo.quadrat_id for photo in survey.plots if is_within(photo, [folder])]
        for folder in photo_folders(survey)
    }


def add_season(files: ProjectFiles, sources: Sequence[Path], sheets: Sequence[Path]) -> list[str]:
    """Save the survey with these photos in it, still to be scored. Returns the ids of those that are new."""
    if not (sources or sheets):
        raise RetrievalError("Give a folder of photos, a plot sheet, or both.")
    files.save()
    earlier, project = files.snapshot(), files.path.parent
    reference_folders = (Settings.read(project) or Settings()).reference_folders(project)
    for source in sources:
        refuse_references_among(source, files.contents, reference_folders)
    gathered = gather(sources, sheets, earlier)
    survey = earlier.with_photos(gathered.photos)
    survey.unread, survey.without_photo, survey.scored_with = gathered.unread, gathered.without_photo, {}
    survey.folders = list(map(str, gathered.folders))
    survey.tables = [str(table) for table in (earlier.checklist_file, *gathered.sheets) if table]
    survey.note_inputs()
    survey.meant_for(files.path)
    survey.save(files.path)
    files.catch_up()
    return [photo.quadrat_id for photo in gathered.new]


def plan_taking_out(files: ProjectFiles, places: Sequence[Path], missing: bool) -> TakenOut:
    """What `take_out` would take."""
    if not (places or missing):
        raise RetrievalError("Give the folders or the photos to take out.")
    files.catch_up()
    survey, reviews = files.snapshot(), files.reviews_now()
    ids = {photo.quadrat_id for photo in survey.plots if missing and not Path(photo.path).exists()}
    for place in places:
        spellings = [place.resolve(), Path(photo_order(place))]
        within = {photo.quadrat_id for photo in survey.plots if is_within(photo, spellings)}
        if not within:
            raise RetrievalError(f"The survey has no photo in {place}.")
        ids |= within
    if not ids:
        raise RetrievalError("No photo of the survey is missing.")
    if len(ids) == len(survey.plots):
        raise RetrievalError("That would take out every photo. Add the photos that should take their place first.")
    leaving = [photo for photo in survey.plots if photo.quadrat_id in ids]
    dates = sorted({photo.date for photo in leaving if photo.date})
    return TakenOut(
        photos=[photo.quadrat_id for photo in leaving],
        visits=sum(any(photo.quadrat_id in ids for photo in visit.photos) for visit in survey.visits),
        dates=tuple(dict.fromkeys(dates[:1] + dates[-1:])),
        reviewed=sum(photo in reviews for photo in leaving),
    )


def take_out(files: ProjectFiles, places: Sequence[Path], missing: bool) -> TakenOut:
    """Save the survey without the photos in these folders or files, and with `missing` those that have gone."""
    files.save()
    plan = plan_taking_out(files, places, missing)
    earlier, leaving = files.snapshot(), set(plan.photos)
    survey = earlier.with_photos(photo for photo in earlier.plots if photo.quadrat_id not in leaving)
    survey.scored_with = {id: stamp for id, stamp in earlier.scored_with.items() if id not in leaving}
    survey.drop_unused_references()
    survey.note_inputs()
    survey.save(files.path, force=True)
    files.catch_up()
    return plan


def refuse_references_among(
    photos: Path, index: IndexContents, reference_folders: Sequence[Path], being_read: Path | None = None
) -> None:
    """Raise if a folder of quadrat photos holds references too.

    Args:
        photos: The folder of quadrat photos.
        index: The index, which knows where its references came from.
        reference_folders: Where the project keeps references, whether or not the index has them.
        being_read: The folder from which references are about to be read.
    """
    resolved = photos.resolve()
    inside = [being_read] if being_read and being_read.resolve().is_relative_to(resolved) else []
    inside += [folder for folder in reference_folders if resolved in folder.resolve().parents]
    inside += _indexed_folders_within(resolved, index)
    if inside:
        raise RetrievalError(
            f"The references in {inside[0]} would be taken for quadrat photos, since that lies inside {photos}. "
            "Keep the quadrat photos in a folder of their own."
        )


def _indexed_folders_within(photos: Path, index: IndexContents) -> Iterator[Path]:
    counts = Counter[Path]()
    for segment in index.snapshot.segments() if index.snapshot else ():
        sources = segment.catalogue(["source"])["source"].filter(~segment.is_mark)
        within = sources.filter(pc.starts_with(sources, f"{photos}{os.sep}"))
        counts.update(Path(source).parent for source in set(within.to_pylist()))
    # One quadrat photo that also serves as a reference does not make its folder one of references.
    for folder, count in sorted(counts.items()):
        if folder.is_dir() and 0 < len(list(walk_photos(folder, []))) < 2 * count:
            yield folder
