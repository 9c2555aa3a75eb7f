"""`retrieval points`, `retrieval summary` and `retrieval teach`."""

from pathlib import Path

import click

from retrieval.cli import common
from retrieval.cli.common import PATH

_survey = click.argument("survey", type=PATH, metavar="SURVEY.json")
_reviewer = click.option("--reviewer", default="", metavar="NAME", help="Who is recorded with these decisions.")


def _columns(given: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in given for name in names.split(",") if name.strip()]


@click.command(short_help="Draw random points to name, or read their names back.")
@_survey
@click.option("--draw", type=click.IntRange(1), metavar="N", help="Draw a round of N points.")
@click.option(
    "--out", type=PATH, metavar="TABLE.csv", help="Their table. Without --draw, those that are still unnamed."
)
@click.option("--species", multiple=True, metavar="NAME", help="Draw most where it tells about this species.")
@click.option("--by", multiple=True, metavar="COLUMN,...", help="Draw alike for each group of these columns.")
@click.option("--named", type=PATH, metavar="TABLE", help="Ours or CoralNet's; or CPCe's .cpc files.")
@click.option(
    "--random", "is_random", is_flag=True, help="Its points lie at random or on a grid, and a person named each."
)
@click.option("--list-codes", type=PATH, metavar="TABLE.csv", help="Write each label and what it is taken for.")
@click.option("--codes", type=PATH, metavar="TABLE", help="That table, filled in. The project remembers it.")
@_reviewer
@common.force_option
def points(
    survey: Path,
    draw: int | None,
    out: Path | None,
    species: tuple[str, ...],
    by: tuple[str, ...],
    named: Path | None,
    is_random: bool,
    list_codes: Path | None,
    codes: Path | None,
    reviewer: str,
    force: bool,
) -> None:
    """Named points correct the map's cover, give it a margin, and teach the map.

    Name the table's points from the top down, and stop wherever you like. Write ? where you can't tell, and
    "another plant" for a plant that needs no name. The app's Points tab is the quicker way.

    \b
    Examples:
      retrieval points survey.json --draw 100 --out round-1.csv
      retrieval points survey.json --named round-1.csv
      retrieval points survey.json --named cpce/ --list-codes codes.csv
      retrieval points survey.json --codes codes.csv
    """
    from retrieval.project.project import Project
    from retrieval.sampling.codes import code_table
    from retrieval.sampling.points import points_table

    if not (out or named or codes or list_codes) or (draw and not out):
        raise click.UsageError("Give --draw and --out for new points, or --named to read their names.")
    common.check_apart([out, list_codes], [named, codes])
    output = out and common.checked_output(out, (".csv",), "table of points", force)
    code_output = list_codes and common.checked_output(list_codes, (".csv",), "table of codes", force)
    project = Project.open(survey, reviewer)
    if codes:
        step = project.map_codes(codes)
        common.say(f"Saved {step.description}." if step else "No code has a new meaning.")
    reading = named and project.read_points(named, is_random=is_random)
    if reading:
        common.say(reading.summary())
        if reading.unknown_design:
            common.note("--random says so.")
        if reading.has_codes_to_show and not list_codes:
            common.note("To change what a label means, write them with --list-codes, and give that table as --codes.")
    if code_output:
        code_output.write(code_table(project.point_codes()))
        common.say(f"Wrote the labels to {list_codes}. Give each its kind and name, and read it with --codes.")
    if (reading or codes) and project.is_behind:
        project.rescore()
    if output:
        waiting = project.draw_points(draw, species=species, by=_columns(by)) if draw else project.waiting_points()
        output.write(points_table(waiting, project.files.survey.plots))
        common.say(f"Wrote {len(waiting):,} points to {out}.{'' if waiting else ' Give --draw for a new round.'}")
    common.finish(reading.skipped if reading else [])


