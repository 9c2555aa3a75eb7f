"""What the labels of points are taken for, and how a project changes that."""

from collections import Counter
from pathlib import Path

import pytest

from retrieval import Project, RetrievalError, evaluate
from retrieval.decisions.kinds import PointNamed
from retrieval.inputs.labels import usual_meaning
from tests.project import quadrats
from tests.project.quadrats import answers, cpce, plain, sampled
from tests.project.trial import row_of
from tests.support import POA, POPPY, rows_of


@pytest.fixture
def project(index, monkeypatch):
    return quadrats.queried(index, monkeypatch)


@pytest.fixture
def colleague(project):
    return quadrats.copied()


def counts(project):
    return Counter((point.name, point.background) for point in answers(project))


def species_of(project):
    return {row["species"] for row in project.summary().rows}


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        ("ground", "Bare_ground|BareSoil|bare-rock|Standing dead|STANDING_DEAD|Frame|LeafLitter|Dead.wood"),
        ("no answer", "Review|Empty|NA|n/a|NaN|NULL|Unlabeled||?|-|Can't tell|cant_tell|TAPE|Shadow"),
        ("plant", "Sandwort|Rock rose|Dead nettle|Water mint|Moss|POAN|."),
    ],
)
def test_common_words_are_known_however_they_are_joined(kind, labels):
    assert {usual_meaning(label).kind for label in labels.split("|")} == {kind}


@pytest.mark.parametrize("ground", ["Bare_ground", "StandingDead"])
def test_ground_is_no_plant(project, ground):
    project.read_points(plain({"Soil": ground}), is_random=True)
    assert row_of(project.summary(), "All plants")["cover"] == pytest.approx(75, abs=1)


@pytest.mark.parametrize("blank", ["Review", "empty", "NA"])
def test_a_point_that_nobody_labelled_has_no_answer_and_takes_none_away(project, blank):
    project.read_points(plain({POPPY: blank}), is_random=True)
    assert counts(project) == {(POA, False): 12, ("", False): 12, ("Soil", True): 8} and len(sampled(project)) == 32
    project.read_points(plain())
    assert not project.read_points(plain({POPPY: blank})).answers and counts(project)[POPPY, False] == 12


@pytest.mark.parametrize("codes", [("HOLA", "PLLA"), ("FESRUBRA", "AgrCa")])
def test_codes_stay_codes(project, codes):
    project.read_points(plain(dict(zip((POA, POPPY), codes, strict=True))), is_random=True)
    assert {name for name, _ in counts(project)} == {*codes, "Soil"} <= species_of(project)


def test_a_files_codes_are_listed_with_nothing_stored(project):
    codes = project.point_codes(plain({POA: "Poa anua", POPPY: "PARH2", "Soil": "S"}))
    assert codes == [
        ("Poa anua", 12, "plant", "Poa anua", True, POA),
        ("PARH2", 12, "plant", "PARH2", True, ""),
        ("S", 8, "", "", True, ""),
    ]
    assert not answers(project)


def test_codes_are_shown_once_and_mapped_for_points_already_read(project, run):
    labels = {POA: "POAN", "Soil": "S"}
    output = run("points", "survey.json", "--named", cpce("a.jpg", labels=labels), "--list-codes", "codes.csv").output
    assert "POAN" in output and "no answer until you say what they mean: S." in output
    assert "no person's answer" not in output
    assert [list(row.values()) for row in rows_of(Path("codes.csv"))] == [
        ["POAN", "6", "plant", "POAN"],
        [POPPY, "6", "plant", POPPY],
        ["S", "4", "", ""],
    ]
    Path("codes.csv").write_text(f"code;kind;name\npoan;Plant;{POA}\nS;ground;Sand\nX;;")
    assert "the meaning of 2 codes" in run("points", "survey.json", "--codes", "codes.csv").output
    assert "No code has a new meaning" in run("points", "survey.json", "--codes", "codes.csv").output
    assert "POAN" not in run("points", "survey.json", "--named", cpce("b.jpg", labels=labels)).output
    assert counts(project) == {(POA, False): 12, (POPPY, False): 12, ("Sand", True): 8}
    summary = project.summary()
    assert row_of(summary, "All plants")["cover"] == pytest.approx(75, abs=2)
    assert row_of(summary)["cover"] == pytest.approx(37.5, abs=2) and "POAN" not in species_of(project)


