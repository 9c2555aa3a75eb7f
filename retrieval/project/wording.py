"""Decisions in words, for saying what was saved, undone or redone, and what people disagree about."""

from collections.abc import Sequence
from typing import NamedTuple

from retrieval.base.words import counted
from retrieval.survey.cover_scale import SCALES, TypedCover
from retrieval.survey.decisions import Decision, Entry
from retrieval.survey.points import CANT_TELL
from retrieval.survey.review import Conflict


class Step(NamedTuple):
    """What one action did."""

    description: str
    photos: list[str]
    name: str  # of the species that it was about, as that is spelt now
    mark: str  # the hash of the mark that it was about
    teaches: bool  # whether it changes a mark, a frame or a list that teaches


def describe(entries: Sequence[Entry], photos: list[str]) -> Step:
    decisions = [entry.decision for entry in entries]
    name, mark = (
        next(filter(None, (getattr(one, field) for one in reversed(decisions))), "") for field in ("name", "reference")
    )
    teaches = bool(mark) or any(one.kind in ("frame", "finished", "field list") for one in decisions)
    return Step(_description(decisions, photos), photos, name, mark, teaches)


def conflict_text(conflict: Conflict) -> str:
    def side(decision: Decision) -> str:
        match decision.kind:
            case "accepted" | "added" if decision.instead_of:
                return f"corrected {decision.instead_of} to {decision.name}"
            case "cover":
                return f"gave {decision.name} {_figure(decision) if decision.value else 'no cover of their own'}"
            case "reference":
                return f"marked a place as {decision.name}"
            case "frame":
                return "placed a frame" if decision.value else "removed the frame"
            case "finished":
                return "finished the photo"
            case _:
                return f"{decision.kind} {decision.name}"

    told = ", and ".join(f"{one.reviewer or 'someone'} {side(one)}" for one in conflict.sides)
    advice = {
        "cover": "Type the cover again",
        "reference": "Remove the mark, and make it again",
        "frame": "The last is in use. Save a frame",
        "finished": "Their figures differ, and the last are in use. Finish it again",
    }.get(conflict.sides[0].kind, "Accept or reject it")
    return f"Working apart, {told}. {advice} to settle this."


def _figure(typed: Decision) -> str:
    cover = TypedCover(**typed.value)
    return f"{SCALES[cover.scale].title} class {cover.cover_class}" if cover.cover_class else f"{cover.percent:g}%"


def _description(decisions: Sequence[Decision], photos: Sequence[str]) -> str:
    by_kind = {decision.kind: decision for decision in decisions}
    where = photos[0] if len(photos) == 1 else counted(len(photos), "photo")
    present = by_kind.get("added") or by_kind.get("accepted")
    if answers := [one for one in decisions if one.kind == "named"]:
        return (
            f"a point named {answers[0].name or CANT_TELL}" if len(answers) == 1 else f"{len(answers):,} named points"
        )
    if "drawn" in by_kind:
        return f"a round of {counted(sum(len(one.draw.points) for one in decisions), 'point')}"
    if "field list" in by_kind:
        return f"the field's lists for {where}"
    if "sampled" in by_kind:
        return f"a blind sample of {counted(len(photos), 'photo')}"
    if "unsampled" in by_kind:
        return f"the blind sample given up for {where}"
    if "listed" in by_kind:
        return f"a blind list of {len(by_kind['listed'].value['names'])} species for {where}"
    if noted := by_kind.get("noted") or by_kind.get("unnoted"):
        return f"{noted.name} {'put on' if noted.kind == 'noted' else 'taken off'} the blind list"
    if "finished" in by_kind and by_kind["finished"].value.get("is_update"):
        return f"the new figures taken for {where}"
    if "frame" in by_kind:
        return f"the frame {'set' if by_kind['frame'].value else 'removed'} on {where}"
    if "finished" in by_kind:
        return f"{where} finished" + (f", with {len(decisions) - 1} more accepted" if present else "")
    if (typed := by_kind.get("cover")) and "rejected" not in by_kind:
        if not typed.value:
            return f"the machine's cover for {typed.name} in {where}"
        return f"cover of {typed.name} in {where} set to {_figure(typed)}"
    if rejected := by_kind.get("rejected"):
        if present:
            return f"{rejected.name} corrected to {present.name} in {where}"
        marks = sum(decision.kind == "withdrawn" for decision in decisions)
        return f"{rejected.name} rejected in {where}" + (f", and {counted(marks, 'mark')} removed" if marks else "")
    if mark := by_kind.get("reference"):
        return f"a mark of {mark.name} on {where}"
    if mark := by_kind.get("unmarked") or by_kind.get("withdrawn"):
        return f"a mark of {mark.name} removed from {where}"
    last = decisions[-1]
    return f"{last.name} {last.kind} in {where}"
