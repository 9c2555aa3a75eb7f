import pytest

from retrieval import Project
from tests.project.meadow import make_meadow


@pytest.fixture
def project(tmp_path, monkeypatch):
    make_meadow(tmp_path / "meadow", monkeypatch)
    return Project.open("meadow/survey.json", reviewer="A")
