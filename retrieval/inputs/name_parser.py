"""A plant's name, parsed into its parts.

GBIF's parser has no wheel for Intel Macs, and takes any two words, such as `Red clover`, for a species.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from retrieval.base.terminal import printable
from retrieval.inputs.latin import (
    Latinity,
    binomial_latinity,
    epithet_latinity,
    genus_latinity,
    higher_rank,
    is_no_surname,
)


def _spellings(**meanings: str) -> dict[str, str]:
    return {spelling: meaning for meaning, spellings in meanings.items() for spelling in spellings.split()}


_BELOW_SPECIES = _spellings(
    subsp="subsp ssp subspec subspecies sbsp nothosubsp nssp",
    var="var variety varietas nothovar",
    subvar="subvar",
    convar="convar",
    f="f fo fm forma nothof",
    subf="subf",
)
_BELOW_GENUS = _spellings(subg="subg subgen subgenus", sect="sect sec section", subsect="subsect", ser="ser series")
_QUALIFIERS = _spellings(agg="agg aggr ag aggregate", group="group gr grp complex coll", sl="s_l", sstr="s_str")
_AUTHORS_LIKE_QUALIFIERS = ("Ag.", "Gr.", "Coll.")
_UNNAMED_SPECIES = {"sp", "spp", "spec", "species", "ssp", "indet"}
_DOUBTS = _spellings(cf="cf cfr", aff="aff nr")
_MISAPPLIED = {"auct", "auctt", "auctorum", "sensu", "non", "nec", "misapplied"}
_CULTIVAR_MARKS = {"cv", "cultivar"}
_PARTICLES = _spellings(
    _="al and bis da dalla de degli del della den der di do dos du el emend et ex f fil hort in ined la le t ten ter "
    "van von y zur"
).keys()
# Never authors, whatever their case or dots.
_REMARKS = {"gp", "hybrid", "hybrids", "type", "form", "juv", "veg", "indet", "incl", "excl", *_DOUBTS}
_REMARKS |= {"seedling", "seedlings", "sapling", "juvenile", "rosette", "flower", "flowers", "flowering", "leaves"}

_WORD = re.compile(r"[^\W\d_]+(-[^\W\d_]+)*")
_TOKEN = re.compile(r"\([^()]*\)[,;]?|\[[^\[\]]*\][,;]?|[^\s(\[]+|\S")
_YEAR = re.compile(r"(1[789]|20)\d\d")
_FOOTNOTE = re.compile(r"(?<=[^\W\d_]|[.)])(?: ?[*†‡§#¹²³⁰⁴-⁹])+\)?(?= |$)|(?<!\S)(?:[*†‡§] ?)+(?=[^\W\d_])")
_R_NAME = re.compile(r"[^\W\d_]{3,}\.+[^\W\d_]{2,}(\.[\w.]*)?")
_CULTIVAR = re.compile(r"(?<!\S)['\"](?![tT] )([^\"]{1,60}?)['\"](?!\S)")
_JOINED_MARK = re.compile(r"(?i)(?<=\s)(subsp\.|ssp\.|var\.|cv\.|cf\.|aff\.|sect\.|spp?\.|sp(?=\d))(?=\w)")
_SENSE = re.compile(
    r"(?i)(?<![\w.-])(?:s[. ] ?|sens[.u] ?)(?:(l|lat|lato|latiss|ampl)|s|str|strict|stricto)\b\.?(?![\w.])"
)
_NOTE = re.compile(
    r"(?i)\b((nom|comb|stat)\. ?[a-z]{3,9}\b\.?|orth\. ?var\.?|p\. ?p\.(?![\w.])(?! [A-Z])|pro (parte|sp\.))"
)
_SIGNS = str.maketrans(
    {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u2010": "-", "\u2011": "-", "\u2013": "-"}
    | {"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "×": " × ", "✕": " × ", "\u2a2f": " × "}
)
_LONGEST_NAME = 300


@dataclass(frozen=True)
class Name:
    """The parts are in lower case, without accents. A common name, a code or an id is all `remark`."""

    genus: str = ""  # or the name of a family or another higher rank
    subdivision: tuple[str, ...] = ()  # of the genus: ("sect", "ruderalia")
    doubt: str = ""  # cf or aff, before the epithet
    epithet: str = ""  # "sp" for a species that is not named
    infraspecific: tuple[tuple[str, str], ...] = ()  # ranks and epithets; a rank may be missing
    qualifier: str = ""  # agg, group, sl or sstr
    cultivar: str = ""
    remark: str = ""  # whatever else is there, which may tell two plants apart
    is_misapplied: bool = False  # `auct.`: some other plant that has gone by this name
    crossed_with: tuple["Name", ...] = ()  # the other parents in a hybrid formula
    is_hybrid: bool = False
    authors: str = ""  # as written

    @cached_property
    def key(self) -> str:
        """Equal for two names of the same taxon. Authors and the sign of a named hybrid are no part of it."""
        if self.crossed_with:
            return " × ".join(sorted(parent.key for parent in (replace(self, crossed_with=()), *self.crossed_with)))
        below = [f"{rank}. {epithet}" if rank else epithet for rank, epithet in self.infraspecific]
        parts = [self.genus, *self.subdivision, self.doubt, self.epithet, *below, self.remark]
        parts += [self.qualifier and f"{self.qualifier}.", self.cultivar and f"cv. {self.cultivar}"]
        return _joined([*parts, "auct." if self.is_misapplied else ""])

    @property
    def is_species_or_below(self) -> bool:
        """Whether it names one species, or a part or a wider sense of one, with no doubt."""
        return self.epithet not in ("", "sp") and not (self.doubt or self.crossed_with or self.is_misapplied)


def tidy_name(name: str) -> str:
    """A name as it is shown: composed accents, single spaces, and no underscores, footnote marks or R's dots."""
    text = " ".join(unicodedata.normalize("NFC", printable(name)).replace("_", " ").split())
    if len(text) > _LONGEST_NAME:
        return text
    text = _FOOTNOTE.sub("", text)
    return " ".join(text.replace(".", " ").split()) if _R_NAME.fullmatch(text) else text


