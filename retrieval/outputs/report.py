"""A survey as self-contained pages, with any decisions applied."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.overwriting import Output
from retrieval.base.progress import log
from retrieval.base.streams import batches, map_ahead
from retrieval.decisions.kinds import Decision
from retrieval.decisions.review import Item, Review, Reviews
from retrieval.estimation.columns import Columns, treatment_columns
from retrieval.estimation.community import describe_community
from retrieval.estimation.covers import Covers
from retrieval.estimation.plan import NoChangeError
from retrieval.estimation.provenance import provenance
from retrieval.estimation.summarising import summarise
from retrieval.estimation.summary import MEANINGS, Community, Summary
from retrieval.inputs.headings import heading_key
from retrieval.outputs import maps, pictures
from retrieval.outputs.chart import chart_svg
from retrieval.outputs.colours import Palette
from retrieval.outputs.community import Pictured, doubt, with_pictures
from retrieval.outputs.html import THUMBNAIL, Thumbnails, data_url, write_page
from retrieval.outputs.summaries import CONTRASTS_TITLE, SummaryTable, diversity_tables, diversity_title, tables_of
from retrieval.outputs.tables import percent
from retrieval.results.cover import SEEN_FROM_ABOVE, Share
from retrieval.results.photo import Photo, Reference
from retrieval.results.visits import Visit
from retrieval.survey.records import CoverFigure, Releve, photo_cover, releves
from retrieval.survey.survey import Survey

PHOTOS_A_PAGE = 200
_MANY_PHOTOS = 100
_SMALL_PICTURE = 240


@dataclass
class _Card:
    item: Item
    colour: str
    cover: CoverFigure | None
    tile: str | None


@dataclass
class _Section:
    number: int
    visit: Visit
    photo: Photo
    picture: str | None = None
    map: str | None = None
    cards: list[_Card] = field(default_factory=list)
    other_shares: list[tuple[Share, str]] = field(default_factory=list)
    rejected: list[Item] = field(default_factory=list)
    finished: Decision | None = None
    changes: list[Pictured] = field(default_factory=list)  # the visit's gains and losses, with its first photo


@dataclass
class _Result:
    title: str
    summary: Summary
    chart: str
    tables: dict[str, SummaryTable]
    diversity: dict[str, SummaryTable]  # by their titles


def report_pages(path: Path, photos: int, force: bool = False) -> list[Output]:
    """`NAME.html`, and for a big survey `NAME-2.html` and so on."""
    further = (path.with_stem(f"{path.stem}-{number}") for number in range(2, -(-photos // PHOTOS_A_PAGE) + 1))
    return [Output(page, "report", force) for page in (path, *further)]


def write_report(survey: Survey, path: str | Path, force: bool = False, is_part: bool = False) -> list[Path]:
    """Write the pages, and return their paths.

    Parameters:
        path: Of the first page.
        force: Replace files that are not earlier reports.
        is_part: Whether visits were taken out of the survey, so that it can't tell which records are the first.
    """
    reviews, visits = survey.reviews(), survey.visits
    pages = report_pages(Path(path), len(survey.plots), force)
    for page in pages:
        page.check()
    if gone := [photo for photo in survey.plots if photo.is_scored and not Path(photo.path).exists()]:
        problem = f"Photos that have moved: {len(gone):,}, such as {gone[0].path}."
        terminal_advice = "`retrieval relink` finds them again."
        if pages[0].path.exists() and not force:
            raise RetrievalError(
                problem, terminal_advice=f"{terminal_advice} Or add --force to replace {path} by a report without them."
            )
        log.warning("%s The report goes without them.", Advised(problem, terminal_advice=terminal_advice))
    shown = list(enumerate((visit, photo) for visit in visits for photo in visit.photos))
    found = releves(survey, reviews)
    counts = Counter(record.taxon.name for releve in found for record in releve.records)
    photos = {photo.quadrat_id: photo for photo in survey.plots}
    community = describe_community(survey, reviews)
    changes = defaultdict(list)
    for row in community.gains_and_losses:
        changes[row["visit"]].append(row)
    shared = {
        "survey": survey,
        "visits": visits,
        "species": {releve.visit.id: [record.taxon.name for record in releve.records] for releve in found},
        "finished": {releve.visit.id for releve in found if releve.is_finished},
        "blind": {visit.id for visit in visits if any(reviews[photo].is_hidden for photo in visit.photos)},
        "reviewers": sorted(
            {entry.decision.reviewer for photo in survey.plots for entry in reviews.log.of(photo)} - {""}
        ),
        "counts": sorted(counts.items(), key=lambda item: (-item[1], item[0])),
        "off_list": _off_list(visits, reviews),
        "pages": [page.path.name for page in pages],
        "places": {visit.id: (pages[at // PHOTOS_A_PAGE].path.name, at) for at, (visit, _) in reversed(shown)},
        "clustered": [photo for photo in survey.plots if photo.cluster_point],
        "seen_from_above": SEEN_FROM_ABOVE,
        "percent": percent,
        "results": _results(survey, reviews, community),
        "provenance": " ".join(provenance(survey)),
        "community": community,
        "diversity": {row["visit"]: row for row in community.visits},
        "first_records": [] if is_part else with_pictures(community.first_records, photos),
        "doubt": doubt,
        "meanings": MEANINGS,
        "contrasts_title": CONTRASTS_TITLE,
        "revisited": _revisited(found),
    }
    long_side = 1000 if len(survey.plots) <= _MANY_PHOTOS else 600
    palette = Palette(survey, reviews.taxonomy)

    def illustrated(entry: tuple[int, tuple[Visit, Photo]]) -> _Section:
        number, (visit, photo) = entry
        section = _Section(number, visit, reviews[photo].photo)
        if photo is visit.photos[0]:
            section.changes = with_pictures(changes.get(visit.id, []), photos)
        return _section(section, reviews[photo], long_side, palette)

    for page, entries in zip(pages, batches(shown, PHOTOS_A_PAGE), strict=True):
        thumbnails = Thumbnails(_nearest_references(survey, [reviews[photo].photo for _, (_, photo) in entries]))
        sections = map_ahead(illustrated, entries, ahead=4)
        write_page(page, "survey.html", **shared, is_first=page is pages[0], sections=sections, thumbnails=thumbnails)
    return [page.path for page in pages]


def _results(survey: Survey, reviews: Reviews, community: Community) -> list[_Result]:
    """Mean cover and diversity by the sheet's treatments and by year, and their change between any years."""
    if not any(reviews[photo].latest.cover for photo in survey.plots):
        return []
    covers = Covers([reviews[photo] for photo in survey.plots])
    columns = Columns(covers.photos)
    treatments = treatment_columns(columns.from_sheet)
    years = [heading for heading in columns.headings if heading_key(heading) == "year"]
    years = [heading for heading in years if len(set(columns.cells(heading)) - {""}) > 1]
    summaries = {"Mean cover": summarise(covers, [*treatments, *years], may_ask=False, community=community)}
    if years:
        with suppress(NoChangeError):
            change = summarise(covers, treatments, years[0], may_ask=False, community=community)
            summaries["Mean cover"].turnover = []  # the same table follows the change
            summaries["Change in cover"] = change
    return [
        _Result(
            title,
            summary,
            data_url(chart_svg(summary).encode(), "svg+xml"),
            {name: table.as_text() for name, table in tables_of(summary).items()},
            {diversity_title(name, summary): table.as_text(2) for name, table in diversity_tables(summary).items()},
        )
        for title, summary in summaries.items()
    ]


