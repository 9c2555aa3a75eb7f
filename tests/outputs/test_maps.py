import io

import numpy as np
import pytest
from PIL import Image, ImageColor

from retrieval import Survey
from retrieval.base.errors import RetrievalError
from retrieval.outputs.map_files import write_maps
from retrieval.outputs.maps import colour_of, colours, overlay_png
from retrieval.survey.cover import OUTSIDE, UNNAMED_GROUND, UNNAMED_PLANT, Cover, Region, encoded_map
from retrieval.survey.results import Finding, Photo
from tests.support import rows_of

COVER = Cover(
    regions=[
        Region(names=["Poa annua", "Festuca rubra"], is_plant=True, percent=30),
        Region(names=["Poa annua"], is_plant=True, percent=10),
        Region(names=["Festuca rubra"], is_plant=True, percent=15),
        Region(names=["soil"], is_plant=False, percent=40),
        Region(is_plant=False, percent=5),
    ],
    basis={"Poa annua": "tiles", "Festuca rubra": "marks", "soil": "marks"},
    map=encoded_map(np.array([[0, 1, 2], [3, 4, 5]], np.uint8)),
)
NAMES = [[OUTSIDE, "Poa annua", "Poa annua"], ["Festuca rubra", "soil", UNNAMED_GROUND]]


def survey_of(covers):
    def findings(cover):
        return [Finding(species=name, score=1) for name in cover.percentages()] if cover else []

    photos = [
        Photo(quadrat_id=id, path=id, status="ok", width=30, height=20, cover=cover, findings=findings(cover))
        for id, cover in covers.items()
    ]
    return Survey(index="", index_commit=1, model={}, recipe={}, plots=photos)


def names_in(folder, photo_id):
    legend = {int(row["value"]): row["species"] for row in rows_of(folder / "legend.csv")}
    return [
        [legend[value] for value in row] for row in np.asarray(Image.open(folder / f"{photo_id}.png"))[5::10, 5::10]
    ]


def renamed(names):
    return COVER.renamed(lambda name, _: names.get(name, name))


def test_a_rejected_species_area_goes_to_its_runner_up_or_to_unnamed():
    assert COVER.percentages() == {"Poa annua": 40, "Festuca rubra": 15}
    assert renamed({"Poa annua": None}).percentages() == {"Festuca rubra": 45}
    assert [share[::2] for share in renamed({"Poa annua": None, "Festuca rubra": None}).shares()] == [
        (UNNAMED_PLANT, 55),
        ("soil", 40),
        (UNNAMED_GROUND, 5),
    ]


def test_a_corrected_species_takes_its_area_along():
    assert renamed({"Poa annua": "Poa supina"}).percentages() == {"Poa supina": 40, "Festuca rubra": 15}
    assert renamed({"Poa annua": "Festuca rubra"}).percentages() == {"Festuca rubra": 55}


def test_the_overlay_shows_decisions_in_lasting_colours():
    tints = np.asarray(
        Image.open(io.BytesIO(overlay_png(renamed({"Poa annua": None}), colours(COVER)))).convert("RGBA")
    )
    assert tuple(tints[0, 1, :3]) == tuple(tints[1, 0, :3]) == ImageColor.getrgb(colours(COVER)["Festuca rubra"])
    assert tuple(tints[0, 2, :3]) == ImageColor.getrgb(colour_of(UNNAMED_PLANT))
    alone = np.asarray(Image.open(io.BytesIO(overlay_png(COVER, only="Poa annua"))).convert("RGBA"))
    assert (alone[..., 3] == 0).tolist() == [[False, True, True], [False] * 3]


def test_twelve_species_on_one_map_get_twelve_colours(tmp_path):
    regions = [Region(names=[f"Species {number}"], is_plant=True, percent=number + 1) for number in range(12)]
    basis = {region.names[0]: "marks" for region in regions}
    cover = Cover(regions=regions, basis=basis, map=encoded_map(np.arange(1, 13, dtype=np.uint8).reshape(3, 4)))
    assert len(Image.open(*write_maps(survey_of({"a": cover}), tmp_path)).convert("RGB").getcolors()) == 12
    chosen = colours(cover)
    assert len(set(chosen.values())) == len(chosen)
    assert chosen["Species 11"] == colour_of("Species 11")


def test_maps_are_palette_pictures_of_the_photos_size(tmp_path):
    assert write_maps(survey_of({"2025/P01": COVER, "P02": None}), tmp_path) == [tmp_path / "2025/P01.png"]
    with Image.open(tmp_path / "2025/P01.png") as image:
        assert (image.mode, image.size) == ("P", (30, 20))
    assert names_in(tmp_path, "2025/P01") == NAMES


def test_earlier_maps_stay_true_when_more_are_written(tmp_path):
    write_maps(survey_of({"a": COVER, "b": COVER}), tmp_path)
    for name in ("=Acer()", "Abies alba"):
        write_maps(survey_of({"b": renamed({"Poa annua": name})}), tmp_path)
    assert names_in(tmp_path, "a") == NAMES
    assert names_in(tmp_path, "b")[0][1] == "Abies alba"
    assert "'=Acer()" in (tmp_path / "legend.csv").read_text()


def test_more_names_than_a_palette_holds(tmp_path):
    survey = survey_of({str(number): renamed({"Poa annua": f"Poa {number}"}) for number in range(260)})
    write_maps(survey, tmp_path)
    assert names_in(tmp_path, "99")[0] == [OUTSIDE, "Poa 99", "Poa 99"]


@pytest.mark.parametrize("name", ["a.png", "legend.csv"])
def test_other_files_are_not_replaced(tmp_path, name):
    Image.new("P", (4, 4)).save(tmp_path / name, "PNG")
    content = (tmp_path / name).read_bytes()
    with pytest.raises(RetrievalError, match=f"{name}.*--force"):
        write_maps(survey_of({"a": COVER}), tmp_path)
    assert (tmp_path / name).read_bytes() == content
    write_maps(survey_of({"a": COVER}), tmp_path, force=True)
    assert names_in(tmp_path, "a") == NAMES


def test_an_id_cannot_put_a_map_elsewhere(tmp_path):
    with pytest.raises(RetrievalError, match="outside"):
        write_maps(survey_of({"../a": COVER}), tmp_path / "maps")
