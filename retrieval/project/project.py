"""`retrieval.Project`."""

import dataclasses
import os
import random
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path

import numpy as np

from retrieval.api import Index, PathLike, Paths
from retrieval.base.errors import RetrievalError
from retrieval.base.garbage import collector_paused
from retrieval.base.progress import log
from retrieval.estimation.columns import Columns
from retrieval.estimation.design import photo_priorities
from retrieval.estimation.summary import Summary
from retrieval.estimation.tally import Tally, Waiting
from retrieval.evaluation.evaluate import lists_by_photo
from retrieval.evaluation.label_sources import Truth
from retrieval.inputs.code_table import read_code_table
from retrieval.inputs.names import tidy_name
from retrieval.photos.decode import Box
from retrieval.project import galleries, points, seasons, steps
from retrieval.project.combining import Combined, other_copy, rename_in_index
from retrieval.project.files import ProjectFiles
from retrieval.project.known_names import KnownName, known_names
from retrieval.project.marking import answered, marks_following, marks_on, new_mark
from retrieval.project.name_keys import NameKey, name_keys
from retrieval.project.point_codes import (
    Code,
    Meanings,
    code_decisions,
    codes_in_file,
    codes_in_project,
    points_meaning,
)
from retrieval.project.point_reading import Reading, sort_out
from retrieval.project.restoring import restore_species
from retrieval.project.summarising import summarise_survey
from retrieval.project.wording import Step, describe, turned_back, with_outcome
from retrieval.querying.advice import Advice, advise
from retrieval.querying.drawing import Drawer
from retrieval.querying.examples import Gatherer
from retrieval.querying.healing import differences
from retrieval.querying.observing import Observer
from retrieval.querying.point_maps import PointMaps
from retrieval.querying.query import score_survey
from retrieval.references.point_files import read_points
from retrieval.survey.copies import copies_beside, take_in
from retrieval.survey.cover_scale import TypedCover
from retrieval.survey.decision_kinds import (
    Decision,
    Finished,
    Framed,
    ListedInField,
    Marked,
    Noted,
    PointsDrawn,
    Redone,
    Sampled,
    SampleGivenUp,
    Undone,
    Unmarked,
    Unnoted,
)
from retrieval.survey.decisions import Entry
from retrieval.survey.figures import Figures
from retrieval.survey.points import CANT_TELL, Point
from retrieval.survey.records import Change, offered_changes
from retrieval.survey.results import Photo
from retrieval.survey.review import PlacedMark, Review
from retrieval.survey.survey import Survey
from retrieval.tiling.frame import checked_corners, misses

Photos = str | Iterable[str]
Decided = Iterable[tuple[Photo, Decision]]
_SHAPE_TOLERANCE = 0.02


