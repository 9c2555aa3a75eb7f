"""Writing small XML documents."""

import re
from xml.etree import ElementTree


def child(parent: ElementTree.Element, path: str, text: str | None = None, **attributes: str) -> ElementTree.Element:
    """Add the nested elements of a path such as `abstract/para`, and return the innermost, which gets the text."""
    for tag in path.split("/"):
        parent = ElementTree.SubElement(parent, tag)
    parent.text = text and re.sub(r"[\x00-\x1f]", " ", text)  # XML allows no control characters
    parent.attrib = attributes
    return parent


def document(root: ElementTree.Element) -> bytes:
    ElementTree.indent(root)
    return ElementTree.tostring(root, "UTF-8", xml_declaration=True)
