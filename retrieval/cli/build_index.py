"""`retrieval build-index`."""

from pathlib import Path
from typing import Any

import click

from retrieval.cli import common, results
from retrieval.cli.common import PATH

marks_option = click.option(
    "--marks",
    type=PATH,
    metavar="FILE",
    help="Labelled boxes or points on these photos: a table, a COCO file, or labelme's file or folder. Only they "
    "become references.",
)


@click.command("build-index", short_help="Build an index from reference photos, or resume building it.")
@click.argument("sources", nargs=-1, type=PATH, metavar="[SOURCE]...")
@common.metadata_option
@marks_option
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
      retrieval build-index plots/ --marks marks.csv
      retrieval build-index --from-head
      retrieval build-index --model dinov2-small    # empty, to be taught by marks in review
    """
    has_input = sources or any(options[name] for name in ("metadata", "marks", "from_head", "ten_crop"))
    if not (has_input or options["model"]):
        raise click.UsageError("Give a SOURCE of reference photos, or --from-head. --model alone makes an empty index.")
    from retrieval.api import Index

    if has_input:
        results.summarise(Index.build(sources, index, **options))
    else:
        created = Index.create(
            index, **{name: options[name] for name in ("model", "image_size", "device", "precision")}
        )
        common.note(
            f"The index at {index} has {created.info()['species']:,} species. To teach it, run `retrieval query PHOTOS "
            "--out survey.json`, and mark plants in `retrieval review survey.json`."
        )
