"""`retrieval query`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from retrieval.cli import common, results
from retrieval.cli.common import PATH, note

if TYPE_CHECKING:
    from retrieval.api import Index


def _near(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    try:
        latitude, longitude, radius = map(float, (text or "0,0,0").split(","))
    except ValueError:
        raise click.BadParameter("give a latitude, a longitude and a radius in km, such as 43.6,3.9,200") from None
    return (latitude, longitude, radius) if text else None


def _grid(context: click.Context, parameter: click.Parameter, text: str | None) -> list[str] | None:
    if text is None:
        return None
    from retrieval.tiling.settings import checked_grid

    try:
        return [checked_grid(part) for part in text.split(",")]
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command(short_help="Name the species in quadrat photos.")
@results.photos_argument
@results.recipe_option
@click.option(
    "--grid",
    callback=_grid,
    metavar="4,5,6",
    help="Tile with these grids. 5h adds the tiles halfway between.",
)
@click.option(
    "--threshold", type=click.FloatRange(0), metavar="X", help="The lowest score to report, in place of the recipe's."
)
@click.option(
    "--at-least", type=click.IntRange(1), metavar="K", help="Add the next best species until each photo has K."
)
@common.checklist_option("Report only these species.")
@click.option("--checklist-report", type=PATH, metavar="FILE.csv", help="Write how each name on the checklist matched.")
@common.plots_option
@click.option(
    "--near",
    callback=_near,
    metavar="LAT,LON,KM",
    help="Drop species whose references all lie outside this circle.",
)
@click.option("--area", type=PATH, metavar="FILE.geojson", help="The same, for an area.")
@results.out_option
@results.format_option("plantclef-2025", "plantclef-2024")
@click.option("--report", type=PATH, metavar="FILE.html", help="Write a page that shows where each species was found.")
@click.option(
    "--maps", "maps_folder", type=PATH, metavar="DIR", help="Write each photo's cover map as a PNG, and a legend."
)
@common.force_option
@results.exact_option
@results.also_option
@click.option("--no-cache", is_flag=True, help="Neither read nor store tile vectors.")
@common.runtime_options
@common.index_option
def query(
    photos: tuple[Path, ...],
    index: Path,
    outs: tuple[Path, ...],
    form: str,
    report: Path | None,
    maps_folder: Path | None,
    no_cache: bool,
    force: bool,
    device: str,
    precision: str,
    **options: Any,
) -> None:
    """Name the species in quadrat photos, given as files or folders.

    If the --out survey exists, the photos join those that it has. `retrieval take-out` takes photos out.

    \b
    Examples:
      retrieval query plots/ --out survey.json --report survey.html
      retrieval query plots/ --recipe fast --checklist flora.xlsx
      retrieval query test/ --format plantclef-2025 --out submission.csv
    """
    from retrieval.outputs import map_files, submissions, tables
    from retrieval.outputs.report import report_pages, write_report
    from retrieval.survey.records import offered_changes

    common.check_apart([*outs, options["checklist_report"]], [options["checklist"], *options["plots"], options["area"]])
    surveys = [out for out in outs if out.suffix.lower() == ".json"]
    outputs = results.checked_outputs([out for out in outs if out not in surveys], "query", force)
    if report:
        common.checked_output(report, (".html", ".htm"), "report", force)
    opened = _opened(index, photos, device, precision)
    results.check_ids(opened, form)
    survey = opened.query(photos, **options, out=surveys[0] if surveys else None, force=force, score=False)
    for copy in surveys[1:]:
        survey.with_photos(survey.plots).meant_for(copy, force)
    for page in report_pages(report, len(survey.plots), force) if report else ():
        page.check()
    if maps_folder:
        map_files.check_maps_folder(maps_folder, [photo.quadrat_id for photo in survey.plots], force)

    survey = opened.rescore(survey, cache=not no_cache)
    for out in surveys:
        survey.model_copy().save(out, force=force)
        note(f"Wrote {out}")
    reviews = survey.reviews()
    whole, survey = survey, survey.without_hidden(reviews)
    if hidden := [photo.quadrat_id for photo in survey.plots if photo.status == "blind"]:
        note(f"Photos whose results stay hidden until they are listed blind: {len(hidden):,}, such as {hidden[0]}.")
    forms = {
        "table": lambda: tables.survey_text(survey).encode(),
        "csv": lambda: tables.survey_csv(survey),
        "json": lambda: survey.model_dump_json().encode(),
        "plantclef-2024": lambda: submissions.survey_submission(survey, 2024),
        "plantclef-2025": lambda: submissions.survey_submission(survey, 2025),
    }
    results.deliver(forms, form, outputs)
    if offered := [photo.quadrat_id for photo in whole.plots if offered_changes(reviews[photo])]:
        note(f"Finished photos whose exports keep earlier figures than these: {len(offered):,}, such as {offered[0]}.")
    for path in write_report(whole, report, force) if report else ():
        note(f"Wrote {path}")
    if maps_folder:
        map_files.write_maps(whole, maps_folder, force)
        note(f"Wrote the maps and their legend to {maps_folder}")
    common.finish(survey.skipped)


def _opened(index: Path, photos: tuple[Path, ...], device: str, precision: str) -> "Index":
    from retrieval.api import Index
    from retrieval.index.manifest import MANIFEST

    # A missing index that was asked for by name is more likely a slip than a wish for another one.
    is_default = click.get_current_context().get_parameter_source("index") == ParameterSource.DEFAULT
    if is_default and not (index / MANIFEST).exists() and all(path.exists() for path in photos):
        note(
            f"There is no index at {index} yet. Making one from the head of the plantclef model, which needs no photos."
        )
        return Index.build(path=index, from_head=True, device=device, precision=precision)
    return Index.open(index, device=device, precision=precision)
