import pytest

from retrieval.base.errors import RetrievalError
from retrieval.inputs.cells import parse_area, parse_dates, parse_place


@pytest.mark.parametrize(
    ("name", "text", "heading", "value"),
    [
        ("latitude", "43,5", "", 43.5),
        ("latitude", "43°30'36\" S", "", -43.51),
        ("longitude", "W 3.25", "", -3.25),
        ("longitude", "\N{MINUS SIGN}0.5", "", -0.5),
        ("latitude", "NA", "", None),
        ("altitude", "1 200 m", "", 1200),
        ("latitude", "43:30:36 south", "", -43.51),
        ("latitude", "43 30.6", "Latitude (S)", -43.51),
        ("latitude", "43.5 N", "Latitude (S)", 43.5),
        ("latitude", "43 30 36", "Latitude (d m s)", 43.51),
        ("longitude", "3.5", "Longitude (E/W)", 3.5),
        ("longitude", "-9999", "", None),
        ("altitude", "1000", "Elevation (ft)", 304.8),
        ("altitude", "1000", "elev_ft", 304.8),
        ("altitude", "1.850", "Altitude (km)", 1850),
        ("altitude", "1850 m a.s.l.", "", 1850),
        ("altitude", "999", "", 999),
        *(("altitude", text, "", None) for text in ("9999", "-9999", "-999", "99999.0")),
    ],
)
def test_places(name, text, heading, value):
    assert parse_place(name, text, heading, "here") == pytest.approx(value)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("latitude", text) for text in ("4829104", "3 E", "-3 N", "43.5 30")),
        ("altitude", "1,200"),
        ("altitude", "11200"),
    ],
)
def test_unclear_places(name, text):
    with pytest.raises(RetrievalError, match="line 2"):
        parse_place(name, text, "", "line 2")


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ("0,25", ""),
        ("0.25 m²", ""),
        ("50 x 50 cm", ""),
        ("2500", "area (cm2)"),
        ("2500", "size_cm²"),
        ("50cm x 0.5m", ""),
        ("50*50", "Size (cm)"),
        ("0.25 sq m", ""),
        ("0.25", "Area (m)"),
    ],
)
def test_areas(text, heading):
    assert parse_area(text, heading, "here") == 0.25


@pytest.mark.parametrize(("text", "heading"), [("50", "Quadrat size (cm)"), ("50 cm", "area"), ("2", "Plot size (m)")])
def test_a_length_may_be_a_side_or_an_area(text, heading):
    with pytest.raises(RetrievalError, match=r"line 2: .* may be a side or an area"):
        parse_area(text, heading, "line 2")


@pytest.mark.parametrize(
    "text",
    [
        "2024:06:30 10:11:12",
        "2024:06:30",
        "30.VI.2024",
        "Sunday, June 30th, 2024",
        "2024-06-30T23:30:00+02:00",
        "30-Jun-24",
        "30.6.24",
        "2024-06-30",
        "30/06/2024",
        "6/30/24",
        "30.6.2024",
        "30 Jun 2024",
        "20240630",
        "45473",
        "2024-06-30 10:15:00",
    ],
)
def test_dates(text):
    assert parse_dates({"a": text, "b": ""}) == {"a": "2024-06-30"}


def test_the_column_settles_the_order_of_day_and_month():
    assert parse_dates({"a": "01/02/2024", "b": "13/02/2024"})["a"] == "2024-02-01"
    assert parse_dates({"a": "01/02/2024", "b": "02/13/2024"})["a"] == "2024-01-02"
    for cells in ({"a": "01/02/2024"}, {"a": "13/02/2024", "b": "02/13/2024", "c": "01/02/2024"}):
        with pytest.raises(RetrievalError, match="which is the day"):
            parse_dates(cells)


def test_a_year_or_a_month_alone():
    cells = {"a": "2024", "b": "2024-06", "c": "202406", "d": "June 2024", "e": "6/2024"}
    assert list(parse_dates(cells).values()) == ["2024", *["2024-06"] * 4]


def test_a_year_of_two_digits_may_come_first():
    assert parse_dates({"a": "99-06-30", "b": "01-07-02"}) == {"a": "1999-06-30", "b": "2001-07-02"}
    assert parse_dates({"a": "30-06-99", "b": "01-07-02"}) == {"a": "1999-06-30", "b": "2002-07-01"}
    with pytest.raises(RetrievalError, match="which is the day"):
        parse_dates({"a": "21-06-23"})


@pytest.mark.parametrize("text", ["2024-02-30", "30 June", "0000:00:00", "spring", "12"])
def test_no_date(text):
    with pytest.raises(RetrievalError, match="is not a date"):
        parse_dates({"a": text})
