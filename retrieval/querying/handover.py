"""Moving a survey from its index to the one that `reindex` made of it."""

from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.querying.ensemble import Ensemble
from retrieval.scoring.recipe import load_recipe
from retrieval.survey.survey import Survey


def survey_to_move(path: Path, old: Path, new: Path) -> Survey:
    """Its marks and names are those of its own index, so no other will do."""
    survey = Survey.load_to_change(path)
    if Path(survey.index).resolve() not in (old.resolve(), new.resolve()):
        raise RetrievalError(f"{path} uses the index {survey.index}, not {old}.")
    survey.reviews()  # refuses a survey that has lost its decisions
    return survey


def fit_recipe(survey: Survey, ensemble: Ensemble) -> None:
    """A recipe that needs what stayed behind with the old model gives way to the default."""
    recipe = survey.checked_recipe()
    try:
        for member in recipe.union or [recipe]:
            ensemble.check(member.score)
    except RetrievalError:
        log.warning("The new index can't serve the recipe of %s, which now has the default one.", survey.saved_as)
        survey.use_recipe(load_recipe("default", ensemble.index.has_head).model_copy(update={"place": recipe.place}))
