"""The table of export formats, which the command, `retrieval.export` and the page all read.

To add a format, write a function from an `ExportRequest` to the paths that it wrote, and give it a row here.
"""

from dataclasses import dataclass
from pathlib import Path

from retrieval.base.errors import RetrievalError


@dataclass(frozen=True)
class ExportFormat:
    """One kind of file that a survey can be written as.

    Attributes:
        name: What `--format` and `format=` take.
        suffix: The file's ending. The first format that has an ending is the default for it.
        options: The keyword arguments of `retrieval.export` that it heeds. The page shows a field for each.
        writer: A function of `retrieval.exports`, as `module:function`. It is named and not imported, so that the
            command's help need not wait for NumPy.
        kind: What messages call the file. Earlier outputs are known by it, so it must not change.
        title: Its name on the page. The page does not offer a format that has none.
        description: A line under that title.
        download_label: What the page adds to the project's name, for the name of the file.
    """

    name: str
    suffix: str
    options: tuple[str, ...]
    writer: str
    kind: str
    title: str = ""
    description: str = ""
    download_label: str = ""


_RECORD_OPTIONS = ("by", "reviewed_only", "positions")
_MATRIX_OPTIONS = (*_RECORD_OPTIONS, "values")
_TABLE = (
    ExportFormat(
        name="xlsx",
        suffix=".xlsx",
        options=_MATRIX_OPTIONS,
        writer="writers:write_workbook",
        kind="workbook",
        title="Excel workbook",
        description="Records, plots and a matrix, each on its own sheet.",
    ),
    ExportFormat(
        name="long",
        suffix=".csv",
        options=_RECORD_OPTIONS,
        writer="writers:write_long_table",
        kind="long table",
        title="Table of records",
        description="CSV, with a row for each species in each visit.",
        download_label="-records",
    ),
    ExportFormat(
        name="vegan",
        suffix=".csv",
        options=_MATRIX_OPTIONS,
        writer="writers:write_vegan_matrix",
        kind="vegan matrix",
        title="Matrix for vegan",
        description="CSV with visits in rows, and a table of plots.",
        download_label="-vegan",
    ),
    ExportFormat(
        name="turboveg",
        suffix=".csv",
        options=_MATRIX_OPTIONS,
        writer="writers:write_turboveg_table",
        kind="Turboveg table",
        title="Table for Turboveg",
        description="CSV with species in rows, and a table of plots.",
        download_label="-turboveg",
    ),
    ExportFormat(
        name="dwca",
        suffix=".zip",
        options=(*_MATRIX_OPTIONS, "title", "contact", "licence", "date"),
        writer="writers:write_darwin_core",
        kind="Darwin Core Archive",
        title="Darwin Core Archive",
        description="For publishing through GBIF.",
        download_label="-dwca",
    ),
    ExportFormat(
        name="geojson",
        suffix=".geojson",
        options=_RECORD_OPTIONS,
        writer="writers:write_geojson",
        kind="GeoJSON file",
        title="GeoJSON",
        description="A point for each visit, with its cover, for a GIS.",
    ),
    ExportFormat(
        name="report",
        suffix=".html",
        options=("reviewed_only",),
        writer="writers:write_report_pages",
        kind="report",
        title="Report",
        description="A page with photos and maps, to pass on. It holds no positions.",
        download_label="-report",
    ),
    ExportFormat(
        name="maps",
        suffix=".zip",
        options=(),
        writer="writers:write_zipped_maps",
        kind="archive of cover maps",
        title="Cover maps",
        description="A PNG for each photo, and a legend, for other programs.",
        download_label="-maps",
    ),
    ExportFormat(
        name="marks",
        suffix=".csv",
        options=(),
        writer="marks:write_mark_table",
        kind="table of marks",
        title="Marks and points",
        description="CSV, with a row for each mark and answered point. It can teach another project.",
        download_label="-marks",
    ),
    ExportFormat(
        name="coco",
        suffix=".json",
        options=(),
        writer="marks:write_coco",
        kind="COCO file",
        title="Marks and points as COCO",
        description="JSON, for labelling tools and for training other models.",
        download_label="-coco",
    ),
    ExportFormat(
        name="plantclef-2025",
        suffix=".csv",
        options=(),
        writer="writers:write_submission_2025",
        kind="submission",
    ),
    ExportFormat(
        name="plantclef-2024",
        suffix=".csv",
        options=(),
        writer="writers:write_submission_2024",
        kind="submission",
    ),
)
FORMATS = {format.name: format for format in _TABLE}
# By ending, the name of its first format.
DEFAULT_FORMATS = {
    suffix: next(format.name for format in _TABLE if format.suffix == suffix)
    for suffix in dict.fromkeys(format.suffix for format in _TABLE)
}


def choose_format(name: str | None, out: Path) -> ExportFormat:
    """The format of this name, or with no name the default for the file's ending. The two must agree."""
    suffix = out.suffix.lower()
    format = FORMATS.get(name or DEFAULT_FORMATS.get(suffix, ""))
    if format and format.suffix == suffix:
        return format
    cause = f"There is no format {name}." if name and not format else f"{out} does not fit the format."
    choices = ", ".join(f"{format.name} ({format.suffix})" for format in _TABLE)
    raise RetrievalError(f"{cause} The formats and their endings: {choices}.")