def test_a_meaning_can_be_changed_and_undone(project, index):
    project.read_points(file := plain({"Soil": "TURF"}), is_random=True)
    assert row_of(project.summary(), "All plants")["cover"] == pytest.approx(100, abs=2)
    project.map_codes({"TURF": "ground"})
    assert row_of(project.summary(), "All plants")["cover"] == pytest.approx(75, abs=2)
    assert not project.marks("a") and not project.read_points(file).answers
    project.map_codes({"turf": "no answer"})
    assert counts(project)["", False] == 8 and project.point_codes()[-1][:3] == ("TURF", 8, "no answer")
    project.undo()
    assert counts(project)["TURF", True] == 8
    project.undo()
    assert counts(Project.open("survey.json"))["TURF", False] == 8


def test_a_meaning_follows_its_species_when_that_is_renamed(project, index):
    project.map_codes({"PA": ("plant", POA)})
    project.read_points(file := plain({POA: "PA"}))
    index.rename(POA, "Ochlopoa annua")
    assert not project.read_points(file).answers and counts(project)["Ochlopoa annua", False] == 12


def test_meanings_travel_with_combine_and_reach_a_colleagues_points(project, colleague):
    project.map_codes({"LITT": ("ground", "Litter")})
    colleague.read_points(plain({"Soil": "LITT"}), is_random=True)
    project.combine("copy")
    assert counts(project)["Litter", True] == 8 and not project.marks("a")
    assert row_of(project.summary(), "All plants")["cover"] == pytest.approx(75, abs=2)


def test_a_meaning_reaches_answers_that_kept_no_code(project):
    named = PointNamed(name="S", reference="old", **{"box": (32, 168) * 2, "turn": 1, "background": False})
    project.decide("a", lambda _: [named])
    assert project.point_codes() == [("S", 1, "plant", "S", False, "")]
    project.map_codes({"S": ("ground", "Sand")})
    assert counts(project) == {("Sand", True): 1}


@pytest.mark.parametrize(("ours", "theirs"), [("Soil", "soil"), ("Leaf litter", "LEAF_LITTER")])
def test_two_copies_spellings_are_one_row(project, colleague, ours, theirs):
    project.read_points(plain({"Soil": ours}, photos="a"), is_random=True)
    colleague.read_points(plain({"Soil": theirs}, photos="b"), is_random=True)
    project.combine("copy")
    assert counts(project)[ours, True] == 8
    assert row_of(project.summary(), ours)["cover"] == pytest.approx(25, abs=2)


def test_points_as_the_truth_go_by_the_projects_codes(project):
    project.map_codes({"A": ("plant", POA), "B": ("plant", POPPY), "C": "ground"})
    result = evaluate("survey.json", cpce("a.jpg", labels={POA: "A", POPPY: "B", "Soil": "C"}))
    assert result["f1_by_plot"] == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("S,mineral,Sand", "line 2: the kind must be plant, ground or no answer"),
        ("S,ground,Sand\ns,plant,Salix", "line 3: s has an earlier row"),
        (f"R,ground,Rock\nS,ground,{POA}", f"the index has {POA} as a plant"),
    ],
)
def test_a_bad_table_of_codes_is_refused_whole(project, rows, cause):
    Path("codes.csv").write_text(f"code,kind,name\n{rows}")
    with pytest.raises(RetrievalError, match=cause):
        project.map_codes("codes.csv")
    assert not project.files.reviews.taxonomy.meanings


def test_field_lists_name_what_they_could_not_match(project, run):
    Path("field.csv").write_text("plot,species\na,POAN\na,PARH2\nb,POAN\nZ9,POAN")
    refusal = run("teach", "survey.json", "--lists", "field.csv", status=1).stderr
    assert "no photo: 1, such as Z9" in refusal and "such as PARH2, POAN, matches a species" in refusal
    assert project.review("a").field_list is None
    project.map_codes({"POAN": ("plant", POA)})
    notes = run("teach", "survey.json", "--lists", "field.csv").stderr
    assert "no species of the index: 1, such as PARH2" in notes and project.review("b").field_list.names == [POA]


def test_field_lists_name_a_misspelt_species_and_leave_out_vague_ones(project, caplog):
    project.teach_lists({"a": [POA, "Papaver roeas", "Moss"], "c": [POA], "d": []})
    assert "no photo: 2, such as c, d" in caplog.text and "index: 1, such as Papaver roeas." in caplog.text


def test_a_summary_tells_codes_with_no_meaning_from_cant_tell(project):
    project.read_points(plain({POPPY: "PRH", "Soil": "?"}), is_random=True)
    notes = " ".join(project.summary().notes)
    assert "can't tell\": 8." in notes and "no meaning yet: 12, of the codes PRH." in notes


def test_a_meaning_that_is_nearly_a_species_is_pointed_out(project, caplog):
    project.read_points(plain({POPPY: "PRH"}), is_random=True)
    project.map_codes({"PRH": ("plant", "Papaver roeas")})
    assert f"If you meant {POPPY}" in caplog.text
