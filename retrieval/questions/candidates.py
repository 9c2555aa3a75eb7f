"""The places of one photo that could be asked about, and what each answer would be worth.

The scores are the recogniser's own. The stored findings stand in for the reference photos, so no photo has to be
scored again between two questions.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask, unit
from retrieval.decisions.review import Review
from retrieval.querying.findings import USUAL_THRESHOLD
from retrieval.recognition.labelled import Texts
from retrieval.recognition.offsets import Offsets, shifted
from retrieval.recognition.recogniser import PlaceScores, Recogniser
from retrieval.recognition.whitening import Whitening
from retrieval.scoring.recipe import Recipe
from retrieval.tiling.confirming import windows_inside
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Surface, Windows

_NEAR = 0.75  # in windows' sides: a place this near to one that was answered is not asked about
_REPEAT_DISCOUNT = 0.6  # of a record's doubt, for each time that it was asked about
_KEPT_OF_A_REASON, _TILES_A_FINDING = 4, 3
_LEAST_SCORE = 1e-30


class SurveyLabels(NamedTuple):
    """All that people have labelled in the survey. Species are numbered by their places in `names`."""

    recogniser: Recogniser
    names: Sequence[str]
    columns: dict[str, int]
    directions: Floats  # of the marks, marks by dimensions
    mark_names: Texts
    is_species: Mask  # of each mark; or else it is a background, or "Another plant"
    threshold: float
    offsets: Offsets | None


@dataclass(frozen=True)
class Appearance:
    """What no label changes about a photo's windows. Each array has an element for each."""

    coherence: Floats  # the mean cosine to its two likest windows, which is high on a plant and low on an odd edge
    strangeness: Floats  # the distance from the survey's mean, which is about 1
    rival_scores: Floats  # the best score by reference photos
    rival_names: Texts
    earlier_likeness: Floats | None  # the cosine to the likest window of the plot's last visit

    @classmethod
    def of(
        cls, windows: Windows, whitening: Whitening, scores: Floats, names: Sequence[str], earlier: Sequence[Windows]
    ) -> "Appearance":
        """`scores` are windows by `names`, from reference photos. `earlier` are the photos of the last visit."""
        directions = unit(whitening.transform(windows.vectors))
        cosines = directions @ directions.T
        np.fill_diagonal(cosines, -1)
        contexts = whitening.transform(windows.own_contexts)
        earlier_likeness = None
        if earlier:
            earlier_directions = unit(whitening.transform(np.vstack([other.vectors for other in earlier])))
            earlier_likeness = (directions @ earlier_directions.T).max(axis=1)
        # The first column stands for no species, since an index may have none.
        scores = np.hstack([np.zeros((len(scores), 1), np.float32), scores])
        return cls(
            coherence=np.sort(cosines, axis=1)[:, -2:].mean(axis=1),
            strangeness=np.linalg.norm(contexts, axis=1),
            rival_scores=scores.max(axis=1),
            rival_names=np.array(["", *names], object)[scores.argmax(axis=1)],
            earlier_likeness=earlier_likeness,
        )


class Candidate(NamedTuple):
    worth: float  # comparable only among candidates of one reason
    box: Square  # of no size where it is one patch
    guess: str | None
    direction: Floats | None = None  # where it is needed to tell which candidates are alike


class Prospect(NamedTuple):
    """A species that nobody has decided on in a photo, at the best place that has not been asked about."""

    score: float  # of the species in the whole photo
    offset: float  # which the score includes
    box: Square
    times_asked: int

    def doubt(self, threshold: float) -> float:
        return uncertainty(self.score, threshold) * _REPEAT_DISCOUNT**self.times_asked


@dataclass(frozen=True)
class Candidates:
    """Those of one photo."""

    prospects: dict[str, Prospect]
    doubts: list[Candidate]  # the best first, as for the next two
    novelties: list[Candidate]
    newcomers: list[Candidate]

    def about(self, species: str, threshold: float) -> list[Candidate]:
        """The place to ask about this species, however low its score. A sure find comes before an unlikely place."""
        if (prospect := self.prospects.get(species)) is None:
            return []
        sureness = prospect.score / 2 * _REPEAT_DISCOUNT**prospect.times_asked
        return [Candidate(max(prospect.doubt(threshold), sureness), prospect.box, species)]

    @property
    def directions(self) -> list[Floats]:
        kept = (*self.doubts, *self.novelties)
        return [candidate.direction for candidate in kept if candidate.direction is not None]


