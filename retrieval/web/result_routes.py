"""What leaves a project: exports to download, error rates and the methods paragraph."""

import secrets
import shutil
from pathlib import Path
from typing import Literal

from flask import Blueprint, Response, abort, request, send_file
from pydantic import BaseModel

from retrieval.base.errors import RetrievalError
from retrieval.evaluation.evaluate import evaluate
from retrieval.evaluation.methods import methods_paragraph
from retrieval.evaluation.summary import AGREEMENT
from retrieval.outputs.map_files import write_maps
from retrieval.outputs.sheets import Values
from retrieval.project.export import export
from retrieval.survey.survey import Survey
from retrieval.survey.visits import Grain
from retrieval.web.app import App
from retrieval.web.jobs import Job
from retrieval.web.settings import path_in
from retrieval.web.views import Json

_FILES = {
    "xlsx": ".xlsx",
    "long": "-records.csv",
    "vegan": "-vegan.csv",
    "turboveg": "-turboveg.csv",
    "dwca": "-dwca.zip",
    "geojson": ".geojson",
    "report": "-report.html",
    "maps": "-maps",
}


class _Export(BaseModel):
    """The fields are those of `retrieval.export`."""

    format: Literal["xlsx", "long", "vegan", "turboveg", "dwca", "geojson", "report", "maps"]
    by: Grain = "visit"
    values: Values | None = None
    reviewed_only: bool = False
    positions: str | None = None
    title: str | None = None
    contact: str | None = None
    licence: str | None = None
    date: str | None = None


class _Measure(BaseModel):
    truth: Literal["blind", "table", "review", "none"]
    table: str = ""


def result_routes(app: App) -> Blueprint:
    routes = Blueprint("results", __name__)
    downloads: dict[str, Path] = {}

    @routes.post("/api/jobs/export")
    def start_export() -> Json:
        app.catch_up(wait=True)
        revision = app.files.revision  # read first, so that the files are never older than it
        asked, survey = _Export.model_validate(request.get_json()), app.files.snapshot()

        def work(_: Job) -> list[Json]:
            for earlier in downloads.values():
                earlier.unlink(missing_ok=True)
            downloads.clear()
            out = app.scratch / secrets.token_hex(8) / f"{app.folder.name or 'survey'}{_FILES[asked.format]}"
            options = {name: value for name, value in asked.model_dump().items() if value}
            files = _zipped_maps(survey, out) if asked.format == "maps" else export(survey, out, **options)
            downloads.update({secrets.token_hex(8): path for path in files})
            return [
                {"name": path.name, "url": f"downloads/{revision}/{token}", "revision": revision}
                for token, path in downloads.items()
            ]

        return app.jobs.start("export", "Writing the export", work).status()

    @routes.get("/downloads/<int:revision>/<token>")
    def download(revision: int, token: str) -> Response:
        app.catch_up()
        if revision != app.files.revision:
            abort(410, "The survey has changed since that export. Export it again.")
        path = downloads.get(token) or abort(404, "That export has been replaced by a later one.")
        return send_file(path, as_attachment=True)

    @routes.post("/api/jobs/accuracy")
    def accuracy() -> Json:
        asked, survey = _Measure.model_validate(request.get_json()), app.files.snapshot()
        truths = {"table": path_in(app.folder, asked.table), "review": app.survey_path}
        if asked.truth == "table" and not truths["table"]:
            abort(400, "Choose the table of field lists.")

        def work(_: Job) -> Json:
            metrics = None if asked.truth == "none" else evaluate(survey, truths.get(asked.truth))
            return {
                "metrics": metrics,
                "warning": AGREEMENT if metrics and metrics["truth"] == "review" else "",
                "methods": methods_paragraph(survey, metrics),
            }

        return app.jobs.start("accuracy", "Working out the error rates", work, takes_over=True).status()

    return routes


def _zipped_maps(survey: Survey, folder: Path) -> list[Path]:
    if not write_maps(survey, folder):
        raise RetrievalError("This survey has no cover maps.")
    archive = shutil.make_archive(str(folder), "zip", folder)
    shutil.rmtree(folder)
    return [Path(archive)]
