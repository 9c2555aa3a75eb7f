"""A Darwin Core Archive: an Event core, with occurrences and each visit's total cover and bare ground."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from retrieval.base.progress import log
from retrieval.decisions.identifiers import Identifiers
from retrieval.decisions.taxonomy import Taxon
from retrieval.inputs.latin import higher_rank
from retrieval.inputs.names import canonical_name, genus_of, parse_name, rank_of
from retrieval.outputs.positions import Positions
from retrieval.outputs.sheets import Values, value_of
from retrieval.outputs.xml import child, document
from retrieval.results.visits import Visit
from retrieval.survey.records import Record, Releve

Row = dict[str, object]
_TERMS = "http://rs.tdwg.org/dwc/terms/"
_GBIF_TERMS = "http://rs.gbif.org/terms/1.0/"
_OTHER_NAMESPACES = {"Releve": _GBIF_TERMS, "coverTotalInPercentage": _GBIF_TERMS, "type": "http://purl.org/dc/terms/"}
_UNPLACED = "incertae sedis"  # GBIF needs a scientific name, and this is its own for what it can't place
_PROTOCOL = "Quadrat photograph, identified by image retrieval"
_QUANTITY_TYPES = {"cover": "percentageCoverage", "braun-blanquet": "braunBlanquetScale"}  # GBIF's vocabulary


@dataclass(frozen=True)
class ArchiveTables:
    """Lays relevés out in Darwin Core's terms."""

    machine: str  # who identified the records that no person checked
    positions: Positions
    values: Values
    date: str | None  # for visits that have none

    def rows(self, releves: Sequence[Releve], ids: Identifiers) -> dict[str, list[Row]]:
        """By row type, the core first."""
        tables: dict[str, list[Row]] = {"Event": [], "Occurrence": [], "Releve": [], "MeasurementOrFact": []}
        for releve in releves:
            event = ids.event(releve.visit)
            link: Row = {"eventID": event}
            tables["Event"].append(link | self._event(releve.visit))
            for record in releve.records:
                id = ids.occurrence(releve.visit, event, record.index_taxon)
                tables["Occurrence"].append(link | {"occurrenceID": id} | self._occurrence(record))
            if self.values != "presence" and releve.total_cover is not None:
                tables["Releve"].append(link | {"coverTotalInPercentage": releve.total_cover})
                tables["MeasurementOrFact"].append(link | _bare_ground(releve))
        _warn_of_labels(tables["Occurrence"])
        return tables

    def _event(self, visit: Visit) -> Row:
        position = self.positions.of(visit)
        is_rounded = position.latitude is not None and self.positions.step
        return {
            "eventDate": visit.date or self.date,
            "samplingProtocol": _PROTOCOL,
            "sampleSizeValue": visit.area,
            "sampleSizeUnit": visit.area and "square metre",
            "locationID": visit.plot,
            "decimalLatitude": position.latitude,
            "decimalLongitude": position.longitude,
            "geodeticDatum": None if position.latitude is None else "WGS84",
            "minimumElevationInMeters": position.altitude,
            "maximumElevationInMeters": position.altitude,
            "coordinateUncertaintyInMeters": self.positions.uncertainty_metres if is_rounded else None,
            "dataGeneralizations": f"Position rounded to {self.positions.step} degrees" if is_rounded else None,
            "fieldNumber": visit.id,
            "type": "Event",
        }

    def _occurrence(self, record: Record) -> Row:
        cover = record.cover if self.values != "presence" else None
        return {
            "basisOfRecord": "HumanObservation" if record.is_reviewed else "MachineObservation",
            **identification(record.taxon),
            "occurrenceStatus": "present",
            "organismQuantity": cover and value_of(record, self.values),
            "organismQuantityType": cover and _QUANTITY_TYPES[self.values],
            "identifiedBy": record.reviewer if record.is_reviewed else self.machine,
            "dateIdentified": record.reviewed_at[:10],
            "identificationVerificationStatus": "verified" if record.is_reviewed else "unverified",
            "identificationRemarks": f"Identified by: {record.identified_by}",
            "occurrenceRemarks": cover and f"Cover as seen from above, by: {cover.source}",
        }


