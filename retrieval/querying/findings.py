"""The fourth step, and the only one that reports a species."""

from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.querying.evidence import USUAL_THRESHOLD, Evidence
from retrieval.querying.explaining import Explainer, rounded
from retrieval.querying.lessons import Lessons
from retrieval.scoring.genus_head import of_unseen_genera
from retrieval.scoring.own_stages import OwnPooling, told
from retrieval.scoring.pooling import Maximum
from retrieval.scoring.recipe import Recipe
from retrieval.scoring.selection import GenusFilter, GenusFind, Scores
from retrieval.survey.results import Finding

UNSURE_CANDIDATES = 3


class Selection(NamedTuple):
    """Species are the ensemble's columns, best first."""

    species: Ints
    genera: list[GenusFind]  # reported in place of their species
    off_list: Ints  # only the checklist holds these back
    unsure: Ints  # the best candidates, where none is reported


class Findings(NamedTuple):
    findings: list[Finding]
    off_list: list[Finding]
    unsure: list[Finding]

    def joined(self, later: "Findings") -> "Findings":
        def both(first: list[Finding], second: list[Finding]) -> list[Finding]:
            return first + [one for one in second if one.name not in {found.name for found in first}]

        findings = both(self.findings, later.findings)
        unsure = [] if any(one.species for one in findings) else self.unsure or later.unsure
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
            columns = told(step, evidence.facts)(
                columns, Scores(evidence.scores, evidence.pooled, ensemble.genera, unseen)
            )
        return columns[lessons.in_place[columns]]

    allowed = lessons.listed & lessons.in_place & ensemble.is_plant
    species, finds, genera = chosen(lessons.listed), list[GenusFind](), np.where(allowed, ensemble.genera, -1)
    if recipe.genus and recipe.threshold is not None and (genera >= 0).any():
        on_map = np.isin(species, list(evidence.stands))
        scores = Scores(evidence.scores, evidence.pooled, genera)
        # An own pooling knows only species, so their genera go by their best tiles.
        pool = Maximum() if isinstance(recipe.pool, OwnPooling) else recipe.pool
        by_tiles, finds = recipe.genus(species[~on_map], scores, recipe.threshold, pool)
        species = species[on_map | np.isin(species, by_tiles)]
    if (lacking := recipe.at_least - len(species)) > 0:
        rest = _ranked(evidence.pooled, allowed)
        species = np.append(species, rest[~np.isin(rest, species)][:lacking]).astype(int)
        finds = [find for find in finds if find.genus not in ensemble.genera[species]]
    # Halfway from the threshold to 1.
    is_sure = evidence.scores.max(axis=0) >= (1 + (tile_threshold(recipe) or USUAL_THRESHOLD)) / 2
    is_sure[list(evidence.stands)] = True  # the selection still applies to these
    unsure = _ranked(evidence.pooled, allowed)[: 0 if len(species) else UNSURE_CANDIDATES]
    return Selection(species, finds, chosen(~lessons.listed & is_sure), unsure)


def described(selection: Selection, evidence: Evidence, lessons: Lessons, explainer: Explainer) -> Findings:
    ensemble, threshold = lessons.ensemble, tile_threshold(lessons.recipe)

    def species(column: int) -> Finding:
        if column in evidence.stands:
            tiles = explainer.stands(evidence, column)
        else:
            tiles = explainer.tiles(evidence, evidence.scores[:, column], np.array([column]), threshold)
        one = ensemble.species[column]
        score = rounded(evidence.pooled[column])
        return Finding(
            species=one.name, score=score, species_id=one.id, genus=one.genus, family=one.family, tiles=tiles
        )

    def genus(find: GenusFind) -> Finding:
        members = np.flatnonzero(ensemble.genera == find.genus)
        return Finding(
            species="",
            score=rounded(find.score),
            genus=ensemble.genus_names[find.genus],
            family=ensemble.species[members[0]].family,
            tiles=explainer.tiles(evidence, find.tiles, members, threshold),
        )

    findings, off_list, unsure = (list(map(species, own.tolist())) for own in (selection.species, *selection[2:]))
    return Findings([*findings, *map(genus, selection.genera)], off_list, unsure)


def tile_threshold(recipe: Recipe) -> float | None:
    """Under our other poolings, the threshold is no test of single tiles."""
    return recipe.threshold if isinstance(recipe.pool, Maximum | OwnPooling) else None


def _ranked(pooled: Floats, allowed: Mask) -> Ints:
    scored = np.flatnonzero(allowed & (pooled > 0))
    return scored[np.argsort(-pooled[scored], kind="stable")]