@lru_cache(maxsize=1 << 18)  # a national checklist with its synonyms
def parse_name(name: str) -> Name:
    text = _unaccented(tidy_name(name)).translate(_SIGNS)
    if len(text) <= _LONGEST_NAME:
        cultivar = " ".join(_CULTIVAR.findall(text))
        words = _TOKEN.findall(_SENSE.sub(_sense_as_word, _JOINED_MARK.sub(r"\1 ", _CULTIVAR.sub("", text))))
        if parsed := _parse_formula(_with_hybrid_signs(words)):
            return replace(parsed, cultivar=_as_key(cultivar) or parsed.cultivar)
    return Name(remark=_as_key(" ".join(_with_hybrid_signs(text.split()))) or text)


def _unaccented(text: str) -> str:
    """Only Latin letters lose their accents. In other scripts, a mark can make another letter."""
    if text.isascii():
        return text
    return unicodedata.normalize(
        "NFC", re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    )


def _as_key(text: str) -> str:
    return re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", " ", text.casefold()).replace("'", "").strip()


def _joined(parts: list[str]) -> str:
    return " ".join(filter(None, parts))


def _bare(word: str) -> str:
    return word.casefold().strip("()[].,;' ")


def _sense_as_word(match: re.Match[str]) -> str:
    are_initials = match[0].istitle() and len(re.sub(r"\W", "", match[0])) == 2
    if are_initials and re.match(r" [^\W\d_]", match.string[match.end() :]):
        return match[0]
    return "s_l" if match[1] else "s_str"


def _with_hybrid_signs(words: list[str]) -> list[str]:
    return ["×" if word in ("x", "X") and at < len(words) - 1 else word for at, word in enumerate(words)]