class Project:
    """A saved survey, with its decisions and its index. A photo is given by its `quadrat_id`.

    Each decision is on disk when its call returns, and threads may share one project.
    """

    def __init__(self, files: ProjectFiles, reviewer: str = "", device: str = "auto") -> None:
        """Use `Project.open`."""
        self.files, self.reviewer, self._device = files, tidy_name(reviewer), device
        self._scoring = threading.RLock()
        self._indexes: dict[object, Index] = {}
        self._histories: dict[str, tuple[object, steps.History]] = {}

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

    def under_name(self, reviewer: str) -> "Project":
        """The same open project, for another person."""
        other = copy(self)
        other.reviewer = tidy_name(reviewer)
        return other

    # Reading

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

    def marks(self, photo: str) -> list[PlacedMark]:
        """Those from a table of marks too, which only the index knows."""
        return marks_on(self.files, self._review(photo))

    def offers(self) -> dict[str, list[Change]]:
        """For each finished photo that later teaching would change, those changes."""
        self.files.catch_up()
        changes = {
            photo.quadrat_id: offered_changes(self.files.reviews[photo]) for photo in self.files.snapshot().plots
        }
        return {id: own for id, own in changes.items() if own}

    def photos_of_visit(self, photo: str) -> list[str]:
        """This photo and the others of its visit."""
        with self.files.lock:
            wanted = self.files.photo(photo)
            [visit] = (visit for visit in self.files.survey.visits if any(other is wanted for other in visit.photos))
            return [other.quadrat_id for other in visit.photos]

    def unframed_photos(self) -> list[str]:
        with self.files.lock:
            return [photo.quadrat_id for photo in self.files.survey.plots if not self.files.reviews[photo].frame]

    def known_names(self) -> list[KnownName]:
        """The names of the index, the checklist and the decisions, for completing one that is being typed."""
        return known_names(self.files)

    def name_keys(self) -> list[NameKey]:
        """The names to offer where a place is named by one key, each with the key that it keeps."""
        with self.files.lock:
            entries, reviews, contents = self._entries(), self.files.reviews_now(), self.files.contents
        return name_keys(entries, reviews, contents)

    def own_covers(self) -> list[steps.OwnCover]:
        """The covers that you typed, the latest last. They tell which scale you work in."""
        with self.files.lock:
            by_photo = {photo.quadrat_id: self.files.reviews.log.of(photo) for photo in self.files.survey.plots}
        return steps.own_covers(by_photo, self.reviewer)

    def require_pictures(self, pictures: Mapping[str, str]) -> None:
        """Raise unless each id still stands for the picture with that `Photo.key`. A new query can move an id."""
        for id, key in pictures.items():
            photo = self.files.photo(id)
            if photo.is_scored and key not in (photo.identity, photo.hash):
                raise RetrievalError(f"{id} is another picture since the last query. Look at it again first.")

    # Deciding

    def accept(self, photos: Photos, name: str) -> Step:
        """Confirm a finding, or add a species that was missed."""
        return self.decide(photos, lambda review: [steps.presence(review, name)])

    def reject(self, photos: Photos, name: str) -> Step:
        """It also removes the species' marks on these photos."""
        return self.decide(photos, lambda review: steps.rejection(review, name, marks_on(self.files, review)))

    def correct(self, photos: Photos, name: str, to: str) -> Step:
        """Give a finding another name, with its area, its marks and any typed cover."""
        return self.decide(photos, lambda review: steps.correction(review, name, to, marks_on(self.files, review)))

    def judge_tiles(self, name: str, states: Mapping[str, str], verdict: galleries.Verdict, to: str = "") -> Step:
        """Accept, reject or correct a species' best tile in several photos, even where it was only a runner-up.

        `states` gives each photo with the state in which its tile was seen. One that has changed since is left alone.
        """

        def decided() -> Decided:
            rows = []
            for photo in map(self._scored, states):
                review = self.files.reviews[photo]
                sighting = galleries.sightings(review).get(name)
                if sighting and sighting.state == states[photo.quadrat_id]:
                    decisions = galleries.judgement(review, name, sighting, verdict, to, marks_on(self.files, review))
                    rows += [(photo, decision) for decision in decisions]
            if not rows:
                raise RetrievalError("Nothing was saved, since those tiles have changed since you chose them.")
            return rows

        step = self._record(decided)
        if left := len(states.keys() - set(step.photos)):
            step = dataclasses.replace(
                step, description=f"{step.description}; {left:,} that changed since you chose them left alone"
            )
        return step

    def set_cover(self, photo: str, name: str, cover: float | TypedCover | None) -> Step:
        """A percentage of your own, or None to go back to the machine's."""
        typed = cover if cover is None or isinstance(cover, TypedCover) else TypedCover.of_percent(cover)
        return self.decide(photo, lambda review: steps.typing(review, name, typed))

    def mark(self, photo: str, box: Box, name: str, *, background: bool = False) -> Step:
        """Name a box, as left, top, right and bottom, or a point, as `(x, y, x, y)`."""
        return self.decide(
            photo,
            lambda review: steps.marking(review, new_mark(self.files, review, box, name, background, self.reviewer)),
        )

    def unmark(self, photo: str, mark: str) -> Step:
        """Take back the mark with this hash, and with it the verdict that it made."""

        def decisions(review: Review) -> list[Decision]:
            if not (found := [one for one in marks_on(self.files, review) if one.hash == mark]):
                raise RetrievalError("That mark has been removed already.")
            return [steps.about_mark(Unmarked, review, found[0])]

        return self.decide(photo, decisions)

    def set_frame(self, photo: str, corners: Sequence[Sequence[float]] | None, *, also: Iterable[str] = ()) -> Step:
        """None goes back to the sheet's corners. Photos in `also` get the frame too, if they have this shape."""

        def decided() -> Decided:
            first = self._scored(photo, may_be_hidden=True)
            checked = checked_corners(corners) if corners else None
            if checked and misses(checked, first.width, first.height):
                raise RetrievalError(
                    f"That frame lies outside the photo, which is {first.width} x {first.height} pixels."
                )
            for one in (first, *(self.files.photo(id) for id in also if id != photo)):
                if one.is_scored and abs(one.width * first.height / (one.height * first.width) - 1) <= _SHAPE_TOLERANCE:
                    scaled = [(x * one.width / first.width, y * one.width / first.width) for x, y in checked or ()]
                    yield one, Framed(corners=tuple(scaled), turn=one.turn if scaled else None)

        return self._record(decided)

    def finish(self, photo: str, *, seen: Review | None = None, names: Iterable[str] | None = None) -> Step:
        """Accept the findings that are left, and keep the photo's figures as they are now, whatever is taught later.

        A page gives the review that it showed as `seen`, and the `names` that were in sight.
        """
        self.files.catch_up()
        if seen is None and photo in self.behind(but_for_lists=True):
            self.score(lambda: [photo])

        def decisions(review: Review) -> list[Decision]:
            now = review.offered if seen is None else review.showing(seen)
            return [*steps.acceptances(now, names), self._finished(now)]

        return self.decide(photo, decisions)

    def take_new_figures(self, photos: Photos | None = None) -> Step:
        """For these finished photos, or for all that have an offer. New findings are left for someone to check."""
        chosen = [id for id in self.offers() if photos is None or id in _each(photos)]
        if not chosen:
            raise RetrievalError("There are no new figures to take.")
        return self.decide(chosen, lambda review: [self._finished(review.offered, is_update=True)])

    def undo(self) -> Step:
        """Take back your own last decision."""
        return self._turn_back(is_undo=True)

    def redo(self) -> Step:
        return self._turn_back(is_undo=False)

    def decide(self, photos: Photos, decisions: Callable[[Review], Sequence[Decision]]) -> Step:
        """One step of whatever `decisions` makes of each photo's review. This is not a stable interface."""
        return self._record(
            lambda: (
                (photo, one)
                for photo in map(self._scored, _each(photos))
                for one in decisions(self.files.reviews[photo])
            )
        )

    # The blind sample

    def note_seen(self, photos: Iterable[str]) -> None:
        """Say that the findings of these photos were shown to someone, so that they are never drawn."""
        with self.files.lock:
            unseen = [one.latest for one in map(self._review, photos) if one.latest.is_scored]
            if any(one.key not in self.files.reviews.log.seen and one not in self.files.reviews for one in unseen):
                self.files.decisions.note_seen(unseen)

    def note_means_seen(self, by: Iterable[str]) -> None:
        """Say that a mean was shown for each group of these columns. That of a single plot shows its findings."""
        photos = self.files.snapshot().plots
        columns, seen = Columns(photos), []
        for numbers in columns.groups([columns.heading(name) for name in _each(by)]).values():
            group = [photos[number] for number in numbers]
            plots = {(photo.region, photo.plot or photo.quadrat_id) for photo in group if photo.is_scored}
            if len(plots) == 1:
                seen += [photo.quadrat_id for photo in group]
        self.note_seen(seen)

    def draw_sample(self, count: int) -> Step:
        """Draw visits to be listed blind, among those whose findings nobody has seen. It can't be undone."""

        def is_unseen(photo: Photo) -> bool:
            return (
                photo.is_scored
                and photo.key not in self.files.reviews.log.seen
                and not any(entry.decision.shows_findings for entry in self.files.reviews.log.of(photo))
            )

        def decided() -> Decided:
            if not (unseen := [visit for visit in self.files.survey.visits if all(map(is_unseen, visit.photos))]):
                raise RetrievalError("Every visit has been seen or drawn already, so none can be listed blind.")
            chosen = random.sample(unseen, min(max(count, 0), len(unseen)))
            return [(photo, Sampled(among=len(unseen))) for one in chosen for photo in one.photos]

        return self._record(decided)

    def note_blind(self, photo: str, name: str, *, remove: bool = False) -> Step:
        """Put a name on the unsaved list of this photo's visit, or take it off."""

        def decided() -> Decided:
            visit = self._hidden_visit(photo)
            taxon = steps.presence(self._review(photo), name).taxon
            return [
                (one, (Unnoted if remove else Noted).about(taxon)) for one in visit if remove or one.quadrat_id == photo
            ]

        return self._record(decided)

    def list_blind(self, photo: str, names: Iterable[str] = ()) -> Step:
        """Save the list of this photo's visit: these names and those that were noted. It can't be undone."""

        def decided() -> Decided:
            visit, reviews = self._hidden_visit(photo), self.files.reviews
            noted = [(name, number) for number, one in enumerate(visit) for name in reviews[one].draft]
            noted_on = {reviews.taxonomy.key(name): number for name, number in reversed(noted)}
            unveiled = [reviews[one].unveiled(one) for one in visit]
            lists = steps.blind_list(unveiled, [*(name for name, _ in noted), *_each(names)], noted_on)
            return [(one, decision) for one, own in zip(visit, lists, strict=True) for decision in own]

        return self._record(decided)

    def give_up_sample(self) -> Step:
        """Show the visits that are still to be listed. They can never be listed blind afterwards."""
        files = self.files
        return self._record(
            lambda: [(one, SampleGivenUp()) for one in files.survey.plots if files.reviews[one].is_hidden]
        )

    # Points and field lists

    def draw_points(
        self, count: int | None = None, *, species: Iterable[str] = (), by: Iterable[str] = (), seed: int | None = None
    ) -> list[Waiting]:
        """Draw a round of random points, and return them in the order in which they are to be named.

        They fall most where they tell about these `species`, and alike on each group of the columns in `by`.
        With no `count`, the first rounds are short and the later ones have 100 points.
        """
        if count is None:
            tally = self.tally()
            count = points.round_size(tally.named + len(tally.waiting()))
        if not 1 <= count <= points.MOST_IN_A_ROUND:
            raise RetrievalError(f"A round has from 1 to {points.MOST_IN_A_ROUND:,} points.")
        drawer = self._drawer()
        priorities = photo_priorities([review.latest for review in drawer.reviews], _each(by))
        draws = drawer.draw(count, priorities, _each(species), np.random.default_rng(seed))
        self._record(lambda: [(photo, PointsDrawn(draw=draw)) for photo, draw in draws])
        return [one for one in self.waiting_points() if one.id.startswith(draws[0][1].round)]

    def waiting_points(self) -> list[Waiting]:
        return self.tally().waiting()

    def tally(self) -> Tally:
        """The points that were drawn, with their answers. This is not a stable interface."""
        self.files.catch_up()
        reviews = self.files.reviews_now()
        return Tally([reviews[photo] for photo in self.files.snapshot().plots if photo.is_scored])

    def name_point(self, photo: str, point: str, name: str, *, background: bool = False, replace: bool = True) -> Step:
        """Answer the point with this id. An empty name is "can't tell". Without `replace`, an earlier answer stands."""

        def decided() -> Decided:
            if (place := points.drawn_places(self._review(photo)).get(point)) is None:
                raise RetrievalError(f"{photo} has no point {point}.")
            earlier = next((named for named in self._review(photo).points if named.hash == point), None)
            if earlier and not replace:
                raise RetrievalError(
                    f"That point of {photo} had been answered meanwhile, with “{earlier.name or CANT_TELL}”. "
                    "That answer stands, and yours was not saved.",
                    code="already_answered",
                )
            answer = points.Namer(self.files.reviews, self.files.survey.plots)(name, background)
            return answered(
                self.files, {photo: [Point(point, (*place, *place), *answer, is_drawn=True)]}, self.reviewer
            )

        return self._record(decided)

    def read_points(self, table: PathLike, *, is_random: bool = False) -> Reading:
        """Take in a file's points. Those that the project has already are not added again.

        Args:
            table: A table of points, CoralNet's annotations, or a `.cpc` file or folder of CPCe's.
            is_random: The points lie at random or on a grid and a person named each, though the file does not show
                it. They then measure the map, and otherwise only teach it.
        """
        file = read_points(Path(table))
        self.files.catch_up()
        reading = sort_out(file, self.files.snapshot().plots, self.files.reviews_now(), is_random)
        if reading.frames:
            framed = {id: self.files.photo(id) for id in reading.frames}
            frames = [(photo, Framed(corners=reading.frames[id], turn=photo.turn)) for id, photo in framed.items()]
            self._record(lambda: frames)
        draws = self._drawer().adopt(reading.placed_elsewhere) if reading.placed_elsewhere else []
        if reading.answers or draws:
            drawn = [(photo, PointsDrawn(draw=draw)) for photo, draw in draws]
            self._record(lambda: [*answered(self.files, reading.answers, self.reviewer), *drawn])
        return reading

    def point_codes(self, table: PathLike | None = None) -> list[Code]:
        """Each label with its number of points and what it is taken for, the commonest first. Nothing is stored.

        Args:
            table: A file of points, as for `read_points`. Without one, the labels are those of the project's points.
        """
        self.files.catch_up()
        photos, reviews = self.files.snapshot().plots, self.files.reviews_now()
        return codes_in_file(read_points(Path(table)), photos, reviews) if table else codes_in_project(photos, reviews)

    def map_codes(self, meanings: Meanings | PathLike) -> Step | None:
        """Say what labels mean, for the points that have been read and for all later ones. None if nothing changes.

        Args:
            meanings: For each code its kind, which is "plant", "ground" or "no answer", or its kind and a name, as
                in `{"S": ("ground", "Sand"), "TAPE": "no answer"}`. Or a table with the columns code, kind and name.
        """
        given = read_code_table(Path(meanings)) if isinstance(meanings, str | os.PathLike) else meanings
        with self.files.deciding():
            decided = list(code_decisions(self.files, given, self.reviewer))
            return self._record(lambda: decided) if decided else None

    def teach_lists(self, lists: Truth) -> Step:
        """Learn from field lists how readily to report each species. No visit learns from its own list."""
        self.files.catch_up()
        by_photo = lists_by_photo(self.files.snapshot(), lists)
        return self._record(
            lambda: [(self.files.photo(id), ListedInField(names=tuple(names))) for id, names in by_photo.items()]
        )

    def advice(self) -> list[Advice]:
        """For each name that was marked, how well its marks teach it."""
        survey = self.files.snapshot()
        ensemble, recipe = self.index().ensemble(), survey.checked_recipe()
        gatherer = Gatherer(ensemble, 0, recipe.tiling, Observer(ensemble.embedders, survey.plots))
        marks = gatherer.marks(survey.plots, self.files.reviews_now())
        return advise(marks, recipe.cover) if len(marks) else []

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
        return summarise_survey(self.files.snapshot(), self.files.reviews_now(), _each(by), change, groups, unit)

    # Seasons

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

    # What is derived

    def rescore(self) -> None:
        """Score every photo against the index and the decisions as they are now, and save the survey."""
        try:
            self.score()
        except KeyboardInterrupt:
            self.files.save()
            raise

    def restore_species(self, name: str, photos: PathLike | None = None) -> str:
        """Bring back a species that was removed from the index, with its marks and any folder of `photos`."""
        self.files.catch_up()
        message = restore_species(self.index(), name, self.files, Path(photos) if photos else None)
        self.files.catch_up()
        self.score(self.behind)
        return message

    def combine(self, others: PathLike | Iterable[PathLike] = (), *, heal: bool = True) -> Combined:
        """Take in the work on other copies, given as surveys, folders or decisions files, or lying beside it."""
        files = self.files
        files.catch_up()
        paths = [Path(others)] if isinstance(others, str | os.PathLike) else list(map(Path, others))
        copies = [other_copy(path, files.survey) for path in (*paths, *copies_beside(files.path))]
        with files.deciding():
            files.decisions.note_renames(files.decisions.log.with_renames_in(files.contents.species))
            known = {rename[1:] for rename in files.decisions.log.renames}
            new = [entry for other in copies for entry in take_in(files.survey, files.decisions, other)]
            renames = [(rename.old, rename.new) for rename in files.decisions.log.renames if rename[1:] not in known]
        files.doubtful_copies = []
        if files.contents.snapshot:
            rename_in_index(Path(files.survey.index), files.contents.species, files.decisions.log.renames)
        files.catch_up()
        self._unmark_explained_codes()
        if heal and self.is_behind:
            self.score(self.behind)
        with files.lock:
            conflicts = [photo.quadrat_id for photo in files.survey.plots if files.reviews[photo].conflicts]
            disputed = sum(files.reviews[photo].disputed_points for photo in files.survey.plots)
            return Combined.of(new, self._entries(), conflicts, disputed, renames)

    def behind(self, but_for_lists: bool = False) -> list[str]:
        """The photos whose results are from before the latest marks, points or lists of species, or their frame."""
        with self.files.lock:
            if self.files.contents.snapshot is None:
                return []
            scored, stamps = [photo for photo in self.files.survey.plots if photo.is_scored], self.files.stamps()
            is_index_behind, parts = self._is_index_behind, slice(-1 if but_for_lists else None)
            return [
                one.quadrat_id
                for one in scored
                if is_index_behind
                or self.files.stamp_of(one)[parts] != stamps[one.quadrat_id][parts]
                or self.files.reviews[one].needs_new_map
            ]

    @property
    def is_behind(self) -> bool:
        return bool(self.behind()) or self._is_index_behind

    @property
    def _is_index_behind(self) -> bool:
        with self.files.lock:
            snapshot = self.files.contents.snapshot
            return bool(snapshot and differences(self.files.survey, self.files.reviews, snapshot))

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

    # The steps themselves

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

    def _unmark_explained_codes(self) -> None:
        """One copy may have marked a code as a species that another has said is something else."""
        with self.files.deciding():
            explained = points_meaning(self.files, self.files.reviews.taxonomy.meanings)
            if decided := list(marks_following(self.files, explained, self.reviewer)):
                self._record(lambda: decided)

    def _drawer(self) -> Drawer:
        self.files.catch_up()
        survey, reviews, ensemble = self.files.snapshot(), self.files.reviews_now(), self.index().ensemble()
        if not (drawer := Drawer(PointMaps(ensemble, survey, reviews), survey.plots, reviews)).reviews:
            raise RetrievalError("Points are drawn on scored photos, and there are none yet.")
        return drawer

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
            return turned_back(step if is_undo else with_outcome(step, stored, after), is_undo, before, after)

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

    def _hidden_visit(self, id: str) -> list[Photo]:
        if not self._review(id).is_hidden:
            raise RetrievalError("The machine's list for this visit is on show, so it can't be listed blind now.")
        [visit] = (one for one in self.files.survey.visits if any(photo.quadrat_id == id for photo in one.photos))
        return [photo for photo in visit.photos if self.files.reviews[photo].is_hidden]

    def _finished(self, review: Review, is_update: bool = False) -> Decision:
        if review.offered is review and self.files.stamp_of(review.latest).frame != review.frame_step:
            raise RetrievalError(f"{review.latest.quadrat_id} has not yet been scored in its new frame.")
        figures = Figures.of(review.photo, review.shown_frame)
        stored = self.files.decisions.keep_figures(figures.model_dump_json())
        return Finished(figures=stored, digest=figures.digest, is_update=is_update)


def _each(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))
