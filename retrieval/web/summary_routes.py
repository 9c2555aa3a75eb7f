"""The Results tab: summaries to show and to download."""

from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Blueprint, Response, abort, request

from retrieval.estimation.columns import columns_of
from retrieval.estimation.summary import MEANINGS, Summary
from retrieval.estimation.units import unit_names
from retrieval.evaluation.methods import methods_paragraph
from retrieval.outputs.chart import chart_svg
from retrieval.outputs.summaries import write_summary
from retrieval.project.summarising import group_columns, summarise_survey
from retrieval.web.app import App
from retrieval.web.views import Json

_SHOWN_ROWS = 2000
_FILES = ("summary.csv", "summary-plots.csv", "summary-contrasts.csv", "summary-notes.csv", "summary.xlsx", "chart.svg")


def summary_routes(app: App) -> Blueprint:
    routes = Blueprint("summaries", __name__)

    def summary(may_ask: bool = True) -> Summary:
        change, groups, unit = (request.args.get(name) or None for name in ("change", "groups", "unit"))
        app.open.views.note_means_seen([*request.args.getlist("by"), *request.args.getlist("change")])
        survey, reviews = app.files.snapshot(), app.files.reviews_now()
        return summarise_survey(survey, reviews, request.args.getlist("by"), change, groups, unit, may_ask)

    @routes.get("/api/margins")
    def margins() -> list[Json]:
        return summary(may_ask=False).rows[:_SHOWN_ROWS]

    @routes.get("/api/summary")
    def results() -> Json:
        app.open.scoring.heal()  # named points teach the map only now, so that naming them never waits
        scoring, found, survey = app.jobs.latest.get("scoring"), summary(), app.files.snapshot()
        return {
            "scoring": scoring.number if scoring else 0,
            "columns": found.columns,
            "rows": found.rows[:_SHOWN_ROWS],
            "contrasts": found.contrasts[:_SHOWN_ROWS],
            "isCut": max(len(found.rows), len(found.contrasts)) > _SHOWN_ROWS,
            "isChange": found.is_change,
            "hasPlots": bool(found.changes),
            "notes": [MEANINGS, *found.notes],
            "methods": methods_paragraph(survey, summary=found, reviews=app.files.reviews_now()),
        }

    @routes.get("/api/latest")
    def latest() -> Json:
        """A photo's cover as the summary takes it."""
        app.open.views.note_seen([request.args["id"]])
        photo = (review := app.open.project.review(request.args["id"]).offered).photo
        shares = review.cover and [(one.name, one.percent) for one in review.cover.shares()]
        return photo.model_dump(include={"width", "height", "turn"}) | {
            "id": photo.quadrat_id,
            "key": photo.key,
            "shares": shares,
        }

    @routes.get("/api/choices")
    def choices() -> Json:
        survey = app.files.snapshot()
        return {"columns": columns_of(survey.plots), "groups": group_columns(survey), "units": unit_names(survey.plots)}

    @routes.get(f"/summary/<any({', '.join(map(repr, _FILES))}):name>")
    def download(name: str) -> Response:
        if name == "chart.svg":
            return Response(chart_svg(summary()), mimetype="image/svg+xml")
        found = summary()
        found.methods = methods_paragraph(app.files.snapshot(), summary=found, reviews=app.files.reviews_now())
        with TemporaryDirectory(dir=app.scratch) as folder:
            written = {path.name: path for path in write_summary(found, Path(folder, f"summary{Path(name).suffix}"))}
            content = (written.get(name) or abort(404, "This summary has no such table.")).read_bytes()
        return Response(content, mimetype="application/octet-stream")

    return routes
