"""The Results tab: summaries to show and to download."""

from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Blueprint, Response, abort, request

from retrieval.base.garbage import collector_paused
from retrieval.estimation.columns import columns_of
from retrieval.estimation.community import describe_community
from retrieval.estimation.summary import MEANINGS, Row, Summary
from retrieval.estimation.units import unit_names
from retrieval.evaluation.methods import methods_paragraph
from retrieval.outputs.chart import chart_svg
from retrieval.outputs.community import doubt, shown_box
from retrieval.outputs.summaries import write_summary
from retrieval.project.summarising import group_columns, summarise_survey
from retrieval.web.app import App
from retrieval.web.views import Json

_SHOWN_ROWS = 2000
_PAGE_SIZE = 30
_TABLES = ("plots", "contrasts", "notes", "diversity", "turnover", "visits", "gains-and-losses", "first-records")
_FILES = ("summary.csv", *(f"summary-{table}.csv" for table in _TABLES), "summary.xlsx", "chart.svg")
_LISTS = ("gains_and_losses", "first_records", "visits")


def summary_routes(app: App) -> Blueprint:
    routes = Blueprint("summaries", __name__)

    def summary(may_ask: bool = True, only_cover: bool = False) -> Summary:
        change, groups, unit = (request.args.get(name) or None for name in ("change", "groups", "unit"))
        app.open.views.note_means_seen([*request.args.getlist("by"), *request.args.getlist("change")])
        survey, reviews = app.files.snapshot(), app.files.reviews_now()
        return summarise_survey(survey, reviews, request.args.getlist("by"), change, groups, unit, may_ask, only_cover)

    @routes.get("/api/margins")
    def margins() -> list[Json]:
        return summary(may_ask=False, only_cover=True).rows[:_SHOWN_ROWS]

    @routes.get("/api/summary")
    def results() -> Json:
        app.open.scoring.heal()  # named points teach the map only now, so that naming them never waits
        scoring, found, survey = app.jobs.latest.get("scoring"), summary(), app.files.snapshot()
        return {
            "scoring": scoring.number if scoring else 0,
            "columns": found.columns,
            "rows": found.rows[:_SHOWN_ROWS],
            "contrasts": found.contrasts[:_SHOWN_ROWS],
            "diversity": found.diversity[:_SHOWN_ROWS],
            "turnover": found.turnover[:_SHOWN_ROWS],
            "turnoverColumns": found.turnover_columns,
            "communityNotes": found.community.notes,
            "hasVisits": bool(found.community.visits),
            "hasYears": found.community.has_several_years,
            "isCut": max(map(len, (found.rows, found.contrasts, found.diversity, found.turnover))) > _SHOWN_ROWS,
            "isChange": found.is_change,
            "hasPlots": bool(found.changes),
            "notes": [MEANINGS, *found.notes],
            "methods": methods_paragraph(survey, summary=found, reviews=app.files.reviews_now()),
        }

    @routes.get("/api/community")
    def community_page() -> Json:
        """One page of a list. Only the visits on it count as seen."""
        if (name := request.args.get("list")) not in _LISTS:
            abort(400, f"Choose one of the lists {', '.join(_LISTS)}.")
        survey = app.files.snapshot()
        with collector_paused():
            community = describe_community(survey, app.files.reviews_now())
        rows: list[Row] = getattr(community, name)
        if plot := request.args.get("plot"):
            rows = [row for row in rows if row["plot"] == plot]
        if request.args.get("sure"):
            rows = [row for row in rows if row.get("status") != "doubtful"]
        last_page = max(len(rows) - 1, 0) // _PAGE_SIZE
        page = min(max(request.args.get("page", 0, int), 0), last_page)
        shown = rows[page * _PAGE_SIZE : (page + 1) * _PAGE_SIZE]
        visits = {row.get(key) or "" for row in shown for key in ("visit", "earlier_visit")} - {""}
        app.open.views.note_seen([photo for visit in visits for photo in community.photos_of[visit]])
        photos = {photo.quadrat_id: photo for photo in survey.plots}

        def described(row: Row) -> Json:
            if "photo" not in row:
                return row | {"photo": community.photos_of[row["visit"]][0]}
            photo = photos[row["photo"]]
            picture = {"key": photo.key, "turn": photo.turn, "box": shown_box(row, photo)}
            return row | {"picture": picture, "doubt": doubt(row)}

        return {
            "list": name,
            "rows": list(map(described, shown)),
            "page": page,
            "pageSize": _PAGE_SIZE,
            "total": len(rows),
            "plots": list(dict.fromkeys(row["plot"] for row in community.visits if row["plot"])),
        }

    @routes.get("/api/latest")
    def latest() -> Json:
        """A photo's cover as the summary takes it."""
        app.open.views.note_seen([request.args["id"]])
        photo = (review := app.open.project.review(request.args["id"]).offered).photo
        shares = review.cover and [(share.name, share.percent) for share in review.cover.shares()]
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
            return Response(chart_svg(summary(only_cover=True)), mimetype="image/svg+xml")
        found = summary()
        found.methods = methods_paragraph(app.files.snapshot(), summary=found, reviews=app.files.reviews_now())
        with TemporaryDirectory(dir=app.scratch) as folder:
            written = {path.name: path for path in write_summary(found, Path(folder, f"summary{Path(name).suffix}"))}
            content = (written.get(name) or abort(404, "This summary has no such table.")).read_bytes()
        return Response(content, mimetype="application/octet-stream")

    return routes
