"""Review by species: a species' best tile in each photo, and what a verdict on such a tile comes to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from retrieval.decisions.kinds import Decision, Rejected
from retrieval.decisions.review import PlacedMark, Review
from retrieval.decisions.taxonomy import Taxon
from retrieval.project import steps
from retrieval.results.photo import Tile

TileVerdict = Literal["accept", "reject", "correct"]
_LEAST_RUNNER_UP_SCORE = 0.02  # one with less is only the best of the rest


@dataclass(frozen=True)
class Sighting:
    """A species in one photo, as an item of its review or as the runner-up to another."""

    state: str  # as `Item.state`; a runner-up is "unsure" until someone decides on it
    score: float | None = None
    tile: Tile | None = None
    rival: str = ""  # the species that it came second to
    replaces_rival: bool = False  # whether the two names are for one plant


def sightings(review: Review) -> dict[str, Sighting]:
    """By species."""
    found = _runners_up(review)
    for item in review.items:
        if item.finding:
            best_tile = next(iter(item.finding.tiles), None)
            found[item.name] = Sighting(item.state, item.finding.score, best_tile)
        elif runner_up := found.get(item.name):
            found[item.name] = replace(runner_up, state=item.state, replaces_rival=False)
        else:
            found[item.name] = Sighting(item.state)
    return found


def judgement(
    review: Review, name: str, sighting: Sighting, verdict: TileVerdict, to: str, marks: Sequence[PlacedMark]
) -> list[Decision]:
    if verdict == "reject":
        return steps.rejection(review, name, marks)
    right_name = to if verdict == "correct" else name
    # One plant has one name, so a runner-up takes the place of the name that it was second to.
    if sighting.replaces_rival and sighting.rival != right_name:
        return steps.correction(review, sighting.rival, right_name, marks)
    if verdict == "correct":
        return steps.correction(review, name, right_name, marks)
    return [steps.presence(review, name)]


def _runners_up(review: Review) -> dict[str, Sighting]:
    rejected = {verdict.name for verdict in review.verdicts.values() if isinstance(verdict, Rejected)}
    best: dict[str, Sighting] = {}
    for item in review.items:
        tiles = [tile for tile in item.finding.tiles if tile.runners_up] if item.finding else []
        scores_by_tile = [_runner_up_scores(review, tile) for tile in tiles]
        for tile, scores in zip(tiles, scores_by_tile, strict=True):
            for name, score in scores.items():
                if name in best and score <= (best[name].score or 0):
                    continue
                # A rival that someone confirmed, or that has a tile of its own, is another plant.
                is_same_plant = item.state == "pending" and all(name in others for others in scores_by_tile)
                state = "rejected" if name in rejected else "unsure"
                best[name] = Sighting(state, score, tile, item.name, is_same_plant)
    return best


def _runner_up_scores(review: Review, tile: Tile) -> dict[str, float]:
    guesses = (guess for guess in tile.runners_up if guess.score >= _LEAST_RUNNER_UP_SCORE)
    return {review.taxonomy.current(Taxon(guess.species)).name: guess.score for guess in guesses}
