"""Names the plant species in vegetation-quadrat photos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from retrieval.api import Index
    from retrieval.base.errors import RetrievalError
    from retrieval.base.progress import Progress, listening
    from retrieval.evaluation.evaluate import evaluate
    from retrieval.exports.export import export
    from retrieval.project.project import Project
    from retrieval.references.fetching.fetch import fetch
    from retrieval.survey.survey import Survey

__all__ = ["Index", "Progress", "Project", "RetrievalError", "Survey", "evaluate", "export", "fetch", "listening"]
_HOMES = {
    "Index": "api",
    "Progress": "base.progress",
    "Project": "project.project",
    "RetrievalError": "base.errors",
    "Survey": "survey.survey",
    "evaluate": "evaluation.evaluate",
    "export": "exports.export",
    "fetch": "references.fetching.fetch",
    "listening": "base.progress",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that `retrieval --help` does not wait for NumPy and FAISS.
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"retrieval.{_HOMES[name]}"), name)
