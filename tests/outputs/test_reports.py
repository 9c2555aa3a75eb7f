import base64
import io
import re
import shutil
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from retrieval import evaluate
from retrieval.evaluation.label_sources import read_predictions
from retrieval.outputs.submissions import quadrat_submission
from tests.support import CALTHA, POA, POPPY, add_photos, build, make_references, patch_of, plot_image, save


def pictures(path):
    return [base64.b64decode(data) for data in re.findall(r"base64,([\w+/=]+)", Path(path).read_text())]


def test_the_report_stands_alone_and_keeps_no_position(index, run, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (43, 30, 0), 3: "E", 4: (3, 15, 0)})
    save(plot_image(CALTHA), tmp_path / "p.jpg", exif=exif, comment=b"secret place")
    index.add(save(patch_of(CALTHA), tmp_path / "r.jpg", exif=exif), species=CALTHA)
    assert '"latitude":43.5' in run("query", "p.jpg", "--report", "r.html", "--format", "json").stdout
    page = re.sub(r"base64,[\w+/=]+", "", Path("r.html").read_text())
    assert not re.search(r"<script|https?:|43\.5", page) and str(tmp_path) not in page
    photos = [data for data in pictures("r.html") if b"<svg" not in data]
    assert len(photos) == 4 and not any(b"secret" in data or b"43.5" in data for data in pictures("r.html"))
    assert not any(Image.open(io.BytesIO(data)).getexif() for data in photos)


def test_a_reference_that_has_moved_shows_its_name_and_credit(tmp_path, plot, run):
    photo = add_photos(tmp_path / "refs", POA, 1)[0]
    Path("t.csv").write_text(f"file,species,author,license\n{photo.name},{POA},A photographer,CC-BY\n")
    build("refs", None, metadata="t.csv")
    shutil.rmtree("refs")
    run("query", plot, "--report", "r.html")
    assert re.search(rf'gone">{photo.name}<.*A photographer, CC-BY', Path("r.html").read_text(), re.S)


def test_names_stay_text(index, plot, run):
    index.rename(POA, "=1+1")
    index.rename(POPPY, "<script>alert(1)</script>")
    run("query", plot, "--out", "s.csv", "--report", "r.html")
    assert ",'=1+1," in Path("s.csv").read_text()
    assert "<script" not in Path("r.html").read_text() and "&lt;script&gt;" in Path("r.html").read_text()
    Path("t.csv").write_text("quadrat_id,species\none,=1+1\none,<script>alert(1)</script>\n")
    assert evaluate("s.csv", "t.csv")["f1_by_plot"] == 1


@pytest.mark.parametrize(
    ("year", "content"),
    [
        (2024, b"plot_id;species_ids\nb-1;[20, 10]\na;[]\n"),
        (2025, b'"quadrat_id","species_ids"\r\n"b-1","[20, 10]"\r\n"a","[]"\r\n'),
    ],
)
def test_submissions_are_written_back_to_the_same_bytes(tmp_path, year, content):
    (tmp_path / "s.csv").write_bytes(content)
    items = read_predictions(tmp_path / "s.csv").items
    assert quadrat_submission({plot: [label.id for label in labels] for plot, labels in items.items()}, year) == content


def test_audit_finds_each_kind_of_fault(tmp_path, run):
    references = make_references(tmp_path / "refs", count=6)
    save(patch_of(POPPY, 70), references / POA / "wrong.jpg")
    add_photos(references / CALTHA, CALTHA, 1)
    save(Image.open(references / POA / "1000-0.jpg"), references / POA / "again.png")
    for seed in range(5):
        save(patch_of(POPPY, 80 + seed), references / "Papaver dubium" / f"{seed}.jpg")
    found = build(references, None).audit()
    assert (found.doubtful_labels[0].photo.name, found.doubtful_labels[0].suggested[:7]) == ("wrong.jpg", "Papaver")
    assert {found.near_duplicates[0].photo.name, found.near_duplicates[0].twin.name} == {"1000-0.jpg", "again.png"}
    assert [thin.species for thin in found.few_photos] == [CALTHA]
    assert set(found.confused_pairs[0].species) == {POPPY, "Papaver dubium"}
    assert "wrong.jpg" in run("audit").stdout and pictures("audit.html")
