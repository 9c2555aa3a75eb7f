"""An archive's description of itself, in GBIF's profile of the Ecological Metadata Language."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from xml.etree import ElementTree

from retrieval.base.errors import RetrievalError
from retrieval.decisions.identifiers import urn
from retrieval.outputs.xml import child, document

# The three that GBIF accepts.
LICENCES = {
    "CC0": ("Public Domain (CC0 1.0)", "http://creativecommons.org/publicdomain/zero/1.0/legalcode"),
    "CC-BY": ("Creative Commons Attribution (CC-BY) 4.0", "http://creativecommons.org/licenses/by/4.0/legalcode"),
    "CC-BY-NC": (
        "Creative Commons Attribution Non Commercial (CC-BY-NC) 4.0",
        "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
    ),
}
_EML = "eml://ecoinformatics.org/eml-2.1.1"
_ROOT = {
    "xmlns:eml": _EML,
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:schemaLocation": f"{_EML} http://rs.gbif.org/schema/eml-gbif-profile/1.1/eml.xsd",
    "system": "http://gbif.org",
    "scope": "system",
    "xml:lang": "eng",
}
_SHORTEST_TITLE = 10
_EMAIL = re.compile(r"[<(]?([^\s<>(),;]+@[^\s<>(),;]+)[>)]?")
_ORGANISATION = re.compile(
    r"(?i)[\d&]|\b(the|of|for|and|für|und|voor|pour|ltd|inc|gmbh|lab|team|trust|group|station|servi[cz]\w+|office|agency"
    r"|council|college|network|unit|survey|reserve|gardens?|jard[ií][nm]|parc|parque|nature|national\w*|cent(re|er|ro)"
    r"|universi\w+|[ie]n?stitu\w+|muse[eéuo]\w*|herbari\w+|pro[jy]e[ck]t\w*|so[cz]i[eé]\w+|asso?cia\w+|f[ou]+nda\w+"
    r"|d[eé]part\w+|labora\w+|conserva\w+|botani\w+|research|stichting|stiftung|verein)\b"
)


@dataclass(frozen=True)
class Dataset:
    """What an archive says of itself. It is checked against GBIF's rules when it is made."""

    title: str
    contact: str  # a name, and perhaps an email address
    licence: str | None
    reviewers: Sequence[str] = ()  # they stand in for a contact that is not given

    def __post_init__(self) -> None:
        if len(self.title.strip()) < _SHORTEST_TITLE:
            raise RetrievalError(f"GBIF wants a title of at least {_SHORTEST_TITLE} characters.")
        if not self._name:
            raise RetrievalError('The contact needs a name, as in "Your Name <you@example.org>".')
        if self.licence and self.licence not in LICENCES:
            raise RetrievalError(f"GBIF accepts these licences: {', '.join(LICENCES)}.")

    @property
    def _name(self) -> str:
        return _without_email(self.contact or ", ".join(self.reviewers) or "Unknown")

    def eml(self, abstract: str) -> bytes:
        root = ElementTree.Element("eml:eml", _ROOT | {"packageId": urn(self.title, self._name)})
        dataset = child(root, "dataset")
        child(dataset, "title", self.title)
        self._party(dataset, "creator")
        self._party(dataset, "metadataProvider")
        child(dataset, "pubDate", date.today().isoformat())
        child(dataset, "language", "eng")
        child(dataset, "abstract/para", abstract)
        if self.licence:
            name, url = LICENCES[self.licence]
            paragraph = child(dataset, "intellectualRights/para", "This work is licensed under ")
            child(child(paragraph, "ulink", url=url), "citetitle", name)
        self._party(dataset, "contact")
        return document(root)

    def _party(self, dataset: ElementTree.Element, role: str) -> None:
        for contact in [self.contact] if self.contact else self.reviewers or ["Unknown"]:
            party = child(dataset, role)
            person, organisation = _person_and_organisation(_without_email(contact) or contact)
            if person:
                name = child(party, "individualName")
                given, surname = _given_name_and_surname(person)
                if given:
                    child(name, "givenName", given)
                child(name, "surName", surname)
            if organisation:
                child(party, "organizationName", organisation)
            if email := _EMAIL.search(contact):
                child(party, "electronicMailAddress", email[1])


def _without_email(contact: str) -> str:
    return _EMAIL.sub("", contact).strip(" ,;")


def _person_and_organisation(name: str) -> tuple[str, str]:
    """Either may be empty. Brackets always hold an organisation, and elsewhere its words must show that it is one."""
    first, _, rest = name.partition("(")
    parts = [part.strip() for part in first.split(",") if part.strip()]
    person_ends = next((at for at, part in enumerate(parts) if _ORGANISATION.search(part)), len(parts))
    if person_ends == 0:
        return "", name if parts else name.strip("()")
    return ", ".join(parts[:person_ends]), ", ".join(filter(None, [*parts[person_ends:], rest.strip(" )")]))


def _given_name_and_surname(person: str) -> tuple[str, str]:
    """GBIF cites by surname and initials. A surname starts at a particle such as `van`, or is the last word."""
    surname, comma, given = person.partition(", ")
    if comma:
        return given, surname
    words = person.split()
    surname_starts = next((at for at, word in enumerate(words) if at and word.islower()), len(words) - 1)
    return " ".join(words[:surname_starts]), " ".join(words[surname_starts:])
