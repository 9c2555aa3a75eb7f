from pathlib import Path

import pytest
import xlsxwriter
from PIL import Image

from retrieval.base.errors import RetrievalError
from retrieval.photos.exif import Capture
from retrieval.photos.turning import Upright
from retrieval.plot_sheets.applying import apply_plot_sheets
from retrieval.results.photo import Photo, PhotoFacts


@pytest.fixture
def apply(tmp_path):
    def apply(text, *names):
        (sheet := tmp_path / "sheet.csv").write_text(text, "utf-8")
        photos = [Photo(quadrat_id=name, path=str(tmp_path / "a/b/c" / name)) for name in names or ["q.jpg"]]
        apply.without_photo = apply_plot_sheets([sheet], photos)
        return photos if names else photos[0]

    return apply


def shoot(tmp_path, name, day):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = f"{day} 10:00:00"
    (path := tmp_path / "a/b/c" / name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (32, 32)).save(path, exif=exif)


def test_other_columns_are_carried_as_text(apply):
    photo = apply("X,file,Treatment,Block,N,Long-term,Observer\n1,q,'=mown,007,1.10,,AB\n1,q,'=mown,007,1.10,,CD")
    assert photo.sheet_columns == {
        **{"X": "1", "Treatment": "=mown", "Block": "007", "N": "1.10", "Long-term": "", "Observer": "AB; CD"}
    }
    assert photo.position_source is None


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("x,y", "712345,5123456"),
        ("POINT_X,POINT_Y", "6.4,45.03"),
        ("E (m),N (m)", "712345,5123456"),
        ("UTM zone,Easting,Northing", "32T,712345,5123456"),
        ("utmE,utmN", "712345,5123456"),
        ("X_COORD,KM_HOK_Y", "155,463"),
        ("Grid ref", "SU1234"),
        ("Where", "SU 123 456"),
        ("Where", "32TLQ1234567890"),
        ("Location", '"45.0351, 6.4012"'),
        ("Location", "45°02'06 N 6°24'04 E"),
        ("shape", "POINT (6.4 45.03)"),
        ("Coordonnées", "?"),
        ("x1,y1,x2,y2,x3,y3,x4,y4", ",".join(["712345,5123456"] * 4)),
    ],
)
def test_a_position_in_another_column_is_not_carried_and_keeps_out_the_cameras(apply, headings, cells):
    photo = apply(f"file,observer,{headings}\nq,AB,{cells}")
    photo.read_from(PhotoFacts("", "", Upright(1, 1, 1), Capture(None, 45.0, 6.0)))
    assert (photo.sheet_columns, photo.latitude, photo.frame) == ({"observer": "AB"}, None, None)


def test_a_note_with_a_position_is_left_out(apply):
    photos = apply("file,note\np,wet\nq,orchids at 45.0351 N 6.4012 E\nr,dry", "p.jpg", "q.jpg")
    assert [photo.sheet_columns for photo in photos] == [{"note": "wet"}, {"note": ""}]


def test_a_sheet_with_positions_is_their_only_source(apply):
    photos = apply("file,lat,lon\np,1.5,2.5\nblank,,", "p.jpg", "blank.jpg", "no-row.jpg")
    for photo in photos:
        photo.read_from(PhotoFacts("", "", Upright(1, 1, 1), Capture(None, 45.0, 6.0)))
    assert [(photo.latitude, photo.longitude) for photo in photos] == [(1.5, 2.5), (None, None), (None, None)]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("Lat,NS,Long,EW", "12 30,S,70 15,W"),
        ("N/S,Latitude,E/W,Longitude", "South,12.5,West,70.25"),
        ("Latitude (S),Longitude (°W)", "12.5,70.25"),
        ("lat_S,lon_W", "12.5,70.25"),
        ("Latitude (N),Longitude (W negative)", "-12.5,-70.25"),
        ("Lat deg,Lat min,Lat sec,Lat dir,Lon deg,Lon min,Lon sec,Lon dir", "12,30,0,S,70,15,0,W"),
        ("Latitude,,,Longitude,,", "12,30,S,70,15,W"),
        ("GPSLatitude,GPSLatitudeRef,GPSLongitude,GPSLongitudeRef", "12.5,S,70.25,W"),
        ("position (lon lat)", '"-70.25, -12.5"'),
        ("lon/lat", "-70.25 -12.5"),
        ("coordinates", "70°15'W 12°30'S"),
        ("coordinates", "S 12° 30' W 70° 15'"),
        ("GPS", '"(-12.5,-70.25)"'),
    ],
)
def test_south_and_west(apply, headings, cells):
    photo = apply(f"file,{headings}\nq,{cells}")
    assert (photo.latitude, photo.longitude, photo.sheet_columns) == (-12.5, -70.25, {})


