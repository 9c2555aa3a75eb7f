"""`retrieval identify`."""

from pathlib import Path
from typing import Any

import click

from retrieval.cli import common, results
from retrieval.cli.common import PATH


@click.command(short_help="Rank the species for photos of single plants.")
@results.photos_argument
@results.recipe_option
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="How many species to rank.  [default: 5; 30 for a submission]",
)
@click.option(
    "--references",
    type=click.IntRange(0),
    metavar="N",
    help="How many of the nearest references to list.  [default: 3; 0 for a submission]",
)
@click.option(
    "--observations",
    type=PATH,
    metavar="TABLE",
    help="Rank photos of one plant together, by image_name and obs_id.",
)
@results.out_option
@results.format_option("plantclef-2022")
@common.force_option
@results.exact_option
@results.also_option
@common.runtime_options
@common.index_option
def identify(
    photos: tuple[Path, ...],
    index: Path,
    outs: tuple[Path, ...],
    form: str,
    top: int | None,
    references: int | None,
    force: bool,
    device: str,
    precision: str,
    **options: Any,
) -> None:
    """Rank the species for photos that each show one plant.

    \b
    Example:
      retrieval identify flower.jpg
    """
    from retrieval.api import Index
    from retrieval.outputs import matches, submissions, tables

    common.check_apart(outs, [options["observations"]])
    outputs = results.checked_outputs(outs, "identify", force)
    opened = Index.open(index, device=device, precision=precision)
    results.check_ids(opened, form)
    is_submission = form == "plantclef-2022"
    if references is None:
        references = 0 if is_submission else 3
    found = opened.identify(photos, top=top or (30 if is_submission else 5), references=references, **options)

    def text() -> bytes:
        return f"{tables.identifications_text(found)}\n\n{matches.nearest_references_text(found)}".rstrip().encode()

    forms = {
        "table": text,
        "csv": lambda: tables.identifications_csv(found),
        "json": lambda: found.model_dump_json().encode(),
        "plantclef-2022": lambda: submissions.submission_2022(found),
    }
    results.deliver(forms, form, outputs)
    common.finish(found.skipped)
