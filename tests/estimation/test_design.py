"""What a plot sheet says of the design: the replicates, the blocks, the groups, the order and the seasons."""

import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from retrieval import RetrievalError
from tests.estimation.sheets import of_poa, table

TREATMENTS = ("control", "mown")
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")


def covers(*shape):
    """With an effect of each of the first two axes' combinations, as whole plots have."""
    random = np.random.default_rng(0)
    whole_plots = random.normal(45, 6, shape[:2]).reshape(*shape[:2], *[1] * (len(shape) - 2))
    return (whole_plots + random.normal(0, 3, shape)).round(1)


def interval(rows):
    [ends] = of_poa(rows, "low", "high")
    return pytest.approx(ends, abs=0.002)


def welch(first, second):
    return tuple(stats.ttest_ind(second, first, equal_var=False).confidence_interval())


def in_r(script):
    return list(map(float, subprocess.check_output(["Rscript", "-e", script], text=True).split()))


@pytest.mark.parametrize(
    "heading", ["plot,quadrat", "Paddock no,plot", "exclosure,quadrat", "site,plot", "transect,quadrat"]
)
def test_quadrats_are_averaged_within_the_place_that_was_given_the_treatment(sheet, heading):
    poa = covers(2, 3, 4)
    rows = [(f"U{t}{u}", q + 1, TREATMENTS[t], poa[t, u, q]) for t, u, q in np.ndindex(poa.shape)]
    project, units = sheet(table(f"{heading},treatment,poa", rows)), poa.mean(axis=2)
    summary = project.summary(["treatment"])
    plots = 3 if heading == "plot,quadrat" else 12
    assert of_poa(summary.rows, "plots", "replicates") == [(plots, 3)] * 2
    assert "The replicate is the" in summary.notes[1]
    assert interval([row for row in summary.rows if row["treatment"] == "mown"]) == tuple(
        stats.ttest_1samp(units[1], 0).confidence_interval()
    )
    assert interval(project.summary(change="treatment").rows) == welch(*units)
    assert of_poa(project.summary().rows, "replicates") == [(6,)]
    each_alone = project.summary(change="treatment", unit=heading.split(",")[1])
    assert interval(each_alone.rows) == welch(*poa.reshape(2, -1))


def test_a_plot_of_many_quadrats_counts_no_more_than_one_of_few(sheet):
    project = sheet("plot,quadrat,poa\nA,1,10\nA,2,20\nA,3,30\nB,1,60")
    assert of_poa(project.summary().rows, "replicates", "cover") == [(2, 40)]
    assert of_poa(project.summary(["plot"]).rows, "plot", "replicates", "cover") == [("A", 3, 20), ("B", 1, 60)]


def test_one_paddock_a_treatment_is_no_replication(sheet):
    rows = [(paddock, f"{paddock}{q}", TREATMENTS[t], 30 + t + q) for t, paddock in enumerate("AB") for q in range(5)]
    summary = sheet(table("paddock,plot,treatment,poa", rows)).summary(change="treatment")
    assert of_poa(summary.rows, "cover", "low") == [(1, None)] and "one paddock has no interval" in " ".join(
        summary.notes
    )
    assert "too few replicates" in summary.methods and "Welch intervals" not in summary.methods


@needs_r
def test_r_agrees_on_a_nested_design(sheet):
    poa = covers(2, 4, 3, 2)
    rows = [(f"P{t}{u}", q, TREATMENTS[t], 2024 + y, poa[t, u, q, y]) for t, u, q, y in np.ndindex(poa.shape)]
    Path("r.csv").write_text(text := table("paddock,quadrat,treatment,year,poa", rows))
    summary = sheet(text).summary(["treatment"], change="year")
    theirs = in_r("""
        d <- aggregate(poa ~ paddock + treatment + year, read.csv("r.csv"), mean)
        w <- reshape(d, direction = "wide", idvar = c("paddock", "treatment"), timevar = "year")
        change <- split(w$poa.2025 - w$poa.2024, w$treatment)
        cat(t.test(change$control)$conf.int, t.test(change$mown)$conf.int, t.test(change$mown, change$control)$conf.int)
    """)
    assert np.ravel(of_poa([*summary.rows, *summary.contrasts], "low", "high")) == pytest.approx(theirs, abs=0.002)
    assert of_poa(summary.contrasts, "treatment", "year", "replicates") == [("mown minus control", "2024 to 2025", 8)]


