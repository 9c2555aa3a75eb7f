"""`retrieval evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from retrieval.cli import common
from retrieval.cli.common import PATH


@click.command(short_help="Score predictions against the truth.")
@click.argument("predictions", type=PATH)
@click.argument("truth", type=PATH, required=False)
@common.by_option
@click.option(
    "--transects", type=PATH, metavar="TABLE", help="Each quadrat_id's transect, for PlantCLEF 2025's measure."
)
@click.option("--against", type=PATH, metavar="OTHER", help="Give the paired difference from this other run.")
@click.option("--species", "by_species", is_flag=True, help="Also give each species' precision and recall.")
@click.option("--methods", is_flag=True, help="Print a methods paragraph for a survey.json, with these figures.")
@common.json_option
def evaluate(
    predictions: Path, truth: Path | None, by_species: bool, methods: bool, as_json: bool, **options: Any
) -> None:
    """Score the output of `query` or `identify`, or a PlantCLEF submission.

    TRUTH is a table of field lists, a reviewed survey.json, or for `identify` a folder of species folders.
    Without it, a survey is scored against the lists that were made blind in review.

    \b
    Examples:
      retrieval evaluate survey.json field-lists.csv --species
      retrieval evaluate survey.json --methods
      retrieval evaluate new.json truth.csv --against old.json
      retrieval evaluate ranked.csv heldout/
    """
    from retrieval.evaluation.evaluate import evaluate as measure
    from retrieval.evaluation.methods import methods_paragraph
    from retrieval.evaluation.summary import metrics_text
    from retrieval.survey.survey import Survey

    if methods:
        survey = Survey.load(predictions)
        reviews = survey.reviews()
        has_lists = truth or any(reviews[photo].blind_list is not None for photo in survey.plots)
        common.say(methods_paragraph(survey, measure(survey, truth, **options) if has_lists else None))
    else:
        metrics = measure(predictions, truth, **options)
        common.say(json.dumps(metrics, indent=2) if as_json else metrics_text(metrics, by_species))
