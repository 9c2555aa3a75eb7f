"""What people's decisions make of each photo."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from retrieval.decisions.cover_scale import TypedCover
from retrieval.decisions.figures import Figures
from retrieval.decisions.file import Entry, Log
from retrieval.decisions.kinds import (
    AboutMark,
    Decision,
    Framed,
    Marked,
    Presence,
    Reason,
    Rejected,
    StoredBox,
    Verdict,
)
from retrieval.decisions.point_codes import code_meanings, shared_spellings
from retrieval.decisions.points import Draw, Point
from retrieval.decisions.replay import Kind, Replay, Said
from retrieval.decisions.taxonomy import Taxon, Taxonomy
from retrieval.index.marks import MarksByPhoto
from retrieval.index.species import SpeciesTable
from retrieval.results.cover import Cover
from retrieval.results.photo import Finding, Photo
from retrieval.tiling.frame import Corners, contains, corners_of
from retrieval.tiling.layouts import Square


@dataclass(frozen=True)
class Item:
    """One name on one photo: what the machine found, and what a person said of it."""

    taxon: Taxon
    # "pending", "unsure" or "off-list" with no verdict, or else its kind. People disagree about a "disputed" one, and
    # one that is "outside" was seen only outside the frame.
    state: str
    finding: Finding | None
    decision: Verdict | None

    @property
    def name(self) -> str:
        return self.taxon.name

    @property
    def is_present(self) -> bool:
        return self.state in ("pending", "accepted", "added", "disputed")


@dataclass(frozen=True)
class PlacedMark:
    """A mark on a photo as that is turned now."""

    hash: str
    name: str
    box: Square  # a point is a box of no size
    background: bool
    author: str


def placed(marks: MarksByPhoto, species: SpeciesTable, photo: Photo) -> list[PlacedMark]:
    """An index's marks on this photo."""
    return [
        PlacedMark(
            mark.hash,
            mark_species.name,
            photo.upright.box(mark.box, mark.turn),
            mark_species.background,
            mark.author or "",
        )
        for mark in marks.on(photo.identity, photo.hash, Path(photo.path))
        if (mark_species := species[mark.species])
    ]


class WholeList(NamedTuple):
    """All the species that a person found in a photo or visit."""

    names: list[str]
    clock: int


class JudgedTile(NamedTuple):
    """The tile that a person was shown when they accepted or rejected a species."""

    name: str
    box: Square
    is_rejected: bool
    clock: int


class Answer(NamedTuple):
    """What a person said to a question."""

    clock: int
    place: tuple[int, int]
    reason: Reason
    guess: str
    score: float | None
    mark: PlacedMark | None  # as it stands now; None for "can't tell", and where it was removed


class Conflict(NamedTuple):
    """Decisions on one matter that people made apart, and that differ."""

    name: str  # of the species, where it is about one
    sides: list[Decision]


class Stamp(NamedTuple):
    """What a photo's results were made with."""

    marks: str  # a digest of the survey's marks and named points
    frame: str  # the step that placed its frame
    lists: str = ""  # a digest of the verdicts and lists of species that teach


UNTAUGHT = Stamp("", "")


