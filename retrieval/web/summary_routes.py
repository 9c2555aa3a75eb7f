"""The Results tab: summaries to show and to download."""

from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Blueprint, Response, abort, request

from retrieval.estimation.summary import Summary, columns_of
from retrieval.evaluation.methods import methods_paragraph
from retrieval.outputs.summaries import MEANINGS, chart_svg, write_summary
from retrieval.project.summarising import group_columns, summarise
from retrieval.web.app import App
from retrieval.web.views import Json

_SHOWN_ROWS = 2000


def summary_routes(app: App) -> Blueprint:
    routes = Blueprint("summaries", __name__)

    def summary() -> Summary:
        asked = request.args
        options = asked.getlist("by"), asked.get("change") or None, asked.get("groups") or None
        app.open.views.note_means_seen([*asked.getlist("by"), *asked.getlist("change")])
        return summarise(app.files.snapshot(), app.files.reviews_now(), *options)

    @routes.get("/api/margins")
    def margins() -> list[Json]:
        return summary().rows[:_SHOWN_ROWS]

    @routes.get("/api/summary")
    def results() -> Json:
        app.open.scoring.heal()  # named points teach the map only now, so that naming them never waits
        scoring, found, survey = app.jobs.latest.get("scoring"), summary(), app.files.snapshot()
        return {
            "scoring": scoring.number if scoring else 0,
            "columns": found.columns,
            "rows": found.rows[:_SHOWN_ROWS],
            "isCut": len(found.rows) > _SHOWN_ROWS,
            "isChange": found.is_change,
            "hasPlots": bool(found.changes),
            "notes": [MEANINGS, *found.notes],
            "methods": methods_paragraph(survey),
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
        return {"columns": columns_of(survey.plots), "groups": group_columns(survey)}

    @routes.get("/summary/<any('summary.csv', 'summary-plots.csv', 'summary.xlsx', 'chart.svg'):name>")
    def download(name: str) -> Response:
        if name == "chart.svg":
            return Response(chart_svg(summary()), mimetype="image/svg+xml")
        with TemporaryDirectory(dir=app.scratch) as folder:
            written = {
                path.name: path for path in write_summary(summary(), Path(folder, f"summary{Path(name).suffix}"))
            }
            content = (written.get(name) or abort(404, "No plot has a change of its own.")).read_bytes()
        return Response(content, mimetype="application/octet-stream")

    return routes
