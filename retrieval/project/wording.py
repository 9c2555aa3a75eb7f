"""Decisions in words, for saying what was saved, undone or redone, and what people disagree about."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from retrieval.base.words import counted
from retrieval.decisions.cover_scale import SCALES, TypedCover
from retrieval.decisions.kinds import (
    AboutSpecies,
    Accepted,
    Added,
    Answered,
    CodeMapped,
    CoverTyped,
    Decision,
    Finished,
    Framed,
    ListedBlind,
    ListedInField,
    Marked,
    MarkWithdrawn,
    Noted,
    PointNamed,
    PointsDrawn,
    Rejected,
    Sampled,
    SampleGivenUp,
    SpeciesRemoved,
    SpeciesRenamed,
    Unmarked,
    Unnoted,
    Verdict,
)
from retrieval.decisions.points import CANT_TELL
from retrieval.decisions.review import Conflict, Review

Kind = TypeVar("Kind", bound=Decision)
_NOTHING_CHANGED = "Nothing changed, since another decision stands in place of this one"


@dataclass(frozen=True)
class Step:
    """What one action did."""

    description: str
    photos: list[str]
    name: str  # of the species that it was about, as that is spelt now
    mark: str  # the hash of the mark that it was about
    teaches: bool  # whether it changes a mark, a frame, a verdict or a list
    # A step that is undone or redone is the same step, so these are not compared.
    verb: str = field(default="Saved", compare=False)
    caveat: str = field(default="", compare=False)  # where the outcome is not what the action alone would suggest

    @property
    def message(self) -> str:
        return f"{self.verb}: {self.description}. {self.caveat}".strip()


def describe(by_photo: Mapping[str, Sequence[Decision]]) -> Step:
    """From the stored decisions of one step. Photos that got different verdicts are told of apart."""
    decisions = list({id(decision): decision for stored in by_photo.values() for decision in stored}.values())
    name = next((decision.name for decision in reversed(decisions) if decision.name), "")
    mark = next((decision.reference for decision in reversed(decisions) if decision.reference), "")
    teaches = any(decision.teaches for decision in decisions)
    if any(
        isinstance(decision, PointNamed | ListedBlind) for decision in decisions
    ):  # their verdicts are only side effects
        return Step(_description(decisions, list(by_photo)), list(by_photo), name, mark, teaches)
    alike = defaultdict(list)
    for photo, stored in by_photo.items():
        verdicts = [(decision.kind, decision.name) for decision in stored if isinstance(decision, Verdict)]
        alike[tuple(dict.fromkeys(verdicts))].append(photo)
    parts = [
        _description([decision for photo in photos for decision in by_photo[photo]], photos)
        for photos in alike.values()
    ]
    return Step("; ".join(parts), list(by_photo), name, mark, teaches)


def with_outcome(step: Step, by_photo: Mapping[str, Sequence[Decision]], reviews: Mapping[str, Review]) -> Step:
    """The step with what keeps it from counting in these `reviews`, which are those that it led to."""
    caveats: list[str] = []
    for photo, decisions in by_photo.items():
        review = reviews[photo]
        caveats += _overruled(decisions, review)
        finishes = any(isinstance(decision, Finished) and not decision.is_update for decision in decisions)
        if finishes and not review.is_complete:
            step = replace(step, description=f"the figures of {photo} kept")
            left = "its disagreement is settled" if review.conflicts else "its other findings are checked"
            caveats.append(f"It stays open until {left}.")
    more = f" So it is in {counted(len(caveats) - 1, 'more case')}." if len(caveats) > 1 else ""
    return replace(step, caveat=caveats[0] + more) if caveats else step


def turned_back(
    step: Step, is_undo: bool, before: Mapping[str, Review], after: Mapping[str, Review], is_about_species: bool
) -> Step:
    """An undo or a redo, which is said to have happened only if something that people see has changed."""
    if not is_about_species and all(_standing(before[photo]) == _standing(after[photo]) for photo in step.photos):
        return replace(step, verb=_NOTHING_CHANGED)
    return replace(step, verb="Undone" if is_undo else "Redone")


def _standing(review: Review) -> object:
    states = {item.name: item.state for item in review.items}
    marks = {hash: (said.decision.kind, said.decision.name) for hash, said in review.mark_history.items()}
    lists = review.draft, review.field_list
    points = review.points, review.taxonomy.meanings
    return states, marks, review.answers, lists, review.typed_cover, points, review.own_frame, review.finished_by


def _overruled(decisions: Sequence[Decision], review: Review) -> Iterator[str]:
    """A sentence for each verdict that the review does not bear out."""
    photo = review.latest.quadrat_id
    verdicts = {review.taxonomy.key(decision.name): decision for decision in decisions if isinstance(decision, Verdict)}
    for item in review.items if verdicts else ():
        verdict = verdicts.get(item.taxon.key)
        if verdict is None or item.is_present != isinstance(verdict, Rejected):
            continue
        if item.state == "outside":
            yield f"{item.name} lies outside the frame of {photo}, and so is no record."
        elif item.decision:
            yield f"{item.name} stays {item.state} in {photo}, as {item.decision.reviewer or 'someone'} decided."


def conflict_text(conflict: Conflict) -> str:
    def side(decision: Decision) -> str:
        match decision:
            case Accepted() | Added() if decision.instead_of:
                return f"corrected {decision.instead_of} to {decision.name}"
            case CoverTyped():
                return f"gave {decision.name} {_figure(decision.cover) if decision.cover else 'no cover of their own'}"
            case Marked():
                return f"marked a place as {decision.name}"
            case Framed():
                return "placed a frame" if decision.corners else "removed the frame"
            case Finished():
                return "finished the photo"
            case _:
                return f"{decision.kind} {decision.name}"

    told = ", and ".join(f"{decision.reviewer or 'someone'} {side(decision)}" for decision in conflict.sides)
    advice = {
        CoverTyped: "Type the cover again",
        Marked: "Remove the mark, and make it again",
        Framed: "The last is in use. Save a frame",
        Finished: "Their figures differ, and the last are in use. Finish it again",
    }.get(type(conflict.sides[0]), "Accept or reject it")
    return f"Working apart, {told}. {advice} to settle this."


def species_change(change: Decision) -> str:
    if isinstance(change, SpeciesRenamed):
        return f"{change.instead_of} {'merged into' if change.is_merge else 'renamed to'} {change.name}"
    return f"{change.name} {'removed' if isinstance(change, SpeciesRemoved) else 'brought back'}"


def _figure(cover: TypedCover) -> str:
    return f"{SCALES[cover.scale].title} class {cover.cover_class}" if cover.cover_class else f"{cover.percent:g}%"


def _description(decisions: Sequence[Decision], photos: Sequence[str]) -> str:
    """By the kind that says most about the step, whose other decisions follow from it."""

    def each(kind: type[Kind]) -> list[Kind]:
        return [decision for decision in decisions if isinstance(decision, kind)]

    def last(kind: type[Kind]) -> Kind | None:
        return next(reversed(each(kind)), None)

    where = photos[0] if len(photos) == 1 else counted(len(photos), "photo")
    present, finished = last(Added) or last(Accepted), last(Finished)
    if answers := each(PointNamed):
        return (
            f"a point named {answers[0].name or CANT_TELL}" if len(answers) == 1 else f"{len(answers):,} named points"
        )
    if answered := last(Answered):
        return f"the answer {answered.name or CANT_TELL} for {where}"
    if change := last(AboutSpecies):
        return species_change(change)
    if codes := each(CodeMapped):
        return f"the meaning of {counted(len(codes), 'code')}"
    if rounds := each(PointsDrawn):
        return f"a round of {counted(sum(len(drawn.draw.points) for drawn in rounds), 'point')}"
    if last(ListedInField):
        return f"the field's lists for {where}"
    if last(Sampled):
        return f"a blind sample of {counted(len(photos), 'photo')}"
    if last(SampleGivenUp):
        return f"the blind sample given up for {where}"
    if listed := last(ListedBlind):
        return f"a blind list of {len(listed.names)} species for {where}"
    if noted := last(Noted) or last(Unnoted):
        return f"{noted.name} {'put on' if isinstance(noted, Noted) else 'taken off'} the blind list"
    if finished and finished.is_update:
        return f"the new figures taken for {where}"
    if frame := last(Framed):
        return f"the frame {'set' if frame.corners else 'removed'} on {where}"
    if finished:
        return f"{where} finished" + (f", with {len(decisions) - 1} more accepted" if present else "")
    if rejected := last(Rejected):
        if present:
            return f"{rejected.name} corrected to {present.name} in {where}"
        marks = len(each(MarkWithdrawn))
        return f"{rejected.name} rejected in {where}" + (f", and {counted(marks, 'mark')} removed" if marks else "")
    if typed := last(CoverTyped):
        if not typed.cover:
            return f"the machine's cover for {typed.name} in {where}"
        return f"cover of {typed.name} in {where} set to {_figure(typed.cover)}"
    if made := each(Marked):
        return f"{'a mark' if len(made) == 1 else f'{len(made):,} marks'} of {made[-1].name} on {where}"
    if taken_back := last(Unmarked) or last(MarkWithdrawn):
        return f"a mark of {taken_back.name} removed from {where}"
    return f"{decisions[-1].name} {decisions[-1].kind} in {where}".strip()
