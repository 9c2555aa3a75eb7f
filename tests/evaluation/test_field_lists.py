import random
from itertools import product
from pathlib import Path

import pytest

from retrieval import RetrievalError, evaluate
from retrieval.decisions.cover_scale import SCALES
from retrieval.inputs.tables import csv_bytes
from retrieval.outputs.sheets import workbook
from tests.support import GENTIAN, POA, POPPY, plot_image, save

NAMES = [POA, POPPY, GENTIAN, "Briza media L.", "Salix × rubens", "Festuca rubra agg."]
FOUND = f"quadrat_id,species,cover\nA,{POA},30\nB,{POPPY},10\n"


def score(truth, found=FOUND):
    Path("found.csv").write_text(found)
    Path("field.csv").write_text(truth)
    return evaluate("found.csv", "field.csv")


def figures(*arguments):
    metrics = score(*arguments)
    return metrics["precision"], metrics["recall"], metrics["cover"] and round(metrics["cover"]["mean_error"], 2)


def layouts(truth, title, absent):
    """One truth, which is a class for each species in each (transect, quadrat, year), as people lay it out."""
    plots, headings = list(truth), ["Transect", "Quadrat", "Year"]
    cells = {plot: [truth[plot].get(name, absent) for name in NAMES] for plot in plots}
    long = [[*plot, name, cell] for plot in plots for name, cell in truth[plot].items() or [("none", "")]]
    wide = [[*headings, *NAMES], *([*plot, *cells[plot]] for plot in plots)]
    turned = [list(line) for line in zip(*wide, strict=True)]
    yield [[*headings, "Species", f"Cover ({title})"], *long]
    yield [["Scale", "Cover", "Taxon", *headings[::-1]], *([title, *row[::-1]] for row in long)]
    with_zeros = [[*plot, *pair] for plot in plots for pair in zip(NAMES, cells[plot], strict=True)]
    yield [[*headings, "Species", f"Cover ({title})"], *with_zeros]
    yield [[f"Meadow survey, {title}"], [], *wide]
    yield [[*row, "Observer" if at == 0 else "AB", "Scale" if at == 0 else title] for at, row in enumerate(wide)]
    yield [*turned[:3], [f"Species ({title})"], *turned[3:]]
    yield [[line[0], "" if at < 3 else "herb", *line[1:]] for at, line in enumerate(turned)] + [
        ["Cover scale", "", *[title] * len(plots)]
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("scale", [*SCALES.values(), None], ids=[*SCALES, "percent"])
def test_one_truth_in_every_scale_and_layout_evaluates_alike(scale, seed):
    chance = random.Random(seed)
    percents = scale.classes if scale else {f"{number / 2:g}": number / 2 for number in range(1, 201)}
    plots = list(product(["T1", "T2"], ["1", "2"], ["2024", "2025"]))
    truth = {
        plot: {name: chance.choice(list(percents)) for name in chance.sample(NAMES, number % 5)}
        for number, plot in enumerate(plots)
    }
    found = [["_".join(plot), *plot, name, chance.randint(1, 90)] for plot in plots for name in chance.sample(NAMES, 3)]
    Path("found.csv").write_bytes(
        csv_bytes([["quadrat_id", "transect", "quadrat", "year", "species", "cover"], *found])
    )
    given = {"_".join(plot): {name: percents[cell] for name, cell in own.items()} for plot, own in truth.items()}

    def comparable(metrics):
        cover = metrics.pop("cover")
        return metrics | {"f1_by_transect": None, "records": cover["records"], "error": round(cover["mean_error"], 6)}

    expected = comparable(evaluate("found.csv", given))
    for rows in layouts(truth, scale.title if scale else "%", chance.choice(["", ".", "0", "-"])):
        Path("field.csv").write_bytes(csv_bytes(rows))
        Path("field.xlsx").write_bytes(workbook({"Field": rows}))
        for file in ("field.csv", "field.xlsx"):
            assert comparable(evaluate("found.csv", file)) == expected, rows


@pytest.mark.parametrize(
    ("truth", "error"),
    [
        (f"plot,species,Domin\nA,{POA},6\nA,{POPPY},0\nB,{POPPY},4", 2),
        (f"plot,species,cover_londo\nA,{POA},3\nA,{POPPY},.\nB,{POPPY},1", 0),
        (f"plot,species,abundance\nA,{POA},F\nB,{POPPY},r", 6.25),
        (f"plot,species,cover\nA,{POA},30\nA,{POPPY},0.00E+00\nB,{POPPY},5-15%", 0),
        (f"plot,species,present\nA,{POA},1\nA,{POPPY},0e0\nB,{POPPY},1", None),
        (f"plot,species,cover\nA,{POA},8\nB,{POPPY},+", None),
        (f"plot,species,cover\nA,{POA},6\nB,{POPPY},10", None),
        (f"plot,species,stratum,cover %\nA,{POA},shrub,20\nB,{POPPY},herb,10\nA,{POA},herb,12.5", 0),
        (f"Art (%),A,B,Total\n{POA},20,,1\n{POPPY},,10,1\n{POA},12.5,,1", 0),
        (f'"","{POA}","{POPPY}",pH,Moisture\nA,30,0,6.5,40\nB,0,10,7,35', 0),
        (f"plot,species,cover\nA,{POA},30\nA,{POPPY},NA\nB,{POA},NA\nB,{POPPY},10", 0),
        (f"```csv\nplot,{POA},{POPPY}\nA,30,0\nB,0,10\nTotal,30,10\n```", 0),
        (f"site,plot,species,layer,cover\nFen,A,{POA},1,20\nFEN.,a,{POA},2,12.5\nFen,B,{POPPY},1,10", 0),
        (f"species,A,B\n{POA} (L.) Domin,30,\nCarex fritschii Braun-Blanq.,,\n{POPPY},,10", 0),
        (f"site;{POA};{POPPY}\nA;x;\nB;;x", None),
        (f"plot,name,{POA},{POPPY}\nA,Upper,1,0\nB,Lower,0,1", None),
        (f"Relevé number,A,B\nSlope,5,10\n{POA},3,.\n{POPPY},.,2a", 3.75),
        (f"Family,Species,Life form,A,B\nPoaceae,{POA},annual,30,\nPapaveraceae,{POPPY},annual,,10", 0),
    ],
)
def test_scales_absences_layers_and_matrices(truth, error):
    assert figures(truth) == (1, 1, error)


def test_a_matrix_of_common_names():
    found = "quadrat_id,species\nA,Clover\n"
    assert figures("plot,Clover,Dandelion,Slope\nA,1,1,20", found) == figures("species,A\nClover,1\nDandelion,1", found)
    assert figures("plot,Clover,Dandelion,Slope\nA,1,1,20", found) == (1, 0.5, None)


def test_what_is_no_species_counts_neither_way():
    vague = ["unidentified grass 2", "Asteraceae", "Sphagnum", "Bare ground", "Mosses", "Carex nigra/elata", "Unknown"]
    rows = "".join(f"A,{name},5\n" for name in [*vague, "Unknown", "Taraxacum sect. Ruderalia"])
    assert figures(f"plot,species,cover (%)\nA,{POA},30\nB,{POPPY},10\n{rows}") == (1, 1, 0)
    # Among common names a lone word is a plant, and so is whatever the machine was taught.
    assert figures("plot,species\nA,Salvia\nA,Red clover\nB,Moss", "plot,species\nA,Red clover\nB,Moss")[1] == 2 / 3


@pytest.mark.parametrize(
    ("truth", "cause"),
    [
        (f"plot,species,Daubenmire\nA,{POA},8", "line 2: '8' is not a Daubenmire class"),
        (f"plot,species,cover\nA,{POA},40\nB,{POA},2a", "line 3: '2a' is a class"),
        (f"plot,species,cover\nA,{POA},#DIV/0!", "line 2: #DIV/0! is a spreadsheet's error"),
        (f"species,A,B\n{POA},120,1", "line 2, column 2: a cover of 120"),
        (f"plot,species,cover,tier\nA,{POA},40,up\nA,{POA},2,down", "head the column 'tier'"),
        (f"plot,season,species\nA,May,{POA}\nA,August,{POPPY}", "under 'season'"),
        (f"plot,side,species\nA,in,{POA}\nA,in,{POPPY}\nA,out,{POA}\nA,out,{GENTIAN}", "under 'side'"),
        (f"plot,species,shoots\nA,{POA},12\nA,{POPPY},0", "'0' under 'shoots' may mean"),
        (f"site,plot,species\nFen,A,{POA}\nBog,A,{POPPY}", "Fen A and Bog A both fit A"),
        (f"year,plot,species\n2019,A,{POA}\n2025,A,{POPPY}", "both fit A"),
        ("one,two\n1,2", "A matrix of species by plot is read too"),
    ],
)
def test_an_unclear_list_names_its_cause(truth, cause):
    with pytest.raises(RetrievalError, match=cause):
        score(truth)


def test_a_sheet_for_each_year_is_not_merged():
    rows = [["plot", "species"], ["A", POA]]
    Path("found.csv").write_text(FOUND)
    Path("field.xlsx").write_bytes(workbook({"2024": rows, "2025": rows}))
    with pytest.raises(RetrievalError, match="also has Poa annua in the sheet '2024'"):
        evaluate("found.csv", "field.xlsx")


@pytest.fixture
def survey(index):
    """Two plots of two quadrats each."""
    plants = {"a": [POA], "b": [POPPY], "c": [GENTIAN, POA], "d": [POPPY]}
    for seed, (name, own) in enumerate(plants.items()):
        save(plot_image(*own, seed=seed, size=(128, 128)), Path("photos", f"{name}.jpg"))
    rows = [
        f"{file},{plot},{quadrat},2025-06-10,1"
        for file, (plot, quadrat) in zip(plants, product("AB", "12"), strict=True)
    ]
    Path("sheet.csv").write_text("\n".join(["file,plot,quadrat,date,area", *rows]))
    return index.query("photos", grid=[4], plots="sheet.csv", out="survey.json")


@pytest.mark.parametrize(
    ("truth", "visits"),
    [
        (f"quadrat,plot,species\n1,A,{POA}\n2,,{POPPY}\n1,B,{GENTIAN};{POA}\n2,,{POPPY}", 4),
        (f"transect,quadrat_id,species\nA,1,{POA}\nA,2,{POPPY}\nB,1,{GENTIAN};{POA}\nB,2,{POPPY}", 4),
        (f"plot,date,species\nA-1,05/06/2025,{POA}\nb 2,05/06/2025,{POPPY}", 2),
        (f"plot,species\nA,{POA}\nA,{POPPY}", 1),
        (f"plot,file,species\nA,a.jpg,{POA}\nA,b.jpg,{POPPY}", 2),
        (f"plot,quadrat,species\nA,1.0,{POA}\nA,2.0,{POPPY}", 2),
        (f"plot,quadrat,subplot,species\nB,1,x,{POA}\nB,1,y,{GENTIAN}", 1),
    ],
)
def test_a_list_finds_its_quadrats_however_it_nests_them(survey, truth, visits):
    Path("field.csv").write_text(truth)
    found = evaluate(survey, "field.csv")
    assert (found["plots"], found["f1_by_plot"]) == (visits, 1)


def test_a_list_of_another_year_is_not_scored_against_these_photos(survey):
    rows = [f"2025,6,12,A,1,{POA}", f"2025,9,1,A,1,{GENTIAN}", f"2021,6,10,A,2,{POA}"]
    Path("field.csv").write_text("\n".join(["Year,Month,Day,Plot,Quadrat,Species", *rows]))
    found = evaluate(survey, "field.csv")
    assert (found["precision"], found["not_predicted"], found["most_wrong"]) == (1, 2, {})


def test_transects_from_a_table_of_their_own():
    score(f"plot,species\nA,{POA}\nB,{POA}\nC,{POA}")
    Path("transects.csv").write_text("quadrat_id,transect\nA,1\nB,2\nC,2")
    assert evaluate("found.csv", "field.csv", transects="transects.csv")["f1_by_transect"] == 0.5


def test_a_list_says_what_it_read(caplog):
    caplog.set_level("INFO")
    score(f"Quad,Taxon,DAFOR,Observer\nA,{POA},D,AB")
    assert "read Quad as quadrat, Taxon as species, DAFOR as cover class (DAFOR). Not read: 'Observer'." in caplog.text
