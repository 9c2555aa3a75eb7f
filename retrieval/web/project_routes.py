"""Setting a project up, and following its jobs."""

import os
from dataclasses import asdict
from pathlib import Path

from flask import Blueprint, abort, request
from pydantic import BaseModel

from retrieval.base.errors import RetrievalError
from retrieval.index.manifest import MANIFEST
from retrieval.index.species import SpeciesTable
from retrieval.inputs.names import tidy_name
from retrieval.inputs.tables import TABLE_SUFFIXES
from retrieval.photos.find import is_litter, is_photo_name
from retrieval.project.settings import Settings, path_in, shown_path
from retrieval.results.photo import ChecklistMatch
from retrieval.web.actions import Name
from retrieval.web.app import App
from retrieval.web.jobs import Job, explained
from retrieval.web.review_routes import reviewer_of_tab
from retrieval.web.views import Json

_MOST_LISTED = 2000
# How long a request for the status waits for the bell. Progress and other programs' changes don't ring it.
_BUSY_SECONDS, _IDLE_SECONDS = 0.15, 1.0


class _Start(Settings):
    force: bool = False


class _Place(BaseModel):
    path: str = ""


class _Combining(_Place):
    force: bool = False


class _TakeOut(_Place):
    missing: bool = False
    photos: list[str] | None = None  # those that the person was told of; with none, nothing is taken yet


class _Person(BaseModel):
    name: Name


def project_routes(app: App) -> Blueprint:
    routes = Blueprint("project", __name__, url_prefix="/api")

    @routes.get("/status")
    def status() -> Json:
        """The page's stream of changes, by long polling. `after` is the `event` of the last status that it has."""
        if (after := request.args.get("after", type=int)) is not None:
            app.bell.wait(after, _BUSY_SECONDS if app.jobs.is_busy else _IDLE_SECONDS)
        problem = {}
        try:
            app.catch_up()
        except (RetrievalError, OSError) as error:  # the page goes on with the survey as it was
            problem = {"problem": explained(error)}
        decisions = _decision_count(app)  # first, so that the status's revision holds them all
        return app.status(reviewer_of_tab(app)) | {"decisions": decisions} | problem

    @routes.get("/project")
    def details() -> Json:
        snapshot = app.contents.snapshot
        view: Json = {"folder": str(app.folder), "settings": app.settings().model_dump(), "index": None}
        if snapshot:
            view["index"] = snapshot.manifest.info() | {"model": Path(snapshot.manifest.model.name).name}
        if app.has_survey:
            survey = app.files.snapshot()
            failed = [
                {"path": photo.quadrat_id, "reason": photo.error} for photo in survey.plots if photo.status == "failed"
            ]
            view["survey"] = {
                "checklist": survey.checklist and _match_now(survey.checklist, app.contents.species),
                "folders": [
                    {"path": shown_path(app.folder, folder), "photos": len(ids)}
                    for folder, ids in app.open.project.photo_folders().items()
                ],
                "sheets": [shown_path(app.folder, sheet) for sheet in survey.sheets],
                "withoutPhoto": survey.without_photo,
                "unread": [*map(asdict, survey.unread), *failed],
            }
        return view | {"notes": [note for kind in ("setup", "scoring") for note in _notes(app, kind)]}

    @routes.post("/reviewer")
    def reviewer() -> Json:
        app.remember_reviewer(tidy_name(_Person.model_validate(request.get_json()).name))
        return {}

    @routes.post("/folder")
    def folder() -> Json:
        """The project's own, unless the user has typed or opened another."""
        place = path_in(app.folder, _Place.model_validate(request.get_json()).path) or app.folder
        file = shown_path(app.folder, place) if place.is_file() else None
        return _listing(app.folder, place if place.is_dir() else place.parent) | {
            "exists": place.exists(),
            "file": file,
        }

    @routes.post("/jobs/check")
    def check() -> Json:
        chosen = app.chosen(Settings.model_validate(request.get_json()))
        return app.jobs.start("check", "Reading the inputs", lambda _: chosen.preview(), takes_over=True).status()

    @routes.post("/jobs/setup")
    def setup() -> Json:
        asked = _Start.model_validate(request.get_json())
        settings = Settings.model_validate(asked.model_dump())
        return app.jobs.start("setup", "Setting up", lambda job: app.set_up(job, settings, asked.force)).status()

    @routes.post("/jobs/relink")
    def relink() -> Json:
        place, opened = path_in(app.folder, _Place.model_validate(request.get_json()).path), app.open
        if place is None:
            raise RetrievalError("Choose the folder to look in.")

        def look(_: Job) -> Json:
            with opened.scoring.paused():
                is_index = (place / MANIFEST).exists()
                missing = app.files.relink([] if is_index else [place], place if is_index else None)
            return {"missing": len(missing), "isIndex": is_index}

        return app.jobs.start("relink", "Looking for the photos", look).status()

    @routes.post("/jobs/take-out")
    def take_out() -> Json:
        asked, opened = _TakeOut.model_validate(request.get_json()), app.open
        place = path_in(app.folder, asked.path)
        places = [place] if place else []

        def work(_: Job) -> Json:
            plan = opened.project.take_out(places, missing=asked.missing, dry_run=True)
            if asked.photos is None:
                return {"photos": plan.photos, "message": plan.question}
            if asked.photos != plan.photos:
                raise RetrievalError("The survey has changed since you were asked, so nothing was taken out.")
            with opened.scoring.paused():
                taken = opened.project.take_out(places, missing=asked.missing)
            return {"photos": taken.photos, "message": taken.message}

        return app.jobs.start("take-out", "Taking photos out", work).status()

    @routes.post("/jobs/combine")
    def combine() -> Json:
        asked = _Combining.model_validate(request.get_json())
        place, opened = path_in(app.folder, asked.path), app.open

        def take_in(_: Job) -> str:
            with opened.scoring.paused():
                return opened.project.combine([place] if place else [], heal=False, force=asked.force).summary()

        return app.jobs.start("combine", "Taking in the other copy", take_in).status()

    @routes.get("/jobs/<kind>")
    def result(kind: str) -> Json:
        job = app.jobs.latest.get(kind) or abort(404, "There is no such job.")
        return job.status() | {"result": job.result, "notes": job.notes}

    @routes.post("/stop/<kind>")
    def stop(kind: str) -> Json:
        app.jobs.stop(kind)
        return {}

    return routes


