"""Looking through an index's references, auditing them, and taking the wrong ones out."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, abort, request
from pydantic import BaseModel, Field

from retrieval.api import Index
from retrieval.base.words import counted
from retrieval.project.project import Project
from retrieval.project.restoring import add_photos_again, folders_to_restore
from retrieval.project.set_up import can_have_built_in_species, unserved_names
from retrieval.project.settings import path_in
from retrieval.results.photo import Reference
from retrieval.web.actions import Name
from retrieval.web.app import App
from retrieval.web.jobs import Job
from retrieval.web.review_routes import reviewer_of_tab
from retrieval.web.views import Json, reference_view

_MOST_AT_ONCE = 200
_AUDIT_PAIRS = ("doubtful", "duplicates", "confused")


class _Removal(BaseModel):
    references: list[str] = Field(default_factory=list)
    species: Name = ""
    force: bool = False


class _Restoring(BaseModel):
    species: Name
    folder: str = ""  # of its photos, if they are not among the project's references


class _Renaming(BaseModel):
    name: Name
    to: Name
    merge: bool = False
    force: bool = False


def reference_routes(app: App, shown: dict[str, Reference]) -> Blueprint:
    """Each reference that the page is told of goes into `shown`, and only those have a picture."""
    routes = Blueprint("references", __name__, url_prefix="/api")

    def show(reference: Reference) -> Json:
        shown[reference.hash] = reference
        return reference_view(reference)

    def own_project() -> Project | None:
        """Until there is a survey, only the index can be changed."""
        return app.open.project.under_name(reviewer_of_tab(app)) if app.has_survey else None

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
        return [{field: getattr(species, field) for field in fields} for species in app.contents.species.present()]

    @routes.get("/gaps")
    def gaps() -> Json:
        """What the index lacks, or can't be given."""
        contents = app.contents
        return {
            "removed": sorted(species.name for species in contents.species if species.removed and not species.present),
            "unserved": unserved_names(app.folder, contents.species),
            "canHaveBuiltIn": can_have_built_in_species(contents),
        }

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
                "doubtful": [[show(case.photo), show(case.lookalike)] for case in found.doubtful_labels[:most]],
                "duplicates": [[show(case.photo), show(case.twin)] for case in found.near_duplicates[:most]],
                "confused": [list(map(show, case.example)) for case in found.confused_pairs],
                "few": [{"name": case.species, "photos": len(case.photos)} for case in found.few_photos],
            }

        return app.jobs.start("audit", "Auditing the references", work).status()

    @routes.get("/audit")
    def last_audit() -> Json:
        """With the references that have left the index since."""
        job = app.jobs.latest.get("audit")
        report = (job and job.result) or abort(404, "There is no audit yet.")
        hashes = {reference["hash"] for kind in _AUDIT_PAIRS for pair in report[kind] for reference in pair}
        return report | {"removed": sorted(hashes - app.contents.held_among(hashes))}

    @routes.post("/jobs/remove")
    def remove() -> Json:
        asked = _Removal.model_validate(request.get_json())
        # Only hashes that the page was shown, since `remove` would also take a path and read it.
        hashes = [hash for hash in asked.references if hash in shown]

        project = own_project()

        def edit(index: Index) -> str:
            if asked.species and project:
                return f"{project.remove_species(asked.species, force=asked.force).message} No file was deleted."
            count = index.remove(asked.species or (), photos=hashes)
            return f"Removed {asked.species or counted(count, 'reference')} from the index. No file was deleted."

        return change("remove", "Removing references", edit)

    @routes.post("/jobs/restore")
    def restore() -> Json:
        asked = _Restoring.model_validate(request.get_json())

        project = own_project()

        def edit(index: Index) -> str:
            given, roots = path_in(app.folder, asked.folder), app.settings().reference_folders(app.folder)
            if project:
                return project.restore_species(asked.species, given, roots=roots, score=False)
            return add_photos_again(index, *folders_to_restore(index, asked.species, None, given, roots), None)

        return change("restore", "Bringing a species back", edit)

    @routes.post("/jobs/rename")
    def rename() -> Json:
        asked = _Renaming.model_validate(request.get_json())

        project = own_project()

        def edit(index: Index) -> str:
            if project:
                return project.rename(asked.name, asked.to, merge=asked.merge, force=asked.force).message
            index.rename(asked.name, asked.to, merge=asked.merge)
            stored = index.search_index.snapshot.species.require(asked.to).name
            return f"{asked.name} is now {stored}, in the index and in every photo."

        return change("rename", "Renaming a species", edit)

    return routes
