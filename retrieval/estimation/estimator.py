"""Cover from a map and random points: the map's mean, plus its error at each point over that point's probability.

This is the model-assisted (difference) estimator of survey sampling, with Hansen-Hurwitz weights. Its expectation is
the true cover however poor the map is, because each round's map and probabilities were fixed before its points were
named. Ground that nobody named keeps the map's guess, and the margin holds Manski's worst-case bounds for it.

`covers.py` then tidies the means, so that none is negative and the parts add up, which adds a small bias.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints

Sparse = Any  # a `scipy.sparse.csr_array`. SciPy is slow to import, so only those who call for one do that.
_POOLED_POINTS = 20  # a group with fewer points than this takes most of its spread from all the points
_LEAST_DEGREES_OF_FREEDOM = 4
_TINY = 1e-300


class Estimate(NamedTuple):
    """Each array has the shape (contrasts, names)."""

    covers: Floats
    margins: Floats  # the 95% error of measuring, with all that the ground without an answer could hide
    hidden_below: Floats  # how far that ground alone could lower the figure
    hidden_above: Floats


@dataclass(frozen=True)
class Sample:
    """The points of all rounds. Cover is a share of 1, and the arrays of two dimensions have a column for each name."""

    # For each photo:
    means: Floats  # the maps' means, averaged over the rounds
    design_variances: Floats  # of its estimate, if its points fell as expected and each error had a variance of 1
    unsampled: Floats  # the share of its ground on which no point could fall
    unsampled_means: Floats  # the part of `means` that is a guess for that ground
    # For each round:
    round_sizes: Ints  # every point that was reached counts, answered or not, on any photo
    # For each point:
    rounds: Ints
    photos: Ints
    point_weights: Floats  # its round's weight in its photo, over the number of points expected there
    errors: Floats  # the answer less the map's probabilities, over the point's density within its photo
    predictions: Floats  # the map's probabilities
    nonresponse: Floats  # 0 with an answer; or else what an error of 1 would add to `errors`

    def summed(self, parts: Floats) -> "Sample":
        """With other columns. `parts` has the shape (names, new columns), and says what share of a name goes where."""
        return replace(
            self,
            means=self.means @ parts,
            unsampled_means=self.unsampled_means @ parts,
            errors=self.errors @ parts,
            predictions=self.predictions @ parts,
        )

    @cached_property
    def photo_covers(self) -> Floats:
        """Each photo's own figures. They are unbiased, and so may lie outside 0 to 1 unless it has many points."""
        return self.means + self._by_photo(self._corrections)

    @cached_property
    def unanswered(self) -> Floats:
        """The share of each photo's ground that has no answer."""
        return self.unsampled + self._by_photo(self.point_weights * self.nonresponse)

    def estimate(self, contrasts: Sparse) -> Estimate:
        """Weighted sums of the photos' covers. `contrasts` has the shape (contrasts, photos)."""
        variances, quantiles = self._sampling_error(contrasts)
        added, subtracted = contrasts.maximum(0), (-contrasts).maximum(0)
        # The ground behind a point with no answer may be all of a name, or none of it.
        ground = (self.point_weights * self.nonresponse)[:, None]
        gains, losses = ground * (1 - self.predictions), ground * self.predictions
        gain = self._by_photo(gains) + self.unsampled[:, None] - self.unsampled_means
        loss = self._by_photo(losses) + self.unsampled_means
        above = added @ gain + subtracted @ loss
        below = added @ loss + subtracted @ gain
        # Those bounds are estimates too.
        gain_variance, loss_variance = self._by_photo(gains**2), self._by_photo(losses**2)
        variances_above = variances + added.power(2) @ gain_variance + subtracted.power(2) @ loss_variance
        variances_below = variances + added.power(2) @ loss_variance + subtracted.power(2) @ gain_variance
        margins = np.maximum(above + quantiles * np.sqrt(variances_above), below + quantiles * np.sqrt(variances_below))
        return Estimate(contrasts @ self.photo_covers, margins, below, above)

    def _sampling_error(self, contrasts: Sparse) -> tuple[Floats, Floats]:
        """The variances, and the quantiles of Student's t that go with them."""
        from scipy.special import stdtrit

        squared_contrasts, squares = contrasts.power(2), self._corrections**2
        sums_of_squares = squared_contrasts @ self._by_photo(squares)
        sums_of_fourth_powers = contrasts.power(4) @ self._by_photo(squares**2)
        sizes = self.round_sizes[self.rounds]
        bessel_correction = sizes / np.maximum(sizes - 1, 1)
        observed = squared_contrasts @ self._by_photo(bessel_correction[:, None] * squares)
        observed = (observed - self._squared_round_sums(contrasts)).clip(0)

        # What the points would give if they fell as expected, and erred as all points do.
        is_answered = self.nonresponse == 0
        answered = max(int(is_answered.sum()), 1)
        design_variances = (squared_contrasts @ self.design_variances)[:, None]
        pooled = design_variances * (self.errors[is_answered] ** 2).sum(axis=0) / answered
        counts = ((contrasts != 0) @ self._by_photo(is_answered.astype(float)))[:, None]
        variances = (counts * observed + _POOLED_POINTS * pooled) / (counts + _POOLED_POINTS)

        # A name's error may lie in a few large misses that no point has hit yet, so half of one is allowed for.
        # This is a heuristic, which the simulated studies check.
        # Where the map is sure and wrong they are larger still, which the misses of all names together show.
        typical_squared_miss = sums_of_fourth_powers.sum(axis=1) / (sums_of_squares.sum(axis=1) + _TINY)
        unseen_variance = (design_variances / answered + typical_squared_miss[:, None]) / 2
        # Satterthwaite's approximation: where a few points make most of the variance, it is itself unsure.
        degrees_of_freedom = (
            2 * (unseen_variance + sums_of_squares) ** 2 / (unseen_variance**2 + sums_of_fourth_powers + _TINY)
        )
        # Rounded down to a tenth, there are few enough values to look each up once.
        tenths, places = np.unique(np.floor(10 * degrees_of_freedom), return_inverse=True)
        quantiles = stdtrit((tenths / 10).clip(_LEAST_DEGREES_OF_FREEDOM), 0.975)
        return variances + unseen_variance, quantiles[places].reshape(variances.shape)

    def _squared_round_sums(self, contrasts: Sparse) -> Floats:
        """What centring each round on its own mean takes off a sum of squares."""
        from scipy.sparse import csr_array

        entries = contrasts[:, self.photos].tocoo()
        round_count = max(len(self.round_sizes), 1)
        keys = entries.row.astype(np.int64) * round_count + self.rounds[entries.col]
        keys, pairs = np.unique(keys, return_inverse=True)
        sums = csr_array((entries.data, (pairs, entries.col)), (len(keys), len(self.photos))) @ self._corrections
        contrast_of_pair, round_of_pair = np.divmod(keys, round_count)
        sizes = self.round_sizes[round_of_pair]
        factors = (sizes > 1) / np.maximum(sizes - 1, 1)
        return summed_by(contrast_of_pair, factors[:, None] * sums**2, contrasts.shape[0])

    @cached_property
    def _corrections(self) -> Floats:
        return self.point_weights[:, None] * self.errors

    def _by_photo(self, values: Floats) -> Floats:
        return summed_by(self.photos, values, len(self.means))


def summed_by(groups: Ints, values: Floats, count: int) -> Floats:
    """The sum of the rows of `values` in each of `count` groups. `groups` has each row's."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (count, len(groups))) @ values
