"""FAISS's use of a card, with a stand-in that searches on the processor."""

from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest

from retrieval import Index
from retrieval.index import gpu_copies, gpu_trial, search_index
from retrieval.scoring.scorers import Combined
from tests.support import POA, clustered_vectors, index_of_vectors

ABORT = "import os; os.write(2, b'CUDA error 803'); os._exit(134)"


@pytest.fixture
def uploads(monkeypatch):
    """The sizes of the indexes that were copied. The stand-in fails if it is touched without the lock."""
    sizes, unlocked = [], []

    class Copy:
        def __init__(self, resources, number, index):
            self._index = faiss.deserialize_index(faiss.serialize_index(index))
            sizes.append(index.ntotal)
            self._note()

        def search_preassigned(self, *arguments):
            self._note()
            return self._index.search_preassigned(*arguments)

        def _note(self):
            unlocked.append(not gpu_copies._in_use.locked())

        __del__ = _note

    monkeypatch.setattr(faiss, "StandardGpuResources", lambda: None, raising=False)
    monkeypatch.setattr(faiss, "index_cpu_to_gpu", Copy, raising=False)
    monkeypatch.setattr(gpu_trial, "_TRIAL", "pass")
    monkeypatch.setattr(gpu_copies, "_copies", {})
    monkeypatch.setattr(search_index, "_GPU_ROWS", 0)
    gpu_trial.faiss_runs_on_gpu.cache_clear()
    yield sizes
    gpu_trial.faiss_runs_on_gpu.cache_clear()
    gpu_copies._resources.cache_clear()
    assert not any(unlocked)


@pytest.fixture
def moves(tmp_path, monkeypatch, uploads):
    """Call it with the code of the trial, to move an index to the card and say whether that worked."""
    vectors, labels, queries = clustered_vectors(0)
    snapshot = index_of_vectors(tmp_path, vectors, labels).search_index.snapshot
    plain, lists = search_index.SearchIndex(snapshot).plain, np.zeros((len(queries), 1), int)
    expected = plain.search(queries, lists, 2)

    def after(trial):
        monkeypatch.setattr(gpu_trial, "_TRIAL", trial)
        gpu_trial.faiss_runs_on_gpu.cache_clear()
        moved = plain.move_to_gpu((tmp_path, trial))
        np.testing.assert_equal(plain.search(queries, lists, 2), expected)
        return moved

    return after


def test_a_driver_that_kills_faiss_kills_only_the_trial(moves, uploads, caplog):
    assert not moves("raise SystemExit(3)") and "FAISS" not in caplog.text
    assert not moves(ABORT) and not uploads
    assert "searched on the processor" in caplog.text and "CUDA error 803" in caplog.text


def test_after_a_good_trial_the_card_is_used_unless_the_index_does_not_fit(moves, monkeypatch):
    def no_memory(*arguments):
        raise RuntimeError("out of memory")

    assert moves("pass")
    monkeypatch.setattr(faiss, "index_cpu_to_gpu", no_memory)
    assert not moves("0")


def test_threads_share_one_copy_and_a_mark_uploads_only_itself(index, plot, uploads):
    queries = index.search_index.vectors(np.arange(9))

    def scores(_):
        return Combined()(Index.open(index.path).search_index, queries)

    expected = Combined()(Index.open(index.path, device="cpu").search_index, queries)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(scores, range(8))), [expected] * 8)
    index.add_mark(plot, (20, 20, 140, 140), POA)
    np.testing.assert_allclose(scores(0), expected, atol=1e-6)
    assert uploads == [9, 1]


def test_a_reader_whose_segments_have_left_the_card_goes_on(index, uploads):
    before = Index.open(index.path).search_index
    expected = Combined()(before, queries := before.vectors(np.arange(9)))
    index.remove(POA)
    Index.open(index.path).search_index.prepare()
    assert uploads == [9, 6] and [len(held) for held in gpu_copies._copies.values()] == [1]
    np.testing.assert_equal(Combined()(before, queries), expected)
