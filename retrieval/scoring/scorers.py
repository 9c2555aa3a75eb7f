"""From tile vectors to a score between 0 and 1 for each tile and species."""

from statistics import NormalDist
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from retrieval.base.arrays import Floats, Ints, Mask, softmax, top_columns, unit
from retrieval.base.errors import RetrievalError
from retrieval.base.stage import Stage
from retrieval.index.manifest import HEAD, MLP, TRIPLET
from retrieval.scoring.own_stages import OwnScorer
from retrieval.scoring.upgrading import upgraded_scorer

if TYPE_CHECKING:
    from retrieval.index.reference_vectors import ReferenceVectors
    from retrieval.index.search_index import SearchIndex

Power = Annotated[float, Field(gt=0, le=30)]
Share = Annotated[float, Field(ge=0, le=1)]
_LEAST_DISTANCE = 1e-4  # 1 - cos is zero or less for a photo that is itself a reference
_FEWEST_LIFTED = 3
_ROUGH_SAMPLE = 64
_CLOSED_SET_WEIGHT = 7  # the odds of the combined scorer's threshold, 0.42, over those of a head's, 0.09
# The head's bar, in typical cosines, is a line in its lead. Cross-validation on reference photos chose the line.
_BAR_AT_NO_LEAD, _BAR_PER_LEAD, _GREATEST_LEAD = 0.3, 0.54, 2.2
_HIGHEST_BAR = 0.9  # a cosine that a photo of the very plant still reaches


def idw_weights(cosines: Floats | float, power: float) -> Floats:
    """Inverse-distance weights. A cosine of -inf, which marks "no photo", weighs nothing."""
    return np.maximum(1 - np.asarray(cosines, np.float64), _LEAST_DISTANCE) ** -power


def shares(weights: Floats) -> Floats:
    return (weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)).astype(np.float32)


def spread_out(values: Floats, columns: Ints, width: int) -> Floats:
    """Add each row's values into its columns of a row of zeros."""
    spread = np.zeros((len(values), width), np.float32)
    np.add.at(spread, (np.arange(len(values))[:, None], columns), values)
    return spread


def lifted(cosines: Floats, factors: Floats) -> Floats:
    """At most halfway to 1, where the weight would be infinite."""
    return np.minimum(cosines * factors, (1 + cosines) / 2)


def _need_photos(index: "SearchIndex") -> None:
    if not index.rows:
        raise RetrievalError("This recipe compares tiles with reference photos, and the index has none.")


