"""The Ask tab: the next questions, and how near the species list is to being complete."""

import threading
from dataclasses import asdict

from flask import Blueprint, request
from pydantic import BaseModel

from retrieval.base.progress import Progress, listening
from retrieval.project.examples import examples_of
from retrieval.project.working_names import working_number
from retrieval.questions.question import Question
from retrieval.results.photo import Reference
from retrieval.web.app import App
from retrieval.web.views import Json, reference_view

_EXAMPLES = 4


class _Wanted(BaseModel):
    count: int = 1
    species: str = ""


class _Shown(BaseModel):
    photo: str


def question_routes(app: App, shown: dict[str, Reference]) -> Blueprint:
    """Each reference that the page is told of goes into `shown`, and only those have a picture."""
    routes = Blueprint("questions", __name__, url_prefix="/api")
    choosing = threading.Lock()  # or a second tab would start to look at every photo too
    progress: Progress | None = None

    def note_progress(latest: Progress | None) -> None:
        nonlocal progress
        progress = latest

    def example_views(names: set[str]) -> dict[str, list[Json]]:
        examples = examples_of(app.files, names, _EXAMPLES)
        shown.update({reference.hash: reference for references in examples.values() for reference in references})
        return {name: list(map(reference_view, references)) for name, references in examples.items()}

    def question_view(question: Question) -> Json:
        photo = app.files.photo(question.photo)
        about_photo = photo.model_dump(include={"width", "height", "turn"}) | {"key": photo.key}
        return asdict(question) | about_photo

    def answered_places() -> list[tuple[str, int, int]]:
        with app.files.lock:
            reviews = [app.files.reviews[photo] for photo in app.files.survey.plots]
        return [(review.latest.quadrat_id, *answer.place) for review in reviews for answer in review.answers]

    @routes.get("/questions")
    def questions() -> Json:
        """It takes long whenever every photo has to be looked at. The page then asks for the progress."""
        wanted = _Wanted.model_validate(request.args.to_dict())
        with choosing, listening(note_progress):
            try:
                chosen = app.open.project.questions(wanted.count, species=wanted.species or None)
            finally:
                note_progress(None)
        examples = example_views({question.guess for question in chosen if question.guess})
        views = [question_view(question) | {"examples": examples.get(question.guess or "", [])} for question in chosen]
        return {"questions": views, "answered": answered_places()}

    @routes.get("/questions/progress")
    def questions_progress() -> Json:
        return {"progress": progress and asdict(progress)}

    @routes.post("/questions/seen")
    def guess_seen() -> Json:
        """A guess tells of its photo's findings. One that was only fetched ahead has told nobody."""
        app.open.views.note_seen([_Shown.model_validate(request.get_json()).photo])
        return {}

    @routes.get("/completeness")
    def completeness() -> Json:
        state = app.open.project.completeness()
        numbers = {name: number for name in state.met if (number := working_number(name)) is not None}
        examples = example_views(set(numbers))
        working = [{"name": name, "examples": examples[name]} for name in sorted(numbers, key=numbers.__getitem__)]
        return asdict(state) | {"working": working}

    return routes
