"""Commands that put photos into an index."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from retrieval.cli import common
from retrieval.cli.common import PATH

if TYPE_CHECKING:
    from retrieval.api import Index


def summarise(index: "Index") -> None:
    info = index.info()
    click.echo(index.report.summary())
    for check in index.report.checks:
        click.echo(f"  {check.summary()}")
    backgrounds = f", and {info['background_photos']:,} of background" * bool(info["background_photos"])
    click.echo(f"{index.path} holds {info['photos']:,} photos of {info['species']:,} species{backgrounds}.")
    common.finish(index.report.skipped)


@click.command("build-index", short_help="Build an index from reference photos, or resume building it.")
@click.argument("sources", nargs=-1, type=PATH, metavar="[SOURCE]...")
@common.metadata_option
@click.option(
    "--model",
    metavar="NAME",
    help="plantclef (the default), dinov2-base, dinov2-small, a timm name, an hf-hub: id or a checkpoint.",
)
@click.option("--image-size", type=int, metavar="PX", help="The side of the model's input.")
@click.option("--from-head", is_flag=True, help="Take every species of the model's classifier head. Needs no photos.")
@click.option("--split", "splits", multiple=True, metavar="NAME", help="Only this split, such as train. Repeatable.")
@common.checklist_option("Only these species.")
@click.option("--max-per-species", type=click.IntRange(1), metavar="N", help="At most N photos of each species.")
@click.option(
    "--ten-crop",
    is_flag=True,
    help="Also store ten-crop vectors of ten photos a species, for NEUON's dictionary.",
)
@common.restore_option
@click.option("--ray", metavar="ADDRESS", help="Embed on this Ray cluster, or on `local`.")
@common.runtime_options
@common.index_option
def build_index(sources: tuple[Path, ...], index: Path, **options: Any) -> None:
    """Build an index from folders named after species, tar or zip archives, a table, or Parquet vectors.

    \b
    Examples:
      retrieval build-index references/ --model dinov2-small
      retrieval build-index photos.tar --metadata metadata.csv --split train
      retrieval build-index --from-head
    """
    if not (sources or options["metadata"] or options["from_head"] or options["ten_crop"]):
        raise click.UsageError("Give a SOURCE of reference photos, or --from-head.")
    from retrieval.api import Index

    summarise(Index.build(sources, index, **options))


@click.command(short_help="Add new species, more photos of known ones, or backgrounds.")
@click.argument("sources", nargs=-1, type=PATH, metavar="SOURCE...")
@click.option("--species", metavar="NAME", help="The species of all these photos. Default: each photo's folder.")
@common.metadata_option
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
    """
    if not (sources or options["metadata"]):
        raise click.UsageError("Give a SOURCE of photos to add.")
    from retrieval.api import Index

    opened = Index.open(index, device=device, precision=precision)
    opened.add(sources, **options)
    summarise(opened)


@click.command(short_help="Train NEUON's triplet embedding or MLP head.")
@click.argument("kind", type=click.Choice(["triplet", "mlp"]))
@click.option("--steps", type=click.IntRange(1), help="Batches to train on. The default grows with the index.")
@click.option(
    "--composites",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    help="For mlp: composite images to embed for each species.",
)
@click.option("--seed", type=click.IntRange(0), default=0)
@common.runtime_options
@common.index_option
def train(kind: Literal["triplet", "mlp"], index: Path, device: str, precision: str, **options: Any) -> None:
    """Train a stage that some published recipes need. The default recipe needs no training.

    \b
    Example:
      retrieval train triplet
    """
    from retrieval.api import Index

    Index.open(index, device=device, precision=precision).train(kind, **options)
    click.echo(f"Stored the {kind} in {index}.")
