"""A survey and its file: opening it wherever it has moved to, and saving it without losing anyone's work."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePath

from pydantic import BaseModel, PrivateAttr, ValidationError

from retrieval.base.errors import RetrievalError
from retrieval.base.files import remove_abandoned
from retrieval.base.garbage import collector_paused
from retrieval.base.overwriting import check_writable
from retrieval.base.progress import log
from retrieval.base.relocation import carried_along, locate, stored_path
from retrieval.decisions.file import FILE_NAME, Decisions
from retrieval.decisions.review import UNTAUGHT, Reviews
from retrieval.index.manifest import read_manifest
from retrieval.inputs.names import name_key
from retrieval.results.photo import Photo
from retrieval.survey import upgrading
from retrieval.survey.contents import SURVEY_FORMAT, SurveyContents
from retrieval.survey.copies import copies_beside, read_copy, take_in_conflicted_copies
from retrieval.survey.lines import read_lines, write_lines
from retrieval.survey.relinking import find_again, fingerprints

_BEGINNING = b'{"format":'


class _Header(BaseModel):
    format: int


class Survey(SurveyContents):
    """The photos of one query, in `plots`, with their findings and the settings that gave them."""

    _copied_decisions: Path | None = PrivateAttr(None)

    @property
    def decisions_path(self) -> Path:
        if not self.saved_as:
            raise RetrievalError("Save the survey first, since its decisions and published ids are kept beside it.")
        return self._copied_decisions or Path(self.saved_as).with_name(FILE_NAME)

    @property
    def decisions(self) -> Decisions:
        decisions = upgrading.current_decisions(self.decisions_path)
        decisions.catch_up()
        return decisions

    def require_writable(self) -> None:
        """A decision must not go into a copy that vanishes."""
        file = Path(self.saved_as).with_name(FILE_NAME)
        if self._copied_decisions or not os.access(file if file.exists() else file.parent, os.W_OK):
            raise RetrievalError(f"{file} can't be written, so no decision can be saved. Copy the project's folder.")

    def reviews(self) -> Reviews:
        """The decisions beside the saved survey, under the names that its index has now."""
        if not self.saved_as:
            return Reviews(self.taxonomy())
        decisions = self.decisions
        if copies_beside(Path(self.saved_as)):
            decisions = read_copy(decisions.path)  # only a project takes them in for good
            take_in_conflicted_copies(self, decisions)
        return self.reviews_under(decisions)

    def without_hidden(self, reviews: Reviews | None = None) -> "Survey":
        """A copy to show, with nothing that the machine found in a visit that is still to be listed blind."""
        reviews = reviews or self.reviews()
        shown = self.with_photos(photo.hidden() if reviews[photo].is_hidden else photo for photo in self.plots)
        shown.drop_unused_references()
        return shown

    @classmethod
    def load(cls, path: str | Path) -> "Survey":
        """Read a survey, and write nothing. Paths follow it if its folder was moved or copied."""
        return cls._read(path, may_upgrade=False)

    @classmethod
    def load_to_change(cls, path: str | Path) -> "Survey":
        """As `load`, but one of an earlier release is upgraded on disk, with its decisions, if it can be written."""
        return cls._read(path, may_upgrade=True)

    @classmethod
    @collector_paused()
    def _read_whole(cls, path: Path) -> "Survey":
        content, path = path.read_bytes(), path.resolve()
        try:
            if (found := _Header.model_validate_json(content).format) > SURVEY_FORMAT and b'"plots"' in content:
                raise RetrievalError(f"{path} has format {found}; this release reads up to {SURVEY_FORMAT}.")
            return cls.model_validate_json(content)
        except ValidationError as error:
            if _BEGINNING.startswith(content[: len(_BEGINNING)]):
                raise DamagedSurveyError(
                    f"{path} is cut short or damaged. If it is being copied or synced, wait for that. Otherwise score "
                    "its photos again under the same name: what people decided is kept in a file of its own."
                ) from error
            raise NotASurveyError(
                f"{path} is not a survey.", terminal_advice="`retrieval query --out survey.json` writes one."
            ) from error

    @classmethod
    def _read(cls, path: str | Path, may_upgrade: bool) -> "Survey":
        survey = read_lines(cls, Path(path))
        if survey is None:
            survey = cls._read_whole(Path(path))
        path = Path(path).resolve()
        survey._follow(stored_path(survey.saved_as) if survey.saved_as else upgrading.former_path(survey, path), path)
        survey.saved_as = str(path)
        if upgrading.needs_upgrade(survey):
            if not (may_upgrade and os.access(path.parent, os.W_OK)):
                survey._copied_decisions = upgrading.scratch_copy(path.with_name(FILE_NAME))
            upgrading.upgrade(survey, survey.decisions)
            survey.format = SURVEY_FORMAT
            if not survey._copied_decisions:
                survey.save_again()
                upgrading.remove_side_files(path)
        survey.format = SURVEY_FORMAT
        return survey

    def _follow(self, old: PurePath, new: Path) -> None:
        def moved(stored: str, is_written_to: bool = False) -> str:
            if (there := carried_along(stored, old.parent, new.parent)) is None:
                return stored
            was_inside = stored_path(stored).is_relative_to(old.parent)
            # A copy may look at the original's photos, but it must not teach the original's index.
            is_others = is_written_to and was_inside and Path(old).exists()
            return str(there) if there.exists() or is_others or (was_inside and not Path(stored).exists()) else stored

        if str(old.parent) == str(new.parent):
            return
        self.index = moved(self.index, is_written_to=True)
        self.also_indexes, self.tables = list(map(moved, self.also_indexes)), list(map(moved, self.tables))
        self.folders = list(map(moved, self.folders))
        for photo in self.plots:
            photo.path = moved(photo.path)
        for reference in self.references.values():
            reference.source = moved(reference.source)
        for recipe in (self.recipe, *self.recipe.get("union", ())):
            if area := recipe.get("place", {}).get("area"):
                recipe["place"]["area"] = moved(area)

    def relink(self, folders: Sequence[Path], index: Path | None = None) -> list[Photo]:
        """Look for photos that have moved in these folders, by their content. Returns those still missing."""
        if index:
            if (model := read_manifest(index).model).weights_hash != self.model["weights_hash"]:
                raise RetrievalError(f"{index} holds vectors of {model}, but this survey used {self.model_name}.")
            self.index = str(index.resolve())
        unidentified = [(photo.hash, photo) for photo in self.plots if photo.hash and not photo.identity]
        missing = find_again(self.plots, folders)
        if found := {hash: photo.identity for hash, photo in unidentified if photo.identity}:
            self.decisions.note_identities(found)
        for reference in self.references.values():
            for folder in (Path(self.index), *folders):
                reference.source = locate(reference.source, folder)
        self.note_inputs()
        return missing

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Without `force`, it replaces only a survey, and only if no reviewed photo and no whole folder is lost."""
        path = Path(path)
        earlier = self.replaced_at(path, force)
        twins = _same_pictures(earlier.plots if earlier else [], self.plots)
        if earlier and not force:
            earlier._check_kept(self, twins)
        is_reviewed_elsewhere = self.reviewed and not force
        self.saved_as, self._copied_decisions = str(path.resolve()), None
        (decisions := self.decisions).note_identities(twins)
        self.reviewed = is_reviewed_elsewhere or any(map(decisions.log.of, self.plots))
        remove_abandoned(path.resolve().parent)
        self.save_again()

    def save_again(self, last_check: Callable[[], None] | None = None) -> None:
        """Write it back to its own file, with the same photos. This is the quick way for whoever has it open.

        `last_check` may raise, just before the new file would take the place of the old.
        """
        if any(photo.status == "blind" for photo in self.plots):
            raise RetrievalError("This copy of the survey lacks the results of its blind sample, so it can't be saved.")
        if self._copied_decisions:  # it was read from an earlier format, and its decisions have to follow
            self._copied_decisions = Survey.load_to_change(self.saved_as)._copied_decisions
        write_lines(self, Path(self.saved_as), last_check)

    def meant_for(self, path: Path, force: bool = False) -> None:
        """Before scoring: refuse now what `save` would refuse later, and take up the decisions in that folder.

        Photos that the survey there has scored keep those results until they have newer ones.
        """
        earlier = self.replaced_at(path, force)
        self.saved_as = str(path.resolve())
        if not (earlier or self.decisions.log.by_photo):
            return
        unread = [photo for photo in self.plots if not photo.hash]
        files = fingerprints(Path(photo.path) for photo in unread)
        for photo, (_, facts) in zip(unread, files, strict=True):
            if facts:
                photo.read_from(facts)
        if earlier and not force:
            # Whether these are still the same pictures shows only once they are scored.
            paths = {photo.path for photo in self.plots}
            undecided = {photo.hash for photo in earlier.plots if not photo.identity and photo.path in paths}
            earlier._check_kept(self, undecided)
        if earlier:
            self._keep_results_of(earlier)

    def _keep_results_of(self, earlier: "Survey") -> None:
        scored = {photo.key: photo for photo in earlier.plots if photo.is_scored}
        for number, photo in enumerate(self.plots):
            if before := scored.get(photo.key):
                kept = photo.with_results_of(before)
                if kept.frame == before.frame:
                    kept.frame_turn = before.frame_turn
                self.plots[number] = kept
                self.scored_with[photo.quadrat_id] = earlier.scored_with.get(before.quadrat_id, UNTAUGHT)
                if Path(photo.path).exists():  # or else no scoring could bring it up to date
                    self.outdate(photo)
        self.references |= earlier.references

    @staticmethod
    def replaced_at(path: Path, force: bool) -> "Survey | None":
        """The survey that saving here would replace."""
        if path.suffix.lower() != ".json":
            raise RetrievalError(
                f"{path} must end in .json.", terminal_advice="`retrieval.export` makes tables of a saved survey."
            )
        check_writable(path)
        if path.exists() and path.stat().st_size:
            try:
                return Survey.load_to_change(path)
            except DamagedSurveyError:
                log.warning("%s was cut short or damaged, and is made anew.", path)
            except NotASurveyError:
                if not force:
                    raise RetrievalError(
                        f"{path} exists, and is not a survey.",
                        terminal_advice="Choose another name, or add --force to replace it.",
                        code="would_replace",
                    ) from None
        return None

    def _check_kept(self, successor: "Survey", also_kept: Iterable[str]) -> None:
        """Refuse a successor that lacks a reviewed picture, or a whole folder of scored ones.

        Args:
            successor: The survey that would be saved in this one's place.
            also_kept: The hashes of further photos that count as kept.
        """
        reviews = self.reviews()
        identities = reviews.log.identities
        kept = {*successor.picture_keys(), *also_kept} - {""}
        lost = [
            photo for photo in self.plots if kept.isdisjoint((photo.hash, photo.identity, identities.get(photo.hash)))
        ]
        kept_folders = {Path(photo.path).parent for photo in successor.plots}
        losses = {
            "reviewed photos that are now missing or changed": [photo for photo in lost if photo in reviews],
            "photos of another folder, which would be lost": [
                photo for photo in lost if photo.is_scored and Path(photo.path).parent not in kept_folders
            ],
        }
        for words, photos in losses.items():
            if photos:
                raise RetrievalError(
                    f"{self.saved_as} holds {words}: {len(photos):,}, such as {photos[0].quadrat_id}.",
                    terminal_advice="Choose another name, or add --force to replace it.",
                    code="would_replace",
                )


