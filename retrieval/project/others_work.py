"""Asking first, where a merge or a removal would take work from someone who has had no say in it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from retrieval.base.errors import RetrievalError
from retrieval.base.words import counted
from retrieval.decisions.file import Entry, undone_steps
from retrieval.decisions.kinds import Decision, Marked, PointNamed, SpeciesRemoved, SpeciesRenamed, Verdict
from retrieval.decisions.taxonomy import Taxonomy
from retrieval.project.wording import species_change


def refuse_to_take(changes: Iterable[Decision], work: Sequence[Entry], taxonomy: Taxonomy) -> None:
    """Raise if one of the `changes` would silence a mark among the `work`, or give a decision another species."""
    undone = undone_steps(sorted(work))
    standing = [entry for entry in work if entry.step not in undone]
    kinds: tuple[type[Decision], ...]
    for change in changes:
        if isinstance(change, SpeciesRemoved):
            name, kinds, outcome = change.name, (Marked,), "would no longer teach"
        elif isinstance(change, SpeciesRenamed) and change.is_merge:
            name, kinds, outcome = change.instead_of, (Marked, PointNamed, Verdict), f"would go to {change.name}"
        else:
            continue
        taken = {
            entry.step: entry.decision.reviewer or "an unnamed reviewer"
            for entry in standing
            if isinstance(entry.decision, kinds) and taxonomy.key(entry.decision.name) == taxonomy.key(name)
        }
        if taken:
            counts = sorted(Counter(taken.values()).items())
            whose = " and ".join(f"{counted(count, 'decision')} by {reviewer}" for reviewer, count in counts)
            author = f" by {change.reviewer}" if change.reviewer else ""
            raise RetrievalError(
                f"With {species_change(change)}{author}, {whose} {outcome}.",
                terminal_advice="Nothing was changed. Add --force to go on.",
                code="others_work",
            )
