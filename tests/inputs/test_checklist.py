import csv
import io
import struct
from pathlib import Path

import pytest
import xlsxwriter

from retrieval.base.errors import RetrievalError
from retrieval.index.species import Species
from retrieval.inputs.admission import Admission
from retrieval.inputs.checklist import match_checklist, read_checklist
from retrieval.inputs.checklist_file import listed_taxa, read_checklist_file
from retrieval.inputs.names import parse_name

BRIZA, HOLCUS, MINT, FESCUE = "Briza media L.", "Holcus lanatus L.", "Mentha × piperita L.", "Festuca ovina L."
LIST = Path("list.csv")


def match(text, *names, read=match_checklist):
    LIST.write_text(text, "utf-8")
    return read(LIST, [Species(code, name) for code, name in enumerate(names or [BRIZA, HOLCUS, MINT, FESCUE])])


def test_spellings_make_no_other_taxon():
    checklist = match("Briza.media\nHolcus lanätus *\nMENTHA PIPERITA\nFestuca ovata\n")
    assert (checklist.codes, checklist.accepted) == ({0, 1, 2}, {})
    assert checklist.missing == {"Festuca ovata": [FESCUE]}


@pytest.mark.parametrize("listed", ["ssp. ovina", "subsp. hirtula (Hack.) Wilk.", "var. duriuscula", "agg.", "s.lat."])
def test_a_part_or_a_wider_sense_admits_the_species_under_its_own_name(listed):
    checklist = match(f"Festuca ovina {listed}")
    assert (checklist.codes, checklist.accepted, checklist.aliases) == ({3}, {}, {})
    assert checklist.admitted == {f"Festuca ovina {listed}": FESCUE}


def test_a_species_admits_its_subspecies_but_no_subspecies_its_sibling():
    names = [FESCUE, "Festuca ovina subsp. hirtula", "Festuca ovina subsp. ovina"]
    assert [match(listed, *names).codes for listed in names[:2]] == [{0, 1, 2}, {0, 1}]


@pytest.mark.parametrize(
    "row",
    [
        "Festuca ovina auct. non L.,,2",
        "Festuca ovina,auct.,2",
        'Festuca ovina,"sensu Hegi, non L.",2',
        "Festuca ovina,Huds.,2",
        "Festuca ovina var. glauca,,2",
    ],
)
def test_a_name_used_for_another_plant_is_no_synonym(row):
    text = f"SPECIES_NR,ABBREVIAT,AUTHOR,VALID_NR\n1,Briza media,L.,1\n2,Festuca lemanii,,2\n3,{row}\n"
    checklist = match(text)
    assert (checklist.codes, checklist.accepted, checklist.aliases) == ({0}, {}, {})
    assert list(checklist.missing) == ["Festuca lemanii"]
    checklist = match(f"{text}4,Festuca ovina,L.,4")
    assert (checklist.codes, checklist.accepted) == ({0, 3}, {})


def test_a_name_that_the_list_accepts_is_never_renamed():
    assert match("species,accepted name\nFestuca ovina,Festuca lemanii\nFestuca ovina,NA").accepted == {}
    for senses in ("s. l.,,1\n3,Festuca ovina s. str.,,3", ",L. s.l.,1", ",,1\n3,Festuca ovina s.str.,,3"):
        checklist = match(f"SPECIES_NR,ABBREVIAT,AUTHOR,VALID_NR\n1,Festuca ovina agg.,,1\n2,Festuca ovina {senses}")
        assert (checklist.codes, checklist.accepted) == ({3}, {})


def test_a_synonym_of_two_species_is_reported_and_keeps_its_name():
    checklist = match("species,accepted name\nFestuca ovina p.p.,Festuca lemanii\nFestuca ovina p.p.,Festuca pallens")
    assert (checklist.codes, checklist.accepted) == ({3}, {})
    assert "not renamed: Festuca ovina L. may be Festuca lemanii or Festuca pallens" in checklist.summary()