class Combined(Stage):
    """Inverse-distance weighting over each species' prototype and nearest photo, and a closer look at the best."""

    method: Literal["combined"] = "combined"
    prototype_weight: Share = 0.65
    finalists: NonNegativeInt = 3
    focus: Annotated[float, Field(ge=0, le=20)] = 6
    focus_sample: PositiveInt | None = None  # about how many of a species' photos to focus on, if not all
    count_correction: Share = 1
    power: Power = 8
    rivals: PositiveInt = 20
    # Both are multiples of the index's typical cosine between two photos of one species.
    nothing: Annotated[float, Field(ge=0, le=1.5)] = 0.9
    absent_rival: Annotated[float, Field(ge=0, le=1.5)] = 0.97
    split_lift: Annotated[float, Field(ge=1, le=5)] = 1.4  # the most by which `lifted_where_split` multiplies
    shortlist: PositiveInt = 32
    exact: bool = False

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: object) -> object:
        return upgraded_scorer(fields)

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        """By single-plant photos alone. Marks join in later, through the recogniser."""
        _need_photos(index)
        if not index.has_photos:
            return np.zeros((len(vectors), len(index.species)), np.float32)
        return self.weigh(index, *self.similarities(index, vectors))

    def similarities(self, index: "SearchIndex", vectors: Floats) -> tuple[Floats, Ints]:
        """The best few species' similarities, and their columns."""
        references = index.whitened
        queries, lifts = references.transform(vectors), self.lifts(references.counts, index.typical_cosine)
        prototypes = lifted(references.prototype_cosines(queries), lifts)
        columns: Ints
        if self.exact:
            columns = np.broadcast_to(np.arange(prototypes.shape[1]), prototypes.shape)
            photos = references.best_photos(queries)
        else:
            columns = top_columns(prototypes, max(self.shortlist, self.rivals))
            prototypes = np.take_along_axis(prototypes, columns, 1)
            photos = prototypes if self.prototype_weight == 1 else references.search(queries, columns, 1)[0][..., 0]
        tightness = (references.lengths / np.maximum(references.counts, 1))[columns]
        return self.refine(references, queries, lifts, *self.blend(prototypes, photos, tightness, columns))

    def lifts(self, counts: Ints, typical_cosine: float) -> Floats:
        """A prototype of few photos is noisy, so its cosines run low. These factors make up for that.

        They lift only as far as the index's median species: where few photos are the rule, lifting
        hundreds of species would only multiply false finds. For the same reason, a species of one
        or two photos counts as having three.
        """
        cosine, photos = max(typical_cosine, 0.05), np.maximum(counts, _FEWEST_LIFTED)
        reliability = np.sqrt(photos * cosine / (1 + (photos - 1) * cosine))
        usual = np.median(reliability[counts > 0]) if counts.any() else 0
        lifts = np.maximum(usual / reliability, 1) ** self.count_correction
        return lifts.astype(np.float32)

    def blend(self, prototypes: Floats, photos: Floats, tightness: Floats, columns: Ints) -> tuple[Floats, Ints]:
        """`tightness` is the mean cosine of a species' photos to their own prototype."""
        share, has_photos = self.prototype_weight, np.isfinite(photos)
        # Dividing by the blended vector's length makes this a cosine again. Without that, a species
        # of one or two photos, whose prototype is nearly the photo, outbids well-known ones.
        length = np.sqrt(share**2 + (1 - share) ** 2 + 2 * share * (1 - share) * tightness)
        blended = share * np.where(has_photos, prototypes, 0) + (1 - share) * np.where(has_photos, photos, 0)
        similarities = np.where(has_photos, blended / length, -np.inf)
        best = top_columns(similarities, self.rivals)
        return np.take_along_axis(similarities, best, 1), np.take_along_axis(columns, best, 1)

    def refine(
        self,
        references: "ReferenceVectors",
        queries: Floats,
        lifts: Floats,
        similarities: Floats,
        columns: Ints,
        without: Ints | None = None,
    ) -> tuple[Floats, Ints]:
        """Judge the finalists again, each by a prototype that leans toward the photos most like the tile.

        A leaf then meets the species' leaves and not its flowers, and no single photo decides. This reads
        every photo of a species, and the also-rans gain nothing by it.
        """
        finalists = columns[:, : self.finalists]
        cosines = references.focused_cosines(queries, finalists, self.focus, without, self.focus_sample)
        focused = lifted(cosines, lifts[finalists])
        return np.hstack([focused, similarities[:, self.finalists :]]), columns

    def weigh(self, index: "SearchIndex", similarities: Floats, columns: Ints) -> Floats:
        """Shares of a contest that always has the same number of rivals, and one more for "nothing"."""
        weights = idw_weights(similarities, self.power)
        absent = self.rivals - np.isfinite(similarities).sum(axis=1, keepdims=True)
        others = idw_weights(self.nothing * index.typical_cosine, self.power)
        others = others + absent * idw_weights(self.absent_rival * index.typical_cosine, self.power)
        return spread_out(weights / (weights.sum(axis=1, keepdims=True) + others), columns, len(index.species))

    def lifted_where_split(self, scores: Floats, genera: Ints, is_plant: Mask) -> Floats:
        """Plants that differ from all their references are about as far from several, which split every tile.

        So in a photo with no sure species, a tile's best is given some of what the others took. The rest of its
        genus rises with it, so that a tie among those stays a tie. A sure background says nothing of the plants.
        """
        if not (surest := scores[:, is_plant].max(initial=0)):
            return scores
        kin = np.where(genera >= 0, genera, -1 - np.arange(len(genera)))
        rises = kin == kin[scores.argmax(axis=1), None]
        rising, total = (scores * rises).sum(axis=1, keepdims=True), scores.sum(axis=1, keepdims=True)
        lifted = np.minimum(rising * min(self.split_lift, 1 / surest), total)
        return scores * np.where(rises, lifted / rising.clip(1e-9), (total - lifted) / (total - rising).clip(1e-9))


class Prototypes(Stage):
    """Inverse-distance weighting over every species' mean vector."""

    method: Literal["prototypes"] = "prototypes"
    power: Power = 5

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        _need_photos(index)
        return shares(idw_weights(index.plain.prototype_cosines(unit(vectors)), self.power))


class Neighbours(Stage):
    """The nearest photos vote, weighted by inverse distance."""

    method: Literal["neighbours"] = "neighbours"
    count: Annotated[int, Field(ge=1, le=1000)] = 20
    power: Power = 5
    shortlist: PositiveInt = 32
    exact: bool = False

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        _need_photos(index)
        cosines, columns = index.plain.nearest(unit(vectors), self.count, None if self.exact else self.shortlist)
        return spread_out(shares(idw_weights(cosines, self.power)), columns, len(index.species))


