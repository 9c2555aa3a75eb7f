"""The decisions that each action of a person comes to. Nothing here is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from retrieval.base.errors import RetrievalError
from retrieval.decisions.cover_scale import TypedCover
from retrieval.decisions.file import Entry, undone_steps
from retrieval.decisions.kinds import (
    AboutMark,
    Accepted,
    Added,
    CoverTyped,
    Decision,
    ListedBlind,
    Marked,
    MarkRemoved,
    MarkWithdrawn,
    PointsDrawn,
    Redone,
    Rejected,
    Undone,
    Verdict,
)
from retrieval.decisions.review import Item, PlacedMark, Review
from retrieval.decisions.taxonomy import Taxon
from retrieval.inputs.names import ANOTHER_PLANT, is_another_plant, tidy_name

_KEPT_PLACES = 8
AnyVerdict = TypeVar("AnyVerdict", bound=Verdict)


def presence(review: Review, name: str) -> Verdict:
    """The verdict that `name` grows there, under the spelling, id and family that the photo or the index has."""
    if not (name := tidy_name(name)):
        raise RetrievalError("Type a species' name.")
    taxon, known = review.taxonomy.typed(name), review.taxonomy.species.find(name)
    if is_another_plant(name):
        raise RetrievalError(f"{ANOTHER_PLANT} is an answer for a mark or a point, and no species.")
    if known and known.background and known.present:
        raise RetrievalError(f"{known.name} is a background, not a species.")
    if (item := _item(review, taxon)) is None or item.state == "outside":
        return Added.about(taxon)
    if review.has_finding(taxon.key) and item.state != "added":
        return _seen_at(Accepted.about(item.taxon), review, item)
    if item.is_present and item.decision:
        earlier = item.decision
        again = type(earlier).about(taxon, instead_of=earlier.instead_of)
        return (
            again if earlier.reference else replace(again, places=earlier.places, tile=earlier.tile, turn=earlier.turn)
        )
    return Added.about(taxon)


def rejection(review: Review, name: str, marks: Sequence[PlacedMark]) -> list[Decision]:
    """A species that is not in a photo has no marks there either."""
    wrong = review.taxonomy.typed(name)
    beside = [item.name for item in review.items if item.is_present and item.taxon.key != wrong.key]
    rejected = Rejected.about(wrong)
    if review.has_finding(wrong.key):
        rejected = _seen_at(replace(rejected, beside=tuple(beside)), review, _item(review, wrong))
    return [*(about_mark(MarkWithdrawn, review, mark) for mark in _marks_of(review, wrong, marks)), rejected]


def correction(review: Review, name: str, to: str, marks: Sequence[PlacedMark]) -> list[Decision]:
    """The photo's marks and typed cover go over to the right name."""
    wrong, right = review.taxonomy.typed(name), presence(review, to)
    moved = [replace(mark, name=right.name) for mark in _marks_of(review, wrong, marks)]
    if right.taxon.key == wrong.key:
        if right.name == name:
            raise RetrievalError(f"{tidy_name(to)} is another way to write {name}, so nothing was changed.")
        return [right, *(about_mark(Marked, review, mark) for mark in moved)]
    decisions, typed = rejection(review, name, marks), review.typed_cover
    if wrong.key in typed and right.taxon.key not in typed:
        decisions += [
            CoverTyped.about(wrong),
            CoverTyped.about(right.taxon, cover=typed[wrong.key]),
        ]
    right = _seen_at(replace(right, instead_of=wrong.name), review, _item(review, wrong))
    verdicts = [_made_by(right, review, mark) for mark in moved] if review.rests_on_marks(wrong.key) else []
    return [*decisions, *(about_mark(Marked, review, mark) for mark in moved), *(verdicts or [right])]


def marking(review: Review, mark: PlacedMark) -> list[Decision]:
    """A plant's mark also says that the species is there, for as long as the mark stands inside the frame."""
    if mark.background:
        return [about_mark(Marked, review, mark)]
    verdict = _made_by(replace(presence(review, mark.name), instead_of=""), review, mark)
    return [verdict, about_mark(Marked, review, replace(mark, name=verdict.name))]


def about_mark(kind: type[AboutMark], review: Review, mark: PlacedMark) -> Decision:
    return kind(name=mark.name, reference=mark.hash, box=mark.box, turn=review.latest.turn, background=mark.background)