def _revisited(found: Sequence[Releve]) -> list[list[tuple[Releve, str | None]]]:
    """Each plot that has several visits, in their order, with a small picture of each."""

    def pictured(releve: Releve) -> tuple[Releve, str | None]:
        picture = pictures.plot_photo(releve.visit.photos[0], _SMALL_PICTURE)
        return releve, data_url(pictures.whole_picture(picture, _SMALL_PICTURE)) if picture else None

    plots = defaultdict(list)
    for releve in sorted(found, key=lambda releve: releve.visit.date or ""):
        plots[releve.visit.region or "", releve.visit.plot or ""].append(releve)
    several = [history for (_, plot), history in sorted(plots.items()) if plot and len(history) > 1]
    return [list(map_ahead(pictured, history, ahead=4)) for history in several]


def _off_list(visits: Sequence[Visit], reviews: Reviews) -> dict[str, list[Visit]]:
    where = defaultdict(list)
    for visit in visits:
        items = (item for photo in visit.photos for item in reviews[photo].items)
        for name in dict.fromkeys(item.name for item in items if item.state == "off-list"):
            where[name].append(visit)
    return where


def _nearest_references(survey: Survey, photos: Sequence[Photo]) -> list[Reference]:
    findings = (found for photo in photos for found in (*photo.findings, *photo.off_list, *photo.unsure))
    keys = {neighbour.reference for found in findings for tile in found.tiles[:1] for neighbour in tile.neighbours}
    return [survey.references[key].located_among(survey.plots) for key in sorted(keys)]


def _section(section: _Section, review: Review, long_side: int, palette: Palette) -> _Section:
    if not (photo := section.photo).is_scored:
        return section
    if picture := pictures.plot_photo(photo, long_side):
        section.picture = data_url(pictures.whole_picture(picture, long_side))
    covers, section.finished = photo_cover(review), review.finished_by
    if review.cover:
        colours = palette.of_map(review.cover)
        section.map = data_url(maps.overlay_png(review.cover, colours), "png")
        section.other_shares = [
            (share, colours[share.name]) for share in review.cover.shares() if share.kind != "species"
        ]
    for item in review.items:
        if item.state == "rejected" and item.taxon.key not in review.corrections:
            section.rejected.append(item)
        if item.state in ("rejected", "outside") or (item.state == "unsure" and review.photo.species):
            continue
        tile = None
        if picture and item.finding and item.finding.tiles:
            tile = data_url(pictures.square_picture(picture, item.finding.tiles[0].box, THUMBNAIL))
        section.cards.append(_Card(item, palette.colour(item.name), covers.get(item.taxon.key), tile))
    return section
