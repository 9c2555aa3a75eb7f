"""What a project's decisions say about the labels of its points, for all photos alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from retrieval.decisions.file import Entry, undone_steps
from retrieval.decisions.kinds import CodeMapped
from retrieval.inputs.labels import Meaning, label_key
from retrieval.inputs.names import best_spelling, name_key


def code_meanings(entries: Sequence[Entry]) -> dict[str, Meaning]:
    """By `label_key`, from a log's `project_entries`. The latest word on a code stands, whichever copy it came from."""
    undone = undone_steps(entries)
    standing = (entry.decision for entry in entries if entry.step not in undone)
    mappings = (decision for decision in standing if isinstance(decision, CodeMapped))
    return {label_key(mapping.code): Meaning.of_answer(mapping.name, mapping.background) for mapping in mappings}


def shared_spellings(names: Iterable[str]) -> dict[str, str]:
    """By `name_key`: the one spelling of each name that copies of a project spelt in several ways."""
    spellings = defaultdict(list)
    for name in names:
        spellings[name_key(name)].append(name)
    return {key: best_spelling(spelt) for key, spelt in spellings.items() if len(spelt) > 1}