@pytest.mark.parametrize(
    "text",
    [
        "species,accepted name\nHolcus lanatus,Notholcus lanatus*",
        "accepted name,synonyms\nNotholcus lanatus,Aira lanata; Holcus lanatus L.",
        "SPECIES_NR;ABBREVIAT;SYNONYM;VALID_NR\n1;Notholcus lanatus;FALSE;0\n"
        "2;Aira lanata;TRUE;1\n3;Holcus lanatus;TRUE;2.00E+00",
        '"Symbol","Synonym Symbol","Scientific Name with Author","State Common Name"\n'
        '"NOLA","","Notholcus lanatus","velvetgrass"\n"NOLA","HOLA","Holcus lanatus L.",""',
        "CD_NOM\tCD_REF\tLB_NOM\tLB_AUTEUR\tNOM_VALIDE\n7\t9\tHolcus lanatus\tL., 1753\tNotholcus lanatus Nash\n"
        "9\t9\tNotholcus lanatus\tNash\tNotholcus lanatus Nash",
        "TaxonConceptID;TaxonUsageID;TaxonName;SYNONYM\n5;4;Holcus lanatus;TRUE\n5;5;Notholcus lanatus;FALSE",
        "TaxonName,SYNONYM,TaxonConcept\nHolcus lanatus,TRUE,Notholcus lanatus",
        "Notholcus lanatus = Holcus lanatus",
        "taxonID,acceptedNameUsageID,scientificName\na,,Notholcus lanatus\nb,a,Holcus lanatus Linnaeus",
        "plant_name_id|genus|species|taxon_name|accepted_plant_name_id\n1|Notholcus|lanatus|Notholcus lanatus|1\n"
        "2|Holcus|lanatus|Holcus lanatus|1\n3|Briza|media|Briza media var. alba|1",
    ],
)
def test_synonyms_in_the_forms_of_national_lists(text):
    checklist = match(text)
    assert (checklist.codes, checklist.accepted) == ({1}, {HOLCUS: "Notholcus lanatus"})
    assert checklist.aliases["Notholcus lanatus"] == HOLCUS
    synonyms = listed_taxa(read_checklist_file(LIST).entries)["Notholcus lanatus"]
    assert any(name.startswith("Holcus lanatus") for name in synonyms)


@pytest.mark.parametrize(
    "text",
    [
        "taxon,authority\nBriza media,sensu Stace 2019\nFestuca ovina subsp. ovina,sensu Stace 2019",
        "Briza media L. sensu Hegi\nFestuca ovina agg. sensu Hegi",
    ],
)
def test_sensu_beside_an_accepted_name_only_cites_a_flora(text):
    assert [(row.kind, row.species) for row in match(text).rows] == [("same name", [BRIZA]), ("admits", [FESCUE])]
    assert match("Festuca ovina sensu Hegi, non L.").codes == set()


@pytest.mark.parametrize(
    "name",
    [
        "Mentha aquatica × M. spicata = M. × piperita L.",
        "Mentha x piperita = aquatica x spicata",
        "Mentha spicata x aquatica (= Mentha x piperita)",
    ],
)
def test_a_hybrid_given_by_its_parents_and_its_name(name):
    assert (match(name).codes, match(name).accepted) == ({2}, {})
    assert (
        parse_name(match(name, "Mentha aquatica × spicata").accepted["Mentha aquatica × spicata"]).key
        == "mentha piperita"
    )


@pytest.mark.parametrize("name", ["Festuca ovina/rubra", "Festuca rubra / F. ovina", "Festuca ovina/Festuca rubra"])
def test_two_species_with_a_slash_between_are_both_admitted(name):
    checklist = match(name, FESCUE, "Festuca rubra", "Festuca pratensis")
    assert (checklist.codes, checklist.accepted) == ({0, 1}, {})
    assert sorted(listed_taxa(read_checklist_file(LIST).entries)) == ["Festuca ovina", "Festuca rubra"]
    assert "Festuca rubra L." in Admission([name])


@pytest.mark.parametrize("columns", ["SYNONYM\nHolcus lanatus,TRUE", "taxonomicStatus\nHolcus lanatus,synonym"])
def test_a_synonym_of_nothing_is_not_taken_for_accepted(columns):
    with pytest.raises(RetrievalError, match=r"line 2: .* is a synonym, but no column says of what"):
        match(f"taxon,{columns}")


def test_common_names():
    text = "species,common name\nBriza media ssp. media,Quaking grass\nBriza media,Quaking grass\n"
    checklist = match(f"{text}Carex nigra,Sedge\nCarex flacca,Sedge", "Quaking Grass", "Sedge")
    assert (checklist.codes, checklist.accepted) == ({0, 1}, {"Quaking Grass": "Briza media"})
    assert match('LB_NOM,NOM_VERN\nBriza media,"Brize, Amourette"', "Amourette").codes == {0}


@pytest.mark.parametrize(
    "text",
    [
        "Briza media,Poaceae\nHolcus lanatus,Poaceae",
        "Poaceae;Briza media L., 1753;x\nPoaceae;Holcus lanatus;",
        "1,Briza media\n2,Holcus lanatus",
        '"","x"\n"1","Briza media"\n"2","Holcus lanatus"',
        "Full species name,Light\nBriza media,8\nHolcus lanatus,7",
        "Name der Sippe\tLicht\nBriza media\t8\nHolcus lanatus\t7",
        "Briza media L., 1753\nHolcus lanatus Hack., Hook. & Sm.",
    ],
)
def test_a_list_with_no_heading_that_we_know(text):
    checklist = match(text)
    assert (checklist.codes, checklist.missing) == ({0, 1}, {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Old,New\nAira lanata,Holcus lanatus", "several columns of names.*'species'.*'Old', 'New'"),
        ("Sippe,Common name\nBriza media,Zittergras", "from the column 'Common name'.*rename its heading to 'species'"),
        ("", "list.csv lists no names"),
    ],
)
def test_a_refusal_says_which_heading_to_rename(text, cause):
    with pytest.raises(RetrievalError, match=cause):
        match(text, read=read_checklist)