def test_turbovegs_headings(apply):
    photo = apply("file,RELEVE_NR,DATE,SURF_AREA,Elev\nq,31,19980512,4.00,1210")
    assert (photo.plot, photo.date, photo.area, photo.altitude) == ("31", "1998-05-12", 4, 1210)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("frame", '"10,20 410,30 400,330 20,320"'),
        ("Frame corners", '"[[400, 330], [10, 20], [20, 320], [410, 30]]"'),
        ("x1,y1,x2,y2,x3,y3,x4,y4", '"10,0",20,410,30,400,330,20,320'),
        (
            ",".join(
                f"{row}_{side}_{axis}" for axis in "xy" for row in ("top", "bottom") for side in ("left", "right")
            ),
            "10,410,20,400,20,30,320,330",
        ),
    ],
)
def test_the_frame(apply, headings, cells):
    photo = apply(f"file,{headings}\nq,{cells}")
    assert (photo.frame, photo.sheet_columns) == (((10, 20), (410, 30), (400, 330), (20, 320)), {})
    assert photo.position_source is None


def test_a_frame_that_is_none(apply):
    assert apply("file,frame\nq,wooden 50 x 50").sheet_columns == {"frame": "wooden 50 x 50"}
    for cell in ("10 20 410 30 400 330", "0 0 1 0 1 1 0 1"):
        with pytest.raises(RetrievalError, match=r"line 2: .*pixels"):
            apply(f"file,frame\nq,{cell}")


def test_photos_named_or_foldered_by_plot(apply):
    plots = {
        **dict.fromkeys(["P1.jpg", "p1_a.jpg", "P1-2.jpg", "P1b.jpg", "P1/IMG_7.jpg", "P1/7.jpg", "P01.jpg"], "P1"),
        **dict.fromkeys(["P10.jpg", "2025/P10.jpg", "P10/close/IMG_1.jpg", "2025-06-07 P10 (2).jpg"], "P10"),
        **{"P1-3.jpg": "P1-3", "Plot 7.jpg": "7", "7_a.jpg": "7", "7.1.jpg": "7.1", "7.10.jpg": "7.10"},
        **dict.fromkeys(["P100.jpg", "IMG_7.jpg", "7.2.jpg", "7th visit/IMG.jpg"]),
    }
    photos = apply("plot,treatment\nP1,mown\nP10,\nP1-3,\n7,\n7.1,\n7.10,\nP99,", *plots)
    assert {photo.quadrat_id: photo.plot for photo in photos} == plots
    assert (photos[0].sheet_columns, apply.without_photo) == ({"treatment": "mown"}, ["P99"])


def test_a_photo_that_names_two_plots_is_refused(apply):
    with pytest.raises(RetrievalError, match="may show the plot P2 or P1"):
        apply("plot\nP1\nP2", "P1/P2.jpg")


def test_a_folder_or_the_camera_chooses_the_visit(apply, tmp_path):
    sheet = "plot,date,observer\nP1,2024-06-10,A\nP1,2025-05-20,B\nP1,2025-08-02,C"
    shoot(tmp_path, "2025/P1.jpg", "2025:08:03")
    shoot(tmp_path, "P1/IMG_2024.jpg", "2025:05:20")
    names = ["2024/P1.jpg", "2025/P1.jpg", "P1/IMG_2024.jpg", "P1_20250520.jpg", "P1/2025-08/a.jpg"]
    assert [photo.sheet_columns["observer"] for photo in apply(sheet, *names)] == ["A", "C", "B", "B", "C"]
    shoot(tmp_path, "P1_b.jpg", "2025:07:01")
    for name, cause in [("P1.jpg", "has no date"), ("2023/P1.jpg", "is of 2023"), ("P1_b.jpg", "is of 2025-07-01")]:
        with pytest.raises(RetrievalError, match=f"has rows for 2024-06-10, .* {cause}"):
            apply(sheet, name)


