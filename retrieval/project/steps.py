"""The decisions that each action of a person comes to. Nothing here is stored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.inputs.names import ANOTHER_PLANT, is_another_plant, tidy_name
from retrieval.survey.cover_scale import TypedCover
from retrieval.survey.decisions import Decision, Entry, Kind
from retrieval.survey.replay import undone_steps
from retrieval.survey.review import Item, PlacedMark, Review
from retrieval.survey.taxonomy import Taxon

_KEPT_PLACES = 8
_FINAL = ("sampled", "listed", "unsampled")  # whoever undid one of these would see, or would have seen, the answers


def presence(review: Review, name: str) -> Decision:
    """The verdict that `name` grows there, under the spelling, id and family that the photo or the index has."""
    if not (name := tidy_name(name)):
        raise RetrievalError("Type a species' name.")
    taxon, known = review.taxonomy.typed(name), review.taxonomy.species.find(name)
    if is_another_plant(name):
        raise RetrievalError(f"{ANOTHER_PLANT} is an answer for a mark or a point, and no species.")
    if known and known.background and known.present:
        raise RetrievalError(f"{known.name} is a background, not a species.")
    if (item := _item(review, taxon)) is None or item.state == "outside":
        return Decision.about("added", taxon)
    if review.has_finding(taxon.key) and item.state != "added":
        return Decision.about("accepted", item.taxon, value=_places(review, item))
    if item.is_present and item.decision:
        earlier = item.decision
        return Decision.about(
            earlier.kind, taxon, instead_of=earlier.instead_of, value={} if earlier.reference else earlier.value
        )
    return Decision.about("added", taxon)


def rejection(review: Review, name: str, marks: Sequence[PlacedMark]) -> list[Decision]:
    """A species that is not in a photo has no marks there either."""
    wrong = review.taxonomy.typed(name)
    beside = [item.name for item in review.items if item.is_present and item.taxon.key != wrong.key]
    item = _item(review, wrong)
    value = {"beside": beside, **_places(review, item)} if item and review.has_finding(wrong.key) else {}
    rejected = Decision.about("rejected", wrong, value=value)
    return [*(about_mark("withdrawn", review, mark) for mark in _marks_of(review, wrong, marks)), rejected]


def correction(review: Review, name: str, to: str, marks: Sequence[PlacedMark]) -> list[Decision]:
    """The photo's marks and typed cover go over to the right name."""
    wrong, right = review.taxonomy.typed(name), presence(review, to)
    moved = [replace(mark, name=right.name) for mark in _marks_of(review, wrong, marks)]
    if right.taxon.key == wrong.key:
        if right.name == name:
            raise RetrievalError(f"{tidy_name(to)} is another way to write {name}, so nothing was changed.")
        return [right, *(about_mark("reference", review, mark) for mark in moved)]
    decisions, typed = rejection(review, name, marks), review.typed_cover
    if wrong.key in typed and right.taxon.key not in typed:
        decisions += [
            Decision.about("cover", wrong),
            Decision.about("cover", right.taxon, value=asdict(typed[wrong.key])),
        ]
    item = _item(review, wrong)
    right = replace(right, instead_of=wrong.name, value=_places(review, item) if item else {})
    verdicts = [_made_by(right, review, mark) for mark in moved] if review.rests_on_marks(wrong.key) else []
    return [*decisions, *(about_mark("reference", review, mark) for mark in moved), *(verdicts or [right])]


def marking(review: Review, mark: PlacedMark) -> list[Decision]:
    """A plant's mark also says that the species is there, for as long as the mark stands inside the frame."""
    if mark.background:
        return [about_mark("reference", review, mark)]
    verdict = _made_by(replace(presence(review, mark.name), instead_of=""), review, mark)
    return [verdict, about_mark("reference", review, replace(mark, name=verdict.name))]


def about_mark(kind: Kind, review: Review, mark: PlacedMark) -> Decision:
    value = {"box": mark.box, "turn": review.latest.turn, "background": mark.background}
    return Decision(kind, mark.name, reference=mark.hash, value=value)


def typing(review: Review, name: str, cover: TypedCover | None) -> list[Decision]:
    """It also confirms the species. None goes back to the machine's figure."""
    present = presence(review, name)
    typed = Decision.about("cover", present.taxon, value=asdict(cover) if cover else {})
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
    decisions = [[Decision("listed", value={"names": listed})] for _ in reviews]
    for name in listed:
        verdicts = [replace(presence(review, name), value={}) for review in reviews]
        found_on = next((number for number, one in enumerate(verdicts) if one.kind == "accepted"), 0)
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
        for step, own in steps.items():
            kind, about = own[0].decision.kind, own[0].decision.reference
            if kind in ("undone", "redone"):
                source, target = (done, undone) if kind == "undone" else (undone, done)
                target |= {about: source.pop(about)} if about in source else {}
            elif any(entry.decision.kind in _FINAL for entry in own):
                done, undone, is_after_sample = {}, {}, True
            elif kind != "removed" and any(entry.decision.kind != "drawn" for entry in own):
                done[step], undone = own, {}
        return cls(list(done.values()), list(undone.values()), is_after_sample)


class OwnCover(NamedTuple):
    photo: str
    name: str
    cover: TypedCover


def own_covers(by_photo: Mapping[str, Sequence[Entry]], reviewer: str) -> list[OwnCover]:
    """The covers that this person typed, the latest last. One that a correction only carried along is not theirs."""
    typed = []
    for photo, entries in by_photo.items():
        if covers := [entry for entry in entries if entry.decision.kind == "cover" and entry.decision.value]:
            skipped = undone_steps(entries) | {entry.step for entry in entries if entry.decision.kind == "rejected"}
            typed += [
                (entry, photo) for entry in covers if entry.decision.reviewer == reviewer and entry.step not in skipped
            ]
    typed.sort(key=lambda pair: pair[0].clock)
    return [OwnCover(photo, entry.decision.name, TypedCover(**entry.decision.value)) for entry, photo in typed]


def _item(review: Review, taxon: Taxon) -> Item | None:
    return next((item for item in review.items if item.taxon.key == taxon.key), None)


def _marks_of(review: Review, taxon: Taxon, marks: Sequence[PlacedMark]) -> list[PlacedMark]:
    return [mark for mark in marks if review.taxonomy.key(mark.name) == taxon.key]


def _places(review: Review, item: Item) -> dict[str, object]:
    """Where the person saw the plant, which tells whether a later frame leaves it out. The best tile teaches."""
    tiles = item.finding.tiles[:_KEPT_PLACES] if item.finding else []
    boxes = [tile.box for tile in tiles]
    return {"places": boxes, "tile": boxes[0], "turn": review.latest.turn} if boxes else {}


def _made_by(verdict: Decision, review: Review, mark: PlacedMark) -> Decision:
    return replace(verdict, reference=mark.hash, value={"places": [mark.box], "turn": review.latest.turn})
