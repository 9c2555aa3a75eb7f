"""`retrieval export-vectors`."""

from pathlib import Path
from typing import Any

import click

from retrieval.cli import common, results
from retrieval.cli.common import PATH


@click.command("export-vectors", short_help="Write an index's vectors as Parquet.")
@click.argument("out", type=PATH, metavar="FILE.parquet")
@common.force_option
@common.index_option
def export_vectors(out: Path, index: Path, force: bool) -> None:
    """Write every reference's vector and labels, but no head. `build-index` and `add` read such a file.

    \b
    Example:
      retrieval export-vectors vectors.parquet
    """
    from retrieval.api import Index

    common.check_suffix(out, (".parquet",))
    common.say(f"Wrote {Index.open(index).export_vectors(out, force=force):,} vectors to {out}.")


@click.command("export-tiles", short_help="Write the tile and patch vectors of quadrat photos to one file.")
@results.photos_argument
@click.option("--out", required=True, type=common.PATH, metavar="FILE.h5")
@results.recipe_option
@click.option("--patches/--no-patches", default=True, help="The patches take about 3 MB a photo.")
@common.force_option
@common.runtime_options
@common.index_option
def export_tiles(photos: tuple[Path, ...], out: Path, index: Path, device: str, precision: str, **options: Any) -> None:
    """Write an HDF5 file with a group for each photo: its tiles, windows and patches, with their places.

    \b
    Example:
      retrieval export-tiles quadrats/ --out tiles.h5
    """
    from retrieval.api import Index

    common.check_suffix(out, (".h5", ".hdf5"))
    skipped = Index.open(index, device=device, precision=precision).export_tiles(photos, out, **options)
    common.say(f"Wrote {out}")
    common.finish(skipped)
