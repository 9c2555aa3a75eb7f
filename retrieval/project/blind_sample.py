"""The part of `Project` by which a sample of visits is listed blind, to measure the machine."""

import random
from collections.abc import Iterable

from retrieval.base.errors import RetrievalError
from retrieval.decisions.kinds import (
    Noted,
    Sampled,
    SampleGivenUp,
    Unnoted,
)
from retrieval.estimation.columns import Columns
from retrieval.project import steps
from retrieval.project.core import Decided, ProjectCore, as_list
from retrieval.project.wording import Step
from retrieval.results.photo import Photo


class BlindSample(ProjectCore):
    def note_seen(self, photos: Iterable[str]) -> None:
        """Say that the findings of these photos were shown to someone, so that they are never drawn."""
        with self.files.lock:
            unseen = [review.latest for review in map(self._review, photos) if review.latest.is_scored]
            if any(
                photo.key not in self.files.reviews.log.seen and photo not in self.files.reviews for photo in unseen
            ):
                self.files.decisions.note_seen(unseen)

    def note_means_seen(self, by: Iterable[str]) -> None:
        """Say that a mean was shown for each group of these columns. That of a single plot shows its findings."""
        photos = self.files.snapshot().plots
        columns, seen = Columns(photos), []
        for numbers in columns.groups([columns.heading(name) for name in as_list(by)]).values():
            group = [photos[number] for number in numbers]
            plots = {(photo.region, photo.plot or photo.quadrat_id) for photo in group if photo.is_scored}
            if len(plots) == 1:
                seen += [photo.quadrat_id for photo in group]
        self.note_seen(seen)

    def draw_sample(self, count: int) -> Step:
        """Draw visits to be listed blind, among those whose findings nobody has seen. It can't be undone."""

        def is_unseen(photo: Photo) -> bool:
            return (
                photo.is_scored
                and photo.key not in self.files.reviews.log.seen
                and not any(entry.decision.shows_findings for entry in self.files.reviews.log.of(photo))
            )

        def decided() -> Decided:
            if not (unseen := [visit for visit in self.files.survey.visits if all(map(is_unseen, visit.photos))]):
                raise RetrievalError("Every visit has been seen or drawn already, so none can be listed blind.")
            chosen = random.sample(unseen, min(max(count, 0), len(unseen)))
            return [(photo, Sampled(among=len(unseen))) for visit in chosen for photo in visit.photos]

        return self._record(decided)

    def note_blind(self, photo: str, name: str, *, remove: bool = False) -> Step:
        """Put a name on the unsaved list of this photo's visit, or take it off."""

        def decided() -> Decided:
            visit = self._hidden_visit(photo)
            taxon = steps.presence(self._review(photo), name).taxon
            return [
                (visit_photo, (Unnoted if remove else Noted).about(taxon))
                for visit_photo in visit
                if remove or visit_photo.quadrat_id == photo
            ]

        return self._record(decided)

    def list_blind(self, photo: str, names: Iterable[str] = ()) -> Step:
        """Save the list of this photo's visit: these names and those that were noted. It can't be undone."""

        def decided() -> Decided:
            visit, reviews = self._hidden_visit(photo), self.files.reviews
            noted = [(name, number) for number, visit_photo in enumerate(visit) for name in reviews[visit_photo].draft]
            noted_on = {reviews.taxonomy.key(name): number for name, number in reversed(noted)}
            unveiled = [reviews[visit_photo].unveiled(visit_photo) for visit_photo in visit]
            lists = steps.blind_list(unveiled, [*(name for name, _ in noted), *as_list(names)], noted_on)
            return [
                (visit_photo, decision)
                for visit_photo, decisions in zip(visit, lists, strict=True)
                for decision in decisions
            ]

        return self._record(decided)

    def give_up_sample(self) -> Step:
        """Show the visits that are still to be listed. They can never be listed blind afterwards."""
        files = self.files
        return self._record(
            lambda: [(photo, SampleGivenUp()) for photo in files.survey.plots if files.reviews[photo].is_hidden]
        )

    def _hidden_visit(self, id: str) -> list[Photo]:
        if not self._review(id).is_hidden:
            raise RetrievalError("The machine's list for this visit is on show, so it can't be listed blind now.")
        [visit] = (
            candidate
            for candidate in self.files.survey.visits
            if any(photo.quadrat_id == id for photo in candidate.photos)
        )
        return [photo for photo in visit.photos if self.files.reviews[photo].is_hidden]
