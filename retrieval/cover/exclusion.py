"""Finding what lies in a plot and is no part of it, such as a tape or a label, whatever its colour."""

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.inputs.names import NOT_THE_PLOT
from retrieval.recognition.labelled import MOST_OF_A_NAME, Marks
from retrieval.tiling.surface import Surface


class Exclusion:
    """A nearest-centroid classifier: such marks and their mean, against each other name's mean and the survey's."""

    def __init__(self, marks: Marks, unlabelled: Floats) -> None:
        """Some of the `marks` are of what is no part of the plot. `unlabelled` samples the survey's patches."""
        patches = marks.features.patches
        excluded = patches[marks.names == NOT_THE_PLOT][:MOST_OF_A_NAME]
        others = [patches[marks.names == name] for name in np.unique(marks.names) if name != NOT_THE_PLOT]
        rivals = [rows.mean(axis=0) for rows in (unlabelled, *others) if len(rows)]
        self._centroids = np.vstack([excluded, excluded.mean(axis=0), *rivals])
        self._excluded_count = len(excluded) + 1

    def margins(self, surface: Surface) -> Floats:
        """By rows and columns of patches. It is above 0 where a patch is no part of the plot."""
        nearness = 2 * surface.project(self._centroids) - (self._centroids**2).sum(axis=1)[:, None, None]
        return nearness[: self._excluded_count].max(axis=0) - nearness[self._excluded_count :].max(axis=0, initial=-1)