def test_one_row_does_not_date_two_years_of_photos(apply):
    assert apply("plot,date\nP1,2024-06-10", "report 2026/P1.jpg")[0].date == "2024-06-10"
    with pytest.raises(RetrievalError, match="is of 2025"):
        apply("plot,date\nP1,2024-06-10", "2024/P1.jpg", "2025/P1.jpg")


def test_the_camera_completes_a_year(apply, tmp_path):
    shoot(tmp_path, "p.jpg", "2024:07:01")
    shoot(tmp_path, "q.jpg", "2000:01:01")
    photos = apply("file,year,month,day\np,2024,,\nq,2024,,\nr,2024,June,5", "p.jpg", "q.jpg", "r.jpg")
    assert [photo.date for photo in photos] == ["2024-07-01", "2024", "2024-06-05"]


def test_a_folder_chooses_the_site(apply):
    sheet = "site,plot,area\nNorth Fen,1,4\nSouth Fen,1,9"
    assert [photo.area for photo in apply(sheet, "north_fen/1.jpg", "South Fen/2024/1.jpg")] == [4, 9]
    with pytest.raises(RetrievalError, match="folder named for its site"):
        apply(sheet, "1.jpg")


def test_rows_that_disagree_are_refused(apply):
    with pytest.raises(RetrievalError, match="line 3: q has an earlier row with another plot"):
        apply("file,plot\nq,1\nq,2")


