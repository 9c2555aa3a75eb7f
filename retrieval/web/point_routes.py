"""The Points tab: the points that wait, drawing more, and reading those of other programs."""

from flask import Blueprint, abort, request
from pydantic import BaseModel, Field

from retrieval.estimation.columns import columns_of
from retrieval.project.settings import path_in
from retrieval.sampling.points import MOST_IN_A_ROUND
from retrieval.web.app import App
from retrieval.web.jobs import Job
from retrieval.web.review_routes import reviewer_of_tab
from retrieval.web.views import Json

_SENT_POINTS = 200


class _Draw(BaseModel):
    species: list[str] = Field(default_factory=list)
    by: list[str] = Field(default_factory=list)
    count: int | None = Field(None, ge=1, le=MOST_IN_A_ROUND)


class _Table(BaseModel):
    table: str
    is_random: bool = False


class _Codes(BaseModel):
    table: str | None  # None for the points that the project has


def point_routes(app: App) -> Blueprint:
    routes = Blueprint("points", __name__)

    @routes.get("/api/points")
    def waiting() -> Json:
        """The machine's guess is never sent."""
        tally = app.open.project.tally()
        photos = {photo.quadrat_id: photo for photo in app.files.snapshot().plots}
        points = []
        for point in tally.waiting()[:_SENT_POINTS]:
            photo = photos[point.photo]
            points.append(point._asdict() | photo.model_dump(include={"width", "height", "turn"}) | {"key": photo.key})
        return {"named": tally.named + tally.untold, "points": points, "columns": columns_of(list(photos.values()))}

    @routes.post("/api/jobs/points")
    def draw() -> Json:
        asked, project = _Draw.model_validate(request.get_json()), app.open.project

        def work(_: Job) -> int:
            return len(project.draw_points(asked.count, species=asked.species, by=asked.by))

        return app.jobs.start("points", "Drawing points", work).status()

    @routes.post("/api/jobs/codes")
    def list_codes() -> Json:
        typed, project = _Codes.model_validate(request.get_json()).table, app.open.project
        table = None if typed is None else path_in(app.folder, typed) or abort(400, "Choose the file of points.")

        def work(_: Job) -> list[Json]:
            return [code._asdict() for code in project.point_codes(table)]

        return app.jobs.start("codes", "Reading the labels", work).status()

    @routes.post("/api/jobs/named")
    def read_named() -> Json:
        asked, project = _Table.model_validate(request.get_json()), app.open.project.under_name(reviewer_of_tab(app))
        table = path_in(app.folder, asked.table) or abort(400, "Choose the file of points.")

        def work(_: Job) -> str:
            reading = project.read_points(table, is_random=asked.is_random)
            app.open.scoring.heal()
            return "\n".join([reading.summary(), *(f"{row.path}: {row.reason}." for row in reading.skipped[:5])])

        return app.jobs.start("named", "Reading the points", work).status()

    @routes.post("/api/jobs/lists")
    def teach_lists() -> Json:
        asked, project = _Table.model_validate(request.get_json()), app.open.project.under_name(reviewer_of_tab(app))
        table = path_in(app.folder, asked.table) or abort(400, "Choose the table of field lists.")

        def work(_: Job) -> str:
            step = project.teach_lists(table)
            errors = project.sheet_errors()
            app.open.scoring.heal()
            return f"{step.message} {errors.summary()}" if errors else step.message

        return app.jobs.start("lists", "Reading the lists", work).status()

    @routes.get("/api/advice")
    def advice() -> list[Json]:
        return [advice._asdict() | {"text": advice.text} for advice in app.open.project.advice()]

    return routes