class Dictionary(Stage):
    """NEUON's dictionary: like `Prototypes`, from at most ten photos a species."""

    method: Literal["dictionary"] = "dictionary"
    power: Power = 5
    triplet: bool = False

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        _need_photos(index)
        projection = TRIPLET if self.triplet else None
        entries = index.dictionary(projection)
        cosines = unit(index.project(vectors, projection)) @ entries.T
        return shares(idw_weights(np.where(entries.any(axis=1), cosines, -np.inf), self.power))


def _rows_to_columns(index: "SearchIndex", probabilities: Floats, codes: Ints) -> Floats:
    """A removed species keeps its share, unreported, so that it forces no other name onto its tiles."""
    columns = index.column_of_code[codes]
    scores = np.zeros((len(index.species) + 1, len(probabilities)), np.float32)
    if len(np.unique(columns[columns >= 0])) == (columns >= 0).sum():
        scores[columns] = probabilities.T
    else:  # merged species have several rows; this is far slower
        np.add.at(scores, columns, probabilities.T)
    return scores[:-1].T


class Head(Stage):
    """The model's own classifier. With `photos`, the index's reference photos compete with it."""

    method: Literal["head"] = "head"
    temperature: PositiveFloat = 1.0
    photos: Combined | None = None

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        if self.photos and index.has_photos:
            return self.against(index, vectors, *self.photos.similarities(index, vectors))
        head = index.learned(HEAD)
        logits = vectors @ head["weights"].T + head["bias"]
        return _rows_to_columns(index, softmax(logits / self.temperature), head["species"])

    def against(self, index: "SearchIndex", vectors: Floats, similarities: Floats, columns: Ints) -> Floats:
        """A species known from photos ties with the head's first choice at the similarity `head_bar`."""
        head = index.learned(HEAD)
        logits = vectors @ head["weights"].T + head["bias"]
        probabilities = softmax(logits / self.temperature)
        power = (self.photos or Combined()).power
        odds = idw_weights(similarities, power) / idw_weights(head_bar(logits, index.typical_cosine), power)
        odds *= probabilities.max(axis=1, keepdims=True)
        scores = _rows_to_columns(index, probabilities, head["species"]) + spread_out(odds, columns, len(index.species))
        return (scores / (1 + odds.sum(axis=1, keepdims=True))).astype(np.float32)


def head_bar(logits: Floats, typical_cosine: float) -> Floats:
    """Rises with how far the top logit stands out, over what chance gives for so many classes.

    Neither the logits' scale nor their number moves it, so one rule serves any head.
    """
    top_z_score = (logits.max(axis=1) - logits.mean(axis=1)) / np.maximum(logits.std(axis=1), 1e-9)
    lead = np.minimum(top_z_score / _highest_by_chance(logits.shape[1]), _GREATEST_LEAD)
    return np.minimum(typical_cosine * (_BAR_AT_NO_LEAD + _BAR_PER_LEAD * lead), _HIGHEST_BAR)[:, None]


def _highest_by_chance(draws: int) -> float:
    """The expected highest of so many standard normal values, by Blom's approximation."""
    draws = max(draws, 2)
    return NormalDist().inv_cdf((draws - 3 / 8) / (draws + 1 / 4))


class Mlp(Stage):
    """NEUON's head of one hidden layer, from `retrieval train mlp`."""

    method: Literal["mlp"] = "mlp"

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        layers = index.learned(MLP)
        hidden = np.maximum(vectors @ layers["hidden_weights"].T + layers["hidden_bias"], 0)
        return _rows_to_columns(index, softmax(hidden @ layers["weights"].T + layers["bias"]), layers["species"])


_Single = Combined | Prototypes | Neighbours | Dictionary | Head | Mlp


class Weighted(Stage):
    weight: PositiveFloat
    score: Annotated[_Single, Field(discriminator="method")]


class Blend(Stage):
    method: Literal["blend"] = "blend"
    parts: Annotated[list[Weighted], Field(min_length=1)]

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        scores = [part.score(index, vectors) for part in self.parts]
        return np.average(scores, axis=0, weights=[part.weight for part in self.parts]).astype(np.float32)


Scorer = Annotated[_Single | Blend | OwnScorer, Field(discriminator="method")]


def nothing_weight(scorer: Scorer) -> float:
    """What "nothing" weighs against labelled places, such that they pass a head's low threshold no more easily."""
    return 1 if isinstance(scorer, Combined | OwnScorer) else _CLOSED_SET_WEIGHT


def rough(scorer: Scorer) -> Scorer:
    """A form that searches for no nearest photos, which is enough to propose species."""
    if isinstance(scorer, Head) and scorer.photos:
        return scorer.model_copy(update={"photos": rough(scorer.photos)})
    if isinstance(scorer, Combined):
        return scorer.model_copy(update={"prototype_weight": 1, "focus_sample": _ROUGH_SAMPLE, "exact": False})
    return scorer
