"""`retrieval tune`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from retrieval.cli import common, results
from retrieval.cli.common import PATH


@click.command(short_help="Fit the threshold to your own labelled plots.")
@results.photos_argument
@click.option("--truth", type=PATH, metavar="TABLE", help="The plots' species. A reviewed survey.json needs none.")
@click.option("--recipe", metavar="NAME", help="The recipe to start from.  [default: the survey's, or default]")
@common.checklist_option("Report only these species.")
@click.option(
    "--out",
    type=PATH,
    default="tuned.toml",
    show_default=True,
    metavar="FILE.toml",
    help="The recipe to write.",
)
@common.force_option
@common.runtime_options
@common.index_option
def tune(
    photos: tuple[Path, ...], index: Path, out: Path, force: bool, device: str, precision: str, **options: Any
) -> None:
    """Fit a recipe's threshold, report a cross-validated F1, and save the recipe.

    \b
    Examples:
      retrieval tune plots/ --truth truth.csv --out meadow.toml
      retrieval tune survey.json
    """
    from retrieval.api import Index
    from retrieval.evaluation.summary import AGREEMENT
    from retrieval.evaluation.tune import TUNED_RECIPE
    from retrieval.survey.survey import Survey

    if not force and options["recipe"] and Path(options["recipe"]).resolve() == out.resolve():
        raise click.ClickException(
            f"{out} is the recipe to start from. Choose another --out, or add --force to replace it."
        )
    common.checked_output(out, (".toml",), TUNED_RECIPE, force)
    is_named = click.get_current_context().get_parameter_source("index") == ParameterSource.COMMANDLINE
    if photos[0].suffix.lower() == ".json" and not is_named:
        index = Path(Survey.load(photos[0]).index)
    tuning = Index.open(index, device=device, precision=precision).tune(photos, **options)
    tuning.save(out, force=force)
    left_out = f" ({tuning.left_out} more gave references, and were left out)" if tuning.left_out else ""
    common.say(
        f"{'Agreement (F1)' if tuning.is_agreement else 'F1'} on {tuning.plots} visits{left_out}: "
        f"{tuning.f1_before:.3f} before, {tuning.f1_cross_validated:.3f} tuned and cross-validated."
    )
    if tuning.is_agreement:
        common.say(AGREEMENT)
    advice = f"Use it with --recipe {out}"
    if tuning.f1_cross_validated <= tuning.f1_before:
        advice = "It gained nothing on these plots, so keep the recipe that you had."
    common.say(f"Wrote {out}, with the threshold {tuning.recipe.threshold}. {advice}")
    common.finish(tuning.skipped)
