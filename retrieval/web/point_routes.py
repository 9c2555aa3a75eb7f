"""The Points tab: the points that wait, and their pictures."""

from collections import Counter
from functools import lru_cache

from flask import Blueprint, Response, abort, request
from pydantic import BaseModel, Field

from retrieval.estimation.summary import columns_of
from retrieval.estimation.tally import Tally
from retrieval.inputs.names import is_another_plant
from retrieval.outputs import pictures
from retrieval.project.points import MOST_IN_A_ROUND
from retrieval.web.app import App
from retrieval.web.jobs import Job
from retrieval.web.review_routes import reviewer_of_tab
from retrieval.web.settings import path_in
from retrieval.web.views import Json

_SENT_POINTS, _OFFERED_NAMES = 200, 30
_SPOT_SHARE = 1 / 6  # of the photo's longer side, that is shown round a point
_ROUNDS = (40, 60, 100)  # the first are short, since the map learns most from them


class _Draw(BaseModel):
    species: list[str] = Field(default_factory=list)
    by: list[str] = Field(default_factory=list)
    count: int | None = Field(None, ge=1, le=MOST_IN_A_ROUND)


class _Table(BaseModel):
    table: str
    is_random: bool = False


def point_routes(app: App) -> Blueprint:
    routes = Blueprint("points", __name__)

    def tally() -> Tally:
        reviews = app.files.reviews_now()
        return Tally([reviews[photo] for photo in app.files.snapshot().plots if photo.is_scored])

    @routes.get("/api/points")
    def waiting() -> Json:
        """The machine's guess is never sent."""
        found, photos = tally(), {photo.quadrat_id: photo for photo in app.files.snapshot().plots}
        return {
            "named": found.named + found.untold,
            "points": [
                one._asdict() | {"key": photos[one.photo].key, "turn": photos[one.photo].turn}
                for one in found.waiting()[:_SENT_POINTS]
            ],
            "names": _usual_names(app),
            "columns": columns_of(list(photos.values())),
        }

    @lru_cache(maxsize=64)
    def spot(key: str, x: int, y: int, turn: int | None) -> bytes:
        photo = next((one for one in app.files.survey.plots if one.is_scored and one.key == key), None)
        picture = photo and pictures.spot_picture(photo, x, y, round(_SPOT_SHARE * max(photo.width, photo.height)))
        return picture or abort(404, "This photo has moved or changed.")

    @routes.get("/spots/<key>/<int:x>,<int:y>")
    def spot_picture(key: str, x: int, y: int) -> Response:
        picture = spot(key, x, y, request.args.get("turn", type=int))
        return Response(picture, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    @routes.post("/api/jobs/points")
    def draw() -> Json:
        asked, project = _Draw.model_validate(request.get_json()), app.open.project

        def work(_: Job) -> int:
            so_far = tally()
            drawn = so_far.named + len(so_far.waiting())
            count = asked.count or next((size for size in _ROUNDS if drawn < size), _ROUNDS[-1])
            return len(project.draw_points(count, species=asked.species, by=asked.by))

        return app.jobs.start("points", "Drawing points", work).status()

    @routes.post("/api/jobs/named")
    def read_named() -> Json:
        asked, project = _Table.model_validate(request.get_json()), app.open.project.under_name(reviewer_of_tab(app))
        table = path_in(app.folder, asked.table) or abort(400, "Choose the file of points.")

        def work(_: Job) -> str:
            reading = project.read_points(table, is_random=asked.is_random)
            app.open.scoring.heal()
            return "\n".join([reading.summary(), *(f"{one.path}: {one.reason}." for one in reading.skipped[:5])])

        return app.jobs.start("named", "Reading the points", work).status()

    @routes.post("/api/jobs/lists")
    def teach_lists() -> Json:
        asked, project = _Table.model_validate(request.get_json()), app.open.project.under_name(reviewer_of_tab(app))
        table = path_in(app.folder, asked.table) or abort(400, "Choose the table of field lists.")

        def work(_: Job) -> str:
            step = project.teach_lists(table)
            app.open.scoring.heal()
            return f"Saved: {step.description}."

        return app.jobs.start("lists", "Reading the lists", work).status()

    @routes.get("/api/advice")
    def advice() -> list[Json]:
        return [one._asdict() | {"text": one.text} for one in app.open.project.advice()]

    return routes


def _usual_names(app: App) -> list[Json]:
    """Those that people used, the commonest first, and then those that the survey found most often."""
    reviews, used, found = app.files.reviews_now(), Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
    for review in (reviews[photo] for photo in app.files.snapshot().plots):
        used.update((one.name, one.background) for one in review.marks)
        used.update((one.name, one.background) for one in review.points)
        found.update((item.name, False) for item in review.items if item.is_present)
    contents = app.files.contents
    used.update(
        (contents.species[one.species].name, contents.species[one.species].background)
        for one in contents.marks.values()
    )
    grounds = [(one.name, True) for one in contents.species.present() if one.background] or [("Soil", True)]
    names = dict([*(one for one, _ in used.most_common()), *grounds, *(one for one, _ in found.most_common())])
    kept = [name for name in names if name and not is_another_plant(name)][:_OFFERED_NAMES]
    return [{"name": name, "background": names[name]} for name in kept]