@needs_r
@pytest.mark.parametrize("block", ["block", "site"])
def test_r_agrees_on_a_blocked_design(sheet, block):
    poa = covers(2, 5, 2, 2) + 4 * np.arange(5)[:, None, None]
    rows = [(f"B{b}", f"P{t}{b}", q, TREATMENTS[t], 2024 + y, poa[t, b, q, y]) for t, b, q, y in np.ndindex(poa.shape)]
    Path("r.csv").write_text(table("block,plot,quadrat,treatment,year,poa", rows))
    project = sheet(table(f"{block},plot,quadrat,treatment,year,poa", rows))
    theirs = in_r("""
        d <- aggregate(poa ~ block + treatment + year, read.csv("r.csv"), mean)
        w <- reshape(d, direction = "wide", idvar = c("block", "treatment"), timevar = "year")
        cat(confint(lm(I((poa.2025 + poa.2024) / 2) ~ block + treatment, w))["treatmentmown", ], "")
        cat(confint(lm(I(poa.2025 - poa.2024) ~ block + treatment, w))["treatmentmown", ])
    """)
    for unit in (None, "plot"):
        between = project.summary(change="treatment", unit=unit)
        over_time = project.summary(["treatment"], change="year", unit=unit)
        ours = of_poa([*between.rows, *over_time.contrasts], "low", "high")
        assert np.ravel(ours) == pytest.approx(theirs, abs=0.002)
        assert f"paired by {block}" in between.methods and "Welch" not in between.methods


def test_an_incomplete_block_is_left_out_of_the_pairs(sheet):
    rows = [(b, f"{b}{t}", TREATMENTS[t], 30 + 5 * b + t * b) for b, t in product(range(4), range(2))]
    summary = sheet(table("block,plot,treatment,poa", rows[1:])).summary(change="treatment")
    assert of_poa(summary.rows, "replicates", "cover") == [(3, 2)] and "one of its two ends: 1." in summary.notes[-1]


def test_several_plots_of_a_treatment_at_each_site_leave_the_design_open(sheet, run):
    poa = covers(2, 3, 3)
    rows = [(f"S{s}", f"P{t}{p}", TREATMENTS[t], poa[t, s, p]) for t, s, p in np.ndindex(poa.shape)]
    project = sheet(table("site,plot,treatment,poa", rows))
    assert '--unit "plot" or --unit "site"' in run("summary", "survey.json", "--by", "treatment", status=1).output
    by_site = stats.ttest_rel(*poa.mean(axis=2)[::-1]).confidence_interval()
    assert interval(project.summary(change="treatment", unit="site").rows) == tuple(by_site)
    variances = poa.var(axis=2, ddof=1) / 3 / 3**2
    half = stats.t.ppf(0.975, variances.sum() ** 2 / (variances**2 / 2).sum()) * variances.sum() ** 0.5
    difference = poa[1].mean() - poa[0].mean()
    assert interval(project.summary(change="treatment", unit="plot").rows) == (difference - half, difference + half)
    assert "stratified by site" in run("summary", "survey.json", "--change", "treatment", "--unit", "plot").output


