"""The writers of a survey's records, report and maps. `export_formats.py` names each of them."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.overwriting import Output
from retrieval.base.progress import log
from retrieval.decisions.identifiers import identifiers
from retrieval.exports.request import ExportRequest
from retrieval.inputs.tables import csv_bytes
from retrieval.outputs import darwin_core, sheets
from retrieval.outputs.eml import Dataset
from retrieval.outputs.map_files import write_maps
from retrieval.outputs.report import write_report
from retrieval.outputs.submissions import survey_submission
from retrieval.survey.records import Releve

_SHEET_TITLES = {"presence": "Presence", "cover": "Cover", "braun-blanquet": "Braun-Blanquet"}
_DATE = r"\d{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01]))?)?"


def write_long_table(request: ExportRequest) -> list[Path]:
    table = sheets.long_table(_checked_releves(request), request.positions)
    return request.write(csv_bytes(table))


def write_geojson(request: ExportRequest) -> list[Path]:
    return request.write(sheets.geojson(_checked_releves(request), request.positions))


def write_workbook(request: ExportRequest) -> list[Path]:
    releves = _checked_releves(request)
    values = request.values or "presence"
    book = {
        "Species": sheets.long_table(releves, request.positions),
        "Plots": sheets.plot_table(releves, request.positions),
        _SHEET_TITLES[values]: sheets.matrix(releves, values),
    }
    return request.write(sheets.workbook(book))


def write_vegan_matrix(request: ExportRequest) -> list[Path]:
    releves = _checked_releves(request)
    matrix = sheets.matrix(releves, request.values or "presence")
    return request.write(csv_bytes(matrix), _plot_table_file(request, releves))


def write_turboveg_table(request: ExportRequest) -> list[Path]:
    releves = _checked_releves(request)
    table = sheets.turboveg_table(releves, request.values or "presence", request.positions)
    return request.write(csv_bytes(table), _plot_table_file(request, releves))


def write_darwin_core(request: ExportRequest) -> list[Path]:
    survey = request.survey
    releves = _checked_releves(request, shows_traces=False)
    request.output.check()  # before any id is given out
    dataset = _dataset(request, releves)
    _check_dates(releves, request.date)
    machine = f"quadrat-retrieval ({survey.model_name})"
    layout = darwin_core.ArchiveTables(machine, request.positions, request.values or "cover", request.date)
    with identifiers(survey.decisions, survey.taxonomy()) as ids:
        tables = layout.rows(releves, ids)
    abstract = (
        f"Plants in photographs of {len(releves)} visits to quadrats, named by {machine}. "
        "Verified records were checked by a person."
    )
    return request.write(darwin_core.archive(tables, dataset.eml(abstract)))


def write_report_pages(request: ExportRequest) -> list[Path]:
    survey = request.survey
    releves = request.releves(may_be_empty=not request.reviewed_only)
    photo_count = len(survey.plots)
    if request.reviewed_only:
        ids = {photo.quadrat_id for releve in releves for photo in releve.visit.photos}
        survey = survey.with_photos(photo for photo in survey.plots if photo.quadrat_id in ids)
    return write_report(survey, request.output.path, request.output.force, is_part=len(survey.plots) < photo_count)


def write_zipped_maps(request: ExportRequest) -> list[Path]:
    with request.output.writing() as partial, TemporaryDirectory() as scratch:
        folder = Path(scratch, "maps")
        write_maps(request.survey, folder)
        shutil.copyfile(shutil.make_archive(str(folder), "zip", folder), partial)
    return [request.output.path]


def write_submission_2024(request: ExportRequest) -> list[Path]:
    return _write_submission(request, 2024)


def write_submission_2025(request: ExportRequest) -> list[Path]:
    return _write_submission(request, 2025)


def _write_submission(request: ExportRequest, year: int) -> list[Path]:
    findings = (finding for photo in request.survey.plots for finding in (*photo.findings, *photo.unsure))
    if not any(finding.species_id.isdecimal() for finding in findings):
        raise RetrievalError("A submission needs numeric species ids. Give the index's species ids, and query again.")
    return request.write(survey_submission(request.survey.without_hidden(request.reviews), year))


def _checked_releves(request: ExportRequest, shows_traces: bool = True) -> list[Releve]:
    """The visits for a table, with a word on the positions and the cover that it will lack."""
    releves = request.releves()
    request.positions.say_what_is_left_out(request.survey.plots)
    if request.values in ("cover", "braun-blanquet"):
        _check_cover(releves, shows_traces)
    return releves


def _check_cover(releves: Sequence[Releve], shows_traces: bool) -> None:
    records = [(releve.visit.id, record) for releve in releves for record in releve.records]
    lacking = [f"{record.taxon.name} in {visit}" for visit, record in records if record.cover is None]
    if lacking and len(lacking) == len(records):
        raise RetrievalError(
            "This survey has no cover. Run the query again with a model that maps it, or type cover in review."
        )
    if lacking and shows_traces:
        log.warning(
            "Records with no cover, which a matrix shows as a trace: %d, such as %s. Review lets you type it.",
            len(lacking),
            lacking[0],
        )


def _plot_table_file(request: ExportRequest, releves: Sequence[Releve]) -> dict[Output, bytes]:
    path = request.output.path
    output = Output(path.with_stem(f"{path.stem}-plots"), "plot table", request.output.force)
    return {output: csv_bytes(sheets.plot_table(releves, request.positions))}


def _dataset(request: ExportRequest, releves: Sequence[Releve]) -> Dataset:
    if not (request.contact and request.licence):
        cause = "GBIF publishes an archive only with a contact and a licence."
        log.warning(Advised(cause, terminal_advice="Give --contact and --licence."))
    reviewers = sorted({record.reviewer for releve in releves for record in releve.records} - {""})
    title = request.title or f"Plants in quadrat photographs: {request.output.path.stem}"
    return Dataset(title, request.contact or "", request.licence, reviewers)


def _check_dates(releves: Sequence[Releve], default_date: str | None) -> None:
    if default_date and not re.fullmatch(rf"{_DATE}(/{_DATE})?", default_date):
        raise RetrievalError(f"{default_date} is not a date such as 2025, 2025-06-30 or 2025-06/2025-08.")
    undated = [releve.visit.id for releve in releves if not releve.visit.date]
    if undated and not default_date:
        raise RetrievalError(
            f"An archive needs a date for every visit, and {len(undated):,} have none, such as {undated[0]}. "
            "Put dates in the plot sheet, or give those visits a year or a range.",
            terminal_advice="For that, add --date, as in --date 2025.",
        )
