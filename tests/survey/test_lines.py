import copy
import json
import pickle

import pytest

from retrieval import RetrievalError, Survey
from retrieval.results.packed import PackedList
from retrieval.survey.survey import DamagedSurveyError


@pytest.fixture
def saved(index, plot, tmp_path):
    survey = index.query(plot)
    survey.plots.append(survey.plots[0].model_copy(update={"quadrat_id": 'a "line",\n]}\n'}, deep=True))
    survey.save(path := tmp_path / "survey.json")
    return survey, path


def is_packed(photo):
    return all(isinstance(items._content, bytes) for items in (photo.findings[0].tiles, photo.cover.regions))


def test_the_file_is_plain_json_and_reads_the_same_in_any_layout(saved):
    survey, path = saved
    stored = json.loads(path.read_bytes())
    assert stored == json.loads(survey.model_dump_json()) and Survey.load(path).plots == survey.plots
    for indent in (None, 2):
        path.write_text(json.dumps(stored, indent=indent))
        assert Survey.load(path).plots == survey.plots


def test_opening_comparing_and_saving_unpack_nothing(saved):
    survey, path = saved
    before, loaded = path.read_bytes(), Survey.load(path)
    loaded.drop_unused_references()
    loaded.save_again()
    assert loaded.model_dump()["plots"] == survey.model_dump()["plots"] and loaded.plots == survey.plots
    assert path.read_bytes() == before and all(map(is_packed, loaded.plots))


def test_a_packed_list_is_used_as_a_list_and_its_changes_are_saved(saved):
    survey, path = saved
    loaded = Survey.load(path)
    tiles, plain = loaded.plots[0].findings[0].tiles, survey.plots[0].findings[0].tiles
    assert isinstance(tiles, PackedList) and len(tiles) == len(plain) and repr(tiles) == repr(plain)
    assert tiles[:1] + tiles == plain[:1] + plain and tiles + tiles == plain * 2
    assert copy.copy(tiles) == copy.deepcopy(tiles) == pickle.loads(pickle.dumps(tiles)) == plain
    tiles[0].score = 0.125
    loaded.save_again()
    assert Survey.load(path).plots[0].findings[0].tiles[0].score == 0.125


def test_packing_a_photo_changes_nothing(saved):
    photo = saved[0].plots[0]
    (packed := photo.model_copy(deep=True)).pack()
    assert packed == photo and packed.reference_keys == photo.reference_keys and is_packed(packed)


def test_a_file_cut_after_any_line_is_damaged(saved):
    lines = saved[1].read_bytes().splitlines(keepends=True)
    for count in range(1, len(lines)):
        saved[1].write_bytes(b"".join(lines[:count]))
        with pytest.raises(DamagedSurveyError):
            Survey.load(saved[1])


def test_damage_in_a_packed_list_is_told_when_it_is_read(saved):
    path = saved[1]
    path.write_bytes(path.read_bytes().replace(b'"similarity"', b'"similar1ty"'))
    with pytest.raises(RetrievalError, match="damaged"):
        list(Survey.load(path).plots[0].findings[0].tiles)
