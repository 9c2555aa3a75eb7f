"""Two reviewers on two copies do anything in any order, and are killed at any write, and have clocks that differ."""

import os
import shutil
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace
from unittest.mock import patch

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from retrieval import Index, Project, RetrievalError, Survey
from retrieval.base import files
from retrieval.decisions import file as decisions
from retrieval.survey.records import photo_cover
from tests.project.meadow import LEFT_HALF, PHOTOS, QUARTERS, make_meadow
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, plot_image, save

sides, photos = st.sampled_from("AB"), st.sampled_from(list(PHOTOS))
names = st.sampled_from([POA, POPPY, GENTIAN, CALTHA, VIOLA])
new_names = st.sampled_from([POA, GENTIAN, "Nova prima", "Nova secunda"])
actions = st.one_of(
    st.tuples(st.sampled_from(["accept", "reject"]), photos, names),
    st.tuples(st.just("correct"), photos, names, names),
    st.tuples(st.just("set_cover"), photos, names, st.sampled_from([5, 50, None])),
    st.tuples(st.just("set_frame"), photos, st.sampled_from([LEFT_HALF, None])),
    st.tuples(st.just("mark"), photos, st.sampled_from(QUARTERS), names),
    st.tuples(st.just("finish"), photos),
    st.tuples(st.just("merge"), names, new_names),
    st.tuples(st.sampled_from(["remove", "restore_species"]), names),
    st.tuples(st.sampled_from(["undo", "redo", "rescore"])),
)


class Killed(BaseException):
    pass


def figures(review):
    """A name counts as its cover, since renames and merges change it."""
    return review.cover and review.cover.total_cover, round(sum(one.percent for one in photo_cover(review).values()), 1)


def results(survey):
    return [(photo.findings, photo.off_list, photo.cover) for photo in survey.plots]


