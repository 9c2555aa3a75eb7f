"""The part of `Project` by which points are drawn, named and read from files."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from retrieval.api import PathLike
from retrieval.base.errors import RetrievalError
from retrieval.decisions.kinds import (
    Framed,
    PointsDrawn,
)
from retrieval.decisions.points import CANT_TELL, Point
from retrieval.estimation.design import photo_priorities
from retrieval.estimation.tally import Tally, Waiting
from retrieval.inputs.code_table import read_code_table
from retrieval.project.code_mapping import code_decisions, points_meaning
from retrieval.project.core import Decided, ProjectCore, as_list
from retrieval.project.marking import answered, marks_following
from retrieval.project.wording import Step
from retrieval.references.point_files import read_points
from retrieval.sampling import points
from retrieval.sampling.codes import (
    Code,
    Meanings,
    codes_in_file,
    codes_in_project,
)
from retrieval.sampling.drawing import Drawer
from retrieval.sampling.point_maps import PointMaps
from retrieval.sampling.reading import Reading, sort_out


class PointSample(ProjectCore):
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
        priorities = photo_priorities([review.latest for review in drawer.reviews], as_list(by))
        draws = drawer.draw(count, priorities, as_list(species), np.random.default_rng(seed))
        self._record(lambda: [(photo, PointsDrawn(draw=draw)) for photo, draw in draws])
        return [point for point in self.waiting_points() if point.id.startswith(draws[0][1].round)]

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
            answer = points.AnswerNormaliser(self.files.reviews, self.files.survey.plots)(name, background)
            return answered(
                self.files, {photo: [Point(point, (*place, *place), *answer, is_random=True)]}, self.reviewer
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