def typing(review: Review, name: str, cover: TypedCover | None) -> list[Decision]:
    """It also confirms the species. None goes back to the machine's figure."""
    present = presence(review, name)
    typed = CoverTyped.about(present.taxon, cover=cover)
    return [present, typed] if cover else [typed]


def acceptances(review: Review, shown: Iterable[str] | None) -> list[Decision]:
    """Of the undecided findings, or of those among them that were `shown`."""
    keys = None if shown is None else set(map(review.taxonomy.key, shown))
    pending = (item for item in review.items if item.state == "pending" and (keys is None or item.taxon.key in keys))
    return [presence(review, item.name) for item in pending]


def blind_list(reviews: Sequence[Review], names: Sequence[str], noted_on: Mapping[str, int]) -> list[list[Decision]]:
    """For each photo of a visit. A species is put in the photo on which it was noted, or else where it was found."""
    taxonomy = reviews[0].taxonomy
    listed = list(
        {taxon.key: taxon.name for taxon in map(taxonomy.typed, filter(None, map(tidy_name, names)))}.values()
    )
    decisions: list[list[Decision]] = [[ListedBlind(names=tuple(listed))] for _ in reviews]
    for name in listed:
        verdicts = [_seen_at(presence(review, name), review, None) for review in reviews]
        found_on = next((number for number, verdict in enumerate(verdicts) if isinstance(verdict, Accepted)), 0)
        number = noted_on.get(taxonomy.key(name), found_on)
        decisions[number].append(verdicts[number])
    return decisions


@dataclass(frozen=True)
class History:
    """One person's steps that can be undone and redone, the next last."""

    done: list[list[Entry]]
    undone: list[list[Entry]]
    is_after_sample: bool

    @classmethod
    def of(cls, entries: Iterable[Entry], reviewer: str) -> "History":
        steps: dict[str, list[Entry]] = {}
        for entry in sorted({entry[:3]: entry for entry in entries if entry.decision.reviewer == reviewer}.values()):
            steps.setdefault(entry.step, []).append(entry)
        done, undone, is_after_sample = dict[str, list[Entry]](), dict[str, list[Entry]](), False
        for step, lines in steps.items():
            decisions = [entry.decision for entry in lines]
            if isinstance(first := decisions[0], Undone | Redone):
                source, target = (done, undone) if isinstance(first, Undone) else (undone, done)
                if first.reference in source:
                    target[first.reference] = source.pop(first.reference)
            elif any(decision.is_final for decision in decisions):
                done, undone, is_after_sample = {}, {}, True
            elif not all(isinstance(decision, MarkRemoved | PointsDrawn) for decision in decisions):
                done[step], undone = lines, {}
        return cls(list(done.values()), list(undone.values()), is_after_sample)


class OwnCover(NamedTuple):
    photo: str
    name: str
    cover: TypedCover


def own_covers(by_photo: Mapping[str, Sequence[Entry]], reviewer: str) -> list[OwnCover]:
    """The covers that this person typed, the latest last. One that a correction only carried along is not theirs."""
    found = []
    for photo, entries in by_photo.items():
        if covers := [(entry, typed.cover) for entry in entries if isinstance(typed := entry.decision, CoverTyped)]:
            skipped = undone_steps(entries) | {entry.step for entry in entries if isinstance(entry.decision, Rejected)}
            found += [
                (entry.clock, OwnCover(photo, entry.decision.name, cover))
                for entry, cover in covers
                if cover and entry.decision.reviewer == reviewer and entry.step not in skipped
            ]
    return [cover for _, cover in sorted(found, key=lambda pair: pair[0])]


def _item(review: Review, taxon: Taxon) -> Item | None:
    return next((item for item in review.items if item.taxon.key == taxon.key), None)


def _marks_of(review: Review, taxon: Taxon, marks: Sequence[PlacedMark]) -> list[PlacedMark]:
    return [mark for mark in marks if review.taxonomy.key(mark.name) == taxon.key]


def _seen_at(verdict: AnyVerdict, review: Review, item: Item | None) -> AnyVerdict:
    """With the tiles of this item's finding as its places, or with none."""
    if not (item and item.finding and item.finding.tiles):
        return replace(verdict, places=(), tile=None, turn=None)
    boxes = tuple(tile.box for tile in item.finding.tiles[:_KEPT_PLACES])
    return replace(verdict, places=boxes, tile=boxes[0], turn=review.latest.turn)


def _made_by(verdict: Verdict, review: Review, mark: PlacedMark) -> Verdict:
    return replace(verdict, reference=mark.hash, places=(mark.box,), tile=None, turn=review.latest.turn)
