import pytest

from tests.estimation import sheets


@pytest.fixture
def sheet(copy_of):
    """Call it with the text of a plot sheet, and get its project."""
    copy_of(sheets.scored_photo)
    return sheets.project_of