def _parse_formula(words: list[str]) -> Name | None:
    """One name, or several with × between them. None for a name that is not scientific."""
    # A sign before the genus or the epithet belongs to a named hybrid.
    is_hybrid = "×" in words[:2]
    words = [word for at, word in enumerate(words) if at > 1 or word != "×"]
    parents: list[list[str]] = [[]]
    for word in words:
        if word == "×" and len(parents[-1]) > (1 if len(parents) == 1 else 0):
            parents.append([])
        else:
            parents[-1].append(word)
    if not (first := _parse_taxon(parents[0], is_hybrid)):
        return None
    others = [_parse_parent(parent, first.genus) for parent in parents[1:]]
    return replace(first, crossed_with=tuple(others), is_hybrid=is_hybrid or bool(others))


def _parse_parent(words: list[str], genus: str) -> Name:
    """`Salix fragilis`, `S. fragilis` and `fragilis` are one parent after `Salix alba ×`."""
    start = _bare(words[0]) if words else ""
    if len(words) > 1 and (start == genus or (words[0].endswith(".") and genus.startswith(start))):
        words = words[1:]
    elif words and (joined := re.fullmatch(rf"(?i){genus[0]}\.(\w+)", words[0])):
        words = [joined[1], *words[1:]]
    elif len(words) > 1 and words[0].istitle() and words[1].islower() and (other := _parse_taxon(words, True)):
        return other
    return _parse_taxon([genus.capitalize(), *words], True) or Name(remark=_as_key(" ".join(words)))


def _parse_taxon(words: list[str], is_scientific: bool) -> Name | None:
    """`is_scientific` where a hybrid sign has already shown as much."""
    if len(words) > 2 and _bare(words[0]) in _DOUBTS:  # cf. Carex nigra
        words = [words[1], words[0], *words[2:]]
    if not words or not _WORD.fullmatch(words[0]):
        return None
    genus, second = _as_key(words[0]), _bare(words[1]) if len(words) > 1 else ""
    stem = genus.rpartition(" ")[2]
    if second == "species" and len(words) > 2 and words[2].isalpha() and len(words[2]) > 1:  # Full species name
        return None
    if second in _UNNAMED_SPECIES:
        return Name(genus, epithet="sp", remark=_as_key(" ".join(word.strip("#") for word in words[2:])))
    if second in _BELOW_GENUS and len(words) > 2 and _WORD.fullmatch(words[2]):
        return _with_tail(Name(genus, (_BELOW_GENUS[second], _as_key(words[2]))), words[3:], words[0].istitle())
    doubt = _DOUBTS.get(second, "")
    at = 2 if doubt else 1
    epithet = words[at].rstrip(",") if at < len(words) else ""
    if not _WORD.fullmatch(epithet) or len(epithet) < 2 or second in _QUALIFIERS:
        alone = _with_tail(Name(genus), words[1:], words[0].istitle())
        is_genus = genus_latinity(stem) is Latinity.LIKELY or higher_rank(genus) or "." in alone.authors
        return alone if is_genus and genus_latinity(stem) and not alone.remark and not alone.infraspecific else None
    is_cased = words[0][0].isupper() and epithet.islower()
    name = _with_tail(Name(genus, doubt=doubt, epithet=_as_key(epithet)), words[at + 1 :], is_cased)
    latinity = binomial_latinity(stem, name.epithet.rpartition(" ")[2])
    has_rank = any(rank for rank, _ in name.infraspecific)
    is_supported = is_scientific or doubt or has_rank or name.qualifier or (name.authors and is_cased)
    has_sure_author = re.search(r"(?i)(?<![sm]t)[.)]", name.authors) and not name.remark and not name.infraspecific
    return name if has_sure_author or latinity is Latinity.LIKELY or (latinity and is_supported) else None


