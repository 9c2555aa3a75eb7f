import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from retrieval import Survey
from retrieval.decisions.rows import decision_of, value_of

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_every_row_of_the_last_release_is_read_with_all_that_it_holds():
    with closing(sqlite3.connect(shutil.copy(FIXTURES / "0.4/review-decisions.sqlite", "copy.sqlite"))) as database:
        rows = database.execute("SELECT * FROM decisions").fetchall()
    assert len({row[6] for row in rows}) >= 9
    for kind, *texts, value in (row[6:] for row in rows):
        stored, written = json.loads(value), value_of(decision_of(kind, texts, json.loads(value)))
        assert {key: item for key, item in stored.items() if item} == {
            key: item for key, item in written.items() if item
        }


@pytest.mark.parametrize(
    ("kind", "value"), [("reference", {"box": [1, 2]}), ("listed", {}), ("drawn", {}), ("frame", []), ("later", {})]
)
def test_a_row_that_is_no_decision_of_its_kind_is_refused(kind, value):
    with pytest.raises(ValueError, match=r"validation error|no decision"):
        decision_of(kind, [""] * 8, value)


def test_an_upgrade_gives_a_draft_the_step_that_version_0_4_gave_it():
    log = Survey.load(shutil.copytree(FIXTURES / "0.3", "old") + "/survey.json").decisions.log
    steps = [entry.step for entries in log.by_photo.values() for entry in entries if entry.decision.kind == "noted"]
    assert steps == ["61204d4954bcb9e0f2b4e05a"]
