"""Reading predictions and truth from tables."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.evaluation.labels import Label, Labels
from retrieval.evaluation.list_cover import could_be_cover, is_absence, read_covers
from retrieval.evaluation.list_layouts import CELLS, COLUMNS, read_list_rows
from retrieval.inputs import tables
from retrieval.inputs.cells import is_blank, whole_number
from retrieval.inputs.headings import heading_words
from retrieval.inputs.names import genus_of, is_vague, join_genus, name_key
from retrieval.inputs.plots import (
    DATE_PARTS,
    LEVELS,
    PLOT_LEVELS,
    date_text,
    read_places,
    refuse_merged_visits,
    unread_cells,
    unread_column,
)
from retrieval.inputs.tables import Row
from retrieval.outputs.submissions import parse_id_list

_KEY_COLUMNS = {"quadrat": ("id", *PLOT_LEVELS), "photo": ("photo",), "observation": ("observation",)}
_NO_SPECIES = ("no species", "no plants", "nil", "empty")


def read_label_table(path: Path, keys: tuple[str, ...], are_predictions: bool, known: Container[str] = ()) -> Labels:
    """The first of `keys` that the table fills in names its items. `known` has the keys of the machine's names."""
    columns = [column for key in keys for column in _KEY_COLUMNS[key]]
    needs = [(column, species) for species in ("species", "species id", "species ids") for column in columns]
    rows = read_list_rows(path, needs, known)
    key = next((key for key in keys if any(row.cells[column] for row in rows for column in _KEY_COLUMNS[key])), keys[0])
    ranked = are_predictions and key != "quadrat" and any("rank" in row.headings for row in rows)
    labels = Labels(ranked=ranked, by_observation=key == "observation", by_photo=key == "photo")
    if ranked:
        rows.sort(key=_rank)
    items = _plots(rows, labels, are_predictions) if key == "quadrat" else _items(rows, key)
    if not are_predictions:
        _take_gaps_for_absences(rows, items)
    covers, scales = _covers(rows, are_predictions)
    notes = {_cover_column(rows): scales}
    tables.report_columns(path, tables.known_headings(rows), tables.other_headings(rows), notes)
    visits = defaultdict(list)
    for item, row, percent in zip(items, rows, covers, strict=True):
        species = _species(row.cells, row.where, are_predictions)
        # The machine reports a species whatever its cover.
        is_present = are_predictions or not _says_absent(row.cells)
        labels.items.setdefault(item, []).extend(species if is_present else [])
        if len(species) == 1 and percent is not None:
            # Layers overlap as if by chance, so that together they never hide more than the plot.
            item_cover = labels.cover.setdefault(item, {})
            earlier = item_cover.get(species[0], 0) if row.cells["layer"] or is_vague(species[0].name) else 0
            item_cover[species[0]] = earlier + percent - earlier * percent / 100
        if row.cells["transect"]:
            labels.transects[item] = " ".join(row.cells["transect"].split())
        visits[item].append(row)
    if labels.transects.keys() != labels.items.keys():
        labels.transects = {}
    if labels.cover:
        labels.cover |= {
            item: labels.cover.get(item, {}) for item, item_labels in labels.items.items() if not item_labels
        }
    if not are_predictions and key != "observation":
        _refuse_misreadings(list(visits.values()))
    return labels


def _rank(row: Row) -> int:
    if not (rank := whole_number(row.cells["rank"]) or "0").isdecimal():
        raise RetrievalError(f"{row.where}: the rank {rank!r} is not a whole number.")
    return int(rank)


def _unnamed(row: Row, columns: Sequence[str]) -> RetrievalError:
    heading = next((row.headings[column] for column in columns if column in row.headings), columns[0])
    return RetrievalError(f"{row.where}: the column {heading!r} is empty. Fill it in on every row.")


def _items(rows: list[Row], key: str) -> list[str]:
    for row in rows:
        if not (row.cells[key] or row.cells["photo"]):
            raise _unnamed(row, [key, *_KEY_COLUMNS["quadrat"], "photo"])
    return [row.cells[key] or row.cells["photo"] for row in rows]


