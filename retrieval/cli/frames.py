"""`retrieval frames`."""

from pathlib import Path

import click

from retrieval.base.words import counted
from retrieval.cli import common
from retrieval.cli.common import PATH


@click.command(short_help="Suggest the photos' frames from a few placed ones.")
@click.argument("survey", type=PATH, metavar="SURVEY.json")
@click.option(
    "--accept",
    type=click.FloatRange(0, 1),
    metavar="CONFIDENCE",
    help="Save the frames that are at least this sure, as one step that the app can undo.",
)
@click.option("--reviewer", default="", metavar="NAME", help="Who accepts them.")
@common.device_option
def frames(survey: Path, accept: float | None, reviewer: str, device: str) -> None:
    """Find the frames of the photos that have none, and list them with the least sure first.

    It learns from the frames that you placed in the app or gave in the plot sheet. Two or three are enough.
    Nothing is saved without --accept. To see the suggestions as pictures, press All frames in the app.

    \b
    Examples:
      retrieval frames survey.json
      retrieval frames survey.json --accept 0.6
    """
    from tabulate import tabulate

    from retrieval.project.project import Project

    project = Project.open(survey, reviewer, device=device, heal=False)
    suggestions = project.frame_suggestions()
    if not suggestions:
        common.say("No photo is waiting for a frame.")
        return
    rows = [
        (photo, f"{confidence:.2f}", " ".join(f"{x:.0f},{y:.0f}" for x, y in corners) if corners else "none found")
        for photo, corners, confidence in suggestions
    ]
    common.say(tabulate(rows, ["photo", "confidence", "frame"], disable_numparse=True))
    if accept is None:
        return
    sure = {photo: corners for photo, corners, confidence in suggestions if corners and confidence >= accept}
    if sure:
        project.accept_frames(sure)
        project.score(project.behind)
    common.say(f"Saved {counted(len(sure), 'frame')}, which leaves {counted(len(rows) - len(sure), 'photo')}.")
