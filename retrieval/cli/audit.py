"""`retrieval audit`."""

from pathlib import Path

import click

from retrieval.cli import common
from retrieval.cli.common import PATH

_AUDIT_LINES = 10


@click.command(short_help="Find likely wrong labels, near-duplicates and thin species.")
@click.option(
    "--report",
    type=PATH,
    default="audit.html",
    show_default=True,
    metavar="FILE.html",
    help="The page with pictures.",
)
@click.option("--out", type=PATH, metavar="FILE.json", help="Also write the whole lists.")
@common.force_option
@common.index_option
def audit(index: Path, report: Path, out: Path | None, force: bool) -> None:
    """List the references that deserve a second look. Nothing is changed.

    \b
    Example:
      retrieval audit --report audit.html
    """
    from retrieval.api import Index
    from retrieval.evaluation.audit_page import write_audit

    page = common.checked_output(report, (".html",), "audit page", force)
    lists = common.checked_output(out, (".json",), "result of `audit`", force) if out else None
    found = Index.open(index).audit()
    write_audit(found, page)
    if lists:
        lists.write(found.model_dump_json(indent=1).encode())
    sections = {
        "Likely wrong labels": [
            f"{doubt.photo.location}: {doubt.photo.species}, but looks like {doubt.suggested}"
            for doubt in found.doubtful_labels
        ],
        "Near-duplicates": [f"{pair.photo.location} and {pair.twin.location}" for pair in found.near_duplicates],
        "Species with too few photos": [f"{thin.species}: {len(thin.photos)}" for thin in found.few_photos],
        "Most confused pairs": [f"{' and '.join(pair.species)}: {pair.photos} photos" for pair in found.confused_pairs],
    }
    for title, lines in sections.items():
        shown = lines if len(lines) <= _AUDIT_LINES else [*lines[:_AUDIT_LINES], "..."]
        common.say("\n  ".join([f"{title}: {len(lines):,}", *shown]))
    common.note(f"Wrote {report}")
