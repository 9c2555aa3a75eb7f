import re
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from retrieval.cli import main
from retrieval.scoring.recipe import shipped_recipes
from scripts.command_reference import command_reference
from tests.checkpoints import CLASSES, write_zenodo_layout
from tests.support import IDS, POA, add_photos, plot_image, rows_of, save

DOCS = Path(__file__).parents[2] / "docs"
OFFICIAL_COLUMNS = (
    "image_name;organ;species_id;obs_id;license;partner;author;altitude;latitude;longitude;gbif_species_id;"
    "species;genus;family;dataset;publisher;references;url;learn_tag;image_backup_url"
)


@pytest.mark.parametrize("arguments", [["--help"], ["info"], ["info", "--json"]])
def test_quick_commands_import_nothing_heavy(index, arguments):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "retrieval", *arguments], capture_output=True, text=True, check=True
    )
    imported = set(re.findall(r"\| +(\w+)$", result.stderr, re.M))
    assert "click" in imported and not imported & {"torch", "numpy", "faiss", "duckdb", "pyarrow", "pydantic"}


def test_the_command_reference_is_up_to_date():
    advice = "run `./run python scripts/command_reference.py`"
    assert (DOCS / "commands.md").read_text("utf-8") == command_reference(), advice


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_an_example(name):
    assert f"retrieval {name}" in main.commands[name].help


def test_help_lists_every_command_once_and_the_main_job_first(run):
    listed = re.findall(r"^  ([a-z][\w-]+)  ", run("--help").stdout, re.M)
    assert listed[:3] == ["build-index", "query", "add"]
    assert sorted(listed) == sorted(main.commands)


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
        return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = [
        (page.name, target, anchor)
        for page in [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md"), *DOCS.parent.glob("[di]*/README.md")]
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        if not (path := page.parent / target if target else page).exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_every_recipe_is_documented():
    assert [name for name in shipped_recipes() if f"`{name}`" not in (DOCS / "recipes.md").read_text()] == []


def test_the_demo_leaves_other_peoples_files_alone(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "holds other files" in run("demo", "--out", ".", status=1).stderr


def test_from_the_official_downloads_to_a_submission(run, tmp_path):
    """Runs the commands of docs/plantclef.md as they stand, on miniatures."""
    rows = [OFFICIAL_COLUMNS]
    for name in CLASSES:
        for split, first in (("train", 0), ("val", 3)):
            for photo in add_photos(tmp_path / "PlantCLEF2024" / split / IDS[name], name, 3, first):
                taxon = f"{name} L.;{name.split()[0]};Family"
                rows.append(
                    f'{photo.name};leaf;{IDS[name]};{first};cc-by-sa;;"A; B";;43.6;3.9;5284517.0;{taxon};;;;;{split};'
                )
    Path("metadata.csv").write_text("\n".join(rows))
    with tarfile.open("train.tar", "w") as archive:
        archive.add("PlantCLEF2024")
    save(plot_image(POA), tmp_path / "quadrats" / "CBN-can-A1-20230705.jpg")
    Path("quadrats.csv").write_text(
        '"quadrat_id";"date"\n"CBN-can-A1-20230705";"2023-07-05"\n"RNNB-4-2-20240118";"2024-01-18"\n'
    )
    Path("truth.csv").write_text(f"quadrat_id,species_id,transect\nCBN-can-A1-20230705,{IDS[POA]},1\n")
    write_zenodo_layout(tmp_path / "pretrained_models")
    commands = re.findall(r"^retrieval (.+)", (DOCS / "plantclef.md").read_text().replace("\\\n", ""), re.M)
    assert len(commands) >= 5
    for command in map(shlex.split, commands):
        smaller = ["--image-size", "56"] if command[0] == "build-index" else []
        run(*command, *smaller, *["--precision", "fp32"] * (command[0] in ("build-index", "query")))
    assert "Photos       9" in run("info", "--index", "index/plantclef").stdout
    first, second = rows_of(Path("submission.csv"))
    assert re.fullmatch(r"\[100\d(, 100\d)*\]", first["species_ids"])
    assert second == {"quadrat_id": "RNNB-4-2-20240118", "species_ids": "[]"}
