import pytest

from tests.estimation import archives, sheets


@pytest.fixture
def sheet(copy_of):
    """Call it with the text of a plot sheet, and get its project."""
    copy_of(sheets.scored_photo)
    return sheets.project_of


@pytest.fixture
def archive(copy_of):
    """Call it with the rows of `archives.archive_of`, and get their project."""
    copy_of(sheets.scored_photo)
    return archives.archive_of
