"""What the page asks about a survey, and the one route by which it decides."""

import threading
from collections import OrderedDict
from urllib.parse import unquote

from flask import Blueprint, request
from pydantic import BaseModel

from retrieval.inputs.names import tidy_name
from retrieval.web.actions import NamePoint, read_action
from retrieval.web.app import App
from retrieval.web.search_routes import search_routes
from retrieval.web.views import Json, scales

_KEPT_REPLIES = 500
_LONGEST_NAME = 300


class _Envelope(BaseModel):
    action: str
    request: str = ""  # the same again when the page repeats a request whose reply was lost


def reviewer_of_tab(app: App) -> str:
    """Each tab says who is working in it, since two people may share a server."""
    sent = request.headers.get("Reviewer")
    return app.usual_reviewer if sent is None else tidy_name(unquote(sent)[:_LONGEST_NAME])


def review_routes(app: App) -> Blueprint:
    routes = Blueprint("review", __name__, url_prefix="/api")
    routes.register_blueprint(search_routes(app))
    replies: OrderedDict[str, Json] = OrderedDict()
    deciding = threading.Lock()

    @routes.get("/overview")
    def overview() -> Json:
        return app.open.views.overview()

    @routes.get("/names")
    def names() -> list[Json]:
        return [known._asdict() for known in app.open.project.known_names()]

    @routes.get("/name-keys")
    def name_keys() -> list[Json]:
        offers, palette = app.open.project.name_keys(), app.open.views.palette()
        return [offer._asdict() | {"colour": palette.colour(offer.name, offer.background)} for offer in offers]

    @routes.get("/photos-with")
    def photos_with() -> list[str]:
        return app.open.views.photos_with(request.args["name"])

    @routes.get("/scales")
    def cover_scales() -> list[Json]:
        return scales()

    @routes.get("/photo")
    def photo() -> Json:
        app.open.scoring.on_screen = request.args["id"]
        return app.open.views.photo(request.args["id"], reviewer_of_tab(app))

    @routes.get("/species")
    def species() -> list[Json]:
        return app.open.views.species()

    @routes.get("/gallery")
    def gallery() -> list[Json]:
        return app.open.views.gallery(request.args["name"])

    @routes.get("/offers")
    def offers() -> list[Json]:
        return app.open.views.offers()

    def perform(name: str) -> Json:
        action = read_action(name, request.get_json())
        project = app.open.project.under_name(reviewer_of_tab(app))
        project.require_pictures(action.photos)
        step = action.perform(project, app.open.views)
        # The map learns from named points once a person moves on, so that naming them never waits for it.
        if step.teaches and not isinstance(action, NamePoint):
            app.open.scoring.learn_from(step.photos)
        told = {"message": step.message, "caveat": step.caveat, "photos": step.photos, "name": step.name}
        return told | {"revision": app.files.revision}

    @routes.post("/decide")
    def decide() -> Json:
        envelope = _Envelope.model_validate(request.get_json())
        with deciding:
            reply = replies.get(envelope.request) or perform(envelope.action)
            if envelope.request:
                replies[envelope.request] = reply
            if len(replies) > _KEPT_REPLIES:
                replies.popitem(last=False)
        return reply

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
