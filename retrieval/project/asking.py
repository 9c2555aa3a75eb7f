"""The part of `Project` by which it asks questions and takes their answers."""

from collections import Counter
from dataclasses import replace
from itertools import count as count_from
from numbers import Integral

from retrieval.base.errors import RetrievalError
from retrieval.decisions.kinds import Answered, Decision
from retrieval.decisions.review import Review
from retrieval.inputs.labels import usual_meaning
from retrieval.inputs.names import name_key, tidy_name
from retrieval.project import steps
from retrieval.project.core import ProjectCore
from retrieval.project.marking import new_mark
from retrieval.project.wording import Step
from retrieval.project.working_names import working_name
from retrieval.questions.chooser import Chooser
from retrieval.questions.completeness import Completeness, completeness
from retrieval.questions.question import Question

MOST_QUESTIONS = 200  # of one call, since later ones depend on the earlier answers


class Asking(ProjectCore):
    def questions(self, count: int = 1, *, species: str | None = None) -> list[Question]:
        """The places whose answers are worth most, the most useful first. Nothing is stored.

        The first call looks at up to 1,000 photos, the latest first, and each later one at 20 more. Finished photos and
        those of the blind sample are never asked about.

        Args:
            count: How many at most. Each answer changes what is worth asking, so one at a time does best.
            species: Ask only where this species may be.
        """
        if not isinstance(count, Integral) or not 1 <= count <= MOST_QUESTIONS:
            raise RetrievalError(f"Ask for 1 to {MOST_QUESTIONS} questions at a time, not {count!r}.")
        self.files.catch_up()
        with self.files.lock:
            survey, reviews = self.files.snapshot(), self.files.reviews_now()
            name = self._sought(species) if species else ""
        return self._chooser().questions(survey, reviews, count, name)

    def answer(self, question: Question, name: str, *, background: bool = False) -> Step:
        """Say what is at a question's place. It becomes a mark, which is a record for its photo and teaches the rest.

        Args:
            question: One that `questions` gave.
            name: A species, a background, "Another plant", or "" for "can't tell".
            background: The name is new, and is a kind of ground. Common words such as "Soil" need no telling.
        """
        place = (question.x, question.y, question.x, question.y)
        score = next((chooser.score_of(question) for chooser in list(self._choosers.values())), None)

        def decisions(review: Review) -> list[Decision]:
            if any(answer.place == place[:2] for answer in review.answers):
                raise RetrievalError(
                    f"That question on {question.photo} had been answered meanwhile. That answer stands, and yours "
                    "was not saved.",
                    code="already_answered",
                )
            asked = Answered(
                box=place, turn=review.latest.turn, reason=question.reason, guess=question.guess or "", score=score
            )
            if not tidy_name(name):
                return [asked]
            mark = new_mark(self.files, review, place, name, background or usual_meaning(name).is_ground, self.reviewer)
            marking = steps.marking(review, mark)
            return [*marking, replace(asked, name=marking[-1].name, reference=mark.hash)]

        return self.decide(question.photo, decisions)

    def working_name(self) -> str:
        """A new name for a plant that you can't name yet. Answer with it, and rename it when you know."""
        self.files.catch_up()
        with self.files.lock:
            taxonomy = self.files.reviews.taxonomy
            used = {taxonomy.key(entry.decision.name) for entry in self._entries()}
        names = (working_name(number, self.reviewer) for number in count_from(1))
        return next(name for name in names if taxonomy.key(name) not in used and not taxonomy.species.find(name))

    def completeness(self) -> Completeness:
        """How near the species list is to being complete, which tells when to stop answering."""
        self.files.catch_up()
        with self.files.lock:
            survey, reviews = self.files.snapshot(), self.files.reviews_now()
        return completeness(survey, reviews)

    def _sought(self, species: str) -> str:
        """The name under which the machine knows it."""
        files = self.files
        name = files.reviews.taxonomy.typed(species).name
        known = files.contents.species.find(name)
        if known and known.present and not known.background:
            return known.name
        marks = (mark for photo in files.survey.plots for mark in files.reviews[photo].marks if not mark.background)
        if marked := next((mark for mark in marks if name_key(mark.name) == name_key(name)), None):
            return marked.name
        raise RetrievalError(
            f"There is no example of {tidy_name(species)} to look for. Mark one, or add a reference photo of it."
        )

    def _chooser(self) -> Chooser:
        """It is kept for as long as only this survey's own marks change in the index."""
        with self.files.lock:
            files, contents = self.files, self.files.contents
            mark_counts = Counter(mark.species for mark in contents.marks.values())
            references = tuple(
                (species.name, species.photos - mark_counts[species.code], species.removed)
                for species in contents.species
                if species.photos > mark_counts[species.code] or species.in_head or species.removed
            )
            decided = {hash for photo in files.survey.plots for hash in files.reviews[photo].mark_history}
            other_marks = frozenset(contents.marks.keys() - decided)
            key = (files.survey.inputs, files.survey.index, references, other_marks, files.reviews.log.renames)
            survey = files.snapshot()
        if (chooser := self._choosers.get(key)) is None:
            chooser = Chooser(self.index().ensemble(survey.also_indexes), survey)
            self._choosers.clear()
            self._choosers[key] = chooser
        return chooser
