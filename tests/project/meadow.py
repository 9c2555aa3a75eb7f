"""A small project that is scored by the default path, with patches and a map."""

import struct
from pathlib import Path

from PIL import Image

from retrieval import export
from tests.support import CALTHA, GENTIAN, POA, POPPY, build, make_references, plot_image, rows_of, save

# The index lacks the yellow Caltha. Photos a and b are one visit.
PHOTOS = {"a": [POA, POPPY, GENTIAN, CALTHA], "b": [CALTHA, POA], "c": [POPPY], "d": [POA, GENTIAN]}
SHEET = "file,plot,date\na,North,2025-06-30\nb,North,2025-06-30\nc,South,2025-06-30\nd,East,2025-06-30\n"
QUARTERS = (8, 8, 72, 56), (88, 8, 152, 56), (8, 72, 72, 120), (88, 72, 152, 120)
YELLOW = QUARTERS[3]  # in photo a
LEFT_HALF = (0, 0), (78, 0), (78, 128), (0, 128)


def make_meadow(parent):
    folder = parent / "meadow"
    index = build(make_references(folder / "references"), folder / "index")
    for seed, (name, plants) in enumerate(PHOTOS.items()):
        (exif := Image.Exif())[274] = 1
        save(plot_image(*plants, seed=101 + seed, size=(160, 128)), folder / "photos" / f"{name}.jpg", exif=exif)
    (folder / "sheet.csv").write_text(SHEET)
    index.query(folder / "photos", plots=folder / "sheet.csv", out=folder / "survey.json")


def turn(photo, code):
    """Change nothing but the orientation tag."""
    tag, content = struct.pack(">HHI", 274, 3, 1), photo.read_bytes()
    at = content.index(tag) + len(tag)
    photo.write_bytes(content[:at] + struct.pack(">H", code) + content[at + 2 :])


def exported(folder="meadow", column="cover", **options):
    export(Path(folder, "survey.json"), "records.csv", **{"by": "photo", "force": True} | options)
    return {(row["quadrat_id"], row["species"]): row[column] for row in rows_of(Path("records.csv")) if row["species"]}


def of_photo(id, folder="meadow", column="cover"):
    return {name: value for (photo, name), value in exported(folder, column).items() if photo == id}


def states(project, id):
    return {item.name: item.state for item in project.review(id).items}