@click.command(short_help="Cover, diversity and turnover, with intervals.")
@_survey
@click.option("--by", multiple=True, metavar="COLUMN,...", help="Columns of the plot sheet, or year, plot or region.")
@click.option("--change", metavar="COLUMN", help="Give the change from this column's first value to each later one.")
@click.option("--groups", metavar="COLUMN", help="Add up species by this column of the checklist, or by family.")
@click.option("--unit", metavar="COLUMN", help="What counts as a replicate. By default the plot sheet tells.")
@click.option("--out", type=PATH, metavar="TABLE", help="A .csv or .xlsx file.")
@click.option("--chart", type=PATH, metavar="FILE.svg", help="A chart of the means and their intervals.")
@common.force_option
def summary(
    survey: Path,
    by: tuple[str, ...],
    change: str | None,
    groups: str | None,
    unit: str | None,
    out: Path | None,
    chart: Path | None,
    force: bool,
) -> None:
    """Mean cover and diversity by treatment, year or any other column, and a methods paragraph.

    The replicate is the place that was given the treatment, such as a plot or a paddock. Its quadrats are averaged, and
    blocks are paired. With --by and --change, it also gives how much more one group changed than another.

    With several years it gives turnover, each plot's gains and losses, and first records. These are doubtful until a
    person has confirmed them. --out also writes each visit's richness and diversity.

    \b
    Examples:
      retrieval summary survey.json --by treatment,year --out cover.csv
      retrieval summary survey.json --by treatment --change year --chart change.svg
    """
    from retrieval.base.garbage import collector_paused
    from retrieval.evaluation.methods import methods_paragraph
    from retrieval.outputs.summaries import summary_text, write_summary
    from retrieval.project.project import Project

    for path, suffixes in ((out, (".csv", ".xlsx")), (chart, (".svg",))):
        if path:
            common.check_suffix(path, suffixes)
    project = Project.open(survey)
    common.check_apart([out], map(Path, project.files.survey.tables))
    found = project.summary(_columns(by), change=change, groups=groups, unit=unit)
    with collector_paused():
        found.methods = methods_paragraph(project.files.survey, summary=found, reviews=project.files.reviews_now())
        written = write_summary(found, out, chart, force)
        common.say(f"{summary_text(found)}\n\nMethods: {found.methods}")
    for path in written:
        common.say(f"Wrote {path}")


@click.command(short_help="Say which names need more marks, and learn from field lists.")
@_survey
@click.option(
    "--lists", type=PATH, metavar="TABLE", help="The species that were listed in the field, by plot or photo."
)
@click.option("--keep", is_flag=True, help="Put what the project has learned into its index, for new projects.")
@_reviewer
def teach(survey: Path, lists: Path | None, keep: bool, reviewer: str) -> None:
    """Show how well the marks and points teach each name.

    With --lists, the survey first learns from field lists how readily to report each species. Their cover
    figures teach the map too. A visit's own list never changes its results, so the same lists can still measure the
    error.

    \b
    Examples:
      retrieval teach survey.json
      retrieval teach survey.json --lists field-lists.csv
    """
    from retrieval.outputs.tables import text_table
    from retrieval.project.project import Project

    project = Project.open(survey, reviewer)
    if lists:
        before = {(photo.quadrat_id, name) for photo in project.survey.plots for name in photo.species}
        common.say(f"Saved {project.teach_lists(lists).description}.")
        project.rescore()
        after = {(photo.quadrat_id, name) for photo in project.survey.plots for name in photo.species}
        common.say(f"Findings that are new: {len(after - before):,}. That are gone: {len(before - after):,}.")
    if errors := project.sheet_errors():
        by_species = [(name, f"{error:.1f}", f"{errors.constant[name]:.1f}") for name, error in errors.learned.items()]
        common.say(f"{errors.summary()}\n\n{text_table(by_species, ('species', 'error', 'of a constant guess'))}")
    if keep:
        common.say(project.keep_lessons())
    rows = [
        (advice.name, advice.marks, advice.photos, "" if advice.right is None else f"{advice.right:.0%}", advice.text)
        for advice in project.advice()
    ]
    headings = ("name", "marks and points", "photos", "named rightly", "advice")
    if rows or not (lists or keep or errors):
        common.say(text_table(rows, headings) if rows else "Nothing has been marked yet.")
