"""`retrieval fetch`."""

from pathlib import Path

import click

from retrieval.cli import common
from retrieval.cli.common import PATH


@click.command(short_help="Get reference photos for a checklist's species from GBIF.")
@click.argument("checklist", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder to fill, or to go on filling.")
@click.option("--per-species", type=int, default=30, show_default=True, metavar="N", help="Photos of each species.")
@click.option(
    "--months",
    metavar="SEASON",
    help="Your field season, as in May-Aug or 11-2. Other months only make up a shortfall.  [default: the whole year]",
)
@click.option("--non-commercial", is_flag=True, help="Also take photos that are only for non-commercial use.")
@click.option("--contact", metavar="ADDRESS", help="An email or web address at which GBIF can reach you, as it asks.")
def fetch(
    checklist: Path, out: Path, per_species: int, months: str | None, non_commercial: bool, contact: str | None
) -> None:
    """Get openly licensed photos of living plants from GBIF, with their credits, for each name of a checklist.

    It sends the names, the months and any contact, and nothing else. Stop it at any time, and start it again to go on.
    RETRIEVAL_GBIF_URL names another server for every request, photos included.

    \b
    Example:
      retrieval fetch checklist.csv --months May-Aug --out references
      retrieval build-index references --model dinov2-small
    """
    import retrieval
    from retrieval.references.fetching.report import REPORT

    report = retrieval.fetch(
        checklist, out, per_species=per_species, months=months, non_commercial=non_commercial, contact=contact
    )
    common.say(report.summary())
    if (report.few or report.none) and not non_commercial:
        common.note("If your work is not commercial, --non-commercial may find more.")
    common.note(f'{out / REPORT} lists every name. Look through the photos, then run: retrieval build-index "{out}"')
    if report.none:
        raise SystemExit(common.SOME_SKIPPED)
