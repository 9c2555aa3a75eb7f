"""What is usual in a survey, against which labelled places stand out."""

from functools import cached_property

from retrieval.base.arrays import Floats, unit
from retrieval.recognition.contest import chance_radius
from retrieval.recognition.whitening import Whitening
from retrieval.scoring.learning import Learning
from retrieval.tiling.surface import Features


class SurveySample:
    """Unlabelled places, and what is fitted to them alone. No label changes it, so it is kept between fits."""

    def __init__(self, features: Features, settings: Learning) -> None:
        self.features, self._settings = features, settings

    def __len__(self) -> int:
        return len(self.features.contexts)

    @cached_property
    def context_whitening(self) -> Whitening:
        return Whitening(self.features.contexts, self._settings.whitening)

    @cached_property
    def radius(self) -> float:
        """The cosine distance between whitened contexts at which a name weighs as much as "nothing"."""
        return chance_radius(self.context_whitening.transform(self.features.contexts), self._settings.z_score)

    @cached_property
    def mean_patch(self) -> Floats:
        return self.features.patches.mean(axis=0)

    def patch_directions(self, patches: Floats) -> Floats:
        """From the survey's mean. Otherwise a patch that is unlike all others would be sure of any name."""
        return unit(patches - self.mean_patch)

    @cached_property
    def patch_whitening(self) -> Floats:
        """The matrix that whitens `patch_directions`."""
        return Whitening(self.patch_directions(self.features.patches), self._settings.whitening).matrix
