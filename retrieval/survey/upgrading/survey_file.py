"""Surveys of formats 1 and 2, and what their decisions did not record."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from retrieval.base.errors import PhotoError
from retrieval.base.streams import map_ahead
from retrieval.decisions.figures import Figures
from retrieval.decisions.file import Decisions, Rename
from retrieval.decisions.identifiers import identifiers
from retrieval.decisions.kinds import Decision, Finished, Marked, MarkRemoved, Noted, Rejected
from retrieval.decisions.rows import COLUMNS, value_of
from retrieval.index.marks import stored_marks
from retrieval.index.species import SpeciesTable
from retrieval.inputs.names import name_key
from retrieval.photos.decode import content_hash, read_file
from retrieval.photos.identity import picture_identity
from retrieval.photos.turning import UNTURNED, Upright
from retrieval.results.photo import Photo
from retrieval.survey.contents import SurveyContents
from retrieval.survey.upgrading import format_1

_SHIPPED_FLOORS = (0.05, 0.15, 0.2)  # of candidates, which now go by rank


def needs_upgrade(survey: SurveyContents) -> bool:
    """Format 4 only adds fields to format 3."""
    return survey.format < 3


def former_path(survey: SurveyContents, path: Path) -> PurePath:
    """Where a survey that does not say so was written."""
    return format_1.former_path(path, survey.index, survey.model, survey.plots) if survey.format == 1 else path


def upgrade(survey: SurveyContents, decisions: Decisions) -> None:
    """Each part can be done twice, since a crash may come before the survey is saved."""
    path = Path(survey.saved_as)
    for recipe in (survey.recipe, *survey.recipe.get("union", ())):
        if (confirm := recipe.get("tiles", {}).get("confirm") or {}).get("floor") in _SHIPPED_FLOORS:
            del confirm["floor"]
    if survey.format == 1:
        _keep_what_format_1_derived(survey, decisions)
    unidentified = [photo for photo in survey.plots if not photo.identity]
    for _ in map_ahead(_read_again, [photo for photo in survey.plots if photo.is_scored], ahead=4):
        pass
    if decisions.path.exists():
        decisions.note_identities({photo.hash: photo.identity for photo in unidentified if photo.identity})
    fill_in(survey, decisions)
    waiting, drafts = (_side_file(path, kind) for kind in ("waiting", "drafts"))
    if decisions.log.by_photo:
        _keep_drafts(survey, decisions, dict(drafts or {}))
        _keep_removals(survey, decisions, waiting or [])
    marks = stored_marks(snapshot.segments()) if (snapshot := survey.index_snapshot()) else []
    survey.scored_with = survey.reviews_under(decisions).stamps(survey.plots, (mark.hash for mark in marks))
    for photo in survey.plots if waiting is not None else ():  # that file meant that a scoring was owed
        survey.outdate(photo)


def fill_in(survey: SurveyContents, decisions: Decisions) -> None:
    """Give the entries of earlier formats what today's hold, from the survey as it stands."""
    if not any(map(decisions.log.of, survey.plots)):
        return
    marks = stored_marks(snapshot.segments()) if (snapshot := survey.index_snapshot()) else []
    boxes = {
        mark.hash: {"box": mark.box, "background": snapshot.species[mark.species].background}
        for mark in marks
        if snapshot
    }
    reviews = survey.reviews_under(decisions)

    def lacking(photo: Photo, decision: Decision) -> dict[str, Any]:
        value = value_of(decision)
        if isinstance(decision, Finished) and not value:
            figures = Figures.of(photo, frames[photo.quadrat_id])
            return {"figures": decisions.keep_figures(figures.model_dump_json()), "digest": figures.digest}
        if isinstance(decision, Rejected) and not value and name_key(decision.name) in (keys := _found_keys(photo)):
            return {"beside": [name for key, name in keys.items() if key != name_key(decision.name)]}
        found = boxes.get(decision.reference, {}) if isinstance(decision, Marked) and not value else {}
        has_place = {*value, *found} & {"box", "corners", "places"}
        return found | ({"turn": photo.turn} if has_place and "turn" not in value and photo.turn else {})

    scored = [photo for photo in survey.plots if photo.is_scored]
    frames = {photo.quadrat_id: reviews[photo].frame for photo in scored}
    with decisions.writing():
        entries = [(photo, entry) for photo in scored for entry in decisions.log.of(photo)]
        decisions.amend([(entry, more) for photo, entry in entries if (more := lacking(photo, entry.decision))])


