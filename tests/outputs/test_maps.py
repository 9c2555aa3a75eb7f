import io
import random

import numpy as np
import pytest
from PIL import Image, ImageColor

from retrieval import Survey
from retrieval.base.errors import RetrievalError
from retrieval.decisions.taxonomy import Taxonomy
from retrieval.index.species import Species, SpeciesTable
from retrieval.outputs.colours import FIXED_COLOURS, Palette
from retrieval.outputs.map_files import write_maps
from retrieval.outputs.maps import overlay_png
from retrieval.results.cover import OUTSIDE, UNNAMED_GROUND, UNNAMED_PLANT, Cover, Region, encoded_map
from retrieval.results.photo import ChecklistMatch, Finding, Photo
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


def palette_of(table, survey=None):
    return Palette(survey or survey_of({}), Taxonomy(table, {}))


def test_the_overlay_shows_decisions_in_lasting_colours():
    palette, decided = palette_of(SpeciesTable(), survey_of({"a": COVER})), renamed({"Poa annua": None})
    tints = np.asarray(Image.open(io.BytesIO(overlay_png(decided, palette.of_map(decided)))).convert("RGBA"))
    assert tuple(tints[0, 1, :3]) == tuple(tints[1, 0, :3]) == ImageColor.getrgb(palette.colour("Festuca rubra"))
    assert tuple(tints[0, 2, :3]) == ImageColor.getrgb(FIXED_COLOURS[UNNAMED_PLANT])
    alone = np.asarray(Image.open(io.BytesIO(overlay_png(COVER, {}, only="Poa annua"))).convert("RGBA"))
    assert (alone[..., 3] == 0).tolist() == [[False, True, True], [False] * 3]


def test_twelve_species_on_one_map_get_twelve_colours(tmp_path):
    regions = [Region(names=[f"Species {number}"], is_plant=True, percent=number + 1) for number in range(12)]
    basis = {region.names[0]: "marks" for region in regions}
    cover = Cover(regions=regions, basis=basis, map=encoded_map(np.arange(1, 13, dtype=np.uint8).reshape(3, 4)))
    assert len(Image.open(*write_maps(survey_of({"a": cover}), tmp_path)).convert("RGB").getcolors()) == 12


def test_a_name_has_one_colour_in_all_maps(tmp_path):
    def map_of(names):
        regions = [Region(names=[name], is_plant=True, percent=number + 1) for number, name in enumerate(names)]
        pixels = np.arange(1, 13, dtype=np.uint8).reshape(2, 6)
        return Cover(regions=regions, basis=dict.fromkeys(names, "marks"), map=encoded_map(pixels))

    names = [f"Species {number}" for number in range(60)]
    draws = {str(seed): random.Random(seed).sample(names, 12) for seed in range(30)}
    paths = write_maps(survey_of({id: map_of(drawn) for id, drawn in draws.items()}), tmp_path)
    pairs = set()
    for path, drawn in zip(paths, draws.values(), strict=True):
        pixels = np.asarray(Image.open(path).convert("RGB"))[5::10, 2::5].reshape(-1, 3)
        pairs |= set(zip(drawn, map(tuple, pixels), strict=True))
    assert len(pairs) == len({name for name, _ in pairs}) == len({colour for _, colour in pairs}) == 60


def test_colours_outlast_a_rename_a_merge_and_a_new_species():
    table = SpeciesTable(Species(code, f"Species {code}", photos=1) for code in range(60))
    before = {species.code: palette_of(table).colour(species.name) for species in table}
    table.rename(table[5], "Abies alba")
    table.absorb(table[7], table[2])
    table.enter("Acer campestre")
    after = {species.code: palette_of(table).colour(species.name) for species in table}
    assert all(after[code] == before[code] for code in before.keys() - {2})
    assert len(set(after.values())) == 60


def test_a_checklists_species_differ_in_colour_in_an_index_of_thousands():
    table = SpeciesTable(Species(code, f"Species {code}", in_head=True) for code in range(4000))
    listed, survey = [f"Species {code}" for code in range(3, 3840, 64)], survey_of({})
    survey.checklist = ChecklistMatch(matched=listed, synonyms={}, missing={}, aliases={}, accepted={}, species=listed)
    assert len(set(map(palette_of(table, survey).colour, listed))) == 60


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