def _decision_count(app: App) -> int:
    """It rises with every decision and every undo, and not with a scoring, as the revision does."""
    if not app.has_survey:
        return 0
    with app.files.lock:
        return sum(map(len, app.files.reviews.log.by_photo.values()))


def _match_now(checklist: ChecklistMatch, species: SpeciesTable) -> Json:
    """Marks may have given references to names that had none at the query."""
    gained = [name for name in checklist.missing if (known := species.find(name)) and known.present]
    missing = {name: near for name, near in checklist.missing.items() if name not in gained}
    return {"matched": [*checklist.matched, *gained], "synonyms": checklist.synonyms, "missing": missing}


def _notes(app: App, kind: str) -> list[str]:
    return job.notes if (job := app.jobs.latest.get(kind)) else []


def _listing(project: Path, folder: Path) -> Json:
    """Names only: of folders and of tables, with a count of photos."""
    with os.scandir(folder) as scan:
        entries = sorted(
            (entry for entry in scan if not is_litter(entry.name)), key=lambda entry: entry.name.casefold()
        )
    folders = [entry for entry in entries if entry.is_dir()]
    tables = [entry for entry in entries if entry.name.lower().endswith((*TABLE_SUFFIXES, ".zip")) and entry.is_file()]
    return {
        "path": shown_path(project, folder),
        "full": str(folder),
        "parent": None if folder.parent == folder else str(folder.parent),
        "folders": [[entry.name, shown_path(project, Path(entry))] for entry in folders[:_MOST_LISTED]],
        "tables": [[entry.name, shown_path(project, Path(entry))] for entry in tables[:_MOST_LISTED]],
        "photos": sum(is_photo_name(entry.name) for entry in entries),
    }
