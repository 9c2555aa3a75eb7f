from xml.etree import ElementTree

import pytest
from dwca.read import DwCAReader

from retrieval import export
from retrieval.decisions.identifiers import urn
from retrieval.decisions.taxonomy import Taxon
from retrieval.outputs.darwin_core import identification
from retrieval.outputs.eml import Dataset
from tests.support import POA, POPPY, build
from tests.survey.exported import archive

TITLE = "Plants of a meadow"


@pytest.mark.parametrize(
    ("taxon", "name", "rank"),
    [
        (Taxon("Grass"), "incertae sedis", ""),
        (Taxon("Red clover"), "incertae sedis", ""),
        (Taxon("Grass sp.", genus="Grass"), "incertae sedis", ""),
        (Taxon("Lichen spp."), "incertae sedis", ""),
        (Taxon("1355868"), "incertae sedis", ""),
        (Taxon("Grass", family="Poaceae"), "Poaceae", "family"),
        (Taxon("White clover", genus="Trifolium", family="Fabaceae"), "Trifolium", "genus"),
        (Taxon("Poaceae sp."), "Poaceae", "family"),
        (Taxon("Bryophyta"), "Bryophyta", "phylum"),
        (Taxon("Carex"), "Carex", "genus"),
        (Taxon("Phragmites sp.", genus="Phragmites"), "Phragmites", "genus"),
        (Taxon("Carex sp. 1"), "Carex", "genus"),
        (Taxon("Carex cf. nigra"), "Carex", "genus"),
        (Taxon("Poa annua seedling"), "Poa annua", "species"),
        (Taxon("Festuca rubra cf. subsp. juncea"), "Festuca rubra", "species"),
        (Taxon("Poa annua L."), "Poa annua L.", "species"),
        (Taxon("Festuca rubra subsp. juncea"), "Festuca rubra subsp. juncea", "subspecies"),
        (Taxon("Festuca rubra agg."), "Festuca rubra agg.", "speciesAggregate"),
        (Taxon("Salix alba × fragilis"), "Salix alba × fragilis", "species"),
    ],
)
def test_a_record_claims_no_more_than_its_name_says(taxon, name, rank):
    row = identification(taxon)
    assert (row["scientificName"], row["taxonRank"], row["verbatimIdentification"]) == (name, rank, taxon.name)
    assert row["identificationQualifier"] == ("cf. nigra" if "nigra" in taxon.name else "")


def test_events_have_dublin_cores_type(index, plot):
    index.query(plot, grid=[4], out="survey.json")
    export("survey.json", "a.zip", contact="Given Surname <you@example.org>", licence="CC0", date="2025")
    with DwCAReader("a.zip") as reader:
        assert [row.data["http://purl.org/dc/terms/type"] for row in reader] == ["Event"]


@pytest.mark.parametrize("no_plant", ["Cladonia rangiferina", "Fucus vesiculosus"])
def test_a_label_is_no_species_and_a_lichen_or_seaweed_no_plant(references, plot, caplog, no_plant):
    (references / POA).rename(references / "Grass")
    (references / POPPY).rename(references / no_plant)
    build(references, "index").query(plot, grid=[4], out="survey.json")
    rows = archive()[1]
    assert {(row["scientificName"], row["taxonRank"], row["genus"]) for row in rows} == {
        ("incertae sedis", "", ""),
        (no_plant, "species", no_plant.split()[0]),
    }
    assert "Plantae" not in str(rows) and "such as Grass" in caplog.text


def contacts(dataset):
    root = ElementTree.fromstring(dataset.eml("An abstract."))
    parts = ("individualName/givenName", "individualName/surName", "organizationName")
    return [tuple(map(contact.findtext, parts)) for contact in root.iterfind("dataset/contact")]


@pytest.mark.parametrize(
    ("contact", "parts"),
    [
        ("Given Surname <someone@example.org>", ("Given", "Surname", None)),
        ("Given M. van der Surname", ("Given M.", "van der Surname", None)),
        ("First Second, Given, someone@example.org", ("Given", "First Second", None)),
        ("Surname", (None, "Surname", None)),
        ("Given Surname (Meadowwatch) <someone@example.org>", ("Given", "Surname", "Meadowwatch")),
        ("Given Surname, University of Somewhere", ("Given", "Surname", "University of Somewhere")),
        ("Upper Meadow Trust (UMT) <someone@example.org>", (None, None, "Upper Meadow Trust (UMT)")),
        ("(Meadowwatch)", (None, None, "Meadowwatch")),
    ],
)
def test_a_contact_is_split_as_gbif_cites_it(contact, parts):
    assert contacts(Dataset(TITLE, contact, None, ["A Reviewer"])) == [parts]


def test_reviewers_stand_in_for_a_contact_one_by_one_under_the_same_id():
    dataset = Dataset(TITLE, "", None, ["First Reviewer", "Second"])
    assert contacts(dataset) == [("First", "Reviewer", None), (None, "Second", None)]
    assert ElementTree.fromstring(dataset.eml("")).get("packageId") == urn(TITLE, "First Reviewer, Second")
