"""A project's summary, with species grouped as its checklist says."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.estimation.summary import Summariser, Summary
from retrieval.inputs.species_groups import other_columns, read_groups
from retrieval.inputs.tables import NoHeaderError
from retrieval.survey.review import Reviews
from retrieval.survey.survey import Survey
from retrieval.survey.taxonomy import Taxon, Taxonomy

NO_GROUP = "Plants of no group"
_FROM_THE_INDEX = ("genus", "family")


def summarise(survey: Survey, reviews: Reviews, by: Sequence[str], change: str | None, groups: str | None) -> Summary:
    summariser = Summariser(survey, reviews, _grouping(survey, reviews.taxonomy, groups) if groups else None)
    return summariser.change(by, change) if change else summariser.means(by)


def group_columns(survey: Survey) -> list[str]:
    """Those that a page may offer."""
    headings = []
    with suppress(RetrievalError, OSError):
        headings = other_columns(Path(survey.tables[0])) if survey.checklist and survey.tables else []
    return [*headings, *(name for name in _FROM_THE_INDEX if name not in map(str.lower, headings))]


def _grouping(survey: Survey, taxonomy: Taxonomy, column: str) -> Callable[[Taxon], str]:
    """Genus and family come from the index where no checklist has them."""
    try:
        if not (survey.checklist and survey.tables):
            raise NoHeaderError(
                f"Groups come from a column of the checklist, and this survey has none with {column!r}."
            )
        listed = {
            taxonomy.typed(name).key: group for name, group in read_groups(Path(survey.tables[0]), column).items()
        }
    except NoHeaderError as error:
        if column.lower() not in _FROM_THE_INDEX:
            raise RetrievalError(str(error)) from error
        return lambda taxon: getattr(taxonomy.typed(taxon.name), column.lower()) or NO_GROUP
    return lambda taxon: listed.get(taxon.key) or listed.get(taxonomy.published(taxon).key, NO_GROUP)