def test_a_column_that_may_be_the_unit_is_asked_about_and_an_observer_is_not(sheet):
    poa = covers(2, 2, 3)
    rows = [(f"F{t}{f}", f"P{t}{f}{p}", TREATMENTS[t], poa[t, f, p]) for t, f, p in np.ndindex(poa.shape)]
    project = sheet(table("Field,plot,treatment,poa", rows))
    with pytest.raises(RetrievalError, match="or Field if those of a Field got theirs together"):
        project.summary(["treatment"])
    assert interval(project.summary(change="treatment", unit="field").rows) == welch(*poa.mean(axis=2))
    with pytest.raises(RetrievalError, match="no column 'fence'"):
        project.summary(unit="fence")
    assert of_poa(sheet(table("observer,plot,treatment,poa", rows)).summary(["treatment"]).rows, "replicates") == [
        (6,),
        (6,),
    ]


@pytest.mark.parametrize(("heading", "asked"), [("site", "site"), ("Site name", "SITE"), ("site", "region")])
def test_sites_are_a_column(sheet, heading, asked):
    project = sheet(f"{heading},plot,poa\nFen,1,10\nFen,2,20\nHeath,1,50\nHeath,2,60")
    [column] = (summary := project.summary([asked])).columns
    assert of_poa(summary.rows, column, "replicates", "cover") == [("Fen", 2, 15), ("Heath", 2, 55)]
    assert "Welch" in project.summary(change=asked).methods


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (["Early cut", "Early  cut", "Early\xa0cut", "early_cut", "Rest", "Rest."], [("Early cut", 4), ("Rest", 2)]),
        (["no-till", "No till", "no-till", "N+", "N-", "n-"], [("N+", 1), ("N-", 2), ("no-till", 3)]),
        (["5", "5.0", "0.5", "none", "none", "-5"], [("none", 2), ("-5", 1), ("0.5", 1), ("5", 2)]),
    ],
)
def test_spellings_of_a_treatment_are_one_group(sheet, cells, groups):
    summary = sheet(table("plot,treatment,poa", zip("ABCDEF", cells, range(30, 36), strict=True))).summary(
        ["treatment"]
    )
    assert of_poa(summary.rows, "treatment", "replicates") == groups and "Spellings of treatment" in summary.notes[-1]


def test_a_plot_keeps_the_treatment_that_was_typed_once(sheet):
    rows = ["A,2024,control,20", "B,2024,,30", "C,2024,cut,40", "A,2025,,21", "B,2025,control,33", "C,2025,NA,50"]
    summary = sheet("\n".join(["plot,year,treatment,poa", *rows])).summary(["treatment"], change="year")
    assert of_poa(summary.rows, "treatment", "replicates", "cover") == [("control", 2, 2), ("cut", 1, 10)]
    assert "took the one of their plot: 3." in summary.notes[-1]
    by_quadrat = sheet("plot,quadrat,treatment,poa\nA,1,cut,10\nA,2,,20\nB,1,control,30\nB,2,,50")
    assert of_poa(by_quadrat.summary(["treatment"]).rows, "treatment", "cover") == [("control", 40), ("cut", 15)]


def test_a_group_that_has_no_change_is_named(sheet):
    rows = ["A,2024,rest,20", "B,2024,cut,30", "A,2025,burnt,21", "B,2025,cut,33"]
    summary = sheet("\n".join(["plot,year,treatment,poa", *rows])).summary(["treatment"], change="year")
    assert any("only one value of year: burnt, rest." in note for note in summary.notes)


@pytest.mark.parametrize(
    "names", [("07", "N4-1", "N4-2", "7", "N4_1", "N4 2"), ("P01", "Q 2", "a/3", "P1", "Q2", "A-03")]
)
def test_spellings_of_a_plot_are_paired(sheet, names):
    rows = zip(names, [2024] * 3 + [2025] * 3, (20, 40, 60, 23, 45, 64), strict=True)
    summary = sheet(table("plot,year,poa", rows)).summary(change="year")
    assert of_poa(summary.rows, "replicates", "cover") == [(3, 4)] and "taken as one plot" in summary.notes[-1]
    assert of_poa(summary.changes, "plot", "change") == list(zip(names, (3, 5, 4), strict=False))


