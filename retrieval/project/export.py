"""Writing a reviewed survey out."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.overwriting import Output
from retrieval.base.progress import log
from retrieval.inputs.tables import csv_bytes
from retrieval.outputs import darwin_core, sheets
from retrieval.outputs.eml import Dataset
from retrieval.outputs.positions import Positions
from retrieval.outputs.report import write_report
from retrieval.outputs.sheets import Values
from retrieval.outputs.submissions import survey_submission
from retrieval.project.project import Project
from retrieval.survey.identifiers import identifiers
from retrieval.survey.records import Releve, offered_changes, releves
from retrieval.survey.review import Review, Reviews
from retrieval.survey.survey import Survey
from retrieval.survey.visits import Grain

# Each format's ending, and what messages call its file. The first format of an ending is its default.
_FORMATS = {
    "long": (".csv", "long table"),
    "xlsx": (".xlsx", "workbook"),
    "dwca": (".zip", "Darwin Core Archive"),
    "report": (".html", "report"),
    "geojson": (".geojson", "GeoJSON file"),
    "vegan": (".csv", "vegan matrix"),
    "turboveg": (".csv", "Turboveg table"),
    "plantclef-2025": (".csv", "submission"),
    "plantclef-2024": (".csv", "submission"),
}
_SHEET_TITLES = {"presence": "Presence", "cover": "Cover", "braun-blanquet": "Braun-Blanquet"}
_DATE = r"\d{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01]))?)?"


def export(
    survey: str | os.PathLike[str] | Survey,
    out: str | os.PathLike[str],
    *,
    format: str | None = None,
    by: Grain = "visit",
    values: Values | None = None,
    reviewed_only: bool = False,
    positions: str | float | None = None,
    title: str | None = None,
    contact: str | None = None,
    licence: str | None = None,
    date: str | None = None,
    force: bool = False,
) -> list[Path]:
    """Apply the decisions stored beside a saved survey, and return the files written.

    A PlantCLEF submission holds the machine's own findings, with no decisions.
    """
    out = Path(out)
    format = _checked_format(format, out)
    if by not in get_args(Grain) or values not in (None, *get_args(Values)):
        raise RetrievalError(f"`by` is one of {get_args(Grain)}, and `values` one of {get_args(Values)}.")
    output = Output(out, _FORMATS[format][1], force)
    shown = Positions.parse(positions)
    loaded = survey if isinstance(survey, Survey) else Project.open(survey).files.survey
    reviews = loaded.reviews()
    if format.startswith("plantclef"):
        if not any(one.species_id.isdecimal() for photo in loaded.plots for one in (*photo.findings, *photo.unsure)):
            raise RetrievalError(
                "A submission needs numeric species ids. Give the index's species ids, and query again."
            )
        output.write(survey_submission(loaded.without_hidden(reviews), int(format[-4:])))
        return [out]
    if not any(photo in reviews for photo in loaded.plots):
        log.warning(
            "No photo of this survey has a review decision, so everything in this export is the machine's word."
        )
    _warn_of_open_work(loaded, reviews)
    if not (found := releves(loaded, reviews, by, reviewed_only)) and (reviewed_only or format != "report"):
        lacking = "been finished in review" if reviewed_only else "results that may be shown"
        raise RetrievalError(f"No visit has {lacking} yet, so there is nothing to export.")
    if reviewed_only and (left_out := len(releves(loaded, reviews, by)) - len(found)):
        log.warning("Visits left out because they are not finished, or have something left to check: %d.", left_out)
    if format == "report":
        ids = {photo.quadrat_id for releve in found for photo in releve.visit.photos}
        kept = [photo for photo in loaded.plots if photo.quadrat_id in ids or not reviewed_only]
        return write_report(loaded.with_photos(kept), out, force)
    shown.say_what_is_left_out(loaded.plots)
    if values in ("cover", "braun-blanquet"):
        _check_cover(found, fills_gaps=format != "dwca")

    if format == "long":
        files = {output: csv_bytes(sheets.long_table(found, shown))}
    elif format == "geojson":
        files = {output: sheets.geojson(found, shown)}
    elif format == "dwca":
        output.check()
        dataset = _dataset(found, out.stem, title, contact, licence)
        files = {output: _archive(loaded, found, dataset, shown, values or "cover", date)}
    elif format == "xlsx":
        book = {"Species": sheets.long_table(found, shown), "Plots": sheets.plot_table(found, shown)}
        book[_SHEET_TITLES[values or "presence"]] = sheets.matrix(found, values or "presence")
        files = {output: sheets.workbook(book)}
    else:
        values = values or "presence"
        table = sheets.matrix(found, values) if format == "vegan" else sheets.turboveg_table(found, values, shown)
        companion = Output(out.with_stem(f"{out.stem}-plots"), "plot table", force)
        files = {output: csv_bytes(table), companion: csv_bytes(sheets.plot_table(found, shown))}
    for file in files:
        file.check()
    for file, content in files.items():
        file.write(content)
    return [file.path for file in files]


def _warn_of_open_work(survey: Survey, reviews: Reviews) -> None:
    cases: dict[str, Callable[[Review], object]] = {
        "Visits left out until they have been listed blind": lambda review: review.is_hidden,
        "Visits left out until all their photos are scored": lambda review: review.photo.status == "waiting",
        "Visits with a photo that can't be read, which is left out": lambda review: review.photo.status == "failed",
        "Visits on which reviewers disagree": lambda review: review.conflicts,
        "Visits that keep their finished figures, and have newer ones on offer in review": offered_changes,
    }
    for words, applies in cases.items():
        if visits := [one.id for one in survey.visits if any(applies(reviews[photo]) for photo in one.photos)]:
            log.warning("%s: %d, such as %s.", words, len(visits), visits[0])


def _checked_format(format: str | None, out: Path) -> str:
    fitting = [name for name, (suffix, _) in _FORMATS.items() if suffix == out.suffix.lower()]
    if not fitting or format not in (None, *fitting):
        cause = f"{out} does not fit the format." if format in (None, *_FORMATS) else f"There is no format {format}."
        choices = ", ".join(f"{name} ({suffix})" for name, (suffix, _) in _FORMATS.items())
        raise RetrievalError(f"{cause} The formats and their endings: {choices}.")
    return format or fitting[0]


def _check_cover(found: Sequence[Releve], fills_gaps: bool) -> None:
    records = [(releve.visit.id, record) for releve in found for record in releve.records]
    lacking = [f"{record.taxon.name} in {visit}" for visit, record in records if record.cover is None]
    if lacking and len(lacking) == len(records):
        raise RetrievalError(
            "This survey has no cover. Run the query again with a model that maps it, or type cover in review."
        )
    if lacking and fills_gaps:
        log.warning(
            "Records with no cover, which a matrix shows as a trace: %d, such as %s. Review lets you type it.",
            len(lacking),
            lacking[0],
        )


def _dataset(
    found: Sequence[Releve], name: str, title: str | None, contact: str | None, licence: str | None
) -> Dataset:
    if not (contact and licence):
        log.warning(
            Advised(
                "GBIF publishes an archive only with a contact and a licence.",
                terminal_advice="Give --contact and --licence.",
            )
        )
    reviewers = sorted({record.reviewer for releve in found for record in releve.records} - {""})
    title = title or f"Plants in quadrat photographs: {name}"
    return Dataset(title, contact or "", licence, reviewers)


def _archive(
    survey: Survey, found: Sequence[Releve], dataset: Dataset, positions: Positions, values: Values, date: str | None
) -> bytes:
    if date and not re.fullmatch(rf"{_DATE}(/{_DATE})?", date):
        raise RetrievalError(f"{date} is not a date such as 2025, 2025-06-30 or 2025-06/2025-08.")
    if not date and (undated := [releve.visit.id for releve in found if not releve.visit.date]):
        raise RetrievalError(
            f"An archive needs a date for every visit, and {len(undated):,} have none, such as {undated[0]}. "
            "Put dates in the plot sheet, or give those visits a year or a range.",
            terminal_advice="For that, add --date, as in --date 2025.",
        )
    machine = f"quadrat-retrieval ({survey.model_name})"
    with identifiers(survey.decisions, survey.taxonomy()) as ids:
        tables = darwin_core.ArchiveTables(machine, positions, values, date).rows(found, ids)
    abstract = f"Plants in photographs of {len(found)} visits to quadrats, named by {machine}. "
    return darwin_core.archive(tables, dataset.eml(abstract + "Verified records were checked by a person."))
