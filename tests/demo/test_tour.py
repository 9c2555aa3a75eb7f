import re
from importlib.util import find_spec

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image

from retrieval import Project, Survey
from retrieval.demo.tour import CLICKED, MISSING, STRANGER, draw_sample
from retrieval.embedding.presets import PRESETS
from tests.support import SURE_MARGINS, rows_of


@pytest.fixture
def real_model():
    try:
        hf_hub_download(f"timm/{PRESETS['dinov2-small'].source}", "model.safetensors")
    except OSError as error:
        pytest.skip(f"dinov2-small is not in the Hugging Face cache and can't be downloaded: {error}")


@pytest.fixture
def one_precision(monkeypatch):
    """The model's precision is otherwise chosen by a race, and each gives slightly different maps."""
    if find_spec("openvino"):
        import openvino

        from retrieval.embedding import compiling

        has_bfloat16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        variant, write_variants = "bfloat16" if has_bfloat16 else "float32", compiling.write_variants
        monkeypatch.setattr(
            compiling,
            "write_variants",
            lambda network, _, folder: write_variants(network, "fp32", folder) and [variant],
        )


def test_the_demo_maps_cover_with_the_real_model(real_model, one_precision, run, tmp_path):
    output = run("demo", "--out", "demo").stdout
    assert f"Found {MISSING}, {CLICKED} and {STRANGER}" in output
    assert re.search(rf"{STRANGER} +not found", output) and f"finds {STRANGER} in plot-2 and plot-3" in output
    means = re.findall(r"([\d.]+)% ± ([\d.]+) +([\d.]+)%", output)
    assert len(means) == 8
    assert all(abs(float(mean) - float(true)) <= SURE_MARGINS * float(margin) for mean, margin, true in means)

    plots = draw_sample(tmp_path / "again")
    values = {row["species"]: int(row["value"]) for row in rows_of(tmp_path / "demo/maps/legend.csv")}
    for photo in Survey.load(tmp_path / "demo/survey.json").plots:
        drawn, mapped = plots[photo.quadrat_id].seen, np.asarray(Image.open(f"demo/maps/{photo.quadrat_id}.png"))
        true = {name: 100 * seen.mean() for name, seen in drawn.items()}
        assert photo.cover.percentages() == pytest.approx(dict.fromkeys(photo.species, 0) | true, abs=1)
        assert photo.cover.shares()[0][:2] == ("soil", "background")
        for name, seen in drawn.items():
            # The daisy's petals are white, the berries red and the star blue.
            assert (mapped[seen] == values[name]).mean() > 0.75, name

    # Round berries pass for the clover's round leaves, unless a random point fell on them. One click settles it.
    project = Project.open("demo/survey.json")
    project.mark("plot-1", (777, 772, 777, 772), "Drawn Berry")
    project.rescore()
    assert [set(photo.species) for photo in project.survey.plots] == [set(plot.seen) for plot in plots.values()]

    # Real weights through a frame and a new species.
    in_left_half = {name: 100 * plots["plot-2"].seen[name][:, :448].mean() for name in (CLICKED, STRANGER)}
    project.set_frame("plot-2", ((0, 0), (448, 0), (448, 896), (0, 896)))
    project.rescore()
    assert project.review("plot-2").cover.percentages() == pytest.approx(in_left_half, abs=1)
    project.mark("plot-1", (720, 720, 830, 830), "Drawn Holly")
    project.rescore()
    assert project.review("plot-1").cover.percentages()["Drawn Holly"] > 0.5
    assert "Drawn Holly" not in project.survey.plots[2].species
