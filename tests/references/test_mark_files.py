import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from retrieval import Index, RetrievalError
from retrieval.references.mark_files import read_marks
from tests.support import POA, POPPY, plot_image, save

BOX, POINT = (100, 30, 300, 150), (300, 60, 300, 60)
# A square of 5 pixels at the top left and the last pixel, as pycocotools packs them.
PACKED_CORNER = "05i00000000iP1L"


@pytest.fixture(autouse=True)
def photos():
    save(plot_image(POA, POPPY, size=(400, 300)), Path("photos/a.jpg"))
    exif = Image.Exif()
    exif[0x0112] = 8
    save(plot_image(POA, size=(400, 300)), Path("photos/turned.jpg"), exif=exif)


def read(content, name="marks.csv"):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    marks = read_marks(Path(name), [Path("photos")], skipped := [])
    read.skipped = [one.reason for one in skipped]
    return [tuple(map(round, mark.box)) for own in marks.values() for mark in own]


@pytest.mark.parametrize(
    ("headings", "cells", "box"),
    [
        ("x1,y1,x2,y2", "300,30,100,150", BOX),
        ("X,Y,W,H", "100,30,200,120", BOX),
        ("left,top,width,height", "300,150,-200,-120", BOX),
        ("bbox_x,bbox_y,bbox_width,bbox_height,image_width,image_height", "50,15,100,60,200,150", BOX),
        ("width,height,xmin,ymin,xmax,ymax", "800,600,200,60,600,300", BOX),
        ("xmin,ymin,xmax,ymax,width,height", "100,30,300,150,200,120", BOX),
        ("x_center,y_center,width,height", "0.5,0.3,0.5,0.4", BOX),
        ("x,y,width,height,original_width,original_height", "25,10,50,40,400,300", BOX),
        ("x (%),y (%)", "75,20", POINT),
        ("x,y", "75%,20 %", POINT),
        ("x,y", "0.75,0.2", POINT),
        ("row,col", "60,300", POINT),
        ("x (px),y (px)", "75.4,20", (75, 20, 75, 20)),
    ],
)
def test_the_headings_and_units_of_labelling_tools(headings, cells, box):
    assert read(f"filename,class,{headings}\na.jpg,{POA},{cells}") == [box]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("x,y\nturned,A b,50,50\nturned,A b,305,50\na,A b,150,150", "before its EXIF orientation"),
        ("x,y,image width,image height\nturned,A b,150,50,400,300", "before its EXIF orientation"),
        ("x,y,image width,image height\na,A b,150,50,400,400", "another shape"),
        ("left,top,right,bottom\na,A b,0,0,90,90\na,A b,300,0,800,90\na,A b,0,200,90,600", "another size"),
        ("x,y,w,h\na,A b,0.5,0.5,0.2,0.2", "centre or its corner"),
        ("x,y,radius\na,A b,150,150,40", "'radius' may give the marks a shape"),
        ("x,y,width\na,A b,150,150,40", "'width' may give the marks a shape"),
        ("x,y\n" + "".join(f"a,A b,{n},{n}\n" for n in range(10, 100, 15)), "percent or pixels"),
        ("x,y\na,#REF!,150,150", "spreadsheet's error"),
    ],
)
def test_marks_that_would_land_in_the_wrong_place_are_refused(table, cause):
    with pytest.raises(RetrievalError, match=cause):
        read(f"file,species,{table}")


def test_labels_and_turns_are_read_as_those_of_points_are():
    rows = ["turned.jpg,60,300,Bare_soil,ann", "turned.jpg,9,9,Review,ann", f"turned.jpg,99,99,{POA},robot"]
    Path("marks.csv").write_text("\n".join(["Name,Row,Column,Label,Annotator", *rows]))
    [[mark]] = read_marks(Path("marks.csv"), [Path("photos")], skipped := []).values()
    assert mark[:3] == ((60, 100, 60, 100), "Bare soil", True) and len(skipped) == 2
    [[mark]] = read_marks(Path("marks.csv"), [Path("photos")], [], species=["bare soil"]).values()
    assert not mark.background


def test_no_box_is_cut_in_silence(caplog):
    rows = "a,A b,300,0,404,90,0\na,A b,300,0,800,90,0\na,A b,0,0,90,90,30"
    assert read(f"file,species,left,top,right,bottom,rotation\n{rows}") == [(300, 0, 404, 90)]
    assert "cut off at their photo's edge: 1, such as marks.csv, line 2" in caplog.text
    assert [reason[:20] for reason in read.skipped] == ["a turned box is not ", "the box reaches far "]


def coco(*annotations):
    return {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 800, "height": 600}],
        "categories": [{"id": 0, "name": POA}],
        "annotations": [{"image_id": 7, "category_id": 0} | one for one in annotations],
    }


def labelme(*shapes, path="..\\photos\\a.jpg"):
    listed = [{"label": POPPY, "shape_type": kind, "points": points} for kind, points in shapes]
    return {"shapes": listed, "imagePath": path, "imageWidth": 400, "imageHeight": 300, "imageData": None}


def test_coco():
    outline = {"bbox": [200, 60, 400, 240], "segmentation": [[200, 60, 600, 60, 600, 300, 300, 300]]}
    assert read(coco({"bbox": [200, 60, 400, 240], "segmentation": []}, outline, {}), "m.json") == [BOX] * 2
    assert len(read.skipped) == 1


def test_a_coco_mask_is_its_box_only_if_it_fills_that():
    def masked(counts, size=(600, 800)):
        return {"bbox": [0, 0, 800, 600], "segmentation": {"counts": counts, "size": size}}

    def runs(mask):
        changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
        return np.diff([0, *changes, mask.size]).tolist()

    filled = np.zeros((600, 800), bool)
    filled[60:300, 200:600] = True
    ring = filled.copy()
    ring[80:280, 220:580] = False
    packed = masked(PACKED_CORNER, (30, 40))
    box, (x, y, *same), corner = read(coco(masked(runs(filled)), masked(runs(ring)), packed, masked("abc")), "m.json")
    assert box == BOX and [x, y] == same and ring[2 * y, 2 * x]
    assert corner == (20, 20, 20, 20) and read.skipped == ["its mask is empty or damaged"]


def test_labelme():
    runner = [[0, 0], [10, 0], [200, 190], [200, 200], [190, 200], [0, 10]]
    shapes = [("rectangle", [[300, 150], [100, 30]]), ("point", [[300, 60]]), ("circle", [[50, 50], [80, 90]])]
    found = read(labelme(*shapes, ("polygon", runner), ("line", [[0, 0], [90, 90]])), "m.json")
    assert found == [BOX, POINT, (0, 0, 100, 100), (100, 100, 100, 100)]
    assert read.skipped == ["only boxes, points, circles and outlines are read"]


def test_a_folder_of_labelme_files_builds_an_index(run):
    Path("photos/a.json").write_text(json.dumps(labelme(("point", [[300, 60]]), path="a.jpg")))
    run("build-index", "--marks", "photos", "--model", "colours")
    assert [mark.box for mark in Index.open().marks_on("photos/a.jpg")] == [POINT]


@pytest.mark.parametrize(
    "content", ["", "[]", "{", {"images": []}, coco({"bbox": [1, 2]}), coco({"category_id": 3}), labelme(("point", []))]
)
def test_other_json_is_refused(content):
    with pytest.raises(RetrievalError, match=r"m\.json"):
        read(content, "m.json")
