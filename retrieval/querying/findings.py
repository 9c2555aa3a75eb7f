"""The fourth step, and the only one that reports a species."""

from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.decisions.kinds import Accepted
from retrieval.decisions.review import Review
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.evidence import Evidence
from retrieval.querying.explaining import Explainer, rounded
from retrieval.querying.lessons import Lessons
from retrieval.results.photo import Finding, Tile
from retrieval.scoring.genus_head import of_unseen_genera
from retrieval.scoring.own_stages import OwnPooling, bind_context
from retrieval.scoring.pooling import Maximum
from retrieval.scoring.recipe import Recipe
from retrieval.scoring.selection import GenusFilter, GenusFind, Scores

USUAL_THRESHOLD = 0.5  # where the recipe has none
_MOST_SUGGESTIONS, _SUGGESTIONS_WHERE_NONE_IS_FOUND = 5, 3
_LEAST_SUGGESTED = 0.2  # of the threshold


class Selection(NamedTuple):
    """Species are the ensemble's columns, best first."""

    species: Ints
    genera: list[GenusFind]  # reported in place of their species
    off_list: Ints  # only the checklist holds these back
    unsure: Ints  # suggestions: the best of those that are not reported


class Findings(NamedTuple):
    findings: list[Finding]
    off_list: list[Finding]
    unsure: list[Finding]

    def joined(self, later: "Findings") -> "Findings":
        def both(first: list[Finding], second: list[Finding]) -> list[Finding]:
            return first + [finding for finding in second if finding.name not in {found.name for found in first}]

        findings = both(self.findings, later.findings)
        unsure = both(findings, both(self.unsure, later.unsure))[len(findings) :]
        return Findings(findings, both(self.off_list, later.off_list), unsure)


def select(evidence: Evidence, lessons: Lessons, recipe: Recipe | None = None) -> Selection:
    """Under another `recipe` than the lessons', only its selection counts."""
    ensemble, recipe = lessons.ensemble, recipe or lessons.recipe
    unseen = (
        of_unseen_genera(ensemble.index, evidence.vectors, ensemble.species) if GenusFilter() in recipe.select else None
    )

    def chosen(among: Mask) -> Ints:
        columns = _ranked(evidence.pooled, among & ensemble.is_plant)
        for step in recipe.select if len(columns) else ():
            columns = bind_context(step, evidence.context)(
                columns, Scores(evidence.scores, evidence.pooled, ensemble.genera, unseen)
            )
        return columns[lessons.in_range[columns]]

    allowed = lessons.listed & lessons.in_range & ensemble.is_plant
    species, finds, genera = chosen(lessons.listed), list[GenusFind](), np.where(allowed, ensemble.genera, -1)
    if recipe.genus and recipe.threshold is not None and (genera >= 0).any():
        by_places = np.isin(species, list(evidence.by_places))
        scores = Scores(evidence.scores, evidence.pooled, genera)
        # An own pooling knows only species, so their genera go by their best tiles.
        pool = Maximum() if isinstance(recipe.pool, OwnPooling) else recipe.pool
        by_tiles, finds = recipe.genus(species[~by_places], scores, recipe.threshold, pool)
        species = species[by_places | np.isin(species, by_tiles)]
    if (lacking := recipe.at_least - len(species)) > 0:
        rest = _ranked(evidence.pooled, allowed)
        species = np.append(species, rest[~np.isin(rest, species)][:lacking]).astype(int)
        finds = [find for find in finds if find.genus not in ensemble.genera[species]]
    best_anywhere = evidence.scores.max(axis=0)
    best_anywhere[list(evidence.by_places)] = evidence.pooled[list(evidence.by_places)]
    # Halfway from the threshold to 1.
    is_sure = best_anywhere >= (1 + (tile_threshold(recipe) or USUAL_THRESHOLD)) / 2
    return Selection(species, finds, chosen(~lessons.listed & is_sure), _suggested(evidence, allowed, species, recipe))


