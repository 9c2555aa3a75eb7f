"""Other copies of a survey's decisions: a colleague's, or one that a sync tool set aside."""

from pathlib import Path

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.progress import log
from retrieval.decisions.file import FILE_NAME, Decisions, Entry
from retrieval.survey import upgrading
from retrieval.survey.contents import SurveyContents


def copies_beside(survey: Path) -> list[Path]:
    """Sync tools keep the file that lost under its own name with something added."""
    standard_name = Path(FILE_NAME)
    return sorted(survey.parent.glob(f"{standard_name.stem}?*{standard_name.suffix}"))


def read_copy(path: Path) -> Decisions:
    """The file itself is never changed."""
    decisions = upgrading.current_decisions(upgrading.scratch_copy(path))
    decisions.catch_up()
    return decisions


def take_in(survey: SurveyContents, decisions: Decisions, other: Decisions) -> list[Entry]:
    """Returns the first line of each step that was new."""
    new = decisions.lacks(other)
    decisions.take_in(other)
    upgrading.fill_in(survey, decisions)
    return new


def take_in_conflicted_copies(survey: SurveyContents, decisions: Decisions) -> list[Path]:
    """Returns the copies with further work that may instead be backups, which a person has to ask for."""
    doubtful = []
    for path in copies_beside(Path(survey.saved_as)):
        try:
            if not decisions.lacks(other := read_copy(path)):
                continue
            if "conflict" in path.name.casefold():
                steps = len(take_in(survey, decisions, other))
                advice = " It can now be deleted." if decisions.path.parent == path.parent else ""
                log.warning("Decisions taken in from the conflicted copy %s: %d.%s", path.name, steps, advice)
            else:
                doubtful.append(path)
                cause = f"{path.name} holds decisions that this copy lacks."
                log.warning(
                    "%s", Advised(cause, terminal_advice=f"`retrieval combine {survey.saved_as}` takes them in.")
                )
        except RetrievalError as error:  # it may be on its way still
            log.warning("%s", error)
    return doubtful