class NotASurveyError(RetrievalError):
    pass


class DamagedSurveyError(RetrievalError):
    pass


def _same_pictures(before: Sequence[Photo], now: Sequence[Photo]) -> dict[str, str]:
    """The identities of photos that were known only by their files' hashes."""
    by_path = {photo.path: photo for photo in now if photo.identity}
    unchanged = {photo.hash: photo.identity for photo in now}
    twins = {
        old.hash: new.identity
        for old in before
        if old.is_scored and not old.identity and old.hash not in unchanged
        if (new := by_path.get(old.path)) and _is_same_picture(old, new)
    }
    if twins:
        log.warning("Files that changed but show the same plants, and so keep their decisions: %d.", len(twins))
    return twins | {old.hash: unchanged[old.hash] for old in before if not old.identity and unchanged.get(old.hash)}


def _is_same_picture(before: Photo, now: Photo) -> bool:
    """A geotag leaves all of this as it was."""
    best = {name_key(found.name) for found in (before.findings or before.unsure)[:3]}
    still = {name_key(found.name) for found in (*now.findings, *now.unsure, *now.off_list)}
    same_file = (before.path, before.width, before.height) == (now.path, now.width, now.height)
    return same_file and before.date in (None, now.date) and 2 * len(best & still) > len(best)