def test_every_sheet_is_read_under_its_own_headings(tmp_path):
    sheets = {
        "May": [["file", "Area (cm2)"], ["p", 2500]],
        "Species": [["plot", "species"], ["1", "Poa annua"]],
        "August": [["Second round"], ["observer", "area", "file"], ["AB", 4, "q"], ["AB", "wide", "r"]],
    }

    def apply(photos):
        with xlsxwriter.Workbook(tmp_path / "sheet.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        apply_plot_sheets([tmp_path / "sheet.xlsx"], photos)

    photos = [Photo(quadrat_id=name, path=str(Path(f"{name}.jpg"))) for name in "pq"]
    with pytest.raises(RetrievalError, match="sheet 'August', line 4: 'wide'"):
        apply(photos)
    sheets["August"].pop()
    apply(photos)
    assert [(photo.area, photo.sheet_columns) for photo in photos] == [
        (0.25, {"observer": ""}),
        (4, {"observer": "AB"}),
    ]


def test_a_row_of_units_beneath_the_headings(apply):
    photo = apply("file,lat,lon,altitude,area,yield\n,°S,°E,ft,[cm2],(g)\nq,12.5,70,1000,2500,31\nTotal,,,,2500,31")
    assert (photo.latitude, photo.altitude, photo.area, photo.sheet_columns) == (
        -12.5,
        304.8,
        0.25,
        {"yield (g)": "31"},
    )
    assert apply.without_photo == []


@pytest.mark.parametrize(
    ("sheet", "plots"),
    [
        ("Transect,Quadrat\nN,1\nN,2\nS,1\nS,1", ["N_1", "N_2", "S_1", "S_1"]),
        ("subplot,plot,block\na,1,I\nb,1,I\na,1,II\na,2,II", ["I_1_a", "I_1_b", "II_1_a", "II_2_a"]),
        ("block,plot,quadrat\nI,P1,1\nI,P1,1\nII,P2,1\nII,P3,", ["P1", "P1", "P2", "P3"]),
        ("region,site,plot\nAlps,Up,1\nAlps,Down,1\nJura,Up,1\nJura,Up,2", ["Up_1", "Down_1", "Up_1", "Up_2"]),
    ],
)
def test_a_plot_is_named_by_each_column_that_tells_two_apart(apply, sheet, plots):
    lines = [f"{file},{line}" for file, line in zip(["file", *"abcd"], sheet.splitlines(), strict=True)]
    assert [photo.plot for photo in apply("\n".join(lines), *(f"{file}.jpg" for file in "abcd"))] == plots


def test_photos_named_or_foldered_by_nested_plots(apply):
    plots = {"T1-2.jpg": "T1_2", "T2/1.jpg": "T2_1", "T2/2/IMG_1.jpg": "T2_2", "1.jpg": None}
    photos = apply("transect,quadrat\nT1,1\nT1,2\nT2,1\nT2,2", *plots)
    assert ([photo.plot for photo in photos], apply.without_photo) == (list(plots.values()), ["T1_1"])
    assert photos[0].sheet_columns == {"transect": "T1", "quadrat": "2"}
    photos = apply("plot,quadrat\nM,1\nM,2\nN,1\nN,2", "M.jpg", "N/1.jpg", "N_2.jpg")
    assert [photo.plot for photo in photos] == ["M", "N_1", "N_2"]


@pytest.mark.parametrize("heading", ["Treatment", "Season", "Year"])
def test_an_unread_column_that_divides_the_plots_is_named(apply, heading):
    rows, files = "a,1,1\nb,1,2\nc,2,1\nd,2,2", [f"{file}.jpg" for file in "abcd"]
    with pytest.raises(RetrievalError, match=f"'1' and with '2' under '{heading}'"):
        apply(f"file,plot,{heading}\n{rows}", *files)
    assert [photo.plot for photo in apply(f"file,plot,{heading} note\n{rows}", *files)] == list("1122")


@pytest.mark.parametrize(
    ("headings", "cells", "position"),
    [
        # On its central meridian, a UTM zone is 0.9996 of the arc from the equator, which to 45 degrees is 4,984,944 m.
        ("Easting,Northing,CRS", "500000,4982950.4,EPSG:32632", (45, 9)),
        ("epsg,N (m),E (m)", '32632.0,"4 982 950,4",500 000', (45, 9)),
        ("x,y,Coordinate system", "500000,4982950.4,UTM 32T", (45, 9)),
        ("x (UTM 19 south),y", "500000,5017049.6", (-45, -69)),
        ("POINT_X (EPSG:2154),POINT_Y (EPSG:2154)", "700000,6600000", (46.5, 3)),  # Lambert-93's origin
        ("x,y,crs", "6.401,45.035,4326", (45.035, 6.401)),
        ("lat,lon,crs", "45.035,6.401,WGS84", (45.035, 6.401)),
    ],
)
def test_a_position_on_a_named_grid(apply, headings, cells, position):
    photo = apply(f"file,{headings}\nq,{cells}")
    assert (photo.latitude, photo.longitude) == pytest.approx(position, abs=1e-5)
    assert (photo.sheet_columns, photo.position_source) == ({}, "sheet")


def test_a_blank_position_on_a_grid_stays_blank(apply):
    photos = apply("file,x,y,crs\np,400000,300000,27700\nq,,,\nr,400000,300000,", "p.jpg", "q.jpg", "r.jpg")
    for photo in photos:
        photo.read_from(PhotoFacts("", "", Upright(1, 1, 1), Capture(None, 45.0, 6.0)))
    assert [photo.latitude for photo in photos] == [pytest.approx(52.6, abs=0.01), None, photos[0].latitude]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("4982950,500000,32632", "far outside the area of WGS 84 / UTM zone 32N"),
        ("500000,4982950,99999", "not a coordinate system"),
        ("500000,4982950,5714", "EPSG:5714"),
        ("500000,4982950,UTM", "names no coordinate system"),
        ("500000,4000000,UTM 33S", "may mean south"),
        ("500000,,32632", "give the easting, the northing"),
        ('"500,000",4982950,32632', "thousands"),
    ],
)
def test_an_unclear_position_on_a_grid(apply, cells, cause):
    with pytest.raises(RetrievalError, match=f"line 2: .*{cause}"):
        apply(f"file,x,y,crs\nq,{cells}")


@pytest.mark.parametrize("cell", ["#DIV/0!", "Err:502", "ca. 10"])
def test_a_corner_that_is_no_number(apply, cell):
    for sheet in (
        f"x1,y1,x2,y2,x3,y3,x4,y4\nq,{cell},20,410,30,400,330,20,320",
        f"frame\nq,{cell} 20 410 30 400 330 20 320",
    ):
        with pytest.raises(RetrievalError, match=r"line 2: .* is not a number of pixels"):
            apply(f"file,{sheet}")


