"""Kills, full disks and rivals, at every point where an index is written."""

import errno
import itertools
import json
import multiprocessing
import os
import resource
import shutil
import signal
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from retrieval import Index, RetrievalError
from retrieval.base import files
from retrieval.building import ingest
from retrieval.index.manifest import FORMAT
from retrieval.index.writer import open_writer
from tests import support
from tests.support import CALTHA, GENTIAN, POA, POPPY, add_photos, build, counts

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["retrieval.building.build", "duckdb", "pandas", "pytest", "tests.support", __name__])
BEFORE = {POA: 3, POPPY: 3, GENTIAN: 3}
CHANGES = {
    "add": (lambda index: index.add(index.path.parent / "new"), BEFORE | {CALTHA: 3}),
    "remove": (lambda index: POA in counts(index) and index.remove(POA), {POPPY: 3, GENTIAN: 3}),
    "marks": (lambda index: index.add(marks=index.path.parent / "new" / "marks.csv"), BEFORE | {CALTHA: 1}),
    "compact": (Index.compact, BEFORE),
}


def failing_sync(fault, at):
    """Every file is synced just before it gets its name, and its folder just after."""
    real, calls = files._sync, itertools.count()

    def sync(path, flags):
        if next(calls) == at:
            sync.happened = True
            if path.is_file():
                os.truncate(path, path.stat().st_size // 2)
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise KeyboardInterrupt if fault == "ctrl-c" else OSError(errno.ENOSPC, "No space left on device")
        real(path, flags)

    sync.happened = False
    return sync


def in_child(function, *arguments):
    child = PROCESSES.Process(target=function, args=arguments)
    child.start()
    child.join(120)
    return child.exitcode


def change_until_killed(path, change, at):
    support.use_colour_model()
    files._sync = failing_sync("kill", at)
    CHANGES[change][0](Index.open(path))


def interrupted(path, change, fault, at, monkeypatch):
    if fault == "kill":
        status = in_child(change_until_killed, path, change, at)
        assert status in (0, -signal.SIGKILL)
        return status != 0
    with monkeypatch.context() as patch:
        patch.setattr(files, "_sync", sync := failing_sync(fault, at))
        try:
            CHANGES[change][0](Index.open(path))
        except (OSError, KeyboardInterrupt):
            assert sync.happened
    return sync.happened


@pytest.mark.parametrize(
    ("change", "fault"),
    [*((change, "kill") for change in CHANGES), ("marks", "ctrl-c"), ("remove", "full disk"), ("compact", "full disk")],
)
def test_a_fault_in_any_write_loses_nothing(tmp_path, references, plot, monkeypatch, change, fault):
    original = build([references / POA, references / POPPY], tmp_path / "original")
    original.add(references / GENTIAN)
    add_photos(tmp_path / "new" / CALTHA, CALTHA)
    (tmp_path / "new" / "marks.csv").write_text(f"file,species,x,y\n1003-0,{CALTHA},24,24\n")
    act, after = CHANGES[change]
    # A kill at a folder's sync leaves less behind than one at the next file's.
    for at in itertools.count(step=2 if fault == "kill" else 1):
        path = shutil.copytree(original.path, tmp_path / f"copy{at}")
        if not interrupted(path, change, fault, at, monkeypatch):
            break
        index = Index.open(path)
        assert index.verify() == [] and counts(index) in (BEFORE, after)
        assert POPPY in index.query(plot, recipe="fast").plots[0].species
        act(index)
        assert counts(index) == after
    assert at >= 8


def test_a_fault_after_any_file_of_the_upgrade_loses_nothing(tmp_path, monkeypatch):
    for at in itertools.count(1, 2):
        project = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "0.2", tmp_path / f"copy{at}")
        before = counts(Index.open(project / "index"))
        with monkeypatch.context() as patch, suppress(OSError):
            patch.setattr(files, "_sync", sync := failing_sync("full disk", at))
            build(project / "references", project / "index")
        if not sync.happened:
            break
        assert Index.open(project / "index").verify() == []
        index = build(project / "references", project / "index")
        assert (counts(index), index.report.already_stored, index.report.kept_out) == (before, 8, 1)
    assert at >= 8


def build_until_killed(references, path, at):
    support.use_colour_model()
    ingest.COMMIT_SECONDS = 0
    files._sync = failing_sync("kill", at)
    build(references, path)


