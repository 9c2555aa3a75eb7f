"""`retrieval search`."""

from pathlib import Path

import click

from retrieval.cli import common, results
from retrieval.cli.common import PATH


def _parse_box(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        left, top, right, bottom = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give left, top, right and bottom in pixels, as in 200,20,300,120.") from None
    return left, top, right, bottom


@click.command(short_help="List the references that are most like an image.")
@click.argument("image", type=PATH)
@click.option("--box", callback=_parse_box, metavar="L,T,R,B", help="Search for this part of the image, in pixels.")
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

    Likeness is the cosine between the model's vectors, so 1 is the same picture.

    \b
    Example:
      retrieval search quadrat.jpg --box 200,20,300,120
    """
    from retrieval.api import Index
    from retrieval.outputs.matches import matches_csv, matches_json, matches_text

    common.check_apart(outs, [image])
    outputs = results.checked_outputs(outs, "search", force)
    matches = Index.open(index, device=device, precision=precision).search(image, count, box=box, exact=exact)
    if not matches:
        common.note(f"{index} holds no reference photos or marks.")
    forms = {
        "table": lambda: matches_text(matches).encode(),
        "csv": lambda: matches_csv(matches),
        "json": lambda: matches_json(matches),
    }
    results.deliver(forms, form, outputs)