def remove_side_files(path: Path) -> None:
    for kind in ("waiting", "drafts"):
        path.with_name(f".{path.name}.{kind}").unlink(missing_ok=True)


def _side_file(path: Path, kind: str) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(path.with_name(f".{path.name}.{kind}").read_bytes())
    return None


def _found_keys(photo: Photo) -> dict[str, str]:
    return {name_key(found.name): found.name for found in photo.findings}


def _keep_what_format_1_derived(survey: SurveyContents, decisions: Decisions) -> None:
    format_1.trace_positions(survey.plots, bool(survey.tables))
    # A rename is taken to follow the last decision that used the old name.
    entries = sorted(entry for photo_entries in decisions.log.by_photo.values() for entry in photo_entries)
    last_use = {entry.decision.taxon.key: entry.clock for entry in entries}
    decisions.note_renames(
        [Rename(last_use.get(name_key(old), 0), old, new, 1) for old, new in survey.synonyms.items()]
    )
    with identifiers(decisions, survey.taxonomy()) as ids:
        accepted = survey.checklist.accepted if survey.checklist else {}
        format_1.keep_ids(survey.plots, decisions.log, survey.synonyms, accepted, ids)


def _read_again(photo: Photo) -> None:
    """Learn its identity, and the turn that it had when it was scored."""
    with suppress(PhotoError):
        content = read_file(Path(photo.path))
        identity, now = picture_identity(content).hex(), Upright.of(content)
        if content_hash(content).hex() == photo.hash or identity == photo.identity:
            is_as_before = (now.width, now.height) == (photo.width, photo.height)
            photo.identity, photo.turn = identity, now.turn if is_as_before else None
            if not is_as_before and now.at(UNTURNED)[:2] == (photo.width, photo.height):
                photo.turn = UNTURNED
            photo.frame_turn = photo.frame and photo.turn


def _keep_drafts(survey: SurveyContents, decisions: Decisions, drafts: dict[str, list[str]]) -> None:
    reviews = survey.reviews_under(decisions)
    for visit in survey.visits:
        review = reviews[photo := visit.photos[0]]
        if review.is_hidden and (names := [name for name in drafts.get(visit.id, ()) if name not in review.draft]):
            _add_once(decisions, [(photo, Noted(name=name)) for name in names], reviews.taxonomy.species)


def _keep_removals(survey: SurveyContents, decisions: Decisions, waiting: list[str]) -> None:
    """The marks of a species that was removed from the index are to stay out. Any other that it lacks was lost."""
    reviews = survey.reviews_under(decisions)
    species = reviews.taxonomy.species
    if removed := [
        (photo, MarkRemoved(name=mark.name, reference=mark.hash))
        for photo in survey.plots
        for mark in reviews[photo].marks
        if mark.hash not in waiting and (known := species.find(mark.name)) and known.removed and not known.present
    ]:
        _add_once(decisions, removed, species)


def _add_once(decisions: Decisions, decided: Sequence[tuple[Photo, Decision]], species: SpeciesTable) -> None:
    """Under an id that another copy's upgrade gives it too, whichever release that was upgraded by."""

    def as_text(photo: Photo, decision: Decision) -> str:
        columns = "".join(f"{column}={getattr(decision, column)!r}, " for column in COLUMNS)
        return f"({photo.key!r}, Decision(kind={decision.kind!r}, {columns}value={{}}))"

    content = f"[{', '.join(as_text(*pair) for pair in decided)}]"
    decisions.add(decided, "", species, step=content_hash(content.encode()).hex()[:24])