@pytest.mark.parametrize(("at", "committed"), [(0, 0), (3, 0), (10, 16), (15, 16), (19, 32)])
def test_a_killed_build_resumes(tmp_path, embedded, at, committed):
    references = support.make_references(tmp_path / "refs", count=12)
    assert in_child(build_until_killed, references, tmp_path / "index", at) == -signal.SIGKILL
    index = build(references, tmp_path / "index")
    assert (embedded(), index.info()["photos"], index.verify()) == (36 - committed, 36, [])
    assert not list(index.path.rglob("*.partial"))
    assert len(list(index.path.glob("segments/*"))) == 2


def test_ctrl_c_keeps_what_was_embedded(tmp_path, run, monkeypatch):
    references = support.make_references(tmp_path / "refs", count=12)
    real, calls = support.ColourRuntime.__call__, itertools.count()

    def embed(self, pixels):
        if next(calls) == 1:
            raise KeyboardInterrupt
        return real(self, pixels)

    monkeypatch.setattr(support.ColourRuntime, "__call__", embed)
    assert "Run the same command again" in run("build-index", references, "--model", "colours", status=1).stderr
    assert build(references, None).report.added == 20


def add_on_a_full_disk(path, photos):
    support.use_colour_model()
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    with pytest.raises(OSError, match="too large"):
        Index.open(path).add(photos)


def test_a_write_that_the_system_refuses(index, tmp_path):
    add_photos(tmp_path / CALTHA, CALTHA)
    assert in_child(add_on_a_full_disk, index.path, tmp_path / CALTHA) == 0
    assert (counts(index), index.verify()) == (BEFORE, [])


def test_a_second_writer_is_turned_away_and_readers_are_not(index, references, plot, run):
    with open_writer(index.path):
        assert "Another process is writing" in run("add", references, status=1).stderr
        assert POA in run("query", plot, "--recipe", "fast").stdout


def keep_changing(path, folder):
    support.use_colour_model()
    index = Index.open(path)
    for _ in range(5):
        index.add(folder)
        index.compact()
        index.remove(CALTHA)


def test_queries_during_changes(index, plot, tmp_path):
    add_photos(tmp_path / CALTHA, CALTHA)
    old_reader, statuses = index.search_index, []
    writer = threading.Thread(target=lambda: statuses.append(in_child(keep_changing, index.path, tmp_path / CALTHA)))
    writer.start()
    commits = set()
    while writer.is_alive():
        survey = Index.open(index.path).query(plot, recipe="fast")
        assert set(survey.plots[0].species) == {POA, POPPY}
        commits.add(survey.index_commit)
    assert statuses == [0] and len(commits) > 1
    assert not (index.path / old_reader.segments[0].entry.vectors_file).exists()
    assert old_reader.plain.counts.tolist() == [3, 3, 3]


def test_derived_files_are_safe_to_lose(index, plot):
    before = index.query(plot, recipe="fast").plots
    next(index.path.glob("derived/*.faiss")).write_bytes(b"short")
    assert "Delete it" in index.verify()[0]
    assert Index.open(index.path).query(plot, recipe="fast").plots == before
    shutil.rmtree(index.path / "derived")
    assert Index.open(index.path).query(plot, recipe="fast").plots == before


@pytest.mark.parametrize("pattern", ["segments/*.h5", "segments/*.parquet", "species-*"])
def test_damage_is_found_and_named(index, plot, run, pattern):
    file = next(index.path.glob(pattern))
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert file.name in run("verify", status=1).stderr
    file.write_bytes(content[:100])
    assert file.name in run("query", plot, status=1).stderr
    file.unlink()
    assert file.name in run("verify", status=1).stderr


def test_a_newer_format_is_refused_naming_both(index, run):
    manifest = index.path / "manifest.json"
    manifest.write_text(json.dumps({"format": 9}))
    assert f"format 9, and this release reads up to format {FORMAT}" in run("info", status=1).stderr


def test_a_manifest_can_not_name_files_elsewhere(index):
    manifest = index.path / "manifest.json"
    manifest.write_text(manifest.read_text().replace("species-", "../species-"))
    with pytest.raises(RetrievalError, match="damaged"):
        index.compact()


def test_data_with_no_manifest_is_not_swept_away(index, references):
    (index.path / "manifest.json").unlink()
    with pytest.raises(RetrievalError, match="no manifest"):
        build(references, index.path)
    assert list(index.path.glob("segments/*.h5"))
