"""The query: a new survey from its inputs, and the scoring of a survey."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from retrieval.base.errors import nothing_usable
from retrieval.base.overwriting import Output
from retrieval.base.progress import log
from retrieval.decisions.review import UNTAUGHT, Reviews
from retrieval.inputs.checklist import match_checklist
from retrieval.querying.analysis import Analysis, Analyst
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.findings import Findings
from retrieval.results.photo import ChecklistMatch, Finding, Photo, Reference
from retrieval.scoring.recipe import Recipe
from retrieval.survey.seasons import gather
from retrieval.survey.survey import Survey


def new_survey(
    ensemble: Ensemble,
    sources: Sequence[Path],
    recipe: Recipe,
    checklist: Path | None,
    sheets: Sequence[Path] = (),
    checklist_report: Output | None = None,
    out: Path | None = None,
    force: bool = False,
) -> Survey:
    """The photos, tables and settings of a query, checked before anything is embedded.

    Args:
        ensemble: The indexes that will score it.
        sources: Photos and folders.
        recipe: How it will be scored.
        checklist: A table of the species that may be reported.
        sheets: Plot sheets.
        checklist_report: Where to write how the checklist's names matched.
        out: Where it will be saved. The photos join those of a survey that is there already.
        force: Go on though another file or a reviewed picture would be replaced.
    """
    gathered = gather(sources, sheets, Survey.replaced_at(out, force) if out else None, force)
    tables = [checklist.resolve(), *gathered.sheets] if checklist else gathered.sheets
    survey = Survey(
        index=str(ensemble.index.snapshot.root.resolve()),
        index_commit=ensemble.index.snapshot.manifest.commit,
        also_indexes=[str(index.snapshot.root.resolve()) for index in ensemble.indexes[1:]],
        model=asdict(ensemble.index.model),
        precision=ensemble.embedders[0].precision,
        recipe={},
        plots=gathered.photos,
        unread=gathered.unread,
        without_photo=gathered.without_photo,
        folders=list(map(str, gathered.folders)),
        tables=list(map(str, tables)),
    )
    survey.use_recipe(recipe)
    if checklist:
        # Columns stand in for codes, which differ between the indexes of an ensemble.
        plants = [
            replace(species, code=column) for column, species in enumerate(ensemble.species) if not species.background
        ]
        match = match_checklist(checklist, plants)
        if checklist_report:
            checklist_report.write(match.report())
        # An index that is taught by marks alone may not have met any of the list's species yet.
        if any(index.has_photos or index.has_head for index in ensemble.indexes):
            match.require_a_match(checklist)
        log.info(match.summary())
        names = [ensemble.species[column].name for column in sorted(match.codes)]
        survey.checklist = ChecklistMatch(**vars(match), species=names)
    survey.note_inputs()
    if out:
        survey.meant_for(out, force)
    return survey


def score_survey(
    ensemble: Ensemble,
    survey: Survey,
    use_cache: bool = True,
    photos: Sequence[Photo] | None = None,
    on_photo: Callable[[Photo], None] | None = None,
    reviews: Reviews | None = None,
    is_quick_look: bool = False,
) -> Survey:
    """Replace the survey's photos, or these in this order, by what the index and the decisions make of them now.

    `on_photo` is called as each is complete, failed ones too, and may raise to stop the run.
    """
    reviews, places = reviews or survey.reviews(), {photo.quadrat_id: at for at, photo in enumerate(survey.plots)}
    stamps = reviews.stamps(survey.plots, (mark.hash for mark in ensemble.index.marks))
    analyst = Analyst(ensemble, survey, survey.checked_recipe(), reviews, use_cache, is_quick_look)
    survey.synonyms = ensemble.synonyms
    for photo, result, is_in_reach in analyst.each(list(survey.plots if photos is None else photos)):
        if isinstance(result, Analysis):
            photo = result.photo
            survey.put(photo, places[photo.quadrat_id], stamps[photo.quadrat_id], result.references)
        elif photo.is_scored and not is_in_reach:
            log.warning("%s keeps its earlier findings and cover, since it can't be read: %s.", photo.path, result)
            survey.plots[places[photo.quadrat_id]] = photo = _still_founded(photo, ensemble, survey.references)
        else:
            photo = photo.hidden().model_copy(update={"status": "failed", "error": str(result)})
            survey.put(photo, places[photo.quadrat_id], UNTAUGHT, {})
        if on_photo:
            on_photo(photo)
    if all(photo.status == "failed" for photo in survey.plots):
        raise nothing_usable(survey.skipped)
    survey.drop_unused_references()
    survey.index_commit, survey.model = ensemble.index.snapshot.manifest.commit, asdict(ensemble.index.model)
    return survey


def _still_founded(photo: Photo, ensemble: Ensemble, references: dict[str, Reference]) -> Photo:
    """Without the species that have left the index, and the findings that resembled a mark which has."""
    marks = {mark.hash for mark in ensemble.index.marks}
    withdrawn = {key for key, reference in references.items() if reference.box and key not in marks}

    def stands(finding: Finding) -> bool:
        if any(neighbour.reference in withdrawn for tile in finding.tiles for neighbour in tile.neighbours):
            return False
        return ensemble.column_of(finding.species) is not None or (
            not finding.species and finding.genus in ensemble.genus_names
        )

    gone = {finding.name for finding in (*photo.findings, *photo.off_list, *photo.unsure) if not stands(finding)}
    if not gone:
        return photo
    kept = {
        name: [finding for finding in getattr(photo, name) if finding.name not in gone] for name in Findings._fields
    }
    cover = photo.cover and photo.cover.renamed(lambda name, _: None if name in gone else name)
    cover = cover and cover.model_copy(update={"off_list": [finding.name for finding in kept["off_list"]]})
    return photo.model_copy(update={**kept, "cover": cover, "status": "ok" if kept["findings"] else "empty"})
