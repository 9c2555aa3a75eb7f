"""Writing a reviewed survey out."""

import os
import re
from collections.abc import Sequence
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
from retrieval.survey.identifiers import identifiers
from retrieval.survey.records import Releve, releves
from retrieval.survey.survey import Survey
from retrieval.survey.visits import Grain

# Each format's ending, and what messages call its file. The first format of an ending is its default.
_FORMATS = {
    "long": (".csv", "long table"),
    "xlsx": (".xlsx", "workbook"),
    "dwca": (".zip", "Darwin Core Archive"),
    "report": (".html", "report"),
    "vegan": (".csv", "vegan matrix"),
    "turboveg": (".csv", "Turboveg table"),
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
    """Apply the decisions stored beside a saved survey, and return the files written."""
    out = Path(out)
    format = _checked_format(format, out)
    if by not in get_args(Grain) or values not in (None, *get_args(Values)):
        raise RetrievalError(f"`by` is one of {get_args(Grain)}, and `values` one of {get_args(Values)}.")
    output = Output(out, _FORMATS[format][1], force)
    shown = Positions.parse(positions, default="sheet" if format == "dwca" else "exif")
    loaded = survey if isinstance(survey, Survey) else Survey.load(Path(survey))
    reviews = loaded.reviews()
    if not any(photo in reviews for photo in loaded.plots):
        log.warning(
            "No photo of this survey has a review decision, so everything in this export is the machine's word."
        )
    if not (found := releves(loaded, reviews, by, reviewed_only)):
        raise RetrievalError("No visit has been finished in review, so there is nothing reviewed to export.")
    if reviewed_only and (left_out := len(releves(loaded, reviews, by)) - len(found)):
        log.warning("Visits left out because they are not finished, or have new findings to check: %d.", left_out)
    if format == "report":
        kept = [photo for releve in found for photo in releve.visit.photos] if reviewed_only else loaded.plots
        return write_report(loaded.model_copy(update={"plots": kept}), out, reviews, force)
    if values in ("cover", "braun-blanquet"):
        _check_cover(found, fills_gaps=format != "dwca")

    if format == "long":
        files = {output: csv_bytes(sheets.long_table(found, shown))}
    elif format == "dwca":
        output.check()
        dataset = _dataset(found, out.stem, title, contact, licence)
        files = {output: _archive(loaded, found, dataset, shown, values or "cover", date)}
    elif format == "xlsx":
        book = {"Species": sheets.long_table(found, shown), "Plots": sheets.plot_table(found, shown)}
        book[_SHEET_TITLES[values or "presence"]] = sheets.matrix(found, values or "presence")
        files = {output: sheets.workbook(book)}
    else:
        table = (sheets.matrix if format == "vegan" else sheets.turboveg_table)(found, values or "presence")
        companion = Output(out.with_stem(f"{out.stem}-plots"), "plot table", force)
        files = {output: csv_bytes(table), companion: csv_bytes(sheets.plot_table(found, shown))}
    for file in files:
        file.check()
    for file, content in files.items():
        file.write(content)
    return [file.path for file in files]


def _checked_format(format: str | None, out: Path) -> str:
    fitting = [name for name, (suffix, _) in _FORMATS.items() if suffix == out.suffix.lower()]
    if not fitting or format not in (None, *fitting):
        choices = ", ".join(f"{name} ({suffix})" for name, (suffix, _) in _FORMATS.items())
        raise RetrievalError(f"{out} does not fit the format. The formats and their endings: {choices}.")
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
    return Dataset(title, contact or ", ".join(reviewers) or "Unknown", licence)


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
    if positions.sources == ("sheet",) and any(photo.position_source == "exif" for photo in survey.plots):
        log.warning(
            Advised(
                "Positions that the camera recorded are left out.",
                terminal_advice="To publish them, add --positions exif.",
            )
        )
    if survey.format == 1:
        survey.keep_format_1_history()
    machine = f"quadrat-retrieval ({survey.model_name})"
    with identifiers(survey.decisions, survey.taxonomy()) as ids:
        events, occurrences = darwin_core.ArchiveTables(machine, positions, values, date).rows(found, ids)
    abstract = f"Plants in photographs of {len(found)} visits to quadrats, named by {machine}. "
    return darwin_core.archive(
        events, occurrences, dataset.eml(abstract + "Verified records were checked by a person.")
    )
