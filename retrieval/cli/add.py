"""`retrieval add`."""

from pathlib import Path
from typing import Any

import click

from retrieval.cli import common, results
from retrieval.cli.build_index import marks_option
from retrieval.cli.common import PATH


@click.command(short_help="Add new species, more photos of known ones, or backgrounds.")
@click.argument("sources", nargs=-1, type=PATH, metavar="SOURCE...")
@click.option("--species", metavar="NAME", help="The species of all these photos. Default: each photo's folder.")
@common.metadata_option
@marks_option
@click.option("--background", is_flag=True, help="These show soil, rock, litter or frame, and are never reported.")
@common.restore_option
@common.runtime_options
@common.index_option
def add(sources: tuple[Path, ...], index: Path, device: str, precision: str, **options: Any) -> None:
    """Add photos to an index, and check that they find their own species.

    \b
    Examples:
      retrieval add a.jpg b.jpg c.jpg --species "Gentiana verna"
      retrieval add soil/ --background
      retrieval add plots/ --marks marks.csv
      retrieval add --restore --species "Poa annua"
    """
    has_photos = sources or options["metadata"] or options["marks"]
    if not (has_photos or (options["restore"] and options["species"])):
        raise click.UsageError("Give a SOURCE of photos to add.")
    from retrieval.api import Index
    from retrieval.project.restoring import allow_again

    opened = Index.open(index, device=device, precision=precision)
    if has_photos:
        opened.add(sources, **options)
        results.summarise(opened)
    else:
        common.say(allow_again(opened, options["species"]))
