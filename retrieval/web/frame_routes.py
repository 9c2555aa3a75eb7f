"""The contact sheet of suggested frames."""

from flask import Blueprint, Response, abort

from retrieval.outputs import pictures
from retrieval.web.app import App
from retrieval.web.jobs import Job
from retrieval.web.views import Json

_PREVIEW_SIDE = 720
_GONE = "This photo has moved or changed."


def frame_routes(app: App) -> Blueprint:
    routes = Blueprint("frames", __name__)

    @routes.get("/api/unframed")
    def unframed() -> list[str]:
        return app.open.project.unframed_photos()

    @routes.post("/api/jobs/frames")
    def suggest() -> Json:
        project = app.open.project

        def work(_: Job) -> list[Json]:
            # Taken first, so that a suggestion can't be accepted for a picture that a new query gave its id.
            photos = {photo.quadrat_id: photo for photo in app.files.snapshot().plots}
            cards = []
            for id, corners, confidence in project.frame_suggestions():
                if photo := photos.get(id):
                    picture = photo.model_dump(include={"width", "height", "turn"}) | {"id": id, "key": photo.key}
                    cards.append(picture | {"corners": corners, "confidence": confidence})
            return cards

        return app.jobs.start("frames", "Finding frames", work, takes_over=True).status()

    @routes.get("/previews/<key>")
    def preview(key: str) -> Response:
        photos = (photo for photo in app.files.survey.plots if photo.is_scored and photo.key == key)
        photo = next(photos, None) or abort(404, _GONE)
        picture = pictures.plot_photo(photo, _PREVIEW_SIDE // 2) or abort(404, _GONE)
        content = pictures.whole_picture(picture, _PREVIEW_SIDE)
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    return routes
