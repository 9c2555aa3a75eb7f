"""The `retrieval` command. Each subcommand imports what it needs when it runs, so that help is instant."""

import io
import logging
import sys
from typing import Any

import click

from retrieval.base.errors import RetrievalError
from retrieval.base.terminal import printable
from retrieval.cli import (
    add,
    app,
    audit,
    build_index,
    combine,
    demo,
    evaluate,
    export,
    export_vectors,
    fetch,
    frames,
    identify,
    info,
    merge_compact_verify,
    points,
    query,
    recipes,
    reindex,
    relink,
    remove_rename,
    review,
    search,
    seasons,
    share,
    train,
    tune,
)

# Every command, under its heading in `retrieval --help`.
COMMAND_GROUPS: dict[str, list[click.Command]] = {
    "Name the species in photos": [
        build_index.build_index,
        query.query,
        add.add,
        identify.identify,
        search.search,
    ],
    "Start here, or work in the browser": [
        demo.demo,
        app.app,
        review.review,
    ],
    "Measure and publish": [
        points.points,
        points.summary,
        evaluate.evaluate,
        export.export,
    ],
    "Look after a project": [
        seasons.add_season,
        seasons.take_out,
        frames.frames,
        points.teach,
        combine.combine,
        relink.relink,
    ],
    "Look after an index": [
        fetch.fetch,
        info.info,
        audit.audit,
        remove_rename.remove,
        remove_rename.rename,
        merge_compact_verify.merge,
        merge_compact_verify.compact,
        merge_compact_verify.verify,
        share.share,
    ],
    "Experiment and train": [
        recipes.recipes,
        tune.tune,
        train.train,
        reindex.reindex,
        export_vectors.export_vectors,
        export_vectors.export_tiles,
    ],
}


class _Notices(logging.Handler):
    """Prints the library's notices without breaking a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(printable(record.getMessage()), sys.stderr)


class _Commands(click.Group):
    """Lists the commands in their groups, and turns expected errors into a message with no traceback."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, self.commands))
        for heading, commands in COMMAND_GROUPS.items():
            rows = [(f"{command.name:{name_width}}", command.get_short_help_str()) for command in commands]
            with formatter.section(heading):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RetrievalError as error:
            raise click.ClickException(printable(str(error))) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(printable(f"{where}{error.strerror or error}")) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. What was committed or cached is kept.") from error
        except KeyboardInterrupt:
            raise click.ClickException("Stopped. Run the same command again to go on from here.") from None


@click.group(
    cls=_Commands,
    commands=[command for commands in COMMAND_GROUPS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="quadrat-retrieval")
def main() -> None:
    """Name the plant species in vegetation-quadrat photos. Start with `retrieval demo`.

    Exit status: 0 all done, 1 failed, 2 wrong usage, 3 done but some inputs were skipped.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write redirected text in a code page that lacks many letters.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    log = logging.getLogger("retrieval")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
