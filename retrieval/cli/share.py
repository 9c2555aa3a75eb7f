"""`retrieval share`."""

from pathlib import Path

import click

from retrieval.base.words import counted
from retrieval.cli import common
from retrieval.cli.common import PATH


@click.command(short_help="Copy an index for others, without paths or positions.")
@click.argument("out", type=PATH, metavar="NEW_DIR")
@click.option("--pictures/--no-pictures", default=True, help="Include a small picture of each reference.")
@common.index_option
def share(out: Path, pictures: bool, index: Path) -> None:
    """Write a copy of the index that holds no path, file name or position, and has small pictures of its references.

    Authors, licences and web addresses stay, as credit. The photos' licences must allow you to pass the pictures on.

    \b
    Example:
      retrieval share meadow-index/
    """
    from retrieval.api import Index

    report = Index.open(index).share(out, pictures=pictures)
    common.say(
        f"Wrote {out}, with {counted(report.references, 'reference')} and {counted(report.pictures, 'picture')}."
    )
    common.finish(report.skipped)
