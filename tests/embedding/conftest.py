import pytest

from tests.checkpoints import write_zenodo_layout


@pytest.fixture
def checkpoint(tmp_path):
    return write_zenodo_layout(tmp_path / "pretrained_models")
