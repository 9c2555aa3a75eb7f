"""Richness, diversity, turnover and first records in a summary, its files and the report."""

import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from retrieval import Project, export
from retrieval.decisions.kinds import ListedInField, Sampled
from retrieval.estimation.wording import PATCHY, SCARCE
from tests.estimation.archives import finish
from tests.estimation.sheets import of_poa, table
from tests.estimation.test_design import in_r, needs_r
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, plot_image, rows_of, save

SPECIES = [f"Planta {letter}lba" for letter in "abcdefghij"]


def paddocks():
    """Two treatments with three paddocks of two plots, each plot in two photos in two years."""
    random = np.random.default_rng(0)
    for treatment, paddock, plot, year, part in np.ndindex(2, 3, 2, 2, 2):
        names = random.choice(SPECIES, random.integers(2, 6), replace=False).tolist()
        covers = dict(zip(names, random.uniform(0, 15, len(names)).round(2).tolist(), strict=True))
        sheet = {"treatment": ("control", "mown")[treatment], "paddock": f"{treatment}{paddock}"}
        name = f"P{treatment}{paddock}{plot}"
        yield f"{name}-{year}-{part}", name, f"{2024 + year}-06-10", covers | {POA: None}, {"sheet_columns": sheet}


def cells(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def measured(rows, measure):
    return [row for row in rows if row["measure"] == measure]


@needs_r
def test_vegan_finds_the_same_in_the_exported_matrix(archive):
    project = archive(*paddocks())
    project.set_cover("P000-0-0", POA, 40)
    export(project, "matrix.csv", format="vegan", values="cover")
    visits = project.summary().community.visits
    in_vegan = in_r(
        "suppressMessages(library(vegan)); m <- read.csv('matrix.csv', row.names = 1, fileEncoding = 'UTF-8-BOM');"
        "pairs <- cbind(seq(1, 23, 2), seq(2, 24, 2));"
        "cat(specnumber(m), diversity(m), diversity(m, 'simpson'),"
        "as.matrix(vegdist(m, 'jaccard', binary = TRUE))[pairs], 1 - as.matrix(betadiver(m, 'j'))[pairs])"
    )
    ours = [row[key] for key in ("richness", "shannon", "simpson") for row in visits]
    assert ours + 2 * [row["turnover"] for row in visits[1::2]] == pytest.approx(in_vegan, abs=2e-6)


def test_means_changes_and_turnover_take_the_paddocks_as_replicates(archive):
    summary = archive(*paddocks()).summary(["treatment"], change="year")
    visits = summary.community.visits
    shannon = np.reshape([row["shannon"] for row in visits], (2, 3, 2, 2)).mean(axis=2)
    changes = shannon[..., 1] - shannon[..., 0]
    turnover = np.reshape([row["turnover"] for row in visits[1::2]], (2, 3, 2)).mean(axis=2)

    control, _, difference = measured(summary.diversity, "shannon")
    assert cells([control], "treatment", "year", "plots", "replicates") == [("control", "2024 to 2025", 6, 3)]
    assert (control["low"], control["high"]) == pytest.approx(
        stats.ttest_1samp(changes[0], 0).confidence_interval(), abs=1e-3
    )
    welch = stats.ttest_ind(changes[1], changes[0], equal_var=False).confidence_interval()
    assert difference["treatment"] == "mown minus control"
    assert (difference["low"], difference["high"]) == pytest.approx(welch, abs=1e-3)
    assert not measured(summary.diversity, "confirmed_richness")

    _, mown = measured(summary.turnover, "turnover")
    assert cells([mown], "treatment", "between", "replicates") == [("mown", "2024 to 2025", 3)]
    interval = np.clip(stats.ttest_1samp(turnover[1], 0).confidence_interval(), 0, 1)
    assert (mown["low"], mown["high"]) == pytest.approx(interval, abs=1e-3)
    # Nothing is checked, which must not read as knowing that nothing changed.
    assert set(cells(measured(summary.turnover, "sure_turnover"), "estimate", "percent_checked")) == {(0, 0)}
    assert all(row["high"] is None for row in measured(summary.turnover, "sure_turnover"))


def test_only_confirmed_changes_count_in_the_sure_figures(archive):
    project = archive(
        ("old", "A", "2024-06-10", {POA: 30, POPPY: 10, "Poa sp.": None}),
        ("new", "A", "2025-06-10", {POA: 20, GENTIAN: 10, VIOLA: 10}),
    )
    finish(project, "old")
    project.accept("new", GENTIAN)
    old, new = project.summary().community.visits
    assert cells([old, new], "checked", "richness", "confirmed_richness") == [("yes", 2, 2), ("no", 3, 1)]
    assert cells([new], "gains", "sure_gains", "losses", "sure_losses") == [(2, 1, 1, 0)]
    assert (new["turnover"], new["sure_turnover"]) == (3 / 4, 1 / 4)


def test_a_visit_with_no_cover_has_a_richness_but_no_index(archive):
    summary = archive(
        ("a", "A", "2024-06-10", {POA: 10, POPPY: 10}),
        ("b", "B", "2024-06-10", {POA: None, POPPY: None, GENTIAN: None}),
        ("c", "C", "2024-06-10", {}),
    ).summary()
    assert cells(summary.community.visits, "richness", "simpson", "without_cover") == [
        (2, 0.5, 0),
        (3, None, 3),
        (0, None, 0),
    ]
    assert cells(measured(summary.diversity, "richness"), "replicates", "estimate") == [(3, 1.6667)]
    assert cells(measured(summary.diversity, "simpson"), "replicates", "estimate") == [(1, 0.5)]


def test_a_first_record_is_sure_once_every_earlier_visit_rules_it_out(archive):
    project = archive(
        ("a1", "A", "2024-06-10", {POA: 30, "Carex sp.": None}),
        ("b1", "B", "2024-06-10", {POPPY: 30}),
        ("a2", "A", "2025-06-10", {POPPY: 5, GENTIAN: 5, "Poa sp.": None, "Carex nigra": 5}),
        ("b2", "B", "2025-06-20", {GENTIAN: 5}),
    )

    def firsts():
        return cells(project.summary().community.first_records, "species", "photo", "status", "unchecked_visits")

    assert firsts() == [("Carex nigra", "a2", "doubtful", 2), (GENTIAN, "a2", "doubtful", 2)]
    project.reject("a1", GENTIAN)
    assert (GENTIAN, "a2", "doubtful", 1) in firsts()
    project.accept("b2", GENTIAN)
    project.accept("a2", "Carex nigra")
    finish(project, "a1")
    project.decide("b1", lambda review: [Sampled(among=1)])
    assert (GENTIAN, "b2", "doubtful", 1) in firsts()
    project.list_blind("b1", [POPPY])
    assert firsts() == [(GENTIAN, "b2", "sure", 0), ("Carex nigra", "a2", "doubtful", 1)]


def test_the_screen_the_files_and_the_report_show_the_same_changes(archive, run):
    project = archive(
        ("old", "=A<b>", "2024-06-10", {POA: 30, POPPY: 10}), ("new", "=A<b>", "2025-06-10", {POA: 20, GENTIAN: 5})
    )
    for name in ("old", "new"):
        save(plot_image(POA, size=(128, 128)), Path(f"{name}.png"))
    project.decide("old", lambda review: [ListedInField(names=(POA, POPPY))])
    project.accept("new", GENTIAN)
    screen = run("summary", "survey.json", "--out", "c.csv").output
    export("survey.json", "report.html")
    report = Path("report.html").read_text()

    assert cells(
        rows_of(Path("c-gains-and-losses.csv")), "plot", "species", "change", "status", "check_absence", "right"
    ) == [
        ("'=A<b>", GENTIAN, "gain", "sure", "", "64"),
        ("'=A<b>", POPPY, "loss", "doubtful", "new", "64"),
    ]
    assert cells(rows_of(Path("c-first-records.csv")), "species", "status") == [(GENTIAN, "sure")]
    assert cells(rows_of(Path("c-visits.csv")), "turnover", "sure_turnover") == [("", ""), ("0.666667", "0.333333")]
    assert re.search(r"2024 to 2025 +sure_turnover +1 +1 +0.33", screen) and re.search(
        rf"{POPPY} +loss +doubtful", screen
    )
    for words in ("Sure gain", "Doubtful loss", "Not ruled out in new.", "Sure first record", "0.67 (0.33)"):
        assert words in report
    assert "=A<b>" not in report and str(Path.cwd()) not in report
    assert re.search(r"Methods.</b> Plants in 2 photographs .* quadrat-retrieval .* image model colours", report)
    for text in (screen, report, Path("c-notes.csv").read_text()):
        assert "Comparisons of a field list with photos alone: 1." in text

    project.accept("old", GENTIAN)
    run("summary", "survey.json", "--out", "c.csv")
    assert rows_of(Path("c-first-records.csv")) == []


def test_a_report_of_the_finished_visits_claims_no_first_record(archive):
    project = archive(
        ("a1", "A", "2024-06-10", {POA: 30}),
        ("b1", "B", "2024-06-10", {POPPY: 30}),
        ("a2", "A", "2025-06-10", {POPPY: 5}),
    )
    finish(project, "a1", "a2")
    export(project, "report.html", reviewed_only=True)
    report = Path("report.html").read_text()
    assert "Sure gain" in report and "first record" not in report


def test_the_same_photos_turned_and_darker_give_no_sure_change(index):
    rows = []
    for plot, plants in {"A": (POA, POPPY, CALTHA), "B": (GENTIAN, POA)}.items():
        image = plot_image(*plants, size=(128, 128))
        save(image, Path("photos", f"{plot}2024.png"))
        darker = image.point(lambda level: round(0.85 * level))
        save(darker.transpose(Image.Transpose.ROTATE_90), Path("photos", f"{plot}2025.png"))
        rows += [(f"{plot}{year}.png", plot, f"{year}-06-10") for year in (2024, 2025)]
    Path("plots.csv").write_text(table("file,plot,date", rows))
    index.query("photos", plots="plots.csv", out="survey.json")
    project = Project.open("survey.json")
    assert not any(row["status"] == "sure" for row in project.summary().community.gains_and_losses)

    project.accept("A2024", CALTHA)  # which the index lacks, so the machine misses it the next year
    project.finish("A2024")
    project.finish("B2024")
    changes = project.summary().community.gains_and_losses
    assert (CALTHA, "loss") in cells(changes, "species", "change")
    assert all(row["status"] == "doubtful" for row in changes)
    export(project, "report.html")
    assert re.search(rf'src="data:image/jpeg[^"]+" alt="{CALTHA} in A2024"', Path("report.html").read_text())


def test_a_name_at_zero_is_not_called_patchy(sheet):
    def note(covers):
        [(words,)] = of_poa(sheet(table("plot,poa", enumerate(covers))).summary().rows, "note")
        return words

    assert PATCHY in note([10, 10, 30] + 12 * [0])
    assert SCARCE in note([0.1, 0.1, 0.3] + 12 * [0])
