import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import filelock
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from retrieval import Index, RetrievalError
from retrieval.base.arrays import softmax
from retrieval.base.progress import listening
from retrieval.embedding.embedder import Embedder
from retrieval.training.backbone import extra, loop
from retrieval.training.backbone import run as running
from tests.embedding.test_open_clip import write_clip
from tests.support import GENTIAN, POA, POPPY, plot_image, save
from tests.training.tiny import QUICK, TRIVIALIS, index_with, write_model, write_references

COMMAND = ["train", "backbone", "--steps", "6", "--batch-size", "16", "--device", "cpu"]
PIXELS = np.random.default_rng(0).integers(256, size=(4, 56, 56, 3), dtype=np.uint8)


def launch(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | variables
    command = [sys.executable, "-m", "tests.training.launch", *COMMAND, *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def as_trained(monkeypatch):
    """What the network made of PIXELS at the end of training, before it was folded and saved."""
    seen, export = {}, running._export

    def look_and_export(out, network, trained):
        learner = trained.learner.eval()
        with torch.no_grad():
            features = learner.features(torch.from_numpy(PIXELS))
            seen["vectors"] = learner.objective.vectors(features).numpy()
            for rank, head in getattr(learner.objective, "heads", {}).items():
                seen[rank] = head(learner.objective.norm(features)).softmax(dim=1).numpy()
        export(out, network, trained)

    monkeypatch.setattr(running, "_export", look_and_export)
    return seen


def test_triplet_training_changes_the_last_blocks_alone(vit_index, run, as_trained):
    result = run(*COMMAND, "--objective", "triplet", "--out", "trained", "--blocks", 1, "--learning-rate", 0.001)
    assert "the last 1 of 4 blocks" in result.stderr and "This will take about" in result.stderr
    assert "Trained on 40 photos of 4 species. Top-1 on 8 photos" in result.stdout
    before, after = load_file("vit/model.safetensors"), load_file("trained/model.safetensors")
    changed = {".".join(name.split(".")[:2]) for name in before if not before[name].equal(after[name])}
    assert changed == {"blocks.2", "norm.weight", "norm.bias"}
    assert sorted(path.name for path in Path("trained").iterdir()) == [
        "config.json",
        "model.safetensors",
        "projection.safetensors",
        "training.json",
    ]
    embedder = Embedder.named("trained")
    assert embedder.model.dimensions == 500
    np.testing.assert_allclose(embedder(PIXELS), as_trained["vectors"], atol=1e-3)
    Path("trained/projection.safetensors").unlink()
    with pytest.raises(RetrievalError, match=r"projection\.safetensors is missing"):
        Embedder.named("trained")


def test_taxonomy_training_has_a_head_for_each_rank(resnet_index, run, as_trained):
    run(*COMMAND, "--objective", "taxonomy", "--out", "trained", "--composites")
    assert json.loads(Path("trained/training.json").read_text())["settings"]["composites"] == 10
    assert [as_trained[rank].shape[1] for rank in ("species", "genus", "family")] == [4, 3, 2]
    embedder = Embedder.named("trained")
    vectors, species = embedder(PIXELS), embedder.classifier()
    assert [name for _, name in species.genera.labels] == ["Gentiana", "Papaver", "Poa"]
    for rank, head in (("species", species), ("genus", species.genera)):
        np.testing.assert_allclose(softmax(vectors @ head.weights.T + head.bias), as_trained[rank], atol=1e-3)


def test_the_heads_learn_and_the_genus_head_filters(vit_index):
    vit_index.train_backbone("taxonomy", "trained", steps=25, batch_size=8, blocks=1)
    index = vit_index.reindex("new", model="trained", from_head=True)
    save(plot_image(*[POA] * 4, size=(112, 112)), Path("plot.jpg"))

    def found(*steps):
        recipe = {"score": {"method": "head"}, "select": [*steps, {"method": "top", "count": 4}]}
        return [finding.species for finding in index.query("plot.jpg", recipe=recipe).plots[0].findings]

    assert set(found()[:2]) == {POA, TRIVIALIS} and len(found()) == 4
    assert set(found({"method": "genus-filter"})) == {POA, TRIVIALIS}
    # The genus head decides, and not the sum of its species: make it see a poppy in everything.
    head = index.search_index.learned("head")
    head["genus_bias"] = np.array([0, 1e6, 0])
    assert found({"method": "genus-filter"}) == [POPPY]


def test_an_open_clip_model_trains_and_its_two_projections_become_one(tmp_path, with_torch, as_trained):
    vision = {"image_size": 56, "layers": 2, "width": 32, "head_width": 16, "patch_size": 14}
    index_with(write_clip(tmp_path / "clip", vision), tmp_path).train_backbone("triplet", "trained", **QUICK)
    np.testing.assert_allclose(Embedder.named("trained")(PIXELS), as_trained["vectors"], atol=1e-3)


def test_a_killed_run_resumes_to_the_very_same_weights(resnet_index, run):
    torch.set_num_threads(1)  # as in the child, whatever a library has set since: sums differ with the threads
    killed = launch("--objective", "taxonomy", "--out", "resumed", KILL_AT="4")
    killed.communicate()
    assert killed.returncode not in (0, 1)
    with pytest.raises(RetrievalError, match="training has not finished"):
        Embedder.named("resumed")
    assert "--objective taxonomy" in run(*COMMAND, "--objective", "triplet", "--out", "resumed", status=1).stderr
    run(*COMMAND, "--objective", "taxonomy", "--out", "whole")
    resnet_index.remove(GENTIAN)
    assert "from step 3 of 6" in run("train", "backbone", "--objective", "taxonomy", "--out", "resumed").stderr
    for name in ("model.safetensors", "heads.safetensors"):
        whole, resumed = load_file(f"whole/{name}"), load_file(f"resumed/{name}")
        assert all(whole[key].equal(resumed[key]) for key in whole)
    assert Path("whole/training.json").read_text() == Path("resumed/training.json").read_text()


@pytest.mark.skipif(sys.platform == "win32", reason="gloo can't be held to the loopback interface by name")
def test_two_processes_share_each_batch_and_keep_the_same_weights(vit_index):
    shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}
    shared["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    options = ["--objective", "triplet", "--out", "trained", "--learning-rate", "0.001"]
    processes = [launch(*options, RANK=rank, LOCAL_RANK=rank, **shared) for rank in "01"]
    try:
        (first_out, first_err), (second_out, second_err) = (process.communicate(timeout=300) for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], first_err + second_err
    assert "Top-1 on 8 photos" in first_out and not second_out and "Training" not in second_err
    first, second = (torch.load(f"process-{rank}.pt") for rank in "01")
    assert len(first["pixels"]) == 8 and not first["pixels"].equal(second["pixels"])
    assert all(tensor.equal(second["state"][name]) for name, tensor in first["state"].items())
    name = "blocks.2.mlp.fc1.bias"
    assert not load_file("trained/model.safetensors")[name].equal(load_file("vit/model.safetensors")[name])


def test_archives_marks_and_backgrounds_train_while_the_index_is_written_to(tmp_path, with_torch, plot, run):
    photos, table = write_references(tmp_path / "references")
    with tarfile.open("photos.tar.gz", "w:gz") as archive:
        archive.add(photos, "photos", filter=lambda member: None if POPPY in member.name else member)
    for path in photos.iterdir():
        if POPPY not in path.name:
            path.unlink()
    poppies = shutil.make_archive("poppies", "zip", photos)
    shutil.rmtree(photos)
    index = Index.build(["photos.tar.gz", poppies], metadata=table, model=write_model(tmp_path / "vit", "vit"))
    index.add_mark(plot, (240, 240, 240, 240), "soil", background=True)
    gone = save(plot_image(POA, seed=5), Path("gone.jpg"))
    index.add_mark(gone, (0, 0, 100, 100), POA)
    gone.unlink()

    def rename_meanwhile(progress):
        if (progress.description, progress.done) == ("Training", 2):
            index.rename(POPPY, "Roemeria argemone")

    with listening(rename_meanwhile):
        report = index.train_backbone("taxonomy", "trained", **QUICK)
    assert (report.photos, report.validation_photos) == (41, 8)
    assert [Path(item.path).name for item in report.skipped] == ["gone.jpg"]
    assert {name for _, name in Embedder.named("trained").classifier().labels} == {POA, TRIVIALIS, POPPY, GENTIAN}
    names = {species.name for species in index.reindex("new", model="trained", from_head=True).species()}
    assert names == {POA, TRIVIALIS, "Roemeria argemone", GENTIAN, "soil"}


def test_nothing_is_overwritten(vit_index, run):
    def train(out, *more, status):
        return run(*COMMAND, "--objective", "triplet", "--out", out, *more, status=status).stderr

    for out in ("vit", "references", "references/table.csv"):
        assert "already holds something else" in train(out, status=1)
    Path("theirs").mkdir()
    Path("theirs/training.json").write_text("{}")
    assert "is not ours" in train("theirs", status=1)
    train("trained", status=0)
    stamps = {path.name: path.stat().st_mtime_ns for path in Path("trained").iterdir()}
    assert "already trained" in train("trained", status=0)
    assert "--seed 0" in train("trained", "--seed", 1, status=1)
    vit_index.remove(GENTIAN)
    assert "other references" in train("trained", status=1)
    assert stamps == {path.name: path.stat().st_mtime_ns for path in Path("trained").iterdir()}
    with filelock.FileLock("busy/training.lock"):
        assert "Another process" in train("busy", status=1)


def test_bad_requests_say_what_is_wrong(vit_index, run, monkeypatch):
    triplet = [*COMMAND, "--objective", "triplet", "--out", "trained"]
    assert "Give --objective" in run(*COMMAND, status=2).stderr
    assert "--out is for" in run("train", "triplet", "--out", "trained", status=2).stderr
    assert "no place in a triplet" in run(*triplet, "--composites", status=1).stderr
    assert "at least 8" in run(*triplet, "--batch-size", 2, status=1).stderr
    assert "above 0" in run(*triplet, "--learning-rate", "nan", status=1).stderr
    assert "no longer a number" in run(*triplet, "--learning-rate", 1e30, status=1).stderr
    Path("trained", loop.CHECKPOINT).write_bytes(b"half")
    assert "damaged. Delete it" in run(*triplet, status=1).stderr
    shutil.rmtree("references")
    assert "48 can't be read" in run(*triplet, "--out", "other", status=1).stderr
    monkeypatch.setattr(extra, "find_spec", lambda name: None)
    assert ".[train]" in run(*triplet, status=1).stderr
