"""A project's summary, with species grouped as its checklist says."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.garbage import collector_paused
from retrieval.decisions.review import Reviews
from retrieval.decisions.taxonomy import Taxonomy
from retrieval.estimation.community import describe_community
from retrieval.estimation.covers import Covers
from retrieval.estimation.summarising import summarise
from retrieval.estimation.summary import Summary
from retrieval.index.species import Species
from retrieval.inputs.species_groups import other_columns, read_groups
from retrieval.inputs.tables import NoHeaderError
from retrieval.survey.survey import Survey

NO_GROUP = "Plants of no group"
_FROM_THE_INDEX = ("genus", "family")


def summarise_survey(
    survey: Survey,
    reviews: Reviews,
    by: Sequence[str] = (),
    change: str | None = None,
    groups: str | None = None,
    unit: str | None = None,
    may_ask: bool = True,
    only_cover: bool = False,
) -> Summary:
    """The parameters are those of `Project.summary` and `summarise`. `only_cover` saves the time of the diversity."""
    grouping = partial(_groups_of, survey, reviews.taxonomy, groups) if groups else None
    with collector_paused():
        covers = Covers([reviews[photo] for photo in survey.plots], grouping)
        community = None if only_cover else describe_community(survey, reviews)
        return summarise(covers, by, change, unit, may_ask, community)


def group_columns(survey: Survey) -> list[str]:
    """Those that a page may offer."""
    headings = []
    with suppress(RetrievalError, OSError):
        headings = other_columns(Path(survey.tables[0])) if survey.checklist and survey.tables else []
    return [*headings, *(name for name in _FROM_THE_INDEX if name not in map(str.lower, headings))]


def _groups_of(survey: Survey, taxonomy: Taxonomy, column: str, names: Sequence[str]) -> dict[str, str]:
    """Genus and family come from the index where no checklist has them."""
    listed: dict[str, str] = {}
    is_in_index = column.lower() in _FROM_THE_INDEX
    if survey.checklist and survey.tables:
        known = (taxonomy.species.find(name) or Species(0, name) for name in names)
        species = [replace(found, code=code, name=names[code]) for code, found in enumerate(known)]
        try:
            listed = read_groups(Path(survey.tables[0]), column, species)
        except NoHeaderError as error:
            if not is_in_index:
                raise RetrievalError(
                    f"The checklist has no column {column!r}. Choose from: {', '.join(group_columns(survey))}."
                ) from error
    elif not is_in_index:
        raise RetrievalError(f"Groups come from a column of the checklist, and this survey has none with {column!r}.")
    from_index = {name: getattr(taxonomy.typed(name), column.lower()) for name in names} if is_in_index else {}
    return {name: listed.get(name) or from_index.get(name) or NO_GROUP for name in names}
