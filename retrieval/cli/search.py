"""`retrieval search`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from click.core import ParameterSource

from retrieval.cli import common, results
from retrieval.cli.common import PATH

Forms = dict[str, Callable[[], bytes]]


def _parse_box(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give left, top, right and bottom in pixels, as in 200,20,300,120.") from None
    return left, top, right, bottom


@click.command(short_help="List the references, or a survey's places, most like an image.")
@click.argument("image", type=PATH)
@click.option("--box", callback=_parse_box, metavar="L,T,R,B", help="Search for this part of the image, in pixels.")
@click.option("--in", "survey", type=PATH, metavar="SURVEY", help="Search this survey's photos, not the references.")
@click.option("--count", type=click.IntRange(1), default=10, metavar="N", help="How many to list.  [default: 10]")
@results.out_option
@results.format_option()
@common.force_option
@results.exact_option
@common.runtime_options
@common.index_option
def search(
    image: Path,
    box: tuple[float, ...] | None,
    survey: Path | None,
    count: int,
    outs: tuple[Path, ...],
    form: str,
    force: bool,
    exact: bool,
    device: str,
    precision: str,
    index: Path,
) -> None:
    """List the reference photos and marks that are nearest to an image, with their species.

    With --in, list the places of a survey's photos that are most like it. Nothing is stored in the project.

    Likeness is a cosine, so 1 is the same picture.

    \b
    Examples:
      retrieval search quadrat.jpg --box 200,20,300,120
      retrieval search orchid.jpg --in survey.json
    """
    common.check_apart(outs, [image, survey])
    outputs = results.checked_outputs(outs, "search", force)
    if survey is None:
        forms = _nearest_references(image, box, count, exact, index, device, precision)
    elif precision != "auto":
        raise click.UsageError("--precision can't go with --in, since a survey is searched in its own.")
    else:
        is_index_given = click.get_current_context().get_parameter_source("index") is ParameterSource.COMMANDLINE
        forms = _likest_places(image, box, count, survey, index if is_index_given else None, device)
    results.deliver(forms, form, outputs)


def _nearest_references(
    image: Path, box: tuple[float, ...] | None, count: int, exact: bool, index: Path, device: str, precision: str
) -> Forms:
    from retrieval.api import Index
    from retrieval.outputs.matches import matches_csv, matches_json, matches_text

    matches = Index.open(index, device=device, precision=precision).search(image, count, box=box, exact=exact)
    if not matches:
        common.note(f"{index} holds no reference photos or marks.")
    return {
        "table": lambda: matches_text(matches).encode(),
        "csv": partial(matches_csv, matches),
        "json": partial(matches_json, matches),
    }


def _likest_places(
    image: Path, box: tuple[float, ...] | None, count: int, survey: Path, index: Path | None, device: str
) -> Forms:
    from retrieval.project.project import Project
    from retrieval.searching.printing import places_csv, places_json, places_text

    places = Project.open(survey, index=index, device=device, heal=False).similar_to_image(image, count, box=box)
    if not places:
        common.note(f"{survey} has no other place to show.")
    return {
        "table": partial(places_text, places),
        "csv": partial(places_csv, places),
        "json": partial(places_json, places),
    }
