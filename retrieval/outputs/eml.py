"""An archive's description of itself, in GBIF's profile of the Ecological Metadata Language."""

import re
from dataclasses import dataclass
from datetime import date
from xml.etree import ElementTree

from retrieval.base.errors import RetrievalError
from retrieval.outputs.xml import child, document
from retrieval.survey.identifiers import urn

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


@dataclass(frozen=True)
class Dataset:
    title: str
    contact: str  # a name, and perhaps an email address
    licence: str | None

    def __post_init__(self) -> None:
        if len(self.title.strip()) < _SHORTEST_TITLE:
            raise RetrievalError(f"GBIF wants a title of at least {_SHORTEST_TITLE} characters.")
        if not self._name:
            raise RetrievalError('The contact needs a name, as in "Your Name <you@example.org>".')
        if self.licence and self.licence not in LICENCES:
            raise RetrievalError(f"GBIF accepts these licences: {', '.join(LICENCES)}.")

    @property
    def _name(self) -> str:
        return _EMAIL.sub("", self.contact).strip(" ,;")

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
        party = child(dataset, role)
        child(party, "individualName/surName", self._name)
        if email := _EMAIL.search(self.contact):
            child(party, "electronicMailAddress", email[1])
