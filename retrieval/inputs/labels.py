"""What the label of a point or a mark stands for: a plant, a kind of ground, or no answer."""

import re
from typing import Literal, NamedTuple

from retrieval.inputs.cells import is_blank
from retrieval.inputs.names import ANOTHER_PLANT, tidy_name

Kind = Literal["plant", "ground", "no answer"]

# These match a label's letters alone, so that spaces, underscores and hyphens make no difference.
_UNLABELLED = re.compile(r"review|empty|unlabell?ed|unassigned|unclassified|nodata|todo")
_CANT_TELL = re.compile(r"can(no)?ttell|noanswer|unknown|unclear|unsure|shad(ow|e)?|tape|wand|blur(red|ry)?")
_GROUND = re.compile(
    r"(bare|open|leaf|plant|dead|woody|bed|mineral)?"
    r"(ground|soil|earth|bare|rock|stone|gravel|cobble|boulder|sand|mud|peat|litter|thatch|water|dung|wood|snow)s?"
    r"|(standing)?dead(standing|plants?|matter|material|vegetation)?|(quadrat)?frame|quadrat|notpartoftheplot"
)
_SIGNS_OF_DOUBT = re.compile(r"[?\-\u2013\u2014]+")
_SHORT_CODE = re.compile(r"[^\W\d_]{1,2}|[A-Z]{3}|[A-Za-z]{0,2}\d+")


class Meaning(NamedTuple):
    kind: Kind
    name: str = ""  # empty for no answer

    @classmethod
    def of_answer(cls, name: str, is_ground: bool) -> "Meaning":
        if not name:
            return NO_ANSWER
        return cls("ground" if is_ground else "plant", name)

    @property
    def is_ground(self) -> bool:
        return self.kind == "ground"


NO_ANSWER = Meaning("no answer")


def label_key(label: str) -> str:
    """What spellings of one label share. Unlike a name's key, it keeps signs and digits, which tell codes apart."""
    return " ".join(label.replace("_", " ").casefold().split())


def is_unlabelled(label: str) -> bool:
    """Whether this is a blank, or what a program writes where nobody has looked yet."""
    if _SIGNS_OF_DOUBT.fullmatch(label):
        return False
    return is_blank(label) or bool(_UNLABELLED.fullmatch(_letters(label)))


def is_short_code(label: str) -> bool:
    """A plant's code takes letters from both genus and epithet. One such as `S` or `LIT` is as often ground."""
    return bool(_SHORT_CODE.fullmatch(label))


def usual_meaning(label: str, is_ground: bool | None = None) -> Meaning:
    """What a label means by the common words alone.

    Args:
        label: As the file has it.
        is_ground: What the file's `background` column says, or None if it says nothing.
    """
    if label == ".":  # the app's key for it
        return Meaning("plant", ANOTHER_PLANT)
    letters = _letters(label)
    is_doubt = _CANT_TELL.fullmatch(letters) or _SIGNS_OF_DOUBT.fullmatch(label)
    if not is_ground and (is_doubt or is_unlabelled(label)):
        return NO_ANSWER
    if is_ground is None:
        is_ground = bool(_GROUND.fullmatch(letters))
    return Meaning.of_answer(tidy_name(label), is_ground)


def _letters(label: str) -> str:
    return re.sub(r"[\W_]", "", label).casefold()
