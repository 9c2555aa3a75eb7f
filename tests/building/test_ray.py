import os
import shutil
import signal
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from retrieval import RetrievalError
from retrieval.building import distributed
from retrieval.references import embed
from tests.support import POA, POPPY, build, make_references, patch_of, save, use_colour_model


@pytest.fixture(autouse=True)
def no_usage_server(monkeypatch):
    """Ray's API server asks cloud metadata addresses, so a test fails rather than start it."""
    services = pytest.importorskip("ray._private.services")
    start = services.start_ray_process

    def start_unless_api_server(command, process_type, *arguments, **options):
        assert process_type != "dashboard"
        return start(command, process_type, *arguments, **options)

    monkeypatch.setattr(services, "start_ray_process", start_unless_api_server)


@pytest.fixture
def started(monkeypatch):
    """Stands in for `ray.init`, and notes what would have started."""
    ray, calls = pytest.importorskip("ray"), []

    def init(address, **options):
        has_api_server = not isinstance(ray._private.node.Node.start_api_server, Mock)
        calls.append((address, has_api_server, options.get("resources")))
        raise ConnectionError("not started")

    monkeypatch.setattr(ray, "init", init)
    return calls


@pytest.mark.parametrize(
    ("given", "environment", "expected"),
    [
        ("auto", "local", ("local", False, {"TPU": 0})),
        ("local", "127.0.0.1:6379", ("local", False, {"TPU": 0})),
        ("auto", "127.0.0.1:6379", ("127.0.0.1:6379", False, None)),
        ("127.0.0.1:6379", "local", ("127.0.0.1:6379", False, None)),
        ("auto", "", ("auto", False, None)),
    ],
)
def test_no_address_can_start_the_api_server(references, started, monkeypatch, given, environment, expected):
    monkeypatch.setenv("RAY_ADDRESS", environment)
    with pytest.raises(RetrievalError, match="No Ray cluster"):
        build(references, "index", ray=given)
    assert started == [expected]


def test_a_ray_client_named_by_the_environment_is_refused(references, started, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "ray://127.0.0.1:10001")
    with pytest.raises(RetrievalError, match="from RAY_ADDRESS, is no address"):
        build(references, "index", ray="auto")
    assert not started


def contents(index):
    rows = np.arange(index.search_index.rows)
    records = index.search_index.records(rows)
    order = sorted(rows, key=lambda row: records[row]["hash"])
    labels = [
        (index.search_index.snapshot.species[records[row]["species"]].name, records[row]["source"]) for row in order
    ]
    return labels, index.search_index.vectors(rows)[order]


def test_a_ray_build_equals_a_local_one_though_workers_are_killed(tmp_path, monkeypatch):
    references = make_references(tmp_path / "refs", count=6)
    shutil.copy(references / POA / "1000-0.jpg", references / POA / "copy.jpg")
    shutil.copy(references / POA / "1000-1.jpg", references / POPPY / "conflict.jpg")
    (references / POPPY / "empty.jpg").touch()
    local = build(references, tmp_path / "local", device="cpu")
    pids, deadly = tmp_path / "pids", save(patch_of(POA, 99), references / POA / "deadly.jpg")
    read_file = embed.read_file

    def read_or_die(path):
        if path == deadly:
            os.kill(os.getpid(), signal.SIGKILL)
        return read_file(path)

    class Dies(distributed.SegmentWorker):
        def __call__(self, inputs):
            use_colour_model()
            embed.read_file = read_or_die
            outcome = super().__call__(inputs)
            with pids.open("a") as file:
                print(os.getpid(), file=file)
            if len(pids.read_text().split()) == 2:  # its second segment is written, and not yet reported
                os.kill(os.getpid(), signal.SIGKILL)
            return outcome

    monkeypatch.setattr(distributed, "SegmentWorker", Dies)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    spread = build(references, tmp_path / "spread", ray="local", device="cpu")
    assert len(set(pids.read_text().split())) >= 2
    assert contents(spread)[0] == contents(local)[0]
    assert contents(spread)[1] == pytest.approx(contents(local)[1], abs=2e-3)
    assert (spread.report.added, spread.report.duplicates) == (18, 1)
    [killer] = set(spread.report.skipped) ^ set(local.report.skipped)
    assert killer.path == str(deadly) and "killed the worker" in killer.reason
    assert not list(spread.path.glob("*.partial"))
    assert spread.verify() == [] and len(list(spread.path.glob("segments/*"))) == 2
