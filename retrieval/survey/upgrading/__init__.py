"""Upgrading what an earlier release stored, once, when it is opened. No other code asks which format it has."""

from retrieval.survey.upgrading.decisions_file import current_decisions, scratch_copy
from retrieval.survey.upgrading.survey_file import fill_in, former_path, needs_upgrade, remove_side_files, upgrade

__all__ = [
    "current_decisions",
    "fill_in",
    "former_path",
    "needs_upgrade",
    "remove_side_files",
    "scratch_copy",
    "upgrade",
]
