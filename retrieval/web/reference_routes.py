"""Looking through an index's references, auditing them, and taking the wrong ones out."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, request
from pydantic import BaseModel, Field

from retrieval.api import Index
from retrieval.base.words import counted
from retrieval.survey.results import Reference
from retrieval.web.actions import Name
from retrieval.web.app import App
from retrieval.web.jobs import Job
from retrieval.web.views import Json, reference_view

_MOST_AT_ONCE = 200


class _Removal(BaseModel):
    references: list[str] = Field(default_factory=list)
    species: Name = ""


class _Renaming(BaseModel):
    name: Name
    to: Name
    merge: bool = False


def reference_routes(app: App, shown: dict[str, Reference]) -> Blueprint:
    """Each reference that the page is told of goes into `shown`, and only those have a picture."""
    routes = Blueprint("references", __name__, url_prefix="/api")

    def show(reference: Reference) -> Json:
        shown[reference.hash] = reference
        return reference_view(reference)

    def change(kind: str, title: str, edit: Callable[[Index], str]) -> Json:
        def work(_: Job) -> str:
            with app.scoring_paused():
                message = edit(Index.open(app.index_path))
                app.catch_up(wait=True)
            return message

        return app.jobs.start(kind, title, work).status()

    @routes.get("/index")
    def species() -> list[Json]:
        fields = ("name", "photos", "background", "in_head")
        return [{field: getattr(one, field) for field in fields} for one in app.contents.species.present()]

    @routes.get("/references")
    def references() -> list[Json]:
        start, count = (max(request.args.get(name, 0, int), 0) for name in ("start", "count"))
        return list(map(show, app.contents.references(request.args["species"], start, min(count, _MOST_AT_ONCE))))

    @routes.post("/jobs/audit")
    def audit() -> Json:
        def work(_: Job) -> dict[str, Any]:
            found, most = Index.open(app.index_path).audit(), _MOST_AT_ONCE
            return {
                "photos": found.photos,
                "isCut": max(len(found.doubtful_labels), len(found.near_duplicates)) > most,
                "doubtful": [[show(one.photo), show(one.lookalike)] for one in found.doubtful_labels[:most]],
                "duplicates": [[show(one.photo), show(one.twin)] for one in found.near_duplicates[:most]],
                "confused": [list(map(show, one.example)) for one in found.confused_pairs],
                "few": [{"name": one.species, "photos": len(one.photos)} for one in found.few_photos],
            }

        return app.jobs.start("audit", "Auditing the references", work).status()

    @routes.post("/jobs/remove")
    def remove() -> Json:
        asked = _Removal.model_validate(request.get_json())
        # Only hashes that the page was shown, since `remove` would also take a path and read it.
        hashes = [hash for hash in asked.references if hash in shown]

        def edit(index: Index) -> str:
            count = index.remove(asked.species or (), photos=hashes)
            return f"Removed {asked.species or counted(count, 'reference')} from the index. No file was deleted."

        return change("remove", "Removing references", edit)

    @routes.post("/jobs/rename")
    def rename() -> Json:
        asked = _Renaming.model_validate(request.get_json())

        def edit(index: Index) -> str:
            index.rename(asked.name, asked.to, merge=asked.merge)
            return f"{asked.name} is now {asked.to}, in the index and in every photo."

        return change("rename", "Renaming a species", edit)

    return routes