class Season(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(mkdtemp(dir=".")).resolve()
        self.projects, self.checked, self.skew = {}, {}, {"A": 0, "B": 0}
        for side in "AB":
            shutil.copytree("meadow", self.root / side)
            self.reopen(side)
        self.acknowledged = {"A": set(), "B": set()}  # steps
        self.finished = {"A": {}, "B": {}}  # each photo's figures, with the steps that had been taken on it

    def reopen(self, side):
        self.projects[side] = Project.open(self.root / side / "survey.json", side)

    def steps(self, side):
        """As a program that has just started reads them. The file also keeps those on a colleague's photos."""
        log = Survey.load(self.root / side / "survey.json").decisions.log
        return {entry.step for entries in log.by_photo.values() for entry in entries}

    def attempt(self, side, action, *arguments):
        before = self.steps(side)
        project = self.projects[side]
        methods = {
            "merge": partial(project.rename, merge=True, force=True),
            "remove": partial(project.remove_species, force=True),
        }
        try:
            with patch.object(decisions, "time", SimpleNamespace(time_ns=lambda: time.time_ns() + self.skew[side])):
                (methods.get(action) or getattr(project, action))(*arguments)
        except RetrievalError:
            assert self.steps(side) == before
            return False
        new = self.steps(side) - before
        assert len(new) == (action != "rescore")
        self.acknowledged[side] |= new
        return True

    @rule(side=sides, action=actions)
    def act(self, side, action):
        if self.attempt(side, *action) and action[0] in ("accept", "reject"):
            review = self.projects[side].review(action[1])
            present = {item.taxon.key for item in review.items if item.is_present}
            assert (review.taxonomy.key(action[2]) in present) == (action[0] == "accept")

    @rule(side=sides, id=photos, box=st.sampled_from(QUARTERS), name=names)
    def mark(self, side, id, box, name):
        self.attempt(side, "mark", id, box, name)

    @rule(side=sides, id=photos)
    def finish(self, side, id):
        self.attempt(side, "finish", id)

    @rule(side=sides, id=photos)
    def unmark(self, side, id):
        for mark in self.projects[side].marks(id)[:1]:
            self.attempt(side, "unmark", id, mark.hash)

    @rule(side=sides, action=actions, writes=st.integers(0, 7))
    def kill(self, side, action, writes):
        done = Counter()

        def dying(real):
            def write(*arguments):
                done["writes"] += 1
                if done["writes"] > writes:
                    raise Killed
                return real(*arguments)

            return write

        with ExitStack() as stack, suppress(Killed):
            for module, name in ((files, "_replace"), (decisions, "new_version")):
                stack.enter_context(patch.object(module, name, dying(getattr(module, name))))
            self.attempt(side, *action)
            self.projects[side].rescore()
        self.reopen(side)

    @rule(side=sides, old=names, new=new_names)
    def rename_in_the_index_itself(self, side, old, new):
        with suppress(RetrievalError):
            Index.open(self.root / side / "index").rename(old, new, merge=True)

    @rule(side=sides, listed=st.lists(names, max_size=3))
    def list_blind(self, side, listed):
        project = self.projects[side]
        project.rescore()
        before = results(Survey.load(project.files.path))
        self.attempt(side, "draw_sample", 1)
        for id in [photo.quadrat_id for photo in project.survey.plots]:
            if project.review(id).is_hidden:
                assert self.attempt(side, "list_blind", id, listed)
        project.rescore()
        assert results(project.survey) == before

    @rule(side=sides, days=st.sampled_from([-400, 400]))
    def set_the_clock_wrong(self, side, days):
        self.skew[side] = days * 86_400 * 10**9

    @rule(side=sides, old=names, new=new_names, is_undone=st.booleans())
    def merge(self, side, old, new, is_undone):
        if self.attempt(side, "merge", old, new) and is_undone:
            assert self.attempt(side, "undo")

    @rule(side=sides, name=names)
    def remove(self, side, name):
        self.attempt(side, "remove", name)

    @rule(side=sides)
    def add_a_season(self, side):
        folder = Path(mkdtemp(dir=self.root / side / "photos"))
        seed = len(self.projects[side].survey.plots)
        save(plot_image(GENTIAN, POPPY, seed=seed, size=(160, 128)), folder / f"later-{seed}.jpg")
        assert self.projects[side].add_season(folder) == [f"later-{seed}"]

    @rule(side=sides, share=st.floats(0.05, 0.99))
    def sync_half_a_file(self, side, share):
        theirs = self.root / ("B" if side == "A" else "A") / decisions.FILE_NAME
        if theirs.exists():
            before, content = self.steps(side), theirs.read_bytes()
            half = self.root / side / "review-decisions (conflicted copy).sqlite"
            half.write_bytes(content[: int(share * len(content))])
            self.reopen(side)
            half.unlink()
            assert self.steps(side) == before

    @rule(first=sides)
    def combine(self, first):
        second = "B" if first == "A" else "A"
        for side, other in ((first, second), (second, first), (first, second)):
            taken = self.projects[side].combine(self.root / other, force=True)
            self.acknowledged[side] |= self.acknowledged[other]
        assert not taken.steps
        said = [
            [
                (review.verdicts, review.typed_cover, review.marks, review.frame, review.conflicts)
                for review in map(project.review, PHOTOS)
            ]
            for project in self.projects.values()
        ]
        assert said[0] == said[1]

    @invariant()
    def nothing_acknowledged_is_lost(self):
        for side in "AB":
            assert self.acknowledged[side] <= self.steps(side)

    @invariant()
    def what_is_derived_follows_the_record(self):
        for side, project in self.projects.items():
            folder, state = self.root / side, self.state(side)
            if state == self.checked.get(side):
                continue
            fresh = Project.open(shutil.copytree(folder, Path(mkdtemp(dir=self.root), "copy")) / "survey.json")
            index, key = fresh.index(), fresh.review("a").taxonomy.key
            marks, snapshot = [mark for id in PHOTOS for mark in fresh.review(id).marks], index.search_index.snapshot
            wanted = {(mark.hash, key(mark.name)) for mark in marks if not snapshot.is_shelved(mark.hash, mark.name)}
            codes = {one.code: one.name for one in index.species()}
            assert {(one.hash, key(codes[one.species])) for one in index.search_index.marks} == wanted
            assert [fresh.review(id).verdicts for id in PHOTOS] == [project.review(id).verdicts for id in PHOTOS]
            fresh.rescore()
            copy = fresh.files.path.parent
            queried = index.query(copy / "photos", plots=copy / "sheet.csv", out=copy / "another.json")
            assert results(Survey.load(fresh.files.path)) == results(queried)
            self.check_finished(side, fresh)
            self.checked[side] = state

    def state(self, side):
        return self.steps(side), [
            (self.root / side / name).stat().st_mtime_ns for name in ("survey.json", "index/manifest.json")
        ]

    def check_finished(self, side, rescored):
        """Only a decision on the photo itself may move its figures."""
        for id in PHOTOS:
            if (review := self.projects[side].review(id)).finished:
                entries = self.projects[side].files.reviews.log.of(review.latest)
                steps = {entry.step for entry in entries if entry.decision.kind != "frame"}
                assert figures(rescored.review(id)) == figures(review)
                # A merge may bring back the area of a rejected double.
                merged = frozenset(review.taxonomy.renames.items())
                assert self.finished[side].setdefault((id, frozenset(steps), merged), figures(review)) == figures(
                    review
                )


def test_any_season_of_two_reviewers(tmp_path):
    make_meadow(tmp_path)
    examples = int(os.environ.get("RETRIEVAL_TEST_SEASONS", "6"))
    chosen = settings(max_examples=examples, stateful_step_count=14, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(Season, settings=chosen)