def _plots(rows: list[Row], labels: Labels, are_predictions: bool) -> list[str]:
    """Each row's item, which is a plot on a date. Their places are entered in `labels`."""
    _fill_down(rows)
    _take_shared_ids_for_quadrats(rows)
    dates = defaultdict(set)
    for row in rows:
        dates[tuple(row.cells[column] for column in ("id", "region", *LEVELS))].add(date_text(row))
    places = read_places(rows, day_matters=any(len(plot_dates) > 1 for plot_dates in dates.values()))
    photos = {(place, row.cells["photo"]) for row, place in zip(rows, places, strict=True) if row.cells["photo"]}
    is_by_photo = len(photos) > len(dict(photos))
    for at, (row, place) in enumerate(zip(rows, places, strict=True)):
        id = row.cells["id"] or (row.cells["photo"] if is_by_photo or not place.plot else "")
        if not (id or place.plot):
            raise _unnamed(row, _KEY_COLUMNS["quadrat"])
        places[at] = place._replace(plot=place.plot or id, id=id)
    occasions = defaultdict(set)
    for place in places:
        occasions[place.id or place.plot].add((place.region, place.date))
    items = []
    for place in places:
        item = place.id or place.plot
        items.append(item if len(occasions[item]) == 1 else " ".join(filter(None, [place.region, item, place.date])))
        labels.places.setdefault(items[-1], place)
        if are_predictions and place.named_by(PLOT_LEVELS):
            labels.visit_ids[items[-1]] = " ".join(filter(None, [place.plot, place.date, place.region]))
    return items


def _fill_down(rows: list[Row]) -> None:
    """A site, a transect or a date is often typed only on the first row that it holds for."""
    for above, row in pairwise(rows):
        if above.sheet == row.sheet and above.cells["id"] == row.cells["id"]:
            levels = ["region", *LEVELS]
            innermost = max((at for at, level in enumerate(levels) if row.cells[level]), default=0)
            for column in levels[: len(levels) if row.cells["id"] else innermost]:
                row.cells[column] = row.cells[column] or above.cells[column]
            if not any(row.cells[column] for column in ("date", *DATE_PARTS)):
                row.cells.update({column: above.cells[column] for column in ("date", *DATE_PARTS)})


def _take_shared_ids_for_quadrats(rows: list[Row]) -> None:
    """A `quadrat_id` that several plots or transects have is only a number within each."""
    places = {(row.cells["id"], *(row.cells[level] for level in list(LEVELS)[1:])) for row in rows if row.cells["id"]}
    if len(places) > len({id for id, *_ in places}):
        for row in rows:
            row.cells["quadrat"], row.cells["id"] = row.cells["quadrat"] or row.cells["id"], ""


def _take_gaps_for_absences(rows: list[Row], items: list[str]) -> None:
    """In a matrix that was made long, every plot has a row for every species, and no cover where it is absent."""
    names, column = {row.cells["species"] for row in rows}, _cover_column(rows)
    pairs = {(item, row.cells["species"]) for item, row in zip(items, rows, strict=True)}
    is_whole = min(len(names), len(set(items))) > 1 and len(pairs) == len(names) * len(set(items))
    is_the_only_word = len(tables.known_headings(rows).keys() & {"cover", "cover class", "presence"}) == 1
    gaps = [row for row in rows if is_blank(row.cells[column])]
    has_zeros = any(is_absence(row.cells[column]) for row in rows)
    if is_whole and is_the_only_word and 0 < len(gaps) < len(rows) and not has_zeros:
        log.info("%s: every plot lists every species, so one with no cover is taken as absent.", gaps[0].where)
        for row in gaps:
            row.cells[column] = "0"


def _cover_column(rows: list[Row]) -> str:
    return "cover" if any(row.cells["cover"] for row in rows) else "cover class"


def _covers(rows: list[Row], are_predictions: bool) -> tuple[list[float | None], str]:
    """Each row's percentage, and the scales that they were read in."""
    column = _cover_column(rows)
    # Beside a column of classes, and in the machine's own table, plain cover is percent.
    is_machines = are_predictions and not any(row.headings.get("cover") == CELLS for row in rows)
    is_percent = column == "cover" and (is_machines or any(row.cells["cover class"] for row in rows))
    scales = [row.cells["scale"] or row.headings.get(column, "") for row in rows]
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    for row, scale in zip(rows, scales, strict=True):
        if row.cells[column]:
            texts[scale].setdefault(row.cells[column], row.where)
    read = {scale: read_covers(cells, f"{scale} %" if is_percent else scale) for scale, cells in texts.items()}
    percents = [
        read[scale][0].get(row.cells[column]) if scale in read else None
        for row, scale in zip(rows, scales, strict=True)
    ]
    return percents, " and ".join(dict.fromkeys(title for _, title in read.values()))