class Review:
    """One photo under its decisions. Names are today's, and dictionaries are keyed by `name_key`."""

    def __init__(self, latest: Photo, replay: Replay, taxonomy: Taxonomy, figures: Figures | None) -> None:
        self.taxonomy, self._replay, self._figures = taxonomy, replay, figures
        self.latest = latest.hidden() if self.is_hidden else latest  # what the machine says now

    @cached_property
    def photo(self) -> Photo:
        """As people are to see it: with the figures that it was finished with, or none until it is listed blind."""
        return self._figures.put_on(self.latest) if self._figures and self.latest.is_scored else self.latest

    @property
    def finished(self) -> bool:
        return bool(self._replay.finishes)

    @property
    def finished_by(self) -> Decision | None:
        return self._replay.finishes[-1].decision if self.finished else None

    @property
    def is_complete(self) -> bool:
        """Finished, with nothing left to check or settle."""
        is_open = self.is_hidden or self.conflicts or any(item.state == "pending" for item in self.items)
        return self.finished and not is_open

    @cached_property
    def offered(self) -> "Review":
        """The same decisions on the machine's latest figures."""
        return Review(self.latest, self._replay, self.taxonomy, None) if self._figures else self

    def showing(self, seen: "Review") -> "Review":
        """The same decisions on the figures that an earlier review showed."""
        return self if seen._figures else Review(seen.latest, self._replay, self.taxonomy, None)

    def of_results(self, photo: Photo) -> "Review":
        """The same decisions on newer results."""
        return Review(photo, self._replay, self.taxonomy, None)

    def unveiled(self, photo: Photo) -> "Review":
        """As it will be once the blind list is saved. Only whoever has the photo's results can ask for it."""
        review = Review(photo, self._replay, self.taxonomy, self._figures)
        review.latest = photo
        return review

    @property
    def sampled(self) -> bool:
        """Such a photo measures the machine, so it must not teach it."""
        replay = self._replay
        return bool(replay.blind_list or (replay.sampled and not replay.has_given_up_sample))

    @property
    def drawn_among(self) -> int:
        """How many visits could be drawn with it."""
        return (self._replay.sampled.among or 0) if self.sampled and self._replay.sampled else 0

    @property
    def blind_list(self) -> list[str] | None:
        return list(listed.names) if (listed := self._replay.blind_list) else None

    @property
    def is_hidden(self) -> bool:
        return self.sampled and self.blind_list is None

    @property
    def draft(self) -> list[str]:
        """The names that were noted on this photo for a blind list that is not yet saved."""
        return [said.decision.name for said in self._replay.noted.values()] if self.is_hidden else []

    @cached_property
    def own_frame(self) -> Corners | None:
        """The one that was placed in review."""
        return self._corners(self._replay.frames[-1]) if self._replay.frames else None

    @cached_property
    def frame(self) -> Corners | None:
        """The one in which the photo is to be scored."""
        photo = self.latest
        return self.own_frame or (photo.frame and corners_of(photo.upright.points(photo.frame, photo.frame_turn)))

    @property
    def frame_step(self) -> str:
        return self._replay.frames[-1].step if self.own_frame else ""

    @cached_property
    def shown_frame(self) -> Corners | None:
        """The one that its figures are of."""
        return self._figures.frame_on(self.latest) if self._figures else self.frame

    @cached_property
    def mark_history(self) -> dict[str, Said[AboutMark]]:
        """The last word on each mark that a decision knows of, by its hash."""
        return {hash: standing[-1] for hash, standing in self._replay.marks.items()}

    @cached_property
    def marks(self) -> list[PlacedMark]:
        """Oldest first. Those from a table of marks are the index's, and are not here."""
        made = sorted(self.mark_history.values(), key=lambda said: said.clock)
        return [
            PlacedMark(mark.reference, mark.name, self._box(mark.box, mark.turn), mark.background, mark.reviewer)
            for mark in (said.decision for said in made)
            if isinstance(mark, Marked) and mark.box
        ]

    def marks_with(self, stored: Iterable[PlacedMark]) -> list[PlacedMark]:
        """Its own, after those of an index's marks on this photo that no decision knows of."""
        return [*(mark for mark in stored if mark.hash not in self.mark_history), *self.marks]

    @cached_property
    def answers(self) -> list[Answer]:
        """To questions, oldest first."""
        marks = {mark.hash: mark for mark in self.marks}
        answers = []
        for said in self._replay.questions:
            asked = said.decision
            place = self._box(asked.box, asked.turn)[:2]
            guess = asked.guess and self.taxonomy.current(Taxon(asked.guess)).name
            answers.append(Answer(said.clock, place, asked.reason, guess, asked.score, marks.get(asked.reference)))
        return answers

    @cached_property
    def points(self) -> list[Point]:
        """One on which people who worked apart disagree has no answer, and so waits to be named again."""
        drawn = {point.id for draw in self.draws for point in draw.points}
        return [
            Point(
                id,
                last.box and self._box(last.box, last.turn),
                last.name,
                last.background,
                id in drawn,
                last.code,
            )
            for id, standing in self._replay.answers.items()
            if all(said.key == standing[0].key for said in standing)
            for last in [standing[-1].decision]
        ]

    @property
    def disputed_points(self) -> int:
        return len(self._replay.answers) - len(self.points)

    @property
    def draws(self) -> list[Draw]:
        return self._replay.draws

    @cached_property
    def finished_list(self) -> WholeList | None:
        """None for a photo that measures the machine, and must not teach it."""
        if self.sampled or not self.finished or any(item.state in ("pending", "disputed") for item in self.items):
            return None
        return WholeList(sorted(verdict.name for verdict in self.present), self._replay.finishes[0].clock)

    @cached_property
    def field_list(self) -> WholeList | None:
        """Of the photo's visit."""
        if self.sampled or not (lists := self._replay.field_lists):
            return None
        return WholeList([self.taxonomy.typed(name).name for name in lists[-1].decision.names], lists[-1].clock)

    @cached_property
    def field_covers(self) -> dict[str, float] | None:
        """The field sheet's percent for each plant of the photo's visit. They count hidden leaves."""
        if self.field_list is None or (covers := self._replay.field_lists[-1].decision.covers) is None:
            return None
        summed: dict[str, float] = defaultdict(float)
        for name, percent in covers:
            summed[self.taxonomy.typed(name).name] += percent
        return dict(summed)

    @cached_property
    def typed_cover(self) -> dict[str, TypedCover]:
        """Species that were merged have the sum of their figures."""
        typed: dict[str, TypedCover] = {}
        for key, parts in self._replay.covers.items():
            for cover in filter(None, (part[-1].decision.cover for part in parts)):
                typed[key] = typed[key].plus(cover) if key in typed else cover
        return typed

    @cached_property
    def items(self) -> list[Item]:
        if not self.photo.is_scored:
            return []
        found: dict[str, tuple[Taxon, str, Finding | None]] = dict(self._found)
        for said in self._replay.present:
            corrected = self._found.get(said.corrects)
            found.setdefault(said.key, (said.decision.taxon, "outside", corrected[2] if corrected else None))
        for rejection in self._replay.rejected:
            found.setdefault(rejection.key, (rejection.decision.taxon, "rejected", None))
        items = []
        for key, (taxon, state, finding) in found.items():
            verdict = self.verdicts.get(key)
            if verdict:
                state = "disputed" if key in self._disputes else verdict.kind
            # A name that was only ever a slip of someone's needs no row once it is rejected.
            if (
                finding
                or state != "rejected"
                or any(said.decision.beside is not None for said in self._rejections[key])
            ):
                items.append(Item(taxon, state, finding, verdict))
        return items

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """A verdict of presence is either later than any rejection that stands, or in dispute with it."""
        verdicts: dict[str, Verdict] = {said.key: said.decision for said in self._replay.rejected}
        return verdicts | {key: claims[-1].decision for key, claims in self._claims.items()}

    @property
    def present(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts.values() if not isinstance(verdict, Rejected)]

    @cached_property
    def corrections(self) -> dict[str, Decision]:
        """By the name that was corrected."""
        corrections = (said for said in self._replay.present if said.corrects and said.key in self._claims)
        return {said.corrects: said.decision for said in corrections if said.corrects not in self._claims}

    def places_of(self, verdict: Verdict) -> list[Square]:
        """Where the person saw the plant, the best first."""
        return [self._box(box, verdict.turn) for box in verdict.places]

    @cached_property
    def judged_tiles(self) -> list[JudgedTile]:
        """Those that teach. None does in a photo that measures the machine, or while people disagree."""
        if self.sampled:
            return []
        return [
            JudgedTile(verdict.name, self._box(tile, verdict.turn), isinstance(verdict, Rejected), said.clock)
            for said in (*self._replay.present, *self._replay.rejected)
            if (tile := (verdict := said.decision).tile)
            and self.verdicts.get(said.key) is verdict
            and said.key not in self._disputes
        ]

    @cached_property
    def overruled(self) -> list[str]:
        """The keys of the species on which verdicts differ from the machine's latest findings."""
        if self.sampled:
            return []
        found = {key for key, (_, state, _) in self.offered._found.items() if state != "unsure"}
        verdicts = self.offered.verdicts.items()
        return sorted(key for key, verdict in verdicts if isinstance(verdict, Rejected) == (key in found))

    @property
    def needs_new_map(self) -> bool:
        """Whether verdicts have changed which species share the cover since the latest map was drawn."""
        cover = self.latest.cover
        return bool(cover and cover.overruled is not None and cover.overruled != self.overruled)

    def has_finding(self, key: str) -> bool:
        return key in self._found

    def rests_on_marks(self, key: str) -> bool:
        """Whether nothing but marks speaks for the species."""
        return all(said.decision.reference for said in self._replay.present if said.key == key)

    @cached_property
    def conflicts(self) -> list[Conflict]:
        def differing(standing: Sequence[Said[Kind]], content: Callable[[Said[Kind]], object]) -> Iterator[Conflict]:
            if any(content(said) != content(standing[0]) for said in standing):
                yield Conflict(standing[-1].decision.name, [said.decision for said in standing])

        if self.is_hidden:
            return []
        replay, conflicts = self._replay, list(self._disputes.values())
        for key, parts in replay.covers.items():
            for part in parts if key in self._claims else ():
                conflicts += differing(part, lambda said: said.decision.cover)
        for standing in replay.marks.values():
            conflicts += differing(
                [said for said in standing if isinstance(said.decision, Marked)], lambda said: said.key
            )
        conflicts += differing(replay.frames, self._corners)
        return [*conflicts, *differing(replay.finishes, lambda said: said.decision.digest)]

    @cached_property
    def cover(self) -> Cover | None:
        """The map under the decisions: a name that does not stand leaves its area to the runner-up."""
        if (cover := self.photo.cover) is None:
            return None
        names = {item.taxon.key: item.name for item in self.items if item.is_present}
        names |= {key: correction.name for key, correction in self.corrections.items()}

        def name_now(name: str, is_plant: bool) -> str | None:
            taxon = self.taxonomy.current(Taxon(name))
            return names.get(taxon.key) if is_plant else taxon.name

        return cover.renamed(name_now)

    @cached_property
    def _found(self) -> dict[str, tuple[Taxon, str, Finding]]:
        found: dict[str, tuple[Taxon, str, Finding]] = {}
        photo = self.photo
        for state, findings in (("pending", photo.findings), ("off-list", photo.off_list), ("unsure", photo.unsure)):
            for finding in findings:
                taxon = self.taxonomy.current(Taxon(finding.name, finding.species_id, finding.genus, finding.family))
                found.setdefault(taxon.key, (taxon, state, finding))
        return found

    @cached_property
    def _claims(self) -> dict[str, list[Said[Presence]]]:
        """The verdicts of presence that are about plants inside the frame."""
        return _by_species(said for said in self._replay.present if self._is_inside(said))

    @cached_property
    def _rejections(self) -> dict[str, list[Said[Rejected]]]:
        return _by_species(self._replay.rejected)

    def _is_inside(self, said: Said[Presence]) -> bool:
        found = (self._found.get(key) for key in (said.key, said.corrects))
        if (frame := self.shown_frame) is None or any(entry and entry[1] != "unsure" for entry in found):
            return True
        boxes = self.places_of(said.decision)
        return not boxes or any(contains(frame, (box[0] + box[2]) / 2, (box[1] + box[3]) / 2) for box in boxes)

    @cached_property
    def _disputes(self) -> dict[str, Conflict]:
        disputes = {}
        for key, claims in self._claims.items():
            corrected = {said.corrects for said in claims} - {""}
            rivals = [said for said in self._replay.present if said.corrects in corrected and said.key != key]
            against = (*self._rejections.get(key, ()), *rivals)
            if unanswered := [said for said in against if not any(claim.has_seen(said) for claim in claims)]:
                disputes[key] = Conflict(
                    claims[-1].decision.name, [said.decision for said in (claims[-1], *unanswered)]
                )
        return disputes

    def _box(self, box: StoredBox, turn: int | None) -> Square:
        return self.latest.upright.box(box, turn)

    def _corners(self, said: Said[Framed]) -> Corners | None:
        frame = said.decision
        return corners_of(self.latest.upright.points(frame.corners, frame.turn)) if frame.corners else None