def identification(taxon: Taxon) -> Row:
    """No more than is known. That leaves out the kingdom, since a name does not show whether it is a lichen's."""
    parsed = parse_name(taxon.name)
    genus = genus_of(taxon.name) or genus_of(f"{taxon.genus} sp.")
    if genus_of(taxon.name) and parsed.epithet != "sp" and not parsed.doubt:
        # A remark, as in `Poa annua seedling`, is no part of the name. It may be a doubt of the subspecies.
        name = (parsed.remark and canonical_name(taxon.name, infraspecific=False)) or taxon.name
        rank = rank_of(name)
    else:
        first_word = parsed.genus.replace(" ", "-").capitalize()
        is_sure = first_word and (parsed.epithet != "sp" or genus_of(taxon.name) or higher_rank(parsed.genus))
        name = first_word if is_sure else genus or taxon.family
        rank = name and (higher_rank(name.lower()) or "genus")
    return {
        "scientificName": name or _UNPLACED,
        "taxonRank": rank,
        "family": taxon.family,
        "genus": name if rank == "genus" else genus,
        "identificationQualifier": parsed.doubt and f"{parsed.doubt}. {parsed.epithet}".strip(),
        "verbatimIdentification": taxon.name,
    }


def _warn_of_labels(occurrences: Sequence[Row]) -> None:
    labels = sorted({str(row["verbatimIdentification"]) for row in occurrences if row["scientificName"] == _UNPLACED})
    if labels:
        log.warning(
            "Names that do not read as scientific, and go out as unidentified: %d, such as %s. If one is a species, "
            "rename it to its scientific name, with the author.",
            len(labels),
            ", ".join(labels[:5]),
        )


def _bare_ground(releve: Releve) -> Row:
    """The Relevé extension has terms for rock and for litter, but none for all that is not plant."""
    return {
        "measurementType": "bare ground",
        "measurementValue": releve.bare_ground,
        "measurementUnit": "%",
        "measurementMethod": "Share of the photographed area that no plant covers, as seen from above",
    }


def _term(name: str) -> str:
    return _OTHER_NAMESPACES.get(name, _TERMS) + name


def _tab_separated(rows: Sequence[Row]) -> str:
    """The format has no quoting, so tabs and line breaks in a cell become spaces."""
    table: list[list[object]] = [list(rows[0])]
    table += [list(row.values()) for row in rows]
    lines = []
    for cells in table:
        texts = ["" if cell is None else " ".join(str(cell).split()) for cell in cells]
        lines.append("\t".join(texts) + "\n")
    return "".join(lines)


def archive(tables: Mapping[str, Sequence[Row]], eml: bytes) -> bytes:
    """The zip file, from the rows of each row type and the archive's description of itself."""
    meta = ElementTree.Element("archive", xmlns="http://rs.tdwg.org/dwc/text/", metadata="eml.xml")
    layout = {
        "encoding": "UTF-8",
        "fieldsTerminatedBy": r"\t",
        "linesTerminatedBy": r"\n",
        "fieldsEnclosedBy": "",
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as out:
        for kind, rows in tables.items():
            if not rows:
                continue
            role = "core" if kind == "Event" else "extension"
            out.writestr(f"{kind.lower()}.txt", _tab_separated(rows))
            table = child(meta, role, **layout, ignoreHeaderLines="1", rowType=_term(kind))
            child(table, "files/location", f"{kind.lower()}.txt")
            child(table, "id" if role == "core" else "coreid", index="0")
            for place, term in enumerate(rows[0]):
                if place or kind in ("Event", "Occurrence"):  # the others have no term for their event's id
                    child(table, "field", index=str(place), term=_term(term))
        out.writestr("meta.xml", document(meta))
        out.writestr("eml.xml", eml)
    return content.getvalue()
