"""What leaves a project: exports to download, error rates and the methods paragraph."""

import secrets
from pathlib import Path
from typing import Literal

from flask import Blueprint, Response, abort, request, send_file
from pydantic import BaseModel

from retrieval.evaluation.evaluate import evaluate
from retrieval.evaluation.methods import methods_paragraph
from retrieval.evaluation.summary import AGREEMENT
from retrieval.exports.export import export
from retrieval.exports.formats import FORMATS
from retrieval.outputs.sheets import Values
from retrieval.project.settings import path_in
from retrieval.results.visits import Grain
from retrieval.web.app import App
from retrieval.web.jobs import Job
from retrieval.web.views import Json


class _Export(BaseModel):
    """The fields are those of `retrieval.export`."""

    format: str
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

    @routes.get("/api/export-formats")
    def export_formats() -> list[Json]:
        return [
            {"name": format.name, "title": format.title, "description": format.description, "options": format.options}
            for format in FORMATS.values()
            if format.title
        ]

    @routes.post("/api/jobs/export")
    def start_export() -> Json:
        app.catch_up(wait=True)
        revision = app.files.revision  # read first, so that the files are never older than it
        project = app.open.project
        asked = _Export.model_validate(request.get_json())
        format = FORMATS.get(asked.format) or abort(400, f"There is no format {asked.format}.")
        options = {name: value for name, value in asked.model_dump().items() if value and name in format.options}
        file_name = f"{app.folder.name or 'survey'}{format.download_label}{format.suffix}"

        def work(_: Job) -> list[Json]:
            for earlier in downloads.values():
                earlier.unlink(missing_ok=True)
            downloads.clear()
            files = export(project, app.scratch / secrets.token_hex(8) / file_name, format=format.name, **options)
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
