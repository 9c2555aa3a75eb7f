"""Choosing the next questions for a whole survey.

Each reason for asking takes its turn. An answer changes what most places are worth very little, so this is lazy greedy
selection (Minoux, 1978): a photo is looked at again when it is like the answer, and before it is asked about.
"""

import heapq
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import get_args

import numpy as np

from retrieval.base.arrays import Floats, one_blas_thread
from retrieval.base.errors import PhotoError
from retrieval.base.progress import progress_bar
from retrieval.base.streams import cores, map_ahead
from retrieval.decisions.kinds import Reason
from retrieval.decisions.review import Review, Reviews
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.evidence import rough_scores
from retrieval.querying.examples import Gatherer
from retrieval.querying.lists import answered_guesses
from retrieval.querying.observing import Observation, Observer
from retrieval.questions.candidates import (
    Appearance,
    Candidate,
    Candidates,
    SurveyLabels,
    answered_places,
    are_near,
    candidates_of,
    threshold_of,
)
from retrieval.questions.changes import ChangeQuestions
from retrieval.questions.question import Question
from retrieval.recognition.labelled import UNNAMED
from retrieval.recognition.offsets import Offsets, shifted
from retrieval.recognition.patch_model import PatchModel
from retrieval.recognition.pointing import point_in
from retrieval.recognition.recogniser import Recogniser
from retrieval.scoring.scorers import nothing_weight
from retrieval.survey.survey import Survey
from retrieval.tiling.surface import Windows

_REASONS: tuple[Reason, ...] = get_args(Reason)
# These bound the time between two questions. They are numbers of photos.
_LIKEST, _STALEST, _CHECKED_AT_ONCE, _MOST_CHECKS = 6, 2, 3, 3
_FIRST_LOOKED_AT, _NEXT_LOOKED_AT = 1000, 20  # of an archive, the latest first, so that nobody waits for minutes
_FEW = 30  # photos, which need no progress bar
_GROWTH = 1.1  # of the marks, after which the patch model is fitted again
_LEAST_DOUBT = 0.02  # that is worth a question
_ALIKE = 0.6  # the cosine from which two places would probably get the same answer


@dataclass(frozen=True)
class _Looked:
    """What was worked out for a photo, and from what."""

    appearance: Appearance
    candidates: Candidates
    review: Review
    version: int  # of the labels


