import gc
import logging
import os
import random
import shutil
from itertools import count

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from retrieval import Index
from retrieval.base.progress import log
from retrieval.cli import main
from tests import support

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest tests are the browser's. If they came last, one worker would end up waiting for the other."""
    items.sort(key=lambda item: item.path.parent.name != "web")


def pytest_collection_finish():
    gc.freeze()  # else each full collection walks through all of torch
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RETRIEVAL_CACHE", str(tmp_path / ".cache"))
    for name in ("RETRIEVAL_INDEX", "RETRIEVAL_WEIGHTS", "RETRIEVAL_CACHE_MB"):
        monkeypatch.delenv(name, raising=False)
    support.use_colour_model(monkeypatch.setattr)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # no test cuts the power
    monkeypatch.setattr(os, "nice", lambda steps: 0, raising=False)  # or the app's jobs starve beside other workers
    yield
    # A command takes over the logger, which would hide later tests' warnings from caplog.
    log.handlers, log.propagate = [], True
    log.setLevel(logging.NOTSET)


@pytest.fixture(autouse=True)
def same_luck(monkeypatch):
    """A test that gives no seed still draws the same points and visits in every run."""
    seeds, seeded = count(), np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed=None: seeded(next(seeds) if seed is None else seed))
    random.seed(0)


@pytest.fixture
def references(tmp_path):
    return support.make_references(tmp_path / "references")


@pytest.fixture
def copy_of(tmp_path, tmp_path_factory):
    """Call it with a function that fills a folder. That runs once, and each test gets a copy of what it made."""

    def copy_of(make):
        if not (made := tmp_path_factory.getbasetemp() / make.__name__).exists():
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("RETRIEVAL_CACHE", str((making := tmp_path_factory.mktemp("making")) / ".cache"))
                make(making)
            making.rename(made)
        shutil.copytree(made, tmp_path, dirs_exist_ok=True)

    return copy_of


def three_species(folder):
    support.build(support.make_references(folder / "references"), folder / "index" / "default")


@pytest.fixture
def index(tmp_path, references, copy_of):
    """Three species, at the default place."""
    copy_of(three_species)
    return Index.open(tmp_path / "index" / "default")


@pytest.fixture
def plot(tmp_path):
    return support.save(support.plot_image(support.POA, support.POPPY), tmp_path / "plots" / "one.jpg")


@pytest.fixture
def season(index, tmp_path):
    """Plot A in two photos and plot B in one. Call it to run the query, and get the saved survey."""
    for seed, (name, plants) in enumerate(
        {"a1": [support.POA, support.POPPY], "a2": [support.POA, support.GENTIAN], "b": [support.POPPY]}.items()
    ):
        support.save(support.plot_image(*plants, seed=seed, size=(128, 128)), tmp_path / "photos" / f"{name}.jpg")
    (tmp_path / "sheet.csv").write_text(support.SHEET)

    def query(**options):
        return index.query("photos", **{"grid": [4], "plots": "sheet.csv", "out": "survey.json"} | options)

    return query


@pytest.fixture
def embedded():
    """Call it for the number of images embedded since the last call."""

    def since():
        images, support.ColourRuntime.images = support.ColourRuntime.images, 0
        return images

    since()
    return since


@pytest.fixture
def run():
    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