def _suggested(evidence: Evidence, allowed: Mask, reported: Ints, recipe: Recipe) -> Ints:
    rest = _ranked(evidence.pooled, allowed)
    rest = rest[~np.isin(rest, reported)][:_MOST_SUGGESTIONS]
    is_kept = evidence.pooled[rest] >= _LEAST_SUGGESTED * (recipe.threshold or np.inf)
    is_kept[: 0 if len(reported) else _SUGGESTIONS_WHERE_NONE_IS_FOUND] = True
    return rest[is_kept]


def described(selection: Selection, evidence: Evidence, lessons: Lessons, explainer: Explainer | None) -> Findings:
    """With no `explainer`, tiles have no nearest references and no runners-up."""
    ensemble, threshold = lessons.ensemble, tile_threshold(lessons.recipe)

    def explained(tiles: list[Tile], columns: Ints) -> list[Tile]:
        return explainer.explained(tiles, evidence, columns) if explainer else tiles

    def species(column: int) -> Finding:
        if column in evidence.by_places:
            places = evidence.best_places(column)
            least = min(places[0][1], threshold or USUAL_THRESHOLD)
            tiles = [Tile(box=box, score=rounded(score)) for box, score in places if score >= least]
        else:
            tiles = _passing_tiles(evidence, evidence.scores[:, column], threshold)
        return _finding(ensemble, column, evidence, explained(tiles, np.array([column])))

    def genus(find: GenusFind) -> Finding:
        members = np.flatnonzero(ensemble.genera == find.genus)
        return Finding(
            species="",
            score=rounded(find.score),
            genus=ensemble.genus_names[find.genus],
            family=ensemble.species[members[0]].family,
            tiles=explained(_passing_tiles(evidence, find.tiles, threshold), members),
        )

    return Findings(
        [*map(species, selection.species.tolist()), *map(genus, selection.genera)],
        list(map(species, selection.off_list.tolist())),
        list(map(species, selection.unsure.tolist())),
    )


def with_accepted(found: Findings, review: Review, evidence: Evidence, ensemble: Ensemble) -> list[Finding]:
    """The suggestions. An accepted species that is no longer reported is one, with the tiles that the person saw."""
    reported, suggestions = {finding.name for finding in (*found.findings, *found.off_list)}, {}
    for verdict in review.present:
        column, boxes = ensemble.column_of(verdict.name), review.places_of(verdict)
        if isinstance(verdict, Accepted) and boxes and column is not None and ensemble.names[column] not in reported:
            tiles = [Tile(box=box, score=rounded(evidence.pooled[column])) for box in boxes]
            suggestions[ensemble.names[column]] = _finding(ensemble, column, evidence, tiles)
    suggestions = {finding.name: finding for finding in found.unsure} | suggestions
    return sorted(suggestions.values(), key=lambda finding: -finding.score)


def _finding(ensemble: Ensemble, column: int, evidence: Evidence, tiles: list[Tile]) -> Finding:
    species, score = ensemble.species[column], rounded(evidence.pooled[column])
    return Finding(
        species=species.name,
        score=score,
        species_id=species.id,
        genus=species.genus,
        family=species.family,
        offset=0 if evidence.offsets is None else rounded(evidence.offsets[column]),
        tiles=tiles,
    )


def _passing_tiles(evidence: Evidence, scores: Floats, threshold: float | None) -> list[Tile]:
    """Those whose `scores` pass the threshold, or with none, win them. The best comes first, and is always there."""
    passes = (scores > 0) & (scores >= (evidence.scores.max(axis=1) if threshold is None else threshold))
    best_first = np.argsort(-scores, kind="stable")
    passes[best_first[0]] = True
    return [Tile(box=evidence.boxes[row], score=rounded(scores[row])) for row in best_first[passes[best_first]]]


def tile_threshold(recipe: Recipe) -> float | None:
    """Under our other poolings, the threshold is no test of single tiles."""
    return recipe.threshold if isinstance(recipe.pool, Maximum | OwnPooling) else None


def _ranked(pooled: Floats, allowed: Mask) -> Ints:
    scored = np.flatnonzero(allowed & (pooled > 0))
    return scored[np.argsort(-pooled[scored], kind="stable")]
