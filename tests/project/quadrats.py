"""Two photos of known cover, and their points as other programs write them."""

import shutil
from pathlib import Path

from PIL import Image

from retrieval import Project
from tests import support
from tests.project.trial import SOIL
from tests.support import POA, POPPY, patch_of, plot_image, save

WIDTH, HEIGHT = 256, 192
GRID = [(x, y) for y in range(24, HEIGHT, 48) for x in range(32, WIDTH, 64)]
_STORED = {1: None, 3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90}  # what each tag undoes


def name_at(x, y):
    return "Soil" if y >= 144 else POA if x < 128 else POPPY


def stored_place(x, y, turn):
    return {1: (x, y), 3: (WIDTH - x, HEIGHT - y), 6: (y, WIDTH - x)}[turn]


def queried(index, monkeypatch, folder="photos", turn=1):
    monkeypatch.setitem(support.COLOURS, "soil", SOIL)
    for seed, name in enumerate("ab"):
        image = plot_image(seed=seed, size=(WIDTH, HEIGHT))
        image.paste(patch_of(POA, seed, (128, 144)))
        image.paste(patch_of(POPPY, seed, (128, 144)), (128, 0))
        (exif := Image.Exif())[274] = turn
        save(image.transpose(_STORED[turn]) if _STORED[turn] else image, Path(folder, f"{name}.jpg"), exif=exif)
    index.query("photos", out="survey.json")
    return Project.open("survey.json", "A")


def copied():
    """A colleague's copy of the project as it is now."""
    for folder in ("index", "photos"):
        shutil.copytree(folder, Path("copy", folder))
    shutil.copy("survey.json", "copy")
    return Project.open("copy/survey.json", "B")


def table(header, row, path="points.csv", photos="ab", places=GRID):
    """`row` makes a line from a photo's file, a place and the true name there."""
    lines = (row(f"{photo}.jpg", x, y, name_at(x, y)) for photo in photos for x, y in places)
    Path(path).write_text("\n".join([header, *lines]))
    return path


def plain(labels=None, **options):
    return table(
        "file,x,y,species", lambda file, x, y, name: f"{file},{x},{y},{(labels or {}).get(name, name)}", **options
    )


def cpce(photo, places=GRID, labels=None, border=(WIDTH, HEIGHT), size=(WIDTH, HEIGHT), turn=1, name=None):
    """CPCe counts 15 to a pixel."""
    right, bottom = (15 * side for side in border)
    lines = [f'"C:\\codes.txt","{photo}",{15 * size[0]},{15 * size[1]},9000,9000']
    lines += [f"0,{bottom}", f"{right},{bottom}", f"{right},0", "0,0", str(len(places))]
    lines += [",".join(str(15 * at) for at in stored_place(*place, turn)) for place in places]
    names = [name_at(*place) for place in places]
    lines += [f'"{at}","{(labels or {}).get(name, name)}","Notes",""' for at, name in enumerate(names, 1)]
    Path("cpc").mkdir(exist_ok=True)
    Path("cpc", name or f"{photo[-5]}.cpc").write_text("\r\n".join(lines))
    return "cpc"


def answers(project, photos="ab"):
    return [point for photo in photos for point in project.review(photo).points]


def sampled(project, photos="ab"):
    """The ids of the points that measure."""
    return {point.id for photo in photos for draw in project.review(photo).draws for point in draw.points}


def are_on_their_plants(points):
    return bool(points) and all(point.name == name_at(*point.box[:2]) for point in points)
