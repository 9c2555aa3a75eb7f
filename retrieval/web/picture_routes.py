"""Pictures are asked for by their content's hash, never by path, and are made anew from pixels alone."""

from functools import lru_cache

from flask import Blueprint, Response, abort, request

from retrieval.outputs import maps, pictures
from retrieval.photos.archives import PhotoReader
from retrieval.photos.decode import Picture
from retrieval.results.photo import Photo, Reference
from retrieval.web.app import App

_PHOTO_SIDE, _THUMBNAIL, _ENLARGED = 3200, 256, 1000
_SPOT_SHARE = 1 / 6  # of the photo's longer side, that is shown round a place
_GONE = "This photo has moved or changed."


def picture_routes(app: App, shown: dict[str, Reference]) -> Blueprint:
    routes = Blueprint("pictures", __name__)

    def photo_of(key: str) -> Photo:
        photos = app.files.survey.plots
        return next((photo for photo in photos if photo.is_scored and photo.key == key), None) or abort(404, _GONE)

    def decoded(photo: Photo, short_side: int) -> Picture:
        return pictures.plot_photo(photo, short_side) or abort(404, _GONE)

    @lru_cache(maxsize=8)
    def whole(key: str, turn: int | None) -> bytes:
        """A photo that was turned by its tag keeps its key, but not its picture."""
        return pictures.whole_picture(decoded(photo_of(key), _PHOTO_SIDE * 2 // 3), _PHOTO_SIDE)

    @lru_cache(maxsize=2000)
    def part(key: str, box: tuple[int, int, int, int], side: int, turn: int | None) -> bytes:
        photo = photo_of(key)
        left, top, right, bottom = box if any(box) else (0, 0, photo.width, photo.height)
        if not (0 <= left < right <= photo.width and 0 <= top < bottom <= photo.height):
            abort(404, "That tile is not in the photo.")
        detail = side * min(photo.width, photo.height) // min(right - left, bottom - top)
        return pictures.square_picture(decoded(photo, detail), (left, top, right, bottom), side)

    @lru_cache(maxsize=64)
    def surroundings(key: str, x: int, y: int, turn: int | None) -> bytes:
        photo = photo_of(key)
        side = round(_SPOT_SHARE * max(photo.width, photo.height))
        return pictures.spot_picture(photo, x, y, side) or abort(404, _GONE)

    @routes.get("/spots/<key>/<int:x>,<int:y>")
    def spot(key: str, x: int, y: int) -> Response:
        return _sent(surroundings(key, x, y, photo_of(key).turn))

    @routes.get("/photos/<key>")
    def photo(key: str) -> Response:
        return _sent(whole(key, photo_of(key).turn))

    @routes.get("/photos/<key>/<int:left>,<int:top>,<int:right>,<int:bottom>")
    def tile(key: str, left: int, top: int, right: int, bottom: int) -> Response:
        photo = photo_of(key)
        app.open.views.note_seen([photo.quadrat_id])  # only galleries ask for tiles, and only for those in view
        return _sent(part(key, (left, top, right, bottom), _side(), photo.turn))

    @routes.get("/places/<key>/<int:left>,<int:top>,<int:right>,<int:bottom>")
    def place(key: str, left: int, top: int, right: int, bottom: int) -> Response:
        """A search's result shows no finding, so its photo can still be drawn for the blind sample."""
        return _sent(part(key, (left, top, right, bottom), _side(), photo_of(key).turn))

    @routes.get("/references/<key>")
    def reference(key: str) -> Response:
        found = shown.get(key) or (app.files.survey.references.get(key) if app.has_survey else None)
        if found is None:
            abort(404, _GONE)
        if app.has_survey:
            found = found.located_among(app.files.survey.plots)
        with PhotoReader() as reader:
            return _sent(pictures.reference_picture(found, _side(), reader) or abort(404, _GONE))

    @routes.get("/map")
    def cover_map() -> Response:
        review = app.open.project.review(request.args["id"])
        review = review.offered if "offered" in request.args else review
        if review.cover is None:
            abort(404, "This photo has no map.")
        colours = app.open.views.palette().of_map(review.cover)
        overlay = maps.overlay_png(review.cover, colours, request.args.get("only"))
        return Response(overlay, mimetype="image/png")

    return routes


def _side() -> int:
    return _ENLARGED if "large" in request.args else _THUMBNAIL


def _sent(picture: bytes) -> Response:
    return Response(picture, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})
