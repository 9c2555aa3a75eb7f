"""Cover from a map and random points: the map's mean, plus its error at each point over that point's chance.

This is the model-assisted estimator of survey sampling. Its expectation is the true cover however poor the map is,
because each round's map and chances were fixed before its points were named.
"""

from dataclasses import dataclass

import numpy as np

from retrieval.base.arrays import Floats, Ints

_POOLED_POINTS = 20  # a group with fewer points than this takes most of its spread from all the points


@dataclass(frozen=True)
class Sample:
    """Names are columns, and cover is a share of 1."""

    means: Floats  # photos by names: the maps' means, averaged over the rounds by `weights`
    weights: Floats  # rounds by photos; a photo's add up to 1, or to 0 if it took part in no round
    chances: Floats  # rounds by photos: that one point of the round falls on the photo
    counts: Ints  # of each round's named points, those on photos that no longer count included
    # For each named point:
    rounds: Ints
    photos: Ints
    densities: Floats
    said: Floats  # by names: the map's chances
    named: Floats  # by names: 1 for the answer

    def estimate(self, photos: Floats) -> tuple[Floats, Floats]:
        """Of the sum of the photos' covers, each times its number in `photos`: the figures and their 95% margins."""
        from scipy.special import stdtrit

        levers = photos * self.weights / (self.counts[:, None] * np.where(self.chances, self.chances, 1))
        own = levers[self.rounds, self.photos][:, None]
        errors = (self.named - self.said) / self.densities[:, None]
        terms = own * errors
        sums = np.zeros((len(self.counts), terms.shape[1]))
        np.add.at(sums, self.rounds, terms)
        several = self.counts[self.rounds] / np.maximum(self.counts[self.rounds] - 1, 1)
        seen = several @ terms**2 - (sums**2 / np.maximum(self.counts - 1, 1)[:, None])[self.counts > 1].sum(axis=0)

        # What the points would give if they fell as expected, and erred as all points do.
        reach = (levers**2 * self.counts[:, None] * self.chances).sum()
        pooled = reach * (errors**2).mean(axis=0)
        count = np.count_nonzero(own)
        variance = (count * seen.clip(0) + _POOLED_POINTS * pooled) / (count + _POOLED_POINTS)
        # A name's error may lie in a few large misses that no point has hit yet, so half of one is allowed for.
        # Where the map is sure and wrong they are larger still, which the misses of all names together show.
        unseen = (reach / len(errors) + (terms**4).sum() / ((terms**2).sum() + 1e-300)) / 2
        # Where a few points make most of the variance, it is itself unsure.
        freedom = 2 * (unseen + (terms**2).sum(axis=0)) ** 2 / (unseen**2 + (terms**4).sum(axis=0) + 1e-300)
        return photos @ self.means + terms.sum(axis=0), stdtrit(freedom.clip(4), 0.975) * np.sqrt(variance + unseen)

    def by_photo(self) -> Floats:
        """Each photo's own figures. They are unbiased, and too unsure to be read alone unless it has many points."""
        at = self.rounds, self.photos
        levers = self.weights[at] / (self.counts[self.rounds] * self.chances[at] * self.densities)
        covers = self.means.copy()
        np.add.at(covers, self.photos, levers[:, None] * (self.named - self.said))
        return covers

    def summed(self, parts: Floats) -> "Sample":
        """With other columns, each the sum of the names that `parts` gives a 1."""
        sums = {name: getattr(self, name) @ parts for name in ("means", "said", "named")}
        return Sample(**vars(self) | sums)