def _by_species(all_said: Iterable[Said[Kind]]) -> dict[str, list[Said[Kind]]]:
    grouped = defaultdict(list)
    for said in all_said:
        grouped[said.key].append(said)
    return dict(grouped)


class _Kept(NamedTuple):
    photo: Photo
    entries: tuple[Entry, ...]
    replay: Replay
    figures: Figures | None
    review: Review


class Reviews:
    """Every photo's review at one moment. A photo with no decisions has an empty one."""

    def __init__(
        self, taxonomy: Taxonomy | None = None, log: Log | None = None, figures: Callable[[str], str | None] = str
    ) -> None:
        self.log, self._figures = log or Log(), figures
        self.taxonomy = _under_labels(taxonomy or Taxonomy(SpeciesTable(), {}), self.log)
        renames = (*self.log.with_renames_in(self.taxonomy.species), *self.log.renames_back)
        self._renames = sorted(renames, key=lambda rename: rename.clock)
        self._kept: dict[str, _Kept] = {}

    def after(self, log: Log) -> "Reviews":
        """Under a later log. The two share what either works out, for photos whose entries are the same."""
        has_new_labels = (log.project_entries, log.point_names) != (self.log.project_entries, self.log.point_names)
        if log.renames != self.log.renames or (
            has_new_labels and _under_labels(self.taxonomy, log) is not self.taxonomy
        ):
            return Reviews(self.taxonomy, log, self._figures)
        later = copy(self)
        later.log = log
        return later

    def __contains__(self, photo: Photo) -> bool:
        return bool(self.log.of(photo))

    def __getitem__(self, photo: Photo) -> Review:
        entries, kept = self.log.of(photo), self._kept.get(photo.quadrat_id)
        if kept is None or kept.entries is not entries:
            replay = Replay(entries, self._renames, self.taxonomy)
            id = replay.finishes[-1].decision.figures if replay.finishes else None
            content = self._figures(id) if id else None
            figures = Figures.model_validate_json(content) if content else None
        elif kept.photo is photo:
            return kept.review
        else:
            replay, figures = kept.replay, kept.figures
        review = Review(photo, replay, self.taxonomy, figures)
        self._kept[photo.quadrat_id] = _Kept(photo, entries, replay, figures, review)
        return review

    def stamps(self, photos: Sequence[Photo], indexed: Iterable[str]) -> dict[str, Stamp]:
        """By photo. Only the marks that are `indexed` count, since no others teach."""
        reviews, indexed = [self[photo] for photo in photos], set(indexed)
        steps = [
            review.mark_history[mark.hash].step for review in reviews for mark in review.marks if mark.hash in indexed
        ]
        steps += [entry.step for entry in self.log.species_changes]
        marks = _digest([*set(steps), *(point.hash + point.name for review in reviews for point in review.points)])
        whole_lists = [str(said) for review in reviews if (said := review.field_list or review.finished_list)]
        whole_lists += [str(review.field_covers) for review in reviews if review.field_covers]
        lists = _digest([*whole_lists, *(str(tile) for review in reviews for tile in review.judged_tiles)])
        return {review.latest.quadrat_id: Stamp(marks, review.frame_step, lists) for review in reviews}


def _under_labels(taxonomy: Taxonomy, log: Log) -> Taxonomy:
    return taxonomy.with_point_labels(code_meanings(log.project_entries), shared_spellings(log.point_names))


def _digest(parts: Sequence[str]) -> str:
    return hashlib.sha256("".join(sorted(parts)).encode()).hexdigest()[:12] if parts else ""
