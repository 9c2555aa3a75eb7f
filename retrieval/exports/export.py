"""`retrieval.export`."""

import os
from pathlib import Path
from pkgutil import resolve_name
from typing import get_args

from retrieval.base.errors import RetrievalError
from retrieval.base.overwriting import Output
from retrieval.exports.formats import choose_format
from retrieval.exports.request import ExportRequest
from retrieval.outputs.positions import Positions
from retrieval.outputs.sheets import Values
from retrieval.project.project import Project
from retrieval.results.visits import Grain
from retrieval.survey.survey import Survey


def export(
    survey: str | os.PathLike[str] | Survey | Project,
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
    """Write a survey with its decisions applied. A PlantCLEF submission alone holds the machine's findings as they are.

    Args:
        survey: A survey, the path of a saved survey, or an open project.
        out: The file to write.
        format: A name that `retrieval export --help` lists. By default the ending of `out` decides.
        by: Whether a row is a "visit" or a "photo".
        values: "presence", "cover" or "braun-blanquet". By default a matrix holds presence, and an archive cover.
        reviewed_only: Keep only the visits in which every photo is finished and has nothing left to check.
        positions: "sheet", "exif" or "none"; or the degrees to round to; or both, as in "exif,0.1".
        title: A Darwin Core Archive's title.
        contact: Who answers for the archive, as "Your Name <you@example.org>".
        licence: The archive's licence: "CC0", "CC-BY" or "CC-BY-NC".
        date: A year, a day or a range, for the archive's visits that have no date.
        force: Replace a file that is not an earlier, unedited output.

    Returns:
        The files that were written, with `out` first.
    """
    chosen = choose_format(format, Path(out))
    if by not in get_args(Grain) or values not in (None, *get_args(Values)):
        raise RetrievalError(f"`by` is one of {get_args(Grain)}, and `values` one of {get_args(Values)}.")
    shown_positions = Positions.parse(positions)
    request = ExportRequest(
        source=survey if isinstance(survey, Survey | Project) else Project.open(survey),
        output=Output(Path(out), chosen.kind, force),
        by=by,
        values=values,
        reviewed_only=reviewed_only,
        positions=shown_positions,
        title=title,
        contact=contact,
        licence=licence,
        date=date,
    )
    write = resolve_name(f"retrieval.exports.{chosen.writer}")
    return list(write(request))
