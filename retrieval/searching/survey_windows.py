"""The vectors of a survey's places, from the tile cache."""

import numpy as np

from retrieval.base.arrays import Floats, unit
from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.embedding.embedder import Embedder
from retrieval.querying.observing import Observer
from retrieval.recognition.pointing import point_in
from retrieval.results.photo import Photo
from retrieval.searching.boxes import lying_within
from retrieval.survey.survey import Survey
from retrieval.tiling.frame import Corners
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Windows


class SurveyWindows:
    """A survey's windows as the tile cache has them. A photo is embedded only if the cache has lost it."""

    def __init__(self, survey: Survey, embedder: Embedder) -> None:
        recipe = survey.checked_recipe()
        self.photos = [photo for photo in survey.plots if photo.is_scored]
        self.settings, self._tiles = recipe.learn, recipe.tiling.with_pass
        self.source = f"{embedder.model.fingerprint} {embedder.precision} {self._tiles.model_dump_json()}"
        self._observer = Observer([embedder], survey.plots)

    def of(self, photo: Photo) -> Windows:
        return self._observer.recall(photo).windows(self._tiles, 0)

    def point_like(self, photo: Photo, frame: Corners | None, box: Square, context: Floats) -> tuple[int, int]:
        """The spot in the box that is most like this context."""
        surface = self._observer.recall(photo).surface(self._tiles, 0, frame)
        return point_in(surface, box, np.empty((0, 4), int), context)

    def context(self, photo: Photo, box: Square) -> Floats:
        """That of the box's middle, averaged with those of any windows that it holds. Its shape is (dimensions,)."""
        try:
            windows = self.of(photo)
        except PhotoError as error:
            raise RetrievalError(f"The photo {photo.quadrat_id} can't be read: {error}.") from error
        held = windows.boxes[lying_within(windows.boxes, box)]
        return unit(windows.contexts(np.vstack([box, held])).mean(axis=0))