class Chooser:
    """For one survey's photos and one state of the reference photos. Threads may share it."""

    def __init__(self, ensemble: Ensemble, survey: Survey) -> None:
        recipe = survey.checked_recipe()
        self._ensemble, self._recipe = ensemble, recipe.last_member
        self._observer = Observer(ensemble.embedders, survey.plots)
        self._gatherer = Gatherer(ensemble, 0, self._recipe.tiling, self._observer)
        self._visit_ids = {photo.quadrat_id: visit.id for visit in survey.visits for photo in visit.photos}
        self._lock = threading.Lock()
        self._looked: dict[str, _Looked] = {}
        self._unreadable: set[str] = set()
        self._reviews: dict[str, Review] = {}  # of the photos that may be asked about
        self._changes = ChangeQuestions()
        self._known_marks: set[bytes] = set()
        self._patch_model: PatchModel | None = None
        self._patch_marks: set[bytes] = set()  # those that it was fitted to
        self._version, self._sample_size, self._species = 0, 0, ""
        self._labels: SurveyLabels

    def questions(self, survey: Survey, reviews: Reviews, wanted: int, species: str = "") -> list[Question]:
        """The most useful first. With a `species`, all are about the photos that are likeliest to hold it."""
        with self._lock, one_blas_thread():
            all_reviews = [reviews[photo] for photo in survey.plots]
            self._reviews = {review.latest.quadrat_id: review for review in all_reviews if _is_open(review)}
            if not (self._reviews and self._catch_up(survey, reviews, species)):
                return []
            answers = [answer for review in all_reviews for answer in review.answers]
            last_reason = max(answers, key=lambda answer: answer.clock).reason if answers else _REASONS[-1]
            return [self._question(*chosen) for chosen in islice(self._in_turn(last_reason), wanted)]

    def score_of(self, question: Question) -> float | None:
        """That of its guess, with no offset, if this is the first question about that species in its photo."""
        looked = self._looked.get(question.photo)
        prospect = looked.candidates.prospects.get(question.guess or "") if looked else None
        if prospect is None or prospect.times_asked or question.reason not in ("doubt", "change"):
            return None
        return float(shifted(np.array(prospect.score), -np.array(prospect.offset)))

    # Keeping up with what people decide

    def _catch_up(self, survey: Survey, reviews: Reviews, species: str) -> bool:
        """Returns whether any photo can be read."""
        if not self._fit(survey, reviews):
            return False
        marks = dict(zip(self._mark_keys, self._labels.directions, strict=True))
        new_marks = [direction for key, direction in marks.items() if key not in self._known_marks]
        has_changed = marks.keys() != self._known_marks
        self._known_marks, self._version = set(marks), self._version + has_changed
        if has_changed:
            self._unreadable.clear()  # a drive may have been plugged in

        unseen = [id for id in self._reviews if id not in self._looked and id not in self._unreadable]
        self._changes.catch_up(survey.plots, reviews)
        stale = [id for id in self._reviews if id in self._looked and self._is_stale(id)]
        is_new_focus, self._species = species not in ("", self._species), species
        if not is_new_focus:
            unseen.sort(key=lambda id: self._reviews[id].latest.date or "", reverse=True)
            unseen = unseen[: max(_FIRST_LOOKED_AT - len(self._looked), _NEXT_LOOKED_AT)]
        if not is_new_focus and len(new_marks) <= _LIKEST:
            decided = [id for id in stale if self._reviews[id].verdicts != self._looked[id].review.verdicts]
            stalest = heapq.nsmallest(_STALEST * has_changed, stale, key=lambda id: self._looked[id].version)
            stale = list(dict.fromkeys([*decided, *self._likest(stale, new_marks), *stalest]))
        self._look_at([*unseen, *stale])
        return True

    def _fit(self, survey: Survey, reviews: Reviews) -> bool:
        scored = [photo for photo in survey.plots if photo.is_scored]
        if not len(sample := self._gatherer.unlabelled(scored, reviews, self._recipe.learn)):
            return False
        if len(sample) >= 2 * self._sample_size:  # a new survey's first few photos say little of what is usual in it
            self._sample_size, self._looked, self._patch_marks = len(sample), {}, set()
        marks = self._gatherer.marks(scored, reviews)
        visits = survey.visits
        verdicts = self._gatherer.verdicts(visits, reviews)
        is_species = marks.is_plant & (marks.names != UNNAMED)
        found = (item.name for review in self._reviews.values() for item in review.offered.items)
        names = sorted({*marks.names[is_species].tolist(), *found})
        columns = {name: column for column, name in enumerate(names)}
        nothing = nothing_weight(self._recipe.score)
        self._mark_keys = [
            name.encode() + context.tobytes()
            for name, context in zip(marks.names, marks.features.contexts, strict=True)
        ]
        is_lasting = self._patch_marks.issubset(self._mark_keys) and len(marks) <= _GROWTH * len(self._patch_marks)
        if not is_lasting:
            self._patch_model = PatchModel(marks, sample, self._recipe.learn) if len(marks) else None
            self._patch_marks = set(self._mark_keys)
        has_photos, settings = self._ensemble.has_photos_of, self._recipe.learn
        recogniser = Recogniser(marks, verdicts, sample, columns.get, has_photos, nothing, settings, self._patch_model)
        threshold = threshold_of(self._recipe)
        directions = recogniser.directions(marks.features.contexts)
        outcomes = answered_guesses(visits, reviews, self._ensemble, columns.get)
        offsets = Offsets(outcomes, len(names), threshold) if outcomes else None
        self._labels = SurveyLabels(recogniser, names, columns, directions, marks.names, is_species, threshold, offsets)
        self._whitening = sample.context_whitening
        return True

    def _is_stale(self, id: str) -> bool:
        looked = self._looked[id]
        return looked.version != self._version or looked.review is not self._reviews[id]

    def _likest(self, ids: Sequence[str], marks: Sequence[Floats]) -> list[str]:
        """The photos that have a candidate most like one of these marks."""
        rows = [(id, direction) for id in ids for direction in self._looked[id].candidates.directions] if marks else []
        if not rows:
            return []
        owners, directions = zip(*rows, strict=True)
        likeness = (np.array(directions) @ np.array(marks).T).max(axis=1)
        return list(islice(dict.fromkeys(owners[row] for row in np.argsort(-likeness, kind="stable")), _LIKEST))

    def _look_at(self, ids: Sequence[str]) -> None:
        with progress_bar(len(ids), "Looking for questions", "photos") if len(ids) > _FEW else nullcontext() as bar:
            for id, looked in zip(ids, map_ahead(self._look, ids, cores()), strict=True):
                self._keep(id, looked)
                if bar:
                    bar.update(1)

    def _keep(self, id: str, looked: _Looked | None) -> None:
        if looked:
            self._looked[id] = looked
        else:
            self._looked.pop(id, None)
            self._unreadable.add(id)

    def _look(self, id: str) -> _Looked | None:
        """None for a photo that is out of reach and not cached."""
        review = self._reviews[id]
        try:
            observation = self._observer.recall(review.latest)
            surface = observation.surface(self._recipe.tiling, 0, review.frame)
            looked = self._looked.get(id)
            appearance = looked.appearance if looked else self._appearance(observation, surface.windows)
        except PhotoError:
            return None
        candidates = candidates_of(review, self._visit_ids[id], surface, appearance, self._labels)
        return _Looked(appearance, candidates, review, self._version)

    def _appearance(self, observation: Observation, windows: Windows) -> Appearance:
        _, scores = rough_scores(observation, self._ensemble, self._recipe)
        earlier = []
        for photo in self._changes.earlier_photos.get(observation.photo.quadrat_id, ()):
            with suppress(PhotoError):
                earlier.append(self._observer.recall(photo).windows(self._recipe.tiling, 0))
        return Appearance.of(windows, self._whitening, scores, self._ensemble.names, earlier)

    # Choosing

    def _in_turn(self, last_reason: Reason) -> Iterator[tuple[str, Candidate, Reason]]:
        """Each question's photo, place and reason. A reason with nothing worth asking drops out."""
        start = _REASONS.index(last_reason) + 1
        turns: deque[Reason] = deque(["doubt"] if self._species else [*_REASONS[start:], *_REASONS[:start]])
        chosen: list[tuple[str, Candidate]] = []
        while turns:
            if best := self._best(reason := turns.popleft(), chosen):
                chosen.append(best)
                turns.append(reason)
                yield *best, reason

    def _best(self, reason: Reason, chosen: Sequence[tuple[str, Candidate]]) -> tuple[str, Candidate] | None:
        """The best candidate that is up to date, and that the answers to those already `chosen` would not settle."""
        for checks in count():
            ranked = sorted(self._candidates(reason), key=lambda pair: -pair[1].worth)
            if checks >= _MOST_CHECKS:
                ranked.sort(key=lambda pair: self._is_stale(pair[0]))
            best = next((pair for pair in ranked if not any(_is_settled_by(pair, other) for other in chosen)), None)
            if best is None or not self._is_stale(best[0]):
                break
            leading = dict.fromkeys(id for id, _ in ranked[:_CHECKED_AT_ONCE] if self._is_stale(id))
            self._look_at(list({best[0]: None} | leading))
        return best

    def _candidates(self, reason: Reason) -> Iterator[tuple[str, Candidate]]:
        """With their photos."""
        by_photo = {id: self._looked[id].candidates for id in self._reviews if id in self._looked}
        if reason == "change":
            yield from self._changes.candidates(by_photo)
            return
        for id, candidates in by_photo.items():
            if self._species:
                found = candidates.about(self._species, self._labels.threshold)
            elif reason == "doubt":
                found = [doubt for doubt in candidates.doubts if doubt.worth >= _LEAST_DOUBT]
            else:
                found = candidates.novelties if reason == "novelty" else candidates.newcomers
            yield from ((id, candidate) for candidate in found)

    def _question(self, id: str, candidate: Candidate, reason: Reason) -> Question:
        review = self._reviews[id]
        surface = self._observer.recall(review.latest).surface(self._recipe.tiling, 0, review.frame)
        x, y = point_in(surface, candidate.box, answered_places(review))
        box = surface.lattice.square_around(x, y, surface.windows.side)
        return Question(id, x, y, box, candidate.guess, reason)


def _is_open(review: Review) -> bool:
    """A photo of the blind sample measures the machine, and a finished one has its whole list."""
    return review.latest.is_scored and not review.sampled and not review.finished


def _is_settled_by(asked: tuple[str, Candidate], other: tuple[str, Candidate]) -> bool:
    """Whether the answer to the other would probably settle it too. Each is a photo and a candidate."""
    (photo, candidate), (other_photo, other_candidate) = asked, other
    if photo == other_photo:
        side = max(box[2] - box[0] for box in (candidate.box, other_candidate.box))
        is_near = are_near(np.array([candidate.box]), np.array([other_candidate.box]), side)[0]
        if is_near or (candidate.guess and candidate.guess == other_candidate.guess):
            return True
    if candidate.guess or candidate.direction is None or other_candidate.direction is None:
        return False
    return bool(candidate.direction @ other_candidate.direction >= _ALIKE)
