"""What follows from a name's parts: whether two names mean one taxon, its genus and rank, and its best spelling."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable

from retrieval.inputs.latin import Latinity, genus_latinity, higher_rank
from retrieval.inputs.name_parser import parse_name as parse_name
from retrieval.inputs.name_parser import tidy_name as tidy_name

ANOTHER_PLANT = "Another plant"
NOT_THE_PLOT = "Not part of the plot"  # a background, such as a tape, that counts as neither plant nor ground
_RANKS = {"subsp": "subspecies", "var": "variety", "subvar": "subvariety", "f": "form", "subf": "subform"}
_RANKS |= {"subg": "subgenus", "sect": "section", "subsect": "subsection", "ser": "series"}
_ABOVE_SPECIES = ("subgenus", "section", "subsection", "series")
_CODE = re.compile(r"[A-Z]{1,8}|(?:[A-Z][a-z]{1,3}){2}")  # HOLA, HOLCLANA or HolLan
_NO_PLANTS_NAME = re.compile(
    r"(unknown|unk|unidentified|unid|undetermined|indet|indeterminate|other)(?![a-z]).*|.* (unknown|unidentified)"
    r"|((total|bare|open|dead|leaf|tree) )?(ground|soil|earth|rock|stone|gravel|sand|litter|water|dung|wood|thatch|bare"
    r"|moss|bryophyte|liverwort|lichen|algae|fungi|grass|sedge|forb|herb|seedling|vegetation|cover)(e?s)?( \d+)?"
)


def name_key(name: str) -> str:
    """What spellings of one taxon share: no case, accents, hyphens or authors. Ranks, numbers and remarks stay."""
    return parse_name(name).key


def genus_of(name: str) -> str:
    """The genus of a scientific name. "" for a common name, a family, or one word alone, which may be either."""
    parsed = parse_name(name)
    is_lone_word = not (parsed.epithet or parsed.subdivision or parsed.authors or parsed.cultivar)
    is_ordinary = parsed.epithet == "sp" and not genus_latinity(parsed.genus)
    return (
        "" if is_lone_word or is_ordinary or higher_rank(parsed.genus) else parsed.genus.replace(" ", "-").capitalize()
    )


def is_written_as_scientific(name: str) -> bool:
    """A genus with a capital and an epithet without: enough to take a folder for a species unasked."""
    words = tidy_name(name).replace("×", " ").split()
    return bool(genus_of(name)) and len(words) > 1 and words[0][0].isupper() and words[1].islower()


def rank_of(name: str) -> str:
    """In GBIF's words, such as subspecies, speciesAggregate, genus or family.

    A common name, and a species that only has a number, such as `Carex sp. 1`, count as species.
    """
    parsed = parse_name(name)
    if parsed.epithet == "sp" and not parsed.remark:
        return higher_rank(parsed.genus) or "genus"
    if not parsed.epithet and (rank := higher_rank(parsed.genus)):
        return rank
    if not genus_of(name) or parsed.crossed_with:
        return "species"
    if parsed.cultivar:
        return "cultivar"
    if parsed.subdivision:
        return _RANKS[parsed.subdivision[0]]
    if not parsed.epithet:
        return "genus"
    if parsed.infraspecific:
        return _RANKS.get(parsed.infraspecific[-1][0], "infraspecificName")
    return "speciesAggregate" if parsed.qualifier in ("agg", "group") else "species"


def alternatives(name: str) -> list[str]:
    """The species of `Ulex gallii/minor` or `Ulex gallii / U. minor`. Any other name has none."""
    first, *others = (part.strip() for part in name.split("/"))
    names = [first, *(with_genus_of(first, other) for other in others)]
    return names if others and all(parse_name(alternative).is_species_or_below for alternative in names) else []


def with_genus_of(first: str, name: str) -> str:
    """A name that follows another, with the genus that it leaves out or shortens to a letter."""
    if not (genus := genus_of(first)):
        return name
    if shortened := re.match(r"([A-Z][a-z]{0,2})\. ?", name):
        return f"{genus} {name[shortened.end() :]}" if genus.startswith(shortened[1]) else name
    return name if name[:1].isupper() else f"{genus} {name}"


def is_vague(name: str) -> bool:
    """Whether an entry of a list names no one species: `Poaceae`, `Carex sp.`, `Unknown 2`, `Moss` or `Litter`."""
    return is_above_species(name) or bool(alternatives(name) or _NO_PLANTS_NAME.fullmatch(tidy_name(name).casefold()))


def is_above_species(name: str) -> bool:
    rank = rank_of(name)
    return rank in ("genus", *_ABOVE_SPECIES) or rank == higher_rank(parse_name(name).genus)


def canonical_name(name: str, infraspecific: bool = True) -> str:
    """`Poa annua` or `Festuca rubra subsp. juncea`, with nothing else. "" unless it surely names a species or below."""
    parsed = parse_name(name)
    if not parsed.is_species_or_below:
        return ""
    words = [genus_of(name), "×" if parsed.is_hybrid else "", parsed.epithet.replace(" ", "-")]
    for rank, epithet in parsed.infraspecific if infraspecific else ():
        words += [rank and f"{rank}.", epithet.replace(" ", "-")]
    return " ".join(filter(None, words))


def genus_level_name(typed: str, known_genera: Iterable[str] = ()) -> str:
    """`Carex sp.` for `Carex`, `carex sp` or `Carex spp.`, and "" for any other name.

    One word alone is a genus if it is known as one or ends like one. Look it up as a species first: `Asparagus`
    can be an index's common name. A short word in capitals, such as `HOLA`, is a code however it ends.
    """
    parsed, word = parse_name(typed), tidy_name(typed).casefold()
    if parsed.key == f"{parsed.genus} sp":
        word = parsed.genus.replace(" ", "-")
    elif word not in map(str.casefold, known_genera) and (_CODE.fullmatch(typed.strip()) or not _ends_as_genus(word)):
        return ""
    return f"{word.capitalize()} sp." if word else ""


def _ends_as_genus(word: str) -> bool:
    return word.isalpha() and genus_latinity(word) is Latinity.LIKELY and not higher_rank(word)


def best_spelling(spellings: Iterable[str]) -> str:
    """The fullest properly cased spelling, whatever order they come in."""

    def merit(name: str) -> tuple[bool, bool, bool, bool, int, str]:
        is_cased = name.lstrip("× ")[:1].isupper() and not name.isupper()
        return not name.isdigit(), is_cased, is_written_as_scientific(name), parse_name(name).is_hybrid, len(name), name

    return max(map(tidy_name, spellings), key=merit)


class NearNames:
    """Finds the known names that a mistyped one may stand for."""

    def __init__(self, known: Iterable[str]) -> None:
        self._by_key = {name_key(name): name for name in known}
        # Comparing with thousands of names is slow, and typing slips seldom spoil both ends.
        self._by_end: dict[tuple[str, str], list[str]] = defaultdict(list)
        for key in self._by_key:
            for end in _ends(key):
                self._by_end[end].append(key)

    def __call__(self, name: str) -> list[str]:
        key = name_key(name)
        likely = {candidate for end in _ends(key) for candidate in self._by_end.get(end, ())}
        return [self._by_key[near] for near in difflib.get_close_matches(key, likely, n=3, cutoff=0.8)]


def _ends(key: str) -> list[tuple[str, str]]:
    return [(key[:3], ""), ("", key[-min(7, len(key) // 2) :]), (key[:1], key[-4:])]


def near_matches(name: str, known: Iterable[str]) -> list[str]:
    return NearNames(known)(name)


def join_genus(genus: str, name: str) -> str:
    """For tables that give the genus and the epithet a column each."""
    first = re.sub(r"^[×x] |^×", "", name).partition(" ")[0]
    if not genus or not first[:1].islower() or first == genus.lower():
        return name
    # `annua L.` is an epithet with its author, and `annual meadow grass` a common name.
    joined = parse_name(f"{genus} {name}")
    return f"{genus} {name}" if name.endswith(first) or (joined.genus and not joined.remark) else name


def is_another_plant(name: str) -> bool:
    """The answer for a plant that is to have no name. An index files it with the backgrounds."""
    return " ".join(name.casefold().split()) == ANOTHER_PLANT.casefold()
