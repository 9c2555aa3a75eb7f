"""`retrieval recipes`."""

import click

from retrieval.cli import common

_EVERYDAY = ["default", "fast", "thorough", "default-head", "fast-head", "thorough-head"]


@click.command(short_help="List the recipes, or print one.")
@click.argument("name", required=False)
def recipes(name: str | None) -> None:
    """List the shipped recipes, or print one in full as a start for your own.

    \b
    Example:
      retrieval recipes default > mine.toml
    """
    from retrieval.outputs.tables import text_table
    from retrieval.scoring.recipe import load_recipe, shipped_recipes

    if name:
        click.echo(load_recipe(name).toml(), nl=False)
        return
    shipped = shipped_recipes()
    papers = [recipe for recipe in shipped if recipe.startswith(("neuon", "dsgt"))]
    groups = {
        "Everyday (on an index with a classifier head, NAME means NAME-head)": _EVERYDAY,
        "Other scorers and options": [recipe for recipe in shipped if recipe not in (*_EVERYDAY, *papers)],
        "The papers' runs, as published": papers,
    }
    sections = []
    for title, group in groups.items():
        table = text_table((recipe, load_recipe(recipe).description) for recipe in group)
        sections.append(f"{title}:\n{table}")
    common.say("\n\n".join(sections))