def threshold_of(recipe: Recipe) -> float:
    """The score around which a record is doubtful, even where the recipe reports by rank."""
    threshold = recipe.last_member.threshold or 0
    return threshold if 0 < threshold < 1 else USUAL_THRESHOLD


def uncertainty(score: float, threshold: float) -> float:
    """1 at the threshold, and a half where the score's odds are twice or half those of the threshold."""
    clipped = min(max(score, _LEAST_SCORE), 1 - 1e-9)
    odds_ratio = clipped / (1 - clipped) * (1 - threshold) / threshold
    return min(odds_ratio, 1 / odds_ratio)


def candidates_of(
    review: Review, visit: str, surface: Surface, appearance: Appearance, labels: SurveyLabels
) -> Candidates:
    """`visit` is the id of the photo's visit."""
    recogniser, windows = labels.recogniser, surface.windows
    tile_boxes, stored_scores = _stored_tiles(review, labels)
    tile_directions = recogniser.directions(windows.contexts(tile_boxes))
    places = recogniser.score_places(surface, visit, appearance.rival_scores)
    window_directions = recogniser.directions(windows.own_contexts)
    window_scores = np.zeros((len(windows.boxes), len(labels.names)), np.float32)
    window_scores[:, places.species] = places.windows
    side = windows.side
    answered = answered_places(review)
    patch_boxes, patch_scores = _best_patches(places, answered, labels)

    inside = windows_inside(windows.boxes, review.frame)
    boxes = np.vstack([windows.boxes[inside], tile_boxes, patch_boxes])
    patch_directions = recogniser.directions(windows.contexts(patch_boxes))
    directions = np.vstack([window_directions[inside], tile_directions, patch_directions])
    tile_scores = recogniser.score_tiles(tile_directions, visit, stored_scores)
    scores = np.vstack([window_scores[inside], tile_scores, patch_scores])
    offsets = labels.offsets.of(visit) if labels.offsets else np.zeros(len(labels.names), np.float32)
    scores = shifted(scores, offsets)
    is_open = ~are_near(boxes, answered, side)

    pooled = scores.max(axis=0)
    prospects, best_rows = _prospects(review, boxes, scores, offsets, is_open, labels)
    worths = {name: prospect.doubt(labels.threshold) for name, prospect in prospects.items()}
    doubts = [
        Candidate(worths[name], prospects[name].box, name, directions[best_rows[name]].copy())
        for name in sorted(worths, key=lambda name: -worths[name])[:_KEPT_OF_A_REASON]
    ]

    recorded = [labels.names[column] for column in np.flatnonzero(pooled >= labels.threshold).tolist()]
    recorded += [verdict.name for verdict in review.present]
    open_windows = inside[is_open[: len(inside)]]

    def best_windows(window_worths: Floats, count: int) -> list[Candidate]:
        rows = _best_apart(window_worths, windows.boxes, open_windows, side, count)
        return [
            Candidate(
                float(window_worths[row]),
                tuple(windows.boxes[row].tolist()),
                _guess(window_scores[row], appearance, row, labels),
                window_directions[row].copy(),
            )
            for row in rows
        ]

    cosines = (window_directions @ labels.directions.T).clip(0)
    novelties = best_windows(_novelty(appearance, cosines, recorded, labels), _KEPT_OF_A_REASON)
    newcomers = []
    if appearance.earlier_likeness is not None:
        known_likeness = np.maximum(appearance.earlier_likeness, cosines.max(axis=1, initial=0))
        best = best_windows((appearance.coherence - known_likeness) * appearance.strangeness, 1)
        newcomers = [candidate for candidate in best if candidate.worth > 0]
    return Candidates(prospects, doubts, novelties, newcomers)


def _stored_tiles(review: Review, labels: SurveyLabels) -> tuple[Ints, Floats]:
    """The best tiles of the findings and suggestions, and their scores with no offsets, as tiles by species."""
    by_box: dict[Square, Floats] = {}
    for item in review.offered.items:
        if item.finding and item.name in labels.columns:
            for tile in item.finding.tiles[:_TILES_A_FINDING]:
                scores = by_box.setdefault(tile.box, np.zeros(len(labels.names), np.float32))
                score = min(tile.score, item.finding.score)
                scores[labels.columns[item.name]] = shifted(np.array(score), -np.array(item.finding.offset))
    scores = np.array(list(by_box.values()), np.float32).reshape(len(by_box), len(labels.names))
    return np.array(list(by_box), int).reshape(-1, 4), scores


