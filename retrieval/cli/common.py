"""Options and endings that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from retrieval.base.errors import Skipped, list_skipped
from retrieval.base.terminal import printable
from retrieval.embedding.presets import DEVICES, PRECISIONS

if TYPE_CHECKING:
    from retrieval.base.overwriting import Output

Command = Callable[..., Any]
PATH = click.Path(path_type=Path, readable=False)
SOME_SKIPPED = 3

index_option = click.option(
    "--index",
    type=PATH,
    default="index/default",
    envvar="RETRIEVAL_INDEX",
    metavar="DIR",
    help="The index's folder.  [default: RETRIEVAL_INDEX, or index/default]",
)
force_option = click.option("--force", is_flag=True, help="Replace a file that is not an earlier, unedited output.")
by_option = click.option(
    "--by",
    type=click.Choice(["visit", "photo"]),
    default="visit",
    show_default=True,
    help="Photos that share a plot and a date are one visit.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
metadata_option = click.option(
    "--metadata",
    type=PATH,
    metavar="TABLE",
    help="A table of the photos' species, an iNaturalist export or a GBIF archive.",
)
plots_option = click.option(
    "--plots",
    multiple=True,
    type=PATH,
    metavar="TABLE",
    help="A plot sheet: each photo's plot, date, position and area. Repeatable.",
)
restore_option = click.option("--restore", is_flag=True, help="Bring back species and photos that were removed.")


def checklist_option(purpose: str) -> Callable[[Command], Command]:
    return click.option("--checklist", type=PATH, metavar="TABLE", help=f"{purpose} Text, CSV or xlsx.")


def device_option(command: Command) -> Command:
    return click.option("--device", type=click.Choice(DEVICES), default="auto", help="Where the model runs.")(command)


def runtime_options(command: Command) -> Command:
    precision = click.option(
        "--precision",
        type=click.Choice(PRECISIONS),
        default="auto",
        help="auto takes the fastest arithmetic that is faithful; fp32 is exact.",
    )
    return device_option(precision(command))


def check_suffix(path: Path, suffixes: tuple[str, ...]) -> None:
    if path.suffix.lower() not in suffixes:
        raise click.UsageError(f"{path} must end in {' or '.join(suffixes)}.")


def checked_output(path: Path, suffixes: tuple[str, ...], kind: str, force: bool) -> "Output":
    """Before the work starts, so that hours are not lost to a slip in a file's name."""
    from retrieval.base.overwriting import Output

    check_suffix(path, suffixes)
    output = Output(path, kind, force)
    output.check()
    return output


def check_apart(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Not even --force lets a command replace what it reads."""
    read = [path for path in inputs if path and path.exists()]
    for path in outputs:
        if path and path.exists() and any(map(path.samefile, read)):
            raise click.UsageError(f"{path} is also an input, and would be overwritten.")


def say(text: str) -> None:
    """Print a result, to stdout."""
    click.echo(printable(text))


def note(text: str) -> None:
    """Print a notice, to stderr."""
    click.echo(printable(text), err=True)


def finish(skipped: list[Skipped]) -> None:
    """List the inputs that were skipped, and exit with status 3 if there are any."""
    if skipped:
        note(f"Skipped {len(skipped):,}:\n{list_skipped(skipped, most=1000)}")
        raise SystemExit(SOME_SKIPPED)