def test_the_sheet_says_what_it_read(apply, caplog):
    caplog.set_level("INFO")
    apply("Photo,Site,Quadrat,Observer\nq,Fen,1,AB")
    assert "read Photo as file, Site as site, Quadrat as quadrat, Observer as text." in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "file,plot,latitude,longitude\nDCIM/q.jpg,A,47.0,9.0",
        "file,plot,latitude,longitude\nE:\\Camera roll\\100CANON\\Q.JPG,A,47.0,9.0",
        "file,plot,easting,northing,crs\nq,A,500000,5205164,EPSG:32632 - WGS 84 / UTM zone 32N",
        "file,plot,x,y,crs\nq,A,500000,5205164,ETRS89 / UTM zone 32N (epsg:25832)",
        "file,plot,gps\nq,A,47.0 9.0 812.0 4.5",
        "file,plot,position\nq,A,Point Z (9 47 812)",
        "ec5_uuid,title,1_Plot,3_Photo,lat_4_Location,long_4_Location,accuracy_4_Location\n1,A,A,q.jpg,47.0,9.0,4",
        "visit-plot,visit-photo,visit-gps-Latitude,visit-gps-Longitude\nA,q.jpg,47.0,9.0",
        "photo,site/plot,_gps_latitude,_gps_longitude,_uuid\nq.jpg,A,47.0,9.0,1",
    ],
)
def test_the_sheets_of_cameras_maps_and_field_apps(apply, text):
    photo = apply(text)
    assert (photo.plot, photo.latitude, photo.longitude) == ("A", pytest.approx(47, abs=1e-4), pytest.approx(9))


def test_only_a_forms_headings_are_unwrapped(apply):
    assert apply("ec5_uuid,1_Photo,2_Treatment\n1,q,mown").sheet_columns == {"ec5_uuid": "1", "Treatment": "mown"}
    photo = apply("file,end-date,leaf-area\nq,2024-06-30,3")
    assert (photo.date, photo.area) == (None, None)


@pytest.mark.parametrize("rows", ["2024/q.jpg,A", "DCIM/q.jpg,A\nBackup/q.jpg,B"])
def test_a_folder_that_may_be_another_photos_is_named_as_the_cause(apply, rows):
    with pytest.raises(RetrievalError, match=r"line 2: '\w+/q.jpg' has the name of .*2025.q.jpg, but another folder"):
        apply(f"file,plot\n{rows}", "2025/q.jpg")


@pytest.mark.parametrize("dates", [("14/06/2024", "6/20/2025"), ("06-14-2024", "20-06-2025")])
def test_dates_in_two_orders_are_read_while_each_is_clear(apply, dates):
    text = "file,date\np,{}\nq,{}".format(*dates)
    assert [photo.date for photo in apply(text, "p.jpg", "q.jpg")] == ["2024-06-14", "2025-06-20"]
    with pytest.raises(RetrievalError, match=r"line 4: .* has both") as raised:
        apply(f"{text}\nr,01/02/2025", "p.jpg", "q.jpg")
    assert all(words in str(raised.value) for words in (*dates, "line 2", "line 3"))


@pytest.mark.parametrize(
    ("earlier", "later", "kept"),
    [
        ("chamber,soil_type", "Chamber,Soil type", "chamber,soil_type"),
        ("height (cm),N+", "Height (mm),N-", "Height (mm),N-"),
        ("N,n", "n,note", "n,note"),
    ],
)
@pytest.mark.parametrize("together", [True, False])
def test_a_heading_keeps_its_first_spelling_in_later_sheets(tmp_path, earlier, later, kept, together):
    photos = [Photo(quadrat_id=name, path=str(tmp_path / f"{name}.jpg")) for name in "ab"]
    sheets = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for sheet, headings in zip(sheets, (earlier, later), strict=True):
        sheet.write_text(f"file,{headings}\n{sheet.stem}.jpg,1,2\n")
    apply_plot_sheets(sheets if together else sheets[:1], photos)
    if not together:
        apply_plot_sheets(sheets[1:], photos, are_all_sheets=False)
    assert [list(photo.sheet_columns) for photo in photos] == [earlier.split(","), kept.split(",")]
    assert list(photos[1].sheet_columns.values()) == ["1", "2"]


def test_a_heading_can_be_corrected_in_the_only_sheet(apply, tmp_path):
    photo = apply("file,chamber\nq,1")
    (tmp_path / "sheet.csv").write_text("file,Chamber\nq,1")
    apply_plot_sheets([tmp_path / "sheet.csv"], [photo])
    assert photo.sheet_columns == {"Chamber": "1"}
