"""Reading a table of reference photos: PlantCLEF's, a user's own, an iNaturalist export or a GBIF archive."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np
import pyarrow as pa

from retrieval.base.arrays import Floats
from retrieval.base.progress import log
from retrieval.base.streams import batches
from retrieval.index.catalogue import LABEL_FIELDS, PLACE_FIELDS
from retrieval.inputs import tables
from retrieval.inputs.cells import PLACE_LIMITS, is_blank, parse_place, whole_number
from retrieval.inputs.headings import heading_key
from retrieval.inputs.names import canonical_name, join_genus, name_key, parse_name, rank_of, tidy_name
from retrieval.references.gbif import is_gbif_archive, open_gbif

COLUMNS = {
    "image": tables.PHOTO_HEADINGS,
    "image_url": ("image_url",),
    "name": (*tables.SPECIES_HEADINGS, "label", "name"),
    "id": ("species_id", "class_id"),
    "genus": ("genus", "taxon_genus_name"),
    "family": ("family", "taxon_family_name"),
    "observation": ("obs_id", "observation_id", "observation", "id"),
    "organ": ("organ",),
    "split": ("learn_tag", "split"),
    "author": ("author", "photographer", "creator", "credit", "user_name"),
    "login": ("user_login",),
    "licence": ("license", "licence"),
    "url": ("url",),
    "latitude": tables.LATITUDE_HEADINGS,
    "longitude": tables.LONGITUDE_HEADINGS,
    "altitude": tables.ALTITUDE_HEADINGS,
}
# `image` holds the names under which the row's photo may lie on disk, the likeliest first.
LABELS = pa.schema(
    [
        ("line", pa.int64()),
        ("image", pa.list_(pa.string())),
        ("taxon", pa.int32()),
        *((name, pa.string()) for name in LABEL_FIELDS),
        *((name, pa.float64()) for name in PLACE_FIELDS),
    ]
)


class MetadataTaxon(NamedTuple):
    name: str
    id: str = ""
    genus: str = ""
    family: str = ""


def clean_taxon(name: str, id: str, genus: str, family: str) -> MetadataTaxon:
    # R writes NA for an empty cell. Only beside no name can it be meant as an id.
    genus, family = ("" if is_blank(cell) else tidy_name(cell) for cell in (genus, family))
    return MetadataTaxon(join_genus(genus, name), "" if name and is_blank(id) else whole_number(id), genus, family)


def _as_species(taxon: MetadataTaxon) -> MetadataTaxon:
    """Observers name plants at any rank. A subspecies joins its species, and a genus or a family is nothing."""
    parsed = parse_name(taxon.name)
    if parsed.is_species_or_below:
        return taxon._replace(name=canonical_name(taxon.name, infraspecific=False)) if parsed.infraspecific else taxon
    is_above_species = len(taxon.name.replace("×", " ").split()) == 1 or rank_of(taxon.name) != "species"
    return MetadataTaxon("") if is_above_species and not taxon.name.isdigit() and not parsed.cultivar else taxon


class Metadata:
    """An open table. `taxa` fills as its rows are read, and a row's `taxon` is a place in it."""

    def __init__(self, table: tables.Table, has_any_rank: bool = False) -> None:
        self._table, self._has_any_rank = table, has_any_rank
        self.path = table.path
        self.names_photos = bool({"image", "image_url"} & set(table.columns))
        self._taxa: dict[tuple[str, ...], int] = {}
        self._rows_of_taxon: Counter[int] = Counter()
        self._odd_altitudes: list[str] = []

    @property
    def taxa(self) -> list[MetadataTaxon]:
        taxa = [clean_taxon(*cells) for cells in self._taxa]
        return list(map(_as_species, taxa)) if self._has_any_rank else taxa

    def taxonomy(self) -> dict[str, MetadataTaxon]:
        """Read the rest of the table, and key its taxa by name and by id."""
        for _ in self.batches():
            pass
        return {name_key(label): taxon for taxon in self.taxa for label in taxon[:2] if label}

    def batches(self) -> Iterator[pa.RecordBatch]:
        for rows in batches(self._table.rows, 5000):
            lines, cells = zip(*rows, strict=True)
            empty = ("",) * len(lines)
            column = dict.fromkeys(COLUMNS, empty) | dict(
                zip(self._table.columns, zip(*cells, strict=True), strict=True)
            )
            taxa = [
                self._taxa.setdefault(taxon, len(self._taxa))
                for taxon in zip(*(column[name] for name in MetadataTaxon._fields), strict=True)
            ]
            self._rows_of_taxon.update(taxa)
            if "login" in self._table.columns:
                column["author"] = tuple(a or b for a, b in zip(column["author"], column["login"], strict=True))
            images = zip(column["image"], column["image_url"], column["observation"], strict=True)
            yield pa.record_batch(
                [
                    lines,
                    [[image] if image else _names_of_download(url, observation) for image, url, observation in images],
                    taxa,
                    *(column[name] for name in LABEL_FIELDS),
                    *self._places(lines, column),
                ],
                schema=LABELS,
            )
        self._report_higher_ranks()
        if odd := self._odd_altitudes:
            log.warning("Altitudes left out as impossible or unclear: %s, such as %s.", f"{len(odd):,}", odd[0])

    def _report_higher_ranks(self) -> None:
        kept = self.taxa if self._has_any_rank else []
        names = {at: cells[0] for (cells, at), taxon in zip(self._taxa.items(), kept, strict=False) if not taxon.name}
        if names := {at: name for at, name in names.items() if name}:
            log.warning(
                "Rows of %s that are skipped for being named above species: %s, such as %s.",
                self.path.name,
                f"{sum(self._rows_of_taxon[at] for at in names):,}",
                ", ".join(list(dict.fromkeys(names.values()))[:3]),
            )

    def _places(self, lines: tuple[int, ...], column: dict[str, tuple[str, ...]]) -> list[pa.Array]:
        places = [self._place(name, lines, column[name]) for name in PLACE_FIELDS]
        no_fix = (places[0] == 0) & (places[1] == 0)
        places[0][no_fix] = places[1][no_fix] = np.nan
        return [pa.array(numbers, from_pandas=True) for numbers in places]

    def _place(self, name: str, lines: tuple[int, ...], cells: tuple[str, ...]) -> Floats:
        """Plain numbers go the quick way, for tables of millions. Other cells get a closer look."""
        table, (least, most) = self._table, PLACE_LIMITS[name]
        numbers = np.array([_plain_number(cell) for cell in cells])
        # A heading such as `Latitude (S)` or `Elevation (ft)` changes what every number means.
        if all(parse_place(name, "1", headings.get(name, ""), "") == 1 for _, headings in table.sheets):
            is_possible = (least <= numbers) & (numbers <= most)
            is_settled = is_possible
            if name == "altitude":
                # Big collections hold some that are absurd, or unclear as 1.200 is. They are not worth stopping for.
                is_settled = ~np.isnan(numbers)
                for at in np.flatnonzero((numbers >= 1) & (numbers < 9)).tolist():
                    is_possible[at] = len(cells[at].partition(".")[2]) != 3
                odd = np.flatnonzero(is_settled & ~is_possible).tolist()
                self._odd_altitudes += [f"{cells[at]} in {table.where(lines[at])}" for at in odd]
            numbers[~is_possible] = np.nan
        else:
            is_settled = np.zeros(len(cells), bool)
        for at in np.flatnonzero(~is_settled).tolist():
            if cells[at]:
                line = lines[at]
                numbers[at] = parse_place(name, cells[at], table.headings_at(line).get(name, ""), table.where(line))
        return numbers


def _plain_number(cell: str) -> float:
    try:
        return float(cell or "nan")
    except ValueError:
        return np.nan


def _names_of_download(url: str, observation: str) -> list[str]:
    if not url:
        return []
    *_, folder, name = ["", "", *unquote(urlsplit(url).path).split("/")]
    # iNaturalist calls every photo `<photo id>/medium.jpg` or the like.
    by_id = re.fullmatch(r"(square|thumb|small|medium|large|original)\.\w+", name)
    return [label for label in ([f"{folder}/{name}", folder] if by_id else [name]) + [observation] if label]


@contextmanager
def open_metadata(path: Path) -> Iterator[Metadata]:
    is_gbif = is_gbif_archive(path)
    with open_gbif(path) if is_gbif else tables.open_table(path, COLUMNS, [("name",), ("id",)]) as table:
        table.report_columns()
        is_inaturalist = (
            "image_url" in table.columns and heading_key(table.headings.get("name", "")) == "scientificname"
        )
        yield Metadata(table, has_any_rank=is_gbif or is_inaturalist)
