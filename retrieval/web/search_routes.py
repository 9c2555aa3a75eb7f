"""What "More like this" asks for."""

from flask import Blueprint, request
from pydantic import BaseModel, Field

from retrieval.web.app import App
from retrieval.web.views import Json

_MOST_PLACES = 2400
_Place = tuple[str, tuple[float, float, float, float]]  # a photo's id and a box


class _Search(BaseModel):
    query: _Place | str  # or the hash of a reference
    right: list[_Place] = Field(default_factory=list)
    wrong: list[_Place] = Field(default_factory=list)
    one_per_photo: bool = False
    photos: dict[str, str] = Field(default_factory=dict)  # as an action's
    start: int = Field(0, ge=0, le=_MOST_PLACES)
    count: int = Field(ge=1, le=_MOST_PLACES)


def search_routes(app: App) -> Blueprint:
    routes = Blueprint("search", __name__)

    @routes.get("/similar")
    def similar() -> Json:
        search, project = _Search.model_validate_json(request.args["search"]), app.open.project
        project.require_pictures(search.photos)
        end = search.start + search.count
        # One more than the page holds tells whether there is another page.
        if isinstance(search.query, str):
            places = project.similar_to_reference(
                search.query, end + 1, right=search.right, wrong=search.wrong, one_per_photo=search.one_per_photo
            )
        else:
            places = project.similar(
                *search.query, end + 1, right=search.right, wrong=search.wrong, one_per_photo=search.one_per_photo
            )
        page = []
        for place in places[search.start : end]:
            photo = app.files.photo(place.photo)
            about_photo = {"id": place.photo, "key": photo.key} | photo.upright._asdict()
            page.append({"photo": about_photo, "box": place.box, "likeness": place.likeness})
        return {"places": page, "hasMore": len(places) > end and end <= _MOST_PLACES, "unread": len(places.unread)}

    return routes
