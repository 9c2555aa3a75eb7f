"""The part of `Project` by which findings are reviewed, plants marked and photos finished."""

import dataclasses
from collections.abc import Iterable, Mapping

from retrieval.base.errors import RetrievalError
from retrieval.decisions.cover_scale import TypedCover
from retrieval.decisions.figures import Figures
from retrieval.decisions.kinds import (
    Decision,
    Finished,
    Unmarked,
)
from retrieval.decisions.review import PlacedMark, Review
from retrieval.evaluation.evaluate import lists_by_photo
from retrieval.evaluation.label_sources import Truth
from retrieval.photos.decode import Box
from retrieval.project import galleries, steps
from retrieval.project.core import Decided, Photos, ProjectCore, as_list
from retrieval.project.keeping import keep_lessons
from retrieval.project.known_names import KnownName, known_names
from retrieval.project.marking import marks_on, new_mark
from retrieval.project.name_keys import NameKey, name_keys
from retrieval.project.wording import Step
from retrieval.querying.advice import Advice, advise
from retrieval.querying.examples import Gatherer
from retrieval.querying.field_sheets import SheetErrors, sheet_model
from retrieval.querying.observing import Observer
from retrieval.survey.records import Change, offered_changes


class Reviewing(ProjectCore):
    def marks(self, photo: str) -> list[PlacedMark]:
        """Those from a table of marks too, which only the index knows."""
        return marks_on(self.files, self._review(photo))

    def offers(self) -> dict[str, list[Change]]:
        """For each finished photo that later teaching would change, those changes."""
        self.files.catch_up()
        changes = {
            photo.quadrat_id: offered_changes(self.files.reviews[photo]) for photo in self.files.snapshot().plots
        }
        return {id: photo_changes for id, photo_changes in changes.items() if photo_changes}

    def known_names(self) -> list[KnownName]:
        """The names of the index, the checklist and the decisions, for completing one that is being typed."""
        return known_names(self.files)

    def name_keys(self) -> list[NameKey]:
        """The names to offer where a place is named by one key, each with the key that it keeps."""
        with self.files.lock:
            entries, reviews, contents = self._entries(), self.files.reviews_now(), self.files.contents
        return name_keys(entries, reviews, contents)

    def own_covers(self) -> list[steps.OwnCover]:
        """The covers that you typed, the latest last. They tell which scale you work in."""
        with self.files.lock:
            by_photo = {photo.quadrat_id: self.files.reviews.log.of(photo) for photo in self.files.survey.plots}
        return steps.own_covers(by_photo, self.reviewer)

    def accept(self, photos: Photos, name: str) -> Step:
        """Confirm a finding, or add a species that was missed."""
        return self.decide(photos, lambda review: [steps.presence(review, name)])

    def reject(self, photos: Photos, name: str) -> Step:
        """It also removes the species' marks on these photos."""
        return self.decide(photos, lambda review: steps.rejection(review, name, marks_on(self.files, review)))

    def correct(self, photos: Photos, name: str, to: str) -> Step:
        """Give a finding another name, with its area, its marks and any typed cover."""
        return self.decide(photos, lambda review: steps.correction(review, name, to, marks_on(self.files, review)))

    def judge_tiles(self, name: str, states: Mapping[str, str], verdict: galleries.TileVerdict, to: str = "") -> Step:
        """Accept, reject or correct a species' best tile in several photos, even where it was only a runner-up.

        `states` gives each photo with the state in which its tile was seen. One that has changed since is left alone.
        """

        def decided() -> Decided:
            rows = []
            for photo in map(self._scored, states):
                review = self.files.reviews[photo]
                sighting = galleries.sightings(review).get(name)
                if sighting and sighting.state == states[photo.quadrat_id]:
                    decisions = galleries.judgement(review, name, sighting, verdict, to, marks_on(self.files, review))
                    rows += [(photo, decision) for decision in decisions]
            if not rows:
                raise RetrievalError("Nothing was saved, since those tiles have changed since you chose them.")
            return rows

        step = self._record(decided)
        if left := len(states.keys() - set(step.photos)):
            step = dataclasses.replace(
                step, description=f"{step.description}; {left:,} that changed since you chose them left alone"
            )
        return step

    def set_cover(self, photo: str, name: str, cover: float | TypedCover | None) -> Step:
        """A percentage of your own, or None to go back to the machine's."""
        typed = cover if cover is None or isinstance(cover, TypedCover) else TypedCover.of_percent(cover)
        return self.decide(photo, lambda review: steps.typing(review, name, typed))

    def mark(self, photo: str, box: Box, name: str, *, background: bool = False) -> Step:
        """Name a box, as left, top, right and bottom, or a point, as `(x, y, x, y)`."""
        return self.decide(
            photo,
            lambda review: steps.marking(review, new_mark(self.files, review, box, name, background, self.reviewer)),
        )

    def unmark(self, photo: str, mark: str) -> Step:
        """Take back the mark with this hash, and with it the verdict that it made."""

        def decisions(review: Review) -> list[Decision]:
            if not (found := [placed_mark for placed_mark in marks_on(self.files, review) if placed_mark.hash == mark]):
                raise RetrievalError("That mark has been removed already.")
            return [steps.about_mark(Unmarked, review, found[0])]

        return self.decide(photo, decisions)

    def finish(self, photo: str, *, seen: Review | None = None, names: Iterable[str] | None = None) -> Step:
        """Accept the findings that are left, and keep the photo's figures as they are now, whatever is taught later.

        A page gives the review that it showed as `seen`, and the `names` that were in sight.
        """
        self.files.catch_up()
        if seen is None and photo in self.behind(but_for_lists=True):
            self.score(lambda: [photo])

        def decisions(review: Review) -> list[Decision]:
            now = review.offered if seen is None else review.showing(seen)
            return [*steps.acceptances(now, names), self._finished(now)]

        return self.decide(photo, decisions)

    def take_new_figures(self, photos: Photos | None = None) -> Step:
        """For these finished photos, or for all that have an offer. New findings are left for someone to check."""
        chosen = [id for id in self.offers() if photos is None or id in as_list(photos)]
        if not chosen:
            raise RetrievalError("There are no new figures to take.")
        return self.decide(chosen, lambda review: [self._finished(review.offered, is_update=True)])

    def teach_lists(self, lists: Truth) -> Step:
        """Learn from field lists how readily to report each species, and from their cover figures how to map it.

        No visit learns from its own list.
        """
        self.files.catch_up()
        survey, reviews = self.files.snapshot(), self.files.reviews_now()
        on_sheets = {name for photo in survey.plots for name in reviews[photo].field_covers or ()}
        by_photo = lists_by_photo(survey, lists, on_sheets)
        return self._record(lambda: [(self.files.photo(id), listed) for id, listed in by_photo.items()])

    def sheet_errors(self) -> SheetErrors | None:
        """How well the field sheets' figures are predicted where they did not teach. None with too few sheets."""
        self.files.catch_up()
        survey, reviews, ensemble = self.files.snapshot(), self.files.reviews_now(), self.index().ensemble()
        recipe, observer = survey.checked_recipe(), Observer(ensemble.embedders, survey.plots)
        model = sheet_model(ensemble, recipe.last_member, survey.visits, reviews, observer)
        return SheetErrors.of(model) if model else None

    def keep_lessons(self) -> str:
        """Put what points, verdicts, answers and lists have taught into the index, for new projects that use it.

        Marks are there already. Returns what was kept.
        """
        self.score(lambda: [])
        survey = self.files.snapshot()
        return keep_lessons(self.index().ensemble(survey.also_indexes), survey, self.files.reviews_now())

    def advice(self) -> list[Advice]:
        """For each name that was marked, how well its marks teach it."""
        survey = self.files.snapshot()
        ensemble, recipe = self.index().ensemble(), survey.checked_recipe()
        gatherer = Gatherer(ensemble, 0, recipe.tiling, Observer(ensemble.embedders, survey.plots))
        marks = gatherer.marks(survey.plots, self.files.reviews_now())
        return advise(marks, recipe.cover) if len(marks) else []

    def _finished(self, review: Review, is_update: bool = False) -> Decision:
        if review.offered is review and self.files.stamp_of(review.latest).frame != review.frame_step:
            raise RetrievalError(f"{review.latest.quadrat_id} has not yet been scored in its new frame.")
        figures = Figures.of(review.photo, review.shown_frame)
        stored = self.files.decisions.keep_figures(figures.model_dump_json())
        return Finished(figures=stored, digest=figures.digest, is_update=is_update)
