"""The name key that went into the Darwin Core ids of format 1 surveys. Changing it would change published ids."""

import re
import unicodedata

_RANKS = {"subsp": "subsp.", "ssp": "subsp.", "nothosubsp": "subsp.", "var": "var.", "subvar": "subvar."}
_RANKS |= {"f": "f.", "fo": "f.", "forma": "f."}
_OPEN_NAMES = {"sp", "spp", "spec", "cf", "aff", "sect", "subg", "gr"}
_QUALIFIERS = {"agg": "agg.", "aggr": "agg.", "s.l": "s.l.", "s.lat": "s.l."}
_PARTICLES = {"al", "and", "auct", "da", "de", "del", "den", "der", "di", "du", "et", "ex", "in", "la", "le"}
_PARTICLES |= {"non", "sensu", "ten", "ter", "van", "von", "y"}
_WORD = re.compile(r"[^\W\d_]+(-[^\W\d_]+)*")
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1b\x7f\xad\u200b\u200e\u200f\ufeff]")
_HYPHEN = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])")
_CULTIVAR = re.compile(r"(?<!\S)['\"][^'\"]+['\"](?!\S)")


def _tidy(name: str) -> str:
    """A name as it is shown: composed accents, single spaces, no underscores and nothing invisible."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", name)).replace("_", " ").split())


def _words(name: str) -> list[str]:
    text = _tidy(name).replace("×", " × ").translate({0x2018: "'", 0x2019: "'"})
    words = text.split()
    return ["×" if word in ("x", "X") and at < len(words) - 1 else word for at, word in enumerate(words)]


def _is_epithet(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and word.lower() not in _PARTICLES


def _split_binomial(words: list[str]) -> tuple[list[str], list[str]]:
    length = 3 if "×" in words[:2] else 2
    return words[:length], words[length:]


def _without_authors(words: list[str]) -> list[str]:
    kept, rest = _split_binomial(words)
    if not rest or kept[-1].lower().rstrip(".") in _OPEN_NAMES or not _WORD.fullmatch(kept[-1]):
        return [word.rstrip(".") if word.lower().rstrip(".") in _OPEN_NAMES else word for word in words]
    # After "Poa annua" a capital starts an author. After "Red Clover" it may be more of the name.
    capitals_are_authors = kept[-1].islower()
    in_authors = False
    while rest:
        word = rest.pop(0)
        bare = word.lower().rstrip(".")
        if word == "×":
            return [*kept, word, *_without_authors(rest)]
        if bare in _RANKS and rest and _is_epithet(rest[0]):
            kept += [_RANKS[bare], rest.pop(0)]
            in_authors = False
        elif bare in _QUALIFIERS:
            kept.append(_QUALIFIERS[bare])
        elif any(letter.isdigit() for letter in word):
            if not (in_authors and re.fullmatch(r"(1[789]|20)\d\d\)?", word)):
                kept.append(word)
        elif in_authors or _starts_author(word, rest, capitals_are_authors):
            in_authors = True
        else:
            kept.append(word)
    return kept


def _starts_author(word: str, rest: list[str], capitals_are_authors: bool) -> bool:
    if word.lower() in ("st.", "mt."):
        return False
    if word.startswith("("):
        # "(L.) Schott" is an author; a closing "(white form)" tells two plants apart.
        return "." in word or ((word[1:2].isupper() or word[1:] in _PARTICLES) and bool(rest) and capitals_are_authors)
    if "." in word:
        return True
    if not capitals_are_authors:
        return False
    if len(word) == 1:
        return word == "L"
    return not word.islower() or (word.lstrip("'") in _PARTICLES | {"t"} and any(map(str.istitle, rest)))


def format_1_key(name: str) -> str:
    """What spellings of one taxon share: no case, hyphens, apostrophes or authors; ranks and numbers stay."""
    text = " ".join(_words(name))
    cultivars = _CULTIVAR.findall(text)
    key = " ".join([*_without_authors(_CULTIVAR.sub("", text).split()), *cultivars]).casefold()
    return _HYPHEN.sub(" ", key).replace("'", "") or key