def test_a_plot_keeps_the_spelling_of_its_earliest_visit(sheet):
    summary = sheet("plot,year,poa\n2a,2025,23\n2A,2024,20\n2A,2023,20").summary(change="year")
    assert {row["plot"] for row in (*summary.changes, *summary.community.visits)} == {"2A"}


def test_like_names_that_were_visited_together_are_two_plots(sheet):
    assert of_poa(sheet("plot,year,poa\nA-1,2024,20\nA1,2024,40").summary().rows, "replicates") == [(2,)]


@pytest.mark.parametrize(
    ("dates", "kept"),
    [
        ({"2024-04-10": 10, "2024-08-05": 50, "2025-08-20": 52}, 2),
        ({"2024-06-01": 30, "2025-06-03": 31, "2025-07-05": 60, "2025-10-01": 20}, 1),
        ({"2023-12-28": 30, "2023-07-01": 70, "2025-01-10": 34}, 4),
    ],
)
def test_years_are_compared_in_the_same_season(sheet, dates, kept):
    rows = [(plot, date, poa + at) for at, plot in enumerate("AB") for date, poa in dates.items()]
    summary = (project := sheet(table("plot,date,poa", rows))).summary(change="year")
    assert of_poa(summary.rows, "replicates", "cover") == [(2, kept)] and "same season" in summary.notes[-1]
    assert "whatever their seasons" in project.summary(["year"]).notes[-1]


def test_years_that_share_no_season_are_compared_with_a_warning(sheet):
    summary = sheet("plot,date,poa\nA,2024-04-10,10\nA,2025-08-20,50").summary(change="year")
    assert of_poa(summary.rows, "cover") == [(40,)] and "different seasons" in summary.notes[-1]


def test_a_quadrat_that_was_not_found_again_is_no_change(sheet):
    rows = ["A,1,2024,10", "A,2,2024,70", "B,1,2024,30", "B,2,2024,40", "A,1,2025,10", "B,1,2025,30", "B,2,2025,40"]
    summary = sheet("\n".join(["plot,quadrat,year,poa", *rows])).summary(change="year")
    assert of_poa(summary.rows, "replicates", "cover") == [(2, 0)]


@pytest.mark.parametrize(
    ("heading", "values"),
    [("visit", ("Setup", "Resurvey")), ("stage", ("Unburnt", "Regrown")), ("season", ("Autumn", "Spring"))],
)
def test_occasions_go_in_the_order_of_their_dates(sheet, heading, values):
    rows = [(plot, values[at], f"{2024 + at}-06-03", 20 + 25 * at) for plot in "AB" for at in (1, 0)]
    summary = sheet(table(f"plot,{heading},date,poa", rows)).summary(change=heading)
    assert of_poa(summary.rows, heading, "cover") == [(" to ".join(values), 25)]


@pytest.mark.parametrize(
    "doses", [("0.25", "0.5", "2", "10"), ("N 7.25 kg", "N 7.5 kg", "N 12 kg"), ("Control", "Burnt")]
)
def test_doses_go_in_the_order_of_their_numbers(sheet, doses):
    rows = [(f"P{at}", dose, 20 + at) for at, dose in reversed(list(enumerate(doses)))]
    summary = sheet(table("plot,dose,poa", rows)).summary(change="dose")
    assert of_poa(summary.rows, "dose") == [(f"{doses[0]} to {dose}",) for dose in doses[1:]]


def test_the_methods_allow_for_the_interval_of_two_replicates(sheet):
    summary = sheet("plot,treatment,poa\nA,cut,20\nB,cut,60\nC,rest,0\nD,rest,10").summary(["treatment"])
    assert of_poa(summary.rows, "low", "high") == [(0, 100), (None, None)]
    assert "three replicates held it, or all of them did" in summary.methods
    assert "only two replicates" in summary.methods
