"""The page's questions about a survey, and its decisions."""

import threading
from collections import OrderedDict
from urllib.parse import unquote

from flask import Blueprint, request

from retrieval.inputs.names import tidy_name
from retrieval.web.actions import Action, perform
from retrieval.web.app import App
from retrieval.web.views import Json, scales

_KEPT_REPLIES = 500
_LONGEST_NAME = 300


class Request(Action):
    request: str = ""  # the same again when the page repeats a request whose reply was lost


def reviewer_of_tab(app: App) -> str:
    """Each tab says who is working in it, since two people may share a server."""
    sent = request.headers.get("Reviewer")
    return app.usual_reviewer if sent is None else tidy_name(unquote(sent)[:_LONGEST_NAME])


def review_routes(app: App) -> Blueprint:
    routes = Blueprint("review", __name__, url_prefix="/api")
    replies: OrderedDict[str, Json] = OrderedDict()
    deciding = threading.Lock()

    @routes.get("/overview")
    def overview() -> Json:
        return app.open.views.overview()

    @routes.get("/names")
    def names() -> list[Json]:
        return app.open.views.names()

    @routes.get("/scales")
    def cover_scales() -> list[Json]:
        return scales()

    @routes.get("/photo")
    def photo() -> Json:
        app.open.views.note_seen(request.args["id"])
        app.open.scoring.on_screen = request.args["id"]
        return app.open.views.photo(request.args["id"])

    @routes.get("/species")
    def species() -> list[Json]:
        return app.open.views.species()

    @routes.get("/gallery")
    def gallery() -> list[Json]:
        return app.open.views.gallery(request.args["name"])

    @routes.get("/offers")
    def offers() -> list[Json]:
        return app.open.views.offers()

    @routes.post("/decide")
    def decide() -> Json:
        asked, opened = Request.model_validate(request.get_json()), app.open
        with deciding:
            if (reply := replies.get(asked.request)) is None:
                step = perform(opened.project.under_name(reviewer_of_tab(app)), asked, opened.views.shown)
                if step.teaches and asked.action != "point":
                    opened.scoring.learn_from(step.photos)
                verb = {"undo": "Undone", "redo": "Redone"}.get(asked.action, "Saved")
                reply = {"message": f"{verb}: {step.description}.", "photos": step.photos, "name": step.name}
                if asked.request:
                    replies[asked.request] = reply
                if len(replies) > _KEPT_REPLIES:
                    replies.popitem(last=False)
        shows_photo = len(reply["photos"]) == 1 and asked.action != "point"
        return reply | {"photo": opened.views.photo(reply["photos"][0]) if shows_photo else None}

    @routes.post("/score")
    def score() -> Json:
        app.open.scoring.request(everything=True)
        return {}

    @routes.post("/heal")
    def heal() -> Json:
        app.open.scoring.heal()
        return {}

    @routes.post("/marking")
    def marking() -> Json:
        app.open.scoring.warm_up()
        return {}

    return routes