@pytest.mark.parametrize("header", [["species"], []])
def test_every_visible_sheet_is_read(header):
    with xlsxwriter.Workbook("list.xlsx") as book:
        for name in (BRIZA, HOLCUS, MINT):
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, [*header, name])
        sheet.hide()
    species = [Species(code, name) for code, name in enumerate([BRIZA, HOLCUS, MINT])]
    assert read_checklist(Path("list.xlsx"), species).codes == {0, 1}


def dbase(fields, records, code_page, encoding=None):
    """A dBase III file. A record starts with a space, or with * if it was deleted."""
    size = 1 + sum(width for _, _, width in fields)
    head = struct.pack("<4BIHH17xB2x", 3, 124, 1, 1, len(records), 33 + 32 * len(fields), size, code_page)
    head += b"".join(struct.pack("<11sc4xB15x", name.encode(), kind.encode(), width) for name, kind, width in fields)
    encoding = encoding or ("cp850" if code_page == 2 else "cp1252")
    lines = (
        mark.encode()
        + b"".join(str(cell).encode(encoding).ljust(field[2]) for cell, field in zip(cells, fields, strict=True))
        for mark, *cells in records
    )
    return head + b"\r" + b"".join(lines) + b"\x1a"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_dbase_file_that_names_no_code_page(encoding):
    names = ["Salix alba × fragilis", "Isoëtes lacustris", MINT]
    Path("species.dbf").write_bytes(dbase([("ABBREVIAT", "C", 30)], [(" ", name) for name in names], 0, encoding))
    assert list(listed_taxa(read_checklist_file(Path("species.dbf")).entries)) == names
    assert match_checklist(Path("species.dbf"), [Species(0, "Salix alba"), Species(1, MINT)]).codes == {1}


@pytest.mark.parametrize("code_page", [0, 2, 3])
def test_turbovegs_own_species_file(code_page):
    fields = [
        ("SPECIES_NR", "N", 5),
        ("ABBREVIAT", "C", 30),
        ("AUTHOR", "C", 9),
        ("SYNONYM", "L", 1),
        ("VALID_NR", "N", 5),
    ]
    records = [
        (" ", 1, "Hierochloë odorata", "", "F", ""),
        (" ", 2, "Holcus odoratus", "L.", "T", 1),
        (" ", 3, "Briza media", "auct.", "T", 1),
        ("*", 4, "Festuca ovina", "L.", "F", 4),
    ]
    (path := Path("SPECIES [1].DBF")).write_bytes(content := dbase(fields, records, code_page))
    species = [Species(code, name) for code, name in enumerate(["Holcus odoratus", BRIZA, FESCUE])]
    checklist = read_checklist(path, species)
    assert (checklist.codes, checklist.accepted) == ({0}, {"Holcus odoratus": "Hierochloë odorata"})
    for broken in (content[:-40], b"", b"species\nBriza media\n" * 9):
        path.write_bytes(broken)
        with pytest.raises(RetrievalError, match="can't be read as a dBase table"):
            read_checklist(path, species)


def report_of(checklist):
    return list(csv.reader(io.StringIO(checklist.report().decode("utf-8-sig"))))


def test_the_whole_match_as_csv():
    rows = "Briza media,\nHolcus lanatus,Notholcus lanatus\nFestuca ovina agg.,\nBriza media auct.,Briza minor"
    assert report_of(match(f"species,accepted name\n{rows}")) == [
        ["listed_name", "accepted_name", "match", "index_species", "exported_as", "near_matches"],
        ["Briza media", "Briza media", "same name", BRIZA, BRIZA, ""],
        ["Holcus lanatus", "Notholcus lanatus", "synonym", HOLCUS, "Notholcus lanatus", ""],
        ["Festuca ovina agg.", "Festuca ovina agg.", "admits", FESCUE, FESCUE, ""],
        ["Briza media auct.", "Briza minor", "misapplied", BRIZA, "", ""],
        ["Notholcus lanatus", "Notholcus lanatus", "matched under another name", "", "", ""],
        ["Briza minor", "Briza minor", "no references", "", "", ""],
        ["", "", "not on the list", MINT, "", ""],
    ]


def test_the_report_is_whole_when_nothing_matches():
    report = report_of(match("".join(f"Plant {number}\n" for number in range(60)) + "Brisa media", BRIZA))
    assert (len(report), report[-2][2:]) == (63, ["no references", "", "", BRIZA])


def test_escape_codes_never_reach_the_summary():
    assert match("Briza \x1b[31mmedia\n\x1b]0;title\x07Carex\x9b2J nigra").summary().splitlines() == [
        "Checklist: 1 matched, 0 matched through a synonym, 1 with no references.",
        "  no references: Carex nigra",
    ]