def _with_tail(name: Name, words: list[str], is_cased: bool) -> Name:
    """Take in what follows the epithet. `is_cased` where capitals can be trusted to mark the authors."""
    words = _TOKEN.findall(re.sub(r"\( *\)", " ", _NOTE.sub(" ", " ".join(words))))
    is_cased = is_cased and not (words and _bare(words[0]) == "l" and words[0].islower())
    infraspecific, authors, remark = [], list[str](), list[str]()
    while words:
        word = words.pop(0)
        bare, following = _bare(word), words[0] if words else ""
        if bare in _BELOW_SPECIES and _is_epithet(following, bare, is_cased, after_author=bool(authors)):
            infraspecific.append((_BELOW_SPECIES[bare], _as_key(_bare(words.pop(0)))))
            authors = []
        elif bare == "group" and authors and "." not in "".join(authors):
            name, authors = replace(name, cultivar=_as_key(" ".join([*authors, bare]))), []
        elif bare in _QUALIFIERS and not (is_cased and word.strip("()") in _AUTHORS_LIKE_QUALIFIERS):
            name = replace(name, qualifier=name.qualifier or _QUALIFIERS[bare])
        elif bare in _CULTIVAR_MARKS and words:
            name, words = replace(name, cultivar=_as_key(" ".join(words))), []
        elif _MISAPPLIED.intersection(re.split(r"[\s.,]+", bare)):
            name, words = replace(name, is_misapplied=True), []
        elif word[0] in "([" and re.search(r"×| x ", word) and name.epithet:
            continue  # the parents of a named hybrid
        elif not remark and bare != name.epithet and _is_author(word, following, is_cased, after_author=bool(authors)):
            authors.append(word)
        elif not remark and _WORD.fullmatch(word) and epithet_latinity(bare) is Latinity.LIKELY:
            infraspecific.append(("", _as_key(word)))
            authors = []
        else:
            # In `Pink flowers`, what looked like an author began the remark.
            if "." not in "".join(authors):
                remark, authors = remark + authors, []
            remark.append(_DOUBTS.get(bare) or word.removesuffix("."))
    return replace(name, infraspecific=tuple(infraspecific), authors=" ".join(authors), remark=_as_key(_joined(remark)))


def _is_epithet(word: str, rank: str, is_cased: bool, after_author: bool) -> bool:
    """Whether the word after a rank is its epithet. In `Hook. f. ex Wall.` the f. is an author's son."""
    bare = _bare(word)
    if not _WORD.fullmatch(word.rstrip(",")) or bare in _PARTICLES or bare in _BELOW_SPECIES or bare in _MISAPPLIED:
        return False
    if rank != "f" or is_cased:
        return rank != "f" or word.islower()
    return not after_author or epithet_latinity(bare) is Latinity.LIKELY


def _is_author(word: str, following: str, is_cased: bool, after_author: bool) -> bool:
    if (bare := _bare(word)) in _REMARKS:
        return False
    if word[0] in "([" and len(word) > 2:
        # "(L.)" and "(Pers) Fries" are authors. A closing "(white form)" tells two plants apart.
        inner = re.sub(r"[()\[\]]", " ", word).split()
        all_authors = all(_is_author(inner_word, "", is_cased, True) for inner_word in inner)
        is_year = after_author and _YEAR.fullmatch(bare)
        return all_authors and bool("." in word or is_year or (following and not bare.isdigit()))
    if any(map(str.isdigit, word)):
        return after_author and bool(_YEAR.fullmatch(bare))
    if after_author and (not is_cased or bare in _PARTICLES or bare in ("&", "")):
        return True
    if len(bare) < 2 and not after_author:
        return bare == "l" or (bool(bare) and bool(following) and (bare == "t" or word.endswith(".")))
    if bare in _PARTICLES and (following or word.endswith(".")):
        return True
    if is_cased:
        return not word.islower() and any(map(str.isalpha, word))
    # With no capitals to go by, a lone word may be an epithet with no rank, above all in lower case.
    is_lone = _WORD.fullmatch(word) and not (following and _bare(following) in ("&", *_PARTICLES))
    may_be_epithet = epithet_latinity(bare) is Latinity.LIKELY if word.islower() else is_no_surname(bare)
    return any(map(str.isalpha, word)) and not (is_lone and may_be_epithet)
