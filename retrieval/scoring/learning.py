"""The two stages of a recipe that learn from what people label: `learn` recognises species, and `cover` maps them."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from retrieval.base.stage import Stage
from retrieval.scoring.scorers import Power, Share
from retrieval.tiling.surface import GREEN


class Learning(Stage):
    photos: PositiveInt = 50  # how many of a survey's photos show what is usual in it, and how many lists teach
    whitening: Share = 0.25  # the power by which the survey's covariance is taken out
    # The contest among windows.
    z_score: PositiveFloat = 4  # of the cosine at which a name weighs as much as "nothing", among random pairs
    power: Power = 12
    focus: Annotated[float, Field(ge=0, le=20)] = 3  # places weigh by exp(focus * cosine) in a name's mean
    reference_weight: NonNegativeFloat = 100  # multiplies the odds of a place's best species by reference photos
    # The regression on patches.
    patch_penalty: PositiveFloat = 0.15
    unlabelled_weight: PositiveFloat = 3  # of the survey's sample, in marks
    saturation: PositiveFloat = 5  # however many marks a name has, its prior is that of at most so many
    photo_centring: Share = 0.3  # how much of its photo's mean is taken from each patch


class CoverSettings(Stage):
    # Plant or ground.
    green: float = GREEN  # with no marks, a pixel is plant from this greenness up,
    purple: float = -0.28  # and from this one down, where petals and red leaves lie
    softness: PositiveFloat = 0.1  # the greenness that multiplies those odds by e
    colour_scale: NonNegativeFloat = 3  # of the colours, beside a patch of unit variance
    vegetation_penalty: PositiveFloat = 0.25
    colour_prior_weight: PositiveFloat = 3  # of the photo's own pixels under their colours' labels, in marks
    # Names.
    name_penalty: PositiveFloat = 0.2
    prior_shift: Share = 0.3  # how far names move toward their estimated shares of the survey
    reach: PositiveFloat = 0.7  # of the smoothing, in patches
    seeds: PositiveInt = 6  # the patches of a photo that become examples of a species found in it
    seed_weight: PositiveFloat = 5  # of those together, in marks, for a species that has none
    novelty: Annotated[float, Field(gt=0)] = 0.8  # from this squared distance, over the photo's usual one, is unnamed