def _says_absent(cells: Mapping[str, str]) -> bool:
    covers = [cells[column] for column in ("cover", "cover class") if cells[column]]
    return is_absence(cells["presence"]) or (bool(covers) and all(map(is_absence, covers)))


def _refuse_misreadings(visits: list[list[Row]]) -> None:
    """Stop where a column that was not read would change what the rows mean."""
    refuse_merged_visits(visits)
    for rows in visits:
        _refuse_repeats(rows)
    rows = [row for visit_rows in visits for row in visit_rows]
    if any(row.headings.keys() & {"cover", "cover class", "presence"} for row in rows):
        return
    for heading in tables.other_headings(rows):
        cells = {row.others.get(heading, "") for row in rows}
        varies = any(len({row.others.get(heading) for row in visit_rows}) > 1 for visit_rows in visits)
        if varies and any(map(is_absence, cells)) and all(is_blank(cell) or could_be_cover(cell) for cell in cells):
            row = next(row for row in rows if is_absence(row.others.get(heading, "")))
            raise RetrievalError(
                f"{row.where}: {row.others[heading]!r} under {heading!r} may mean that the species is absent, and that "
                "column is not read. Head it `cover (%)` or `present`, or delete it."
            )


def _refuse_repeats(rows: list[Row]) -> None:
    """A species that a visit lists twice in one layer shows that two lists were taken for one."""
    seen: dict[tuple[str, ...], Row] = {}
    for row in rows:
        name = join_genus(row.cells["genus"], row.cells["species"]) or row.cells["species id"]
        first = seen.setdefault((name_key(name), row.cells["layer"], row.cells["photo"]), row)
        if first is row or is_blank(name) or is_vague(name):
            continue
        if first.sheet != row.sheet:
            raise RetrievalError(
                f"{row.where}: this plot also has {name} in the sheet {first.sheet!r}. Give each sheet a `date`, "
                "`site` or `layer` column that tells the two apart."
            )
        ours, theirs = unread_cells(row), unread_cells(first)
        differing = [heading for heading in ours if theirs.get(heading, ours[heading]) != ours[heading]]
        for heading in differing:
            cells = [unread_cells(visit_row).get(heading) for visit_row in rows]
            if all(cells) and len(set(cells)) <= len(cells) / 2 and "note" not in "".join(heading_words(heading)):
                raise unread_column(row, heading, [theirs[heading], ours[heading]])
        if any(first.cells[column] != row.cells[column] for column in ("cover", "cover class")):
            hint = f"head the column {differing[0]!r}" if differing else "add a column"
            raise RetrievalError(
                f"{row.where}: this plot has an earlier row for {name}, with another cover. Keep one, or {hint} "
                "`layer`, `subplot` or `date` to tell them apart."
            )


def _species(row: Mapping[str, str], where: str, are_predictions: bool) -> list[Label]:
    listed = [Label("", id) for id in parse_id_list(row["species ids"], where)]
    name, id = (
        "" if is_blank(cell) or cell.lower() in _NO_SPECIES else cell for cell in (row["species"], row["species id"])
    )
    if not (are_predictions or id) and len(several := _split_names(name)) > 1:
        return [*listed, *map(Label, several)]
    row_label = Label(join_genus(row["genus"], name), whole_number(id))
    return [*listed, row_label] if any(row_label) else listed


def _split_names(cell: str) -> list[str]:
    """A plot's species are often typed into one cell. A comma may also be part of an author's name."""
    names = [name.strip() for name in re.split(r"[;|\n]", cell) if name.strip()]
    by_comma = [name.strip() for name in cell.split(",")]
    is_list = all(genus_of(name) or re.fullmatch(r"[A-Z][a-z']+( [A-Z][a-z']+)*", name) for name in by_comma)
    return by_comma if is_list and len(names) == 1 else names


def read_transects(path: Path) -> dict[str, str]:
    keys = _KEY_COLUMNS["quadrat"]
    columns = {column: COLUMNS[column] for column in (*keys, "transect")}
    rows = tables.read_rows(path, columns, [(key, "transect") for key in keys])
    tables.report_columns(path, tables.known_headings(rows))
    places = read_places(rows)
    return {
        row.cells["id"] or place.plot: place.named_by(["transect"])
        for row, place in zip(rows, places, strict=True)
        if row.cells["transect"]
    }
