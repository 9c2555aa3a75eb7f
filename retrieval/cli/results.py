"""What the commands that print results share: their options, and printing them."""

import codecs
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from retrieval.cli import common
from retrieval.cli.common import PATH, note

if TYPE_CHECKING:
    from retrieval.api import Index
    from retrieval.base.overwriting import Output

photos_argument = click.argument("photos", nargs=-1, required=True, type=PATH, metavar="PHOTOS...")
recipe_option = click.option(
    "--recipe",
    default="default",
    metavar="NAME",
    help="A name from `retrieval recipes`, such as fast, or a TOML file.",
)
out_option = click.option(
    "--out",
    "outs",
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="Write a .csv or a .json file. Repeatable.",
)
exact_option = click.option("--exact", is_flag=True, help="Search every reference, not only the likeliest species'.")
also_option = click.option(
    "--also-index",
    "also",
    multiple=True,
    type=PATH,
    metavar="DIR",
    help="Average with this index's scores. Repeatable.",
)


def format_option(*submissions: str) -> Callable[[common.Command], common.Command]:
    choices = click.Choice(["table", "csv", "json", *submissions])
    return click.option(
        "--format",
        "form",
        type=choices,
        default="table",
        help="What is printed. A submission's format also applies to a .csv --out.",
    )


def checked_outputs(outs: Iterable[Path], command: str, force: bool) -> list["Output"]:
    return [common.checked_output(out, (".csv", ".json"), f"result of `{command}`", force) for out in outs]


def deliver(forms: Mapping[str, Callable[[], bytes]], form: str, outputs: list["Output"]) -> None:
    """Write a result to its files, and print it.

    Args:
        forms: For each `--format`, a function that renders the result.
        form: The chosen `--format`. A submission goes into a .csv output if there is one, and is then not printed.
        outputs: The .json and .csv files to write.
    """
    is_submission = form.startswith("plantclef")
    json_outputs = [output for output in outputs if output.path.suffix.lower() == ".json"]
    csv_outputs = [output for output in outputs if output not in json_outputs]
    # The fullest form first: if a later file is refused, nothing is lost.
    for group, file_form in ((json_outputs, "json"), (csv_outputs, form if is_submission else "csv")):
        for output in group:
            output.write(forms[file_form]())
            note(f"Wrote {output.path}")
    if is_submission and csv_outputs:
        return
    # Excel's byte-order mark belongs in files, not in a pipe.
    content = forms[form]().removeprefix(codecs.BOM_UTF8)
    if form == "table" or sys.stdout.isatty():
        common.say("\n".join(content.decode().splitlines()))
    else:
        click.echo(content, nl=form == "json")


def check_ids(index: "Index", form: str) -> None:
    """Refuse a submission before the work starts, if the index can't give one."""
    if form.startswith("plantclef") and not any(species.id.isdecimal() for species in index.search_index.species):
        raise click.ClickException(
            "A submission needs species ids, and this index has none. Build it with a table that has species_id."
        )


def summarise(index: "Index") -> None:
    """Print what the last change did to the index, and what it holds now."""
    info = index.info()
    common.say(index.report.summary())
    for check in index.report.checks:
        common.say(f"  {check.summary()}")
    backgrounds = f", and {info['background_photos']:,} of background" if info["background_photos"] else ""
    common.say(f"{index.path} holds {info['photos']:,} references of {info['species']:,} species{backgrounds}.")
    common.finish(index.report.skipped)
