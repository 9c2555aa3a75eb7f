"""`retrieval app`."""

from pathlib import Path

import click

from retrieval.cli import common
from retrieval.cli.common import PATH, Command


def page_options(command: Command) -> Command:
    reviewer = click.option(
        "--reviewer", default="", metavar="NAME", help="Your name, recorded with each decision and exported."
    )
    port = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
    no_browser = click.option("--no-browser", is_flag=True, help="Only print the address.")
    return reviewer(port(no_browser(common.device_option(command))))


@click.command(short_help="Do a whole season in your browser, from a checklist to an export.")
@click.argument("folder", type=PATH, default=".", metavar="[FOLDER]")
@page_options
def app(folder: Path, reviewer: str, port: int, no_browser: bool, device: str) -> None:
    """Open a project folder in your browser: choose references and photos, review, measure and export.

    The folder is made if need be, and is the current one by default.

    \b
    Example:
      retrieval app meadows-2026
    """
    from retrieval.web.app import SURVEY

    if folder.exists() and not folder.is_dir():
        raise click.UsageError(f"{folder} is a file. Give a folder, or open a survey with `retrieval review`.")
    folder.mkdir(parents=True, exist_ok=True)
    open_page(f"The project {folder.resolve()} is open", folder / SURVEY, reviewer, port, no_browser, device)


def open_page(
    what: str, survey: Path, reviewer: str, port: int, no_browser: bool, device: str, index: Path | None = None
) -> None:
    """Serve the app until Ctrl-C. `what` starts the line that gives its address, and the rest are the options."""
    import logging
    import threading
    import webbrowser

    from retrieval.web.app import App
    from retrieval.web.server import serve

    def ready(url: str, one_use_url: str) -> None:
        common.say(f"{what} at {url}  (Ctrl-C stops; every decision is already saved)")
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[one_use_url], daemon=True).start()

    if device not in ("auto", "cpu"):
        from retrieval.embedding.devices import choose_device

        choose_device(device)  # refused here, and not at the first photo
    for handler in logging.getLogger("retrieval").handlers:
        handler.setLevel(logging.WARNING)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    serve(App(survey, reviewer, index, device), port, ready)
