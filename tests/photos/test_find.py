import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import IFD, Base

from retrieval import RetrievalError
from retrieval.photos.archives import list_members
from retrieval.photos.matching import PhotoFinder, find_photos, quadrat_ids
from tests.support import GENTIAN, POA, POPPY, plot_image, save

PHOTO, OTHER = plot_image(POA, POPPY, size=(96, 64)), plot_image(POA, GENTIAN, size=(96, 64))
FILES = ["a.jpg", "A.NEF", "a.mov", "b.HIF", "c.PEF", "d.x3f", "e.jxl", "notes.txt"]
UNREAD = {
    "c.PEF": "camera RAW files are not read; export it as JPEG",
    "d.x3f": "camera RAW files are not read; export it as JPEG",
    "e.jxl": "JXL files are not read; export it as JPEG",
}


def names(*sources):
    paths = find_photos(sources, skipped := [])
    return [path.name for path in paths], {Path(item.path).name: item.reason for item in skipped}


def taken_at(time):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"2023:05:17 {time}"
    return exif.tobytes()


def test_pictures_that_are_not_read_are_listed_unless_a_twin_is(tmp_path):
    (folder := tmp_path / "plots").mkdir()
    with zipfile.ZipFile(tmp_path / "plots.zip", "w") as archive:
        for name in FILES:
            (folder / name).write_text("?")
            archive.writestr(f"plots/{name}", "?")
    assert names(folder) == (["a.jpg", "b.HIF"], UNREAD)
    assert names(folder / "a.jpg", folder / "A.NEF", folder / "c.PEF") == (["a.jpg"], {"c.PEF": UNREAD["c.PEF"]})
    members = list(list_members(tmp_path / "plots.zip", skipped := []))
    assert [member.name for member in members] == ["plots/a.jpg", "plots/b.HIF"]
    assert {Path(item.path).name: item.reason for item in skipped} == UNREAD


@pytest.mark.parametrize("options", [{}, {"exif": taken_at("10:00:00")}], ids=["by pixels", "by time"])
def test_a_shot_saved_as_heic_and_jpeg_is_one_photo(tmp_path, options):
    heic = save(PHOTO, tmp_path / "IMG_7.HEIC", **options)
    jpeg = save(PHOTO, tmp_path / "IMG_7.jpg", **options)
    assert names(tmp_path) == names(heic, jpeg) == (["IMG_7.jpg"], {})
    assert quadrat_ids(find_photos([tmp_path], [])) == ["IMG_7"]
    assert PhotoFinder([str(jpeg)]).find("IMG_7.HEIC", "sheet") == str(jpeg)


def test_two_shots_with_one_name_stay_two_and_the_advice_can_be_followed(tmp_path):
    paths = [str(save(PHOTO, tmp_path / "1.heic")), str(save(OTHER, tmp_path / "1.jpg"))]
    save(PHOTO, tmp_path / "2.heic", exif=taken_at("10:00:00"))
    save(PHOTO, tmp_path / "2.jpg", exif=taken_at("10:00:09"))
    save(PHOTO, tmp_path / "3.heic")
    (tmp_path / "3.jpg").write_bytes(b"")
    assert names(tmp_path)[0] == ["1.heic", "1.jpg", "2.heic", "2.jpg", "3.heic", "3.jpg"]
    with pytest.raises(RetrievalError, match="Give its ending too"):
        PhotoFinder(paths).find("1", "sheet")
    assert PhotoFinder(paths).find("1.heic", "sheet") == paths[0]


@pytest.mark.parametrize(
    ("jpeg", "raw"), [("PXL_1.RAW-01.MP.COVER.jpg", "PXL_1.RAW-02.ORIGINAL.dng"), ("DSC_1.NEF.jpg", "DSC_1.NEF")]
)
def test_a_raw_twin_under_a_longer_name(tmp_path, jpeg, raw):
    save(PHOTO, tmp_path / jpeg)
    (tmp_path / raw).write_text("?")
    assert names(tmp_path) == ([jpeg], {})


@pytest.mark.parametrize("copy", ["IMG_0007-edited.jpg", "IMG_E0007.JPG", "IMG_0007-Edit-2.png", "IMG_0007~2.jpg"])
def test_an_edited_copy_is_no_second_quadrat(tmp_path, caplog, copy):
    save(PHOTO, tmp_path / "IMG_0007.jpg", exif=taken_at("10:00:00"))
    edited = save(PHOTO.point(lambda value: value + 20), tmp_path / copy, exif=taken_at("10:00:00"))
    assert names(tmp_path) == (["IMG_0007.jpg"], {})
    assert copy in caplog.text
    assert names(edited)[0] == [copy]
    save(OTHER, edited, exif=taken_at("10:05:00"))
    assert len(names(tmp_path)[0]) == 2


def geotiff(path, pixel, origin, model, code):
    keys = (1, 1, 0, 2, 1024, 0, 1, model, 2048 if model == 2 else 3072, 0, 1, code)
    tags = [(33550, "d", 3, (pixel, pixel, 0)), (33922, "d", 6, (0, 0, 0, *origin, 0)), (34735, "H", 12, keys)]
    tifffile.imwrite(path, np.zeros((100, 100, 3), np.uint8), extratags=tags)


@pytest.mark.parametrize(
    ("small", "large", "place", "area"),
    [
        (0.05, 0.1, ((500_000, 5_000_000), 1, 32632), 100),
        (0.15, 1, ((6_500_000, 1_900_000), 1, 2229), 929),  # feet
        (0.09, 0.2, ((0, 8_399_738), 1, 3857), 100),  # at 60 degrees, Web Mercator doubles each length
        (5e-7, 1e-6, ((10, 60), 2, 4326), 62),
    ],
)
def test_a_georeferenced_image_of_a_field_is_no_quadrat(tmp_path, small, large, place, area):
    geotiff(tmp_path / "plot.tif", small, *place)
    geotiff(tmp_path / "field.tif", large, *place)
    read, refused = names(tmp_path)
    assert read == ["plot.tif"]
    assert f"image of {area} square metres" in refused["field.tif"]
    with pytest.raises(RetrievalError, match="cut out the plots"):
        names(tmp_path / "field.tif")


def test_a_world_file_georeferences_a_jpeg(tmp_path):
    for name, pixel in {"plot": 0.01, "field": 0.5, "odd": "wide"}.items():
        save(PHOTO, tmp_path / f"{name}.jpg")
        (tmp_path / f"{name}.jgw").write_text(f"{pixel}\n0\n0\n-{pixel}\n500000\n5000000\n")
    read, refused = names(tmp_path)
    assert read == ["odd.jpg", "plot.jpg"]
    assert "1,536 square metres" in refused["field.jpg"]