def _best_patches(places: PlaceScores, answered: Ints, labels: SurveyLabels) -> tuple[Ints, Floats]:
    """Each species' best patch away from the `answered` places, as boxes of no size, with patches by species."""
    lattice, side = places.surface.lattice, places.surface.windows.side
    boxes = np.tile(np.stack(np.meshgrid(lattice.x, lattice.y), axis=-1).reshape(-1, 2), 2).astype(int)
    open_scores = places.patches * ~are_near(boxes, answered, side)[:, None]
    rows = np.unique(open_scores.argmax(axis=0))
    scores = np.zeros((len(rows), len(labels.names)), np.float32)
    scores[:, places.species] = open_scores[rows]
    return boxes[rows], scores


def _prospects(
    review: Review, boxes: Ints, scores: Floats, offsets: Floats, is_open: Mask, labels: SurveyLabels
) -> tuple[dict[str, Prospect], dict[str, int]]:
    """By species, and with them the rows of their places."""
    open_scores = scores * is_open[:, None]
    best_rows, pooled = open_scores.argmax(axis=0), scores.max(axis=0)
    decided = {verdict.name for verdict in review.verdicts.values()}
    times_asked = Counter(answer.guess for answer in review.answers)
    prospects, rows = {}, {}
    for column in np.flatnonzero(open_scores.max(axis=0) > 0).tolist():
        name, row = labels.names[column], int(best_rows[column])
        if name not in decided:
            # Where the places that gave its score have been asked about, only the weaker ones are left to doubt.
            is_founded = open_scores[row, column] >= min(pooled[column], labels.threshold) / 2
            score = pooled[column] if is_founded else open_scores[row, column]
            prospects[name] = Prospect(
                float(score), float(offsets[column]), tuple(boxes[row].tolist()), times_asked[name]
            )
            rows[name] = row
    return prospects, rows


def _novelty(appearance: Appearance, cosines: Floats, recorded: Sequence[str], labels: SurveyLabels) -> Floats:
    """High for a window that shows some real thing, which is unusual, and which nothing on record explains.

    `cosines` are windows by marks.
    """
    explains_here = ~labels.is_species | np.isin(labels.mark_names, recorded)
    like_any_mark = cosines.max(axis=1, initial=0)
    like_a_record = cosines[:, explains_here].max(axis=1, initial=0)
    named_by_references = appearance.rival_scores * np.array([name in recorded for name in appearance.rival_names])
    return appearance.coherence + (appearance.strangeness - like_any_mark - like_a_record - named_by_references) / 2


def _guess(scores: Floats, appearance: Appearance, row: int, labels: SurveyLabels) -> str | None:
    """The likeliest species at a window, by labelled places or by reference photos, if it is halfway to a record."""
    guesses = [(float(appearance.rival_scores[row]), str(appearance.rival_names[row]))]
    if len(scores):
        guesses.append((float(scores.max()), labels.names[int(scores.argmax())]))
    score, name = max(guesses)
    return name if score >= labels.threshold / 2 and name in labels.columns else None


def answered_places(review: Review) -> Ints:
    """As boxes."""
    boxes = [mark.box for mark in review.marks] + [(*answer.place, *answer.place) for answer in review.answers]
    return np.array(boxes, int).reshape(-1, 4)


def are_near(boxes: Ints, others: Ints, side: float) -> Mask:
    """For each box, whether its middle is near that of any of the others."""
    middles, other_middles = (boxes[:, :2] + boxes[:, 2:]) / 2, (others[:, :2] + others[:, 2:]) / 2
    return (np.linalg.norm(middles[:, None] - other_middles, axis=2) < _NEAR * side).any(axis=1)


def _best_apart(worths: Floats, boxes: Ints, rows: Ints, side: float, count: int) -> list[int]:
    """Non-maximum suppression among `rows`."""
    chosen: list[int] = []
    while len(rows) and len(chosen) < count:
        chosen.append(int(rows[worths[rows].argmax()]))
        rows = rows[~are_near(boxes[rows], boxes[chosen[-1:]], 2 * side)]
    return chosen
