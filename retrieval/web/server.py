"""The app's server. It answers only its own page, on loopback."""

import gc
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import waitress
from flask import Flask, Response, abort, request, send_from_directory
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from retrieval.base.errors import RetrievalError
from retrieval.results.photo import Reference
from retrieval.web.app import App
from retrieval.web.entrance import Entrance
from retrieval.web.frame_routes import frame_routes
from retrieval.web.jobs import failure_view
from retrieval.web.picture_routes import picture_routes
from retrieval.web.point_routes import point_routes
from retrieval.web.project_routes import project_routes
from retrieval.web.question_routes import question_routes
from retrieval.web.reference_routes import reference_routes
from retrieval.web.result_routes import result_routes
from retrieval.web.review_routes import review_routes
from retrieval.web.summary_routes import summary_routes

_STATIC = Path(__file__).with_name("static")
# Python would ask Windows' registry, which often calls a script plain text, and a browser then refuses to run it.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# A request waits this long for a computing job at each of its many reads and writes. Python's own is 5 ms.
_SWITCH_SECONDS = 0.0005


def serve(app: App, port: int, ready: Callable[[str, str], None]) -> None:
    """`ready` is given the page's address, and another that leads there once."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise RetrievalError(f"Port {port} can't be used ({error.strerror}). Choose another with --port.") from error
    port = listener.getsockname()[1]
    entrance = Entrance(create_app(app, port))
    server = waitress.create_server(entrance, sockets=[listener], threads=24, max_request_body_size=4 << 20)
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # or each full collection would stop every thread to walk through the modules and the survey
    ready(f"http://127.0.0.1:{port}{entrance.path}", f"http://127.0.0.1:{port}{entrance.ticket}")
    try:
        server.run()
    finally:
        app.close()


def create_app(app: App, port: int) -> Flask:
    flask = Flask(__name__, static_folder=None)
    flask.json.sort_keys = False  # type: ignore[attr-defined]
    _guard(flask, port)
    shown: dict[str, Reference] = {}
    for routes in (project_routes, review_routes, frame_routes, result_routes, point_routes, summary_routes):
        flask.register_blueprint(routes(app))
    for showing in (reference_routes, question_routes, picture_routes):
        flask.register_blueprint(showing(app, shown))

    @flask.after_request
    def tell_the_other_tabs(response: Response) -> Response:
        if request.method == "POST":
            app.bell.ring()
        return response

    @flask.get("/", defaults={"name": "index.html"})
    @flask.get("/static/<path:name>")
    def static(name: str) -> Response:
        return send_from_directory(_STATIC, name, mimetype=_TYPES.get(Path(name).suffix))

    return flask


def _guard(flask: Flask, port: int) -> None:
    @flask.before_request
    def refuse_strangers() -> None:
        if request.headers.get("Host") not in (f"127.0.0.1:{port}", f"localhost:{port}"):
            abort(403, "This server answers only at its own address.")
        origin = f"http://{request.host}"
        fetched_by = "none" if request.path == "/" else request.headers.get("Sec-Fetch-Site", "none")
        if request.headers.get("Origin", origin) != origin or fetched_by not in ("none", "same-origin"):
            abort(403, "This server answers only its own page.")
        # A form on another site can't send JSON.
        if request.method == "POST" and not request.is_json:
            abort(415, "Send JSON.")

    @flask.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def explain(error: Exception) -> tuple[dict[str, str], int]:
        if isinstance(error, HTTPException):
            return {"error": error.description or error.name, "code": "bad_request"}, error.code or 500
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            field = " ".join(map(str, first["loc"])) or "The request"
            return {"error": f"{field}: {first['msg']}.", "code": "bad_request"}, 400
        return failure_view(error), 400

    for kind in (HTTPException, RetrievalError, ValidationError, OSError):
        flask.register_error_handler(kind, explain)
