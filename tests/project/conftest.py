import pytest

from retrieval import Project
from tests.project.meadow import make_meadow


@pytest.fixture
def project(copy_of):
    copy_of(make_meadow)
    return Project.open("meadow/survey.json", reviewer="A")
