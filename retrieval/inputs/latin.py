"""Whether words could be botanical Latin. Without authors, only this tells `Orobanche minor` from `White clover`."""

import re
from enum import IntEnum

_GENUS_ENDING = re.compile(
    r"acer|papaver|.*(a|us|um|is|[aeioy]x|ys|ops|odes|oides|anthes|ago"
    r"|[deglmoprt]on|anthe|che|[eio]ne|ace|ceras|ens|bies|cio)"
)
_RARE_GENUS_ENDING = re.compile(r".*([eio]|[aeo]s|ns|[aei]r|[eio]n|ot)")
_EPITHET_ENDING = re.compile(
    r".*(a|us|um|is|i|ae|[ae]ns|ense|ale|are|ile|stre|rme|aule|aster|[fg]er|[aeoy]s|[aeiouy]x|or|on|go)"
)
_ENDING_OF_NO_SURNAME = re.compile(
    r".{3,}((at|os|ic|[^a]e|an|ul|foli|flor|ari|fer|carp|phyll)(a|us)"
    r"|um|(ens|al|ar|il|str)is|oides|ii|ae|ens|ior|color)"
    r"|alba|nigra|rubra|major|minor"
)
# Letters and endings that Latin lacks, other than in a person's name such as `brownii`.
_ENGLISH = re.compile(
    r".*(w|ck|ght|ee|oo(?!n$))(?!.*(a|us|um|is|i|ae|ense|oides)$)..*|.*([dgkpw]|ss|dge|[bdgptz]le|rry|[^aeinopuy]s)"
)
# Words of common names and of folders that end as Latin ones do.
_ORDINARY = frozenset(
    """
    african alaska alfalfa alpine american annual arizona asian autumn aux banana bare bitter blue box california
    camera canada carolina china chinese christmas clover common copper creeping dakota dandelion data dei del della
    delle dense der des dwarf early eastern european extra false fine flax flora florida flower flowers fox fruit
    garden gemeine georgia gewone giant golden goose greater green guinea hedge horse hybrid images indian italian
    japanese kleine ladies large las late leaf leaves lemon lesser lily los louisiana marsh montana mountain mouse
    nevada northern orange other pale pampas pennsylvania pepper photos pictures pine plant plantas plantes plants
    prairie primrose quadrats references river rose rush saffron samples sea shore sierra silver slender snake
    southern spike stone summer swine tea the thistle tree true und van venus vine violet virginia water western white
    wine winter
    algae bryophyte dicot fern forb fungus graminoid herb legume lichen monocot shrub
    """.split()  # noqa: SIM905
)
_HIGHER_RANKS = (
    (re.compile(r"plantae|fungi|animalia|chromista"), "kingdom"),
    (re.compile(r".+(phyta|mycota)"), "phylum"),
    (re.compile(r".{4,}(opsida|mycetes)"), "class"),
    (re.compile(r".+aceae|compositae|gramineae|leguminosae|umbelliferae|cruciferae|labiatae"), "family"),
    (re.compile(r".+oideae"), "subfamily"),
    (re.compile(r".+eae"), "tribe"),
    (re.compile(r".+[^m]ales"), "order"),
)


class Latinity(IntEnum):
    NONE = 0
    POSSIBLE = 1
    LIKELY = 2


def genus_latinity(word: str) -> Latinity:
    """Of a word in lower case, without accents."""
    if not word.isascii() or len(word) < 3 or word in _ORDINARY or _ENGLISH.fullmatch(word):
        return Latinity.NONE
    return Latinity.LIKELY if _GENUS_ENDING.fullmatch(word) else Latinity.POSSIBLE


def epithet_latinity(word: str) -> Latinity:
    # Some epithets are ordinary words as well: `Arnica montana`, `Cornus florida`.
    if _EPITHET_ENDING.fullmatch(word) and word.isascii() and (word not in _ORDINARY or word.endswith("a")):
        return Latinity.LIKELY
    return Latinity.NONE if len(word) < 3 or word in _ORDINARY or _ENGLISH.fullmatch(word) else Latinity.POSSIBLE


def is_no_surname(word: str) -> bool:
    """Many authors end as epithets do, such as Savi and Ortega. Hardly any ends like `commutata` or `litoralis`."""
    return bool(_ENDING_OF_NO_SURNAME.fullmatch(word))


def binomial_latinity(genus: str, epithet: str) -> Latinity:
    """Likely if one word ends as only Latin does and the other could be Latin too."""
    first, second = genus_latinity(genus), epithet_latinity(epithet)
    if not first or not second or not epithet.isascii():
        return Latinity.NONE
    if first is Latinity.LIKELY or (second is Latinity.LIKELY and _RARE_GENUS_ENDING.fullmatch(genus)):
        return Latinity.LIKELY
    return Latinity.POSSIBLE


def higher_rank(word: str) -> str:
    """The rank above genus that a word's ending declares, or ""."""
    return next((rank for ending, rank in _HIGHER_RANKS if ending.fullmatch(word)), "")
