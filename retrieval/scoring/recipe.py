"""A recipe names one choice for each stage. It is TOML, shipped by name or written by the user."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import Field, NonNegativeInt, ValidationError, field_validator, model_validator

from retrieval.base.errors import RetrievalError
from retrieval.base.stage import Stage
from retrieval.scoring.learning import CoverSettings, Learning
from retrieval.scoring.own_stages import OwnClassifier, OwnPooling, OwnTiling, OwnVisits, as_stage
from retrieval.scoring.pooling import Maximum, Pooling
from retrieval.scoring.priors import ClusterPrior, RangePrior, Visits
from retrieval.scoring.scorers import Combined, Scorer
from retrieval.scoring.selection import GenusFallback, Place, Step, Threshold
from retrieval.scoring.upgrading import upgraded_recipe
from retrieval.tiling.settings import Tiles

_SHIPPED = files(__package__) / "recipes"
_MOST_NESTING = 10


class Recipe(Stage):
    description: str = ""
    tiles: Tiles = Tiles(grids=["1"])
    boxes: OwnTiling | None = None  # in place of the grid's tiles
    score: Scorer = Combined()
    learn: Learning = Learning()
    cover: CoverSettings = CoverSettings()
    classifier: OwnClassifier | None = None  # in place of the logistic regression that names the map's patches
    range_prior: RangePrior | None = None
    cluster_prior: ClusterPrior | None = None
    pool: Pooling = Maximum()
    visits: Visits | OwnVisits | None = None
    select: list[Step] = Field(default_factory=list)
    genus: GenusFallback | None = None
    at_least: NonNegativeInt = 0  # species in each photo, made up with the best of the rest
    place: Place | None = None
    union: list["Recipe"] = Field(default_factory=list)  # if given, these are run and their species joined

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, fields: object) -> object:
        return upgraded_recipe(fields) if isinstance(fields, dict) else fields

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if not self.select and not self.union:
            raise ValueError('it needs [[select]] steps, or extends = "default"')
        return self

    @field_validator("union")
    @classmethod
    def _flattened(cls, members: list["Recipe"]) -> list["Recipe"]:
        return [recipe for member in members for recipe in member.union or [member]]

    @property
    def last_member(self) -> "Recipe":
        """Itself, or the last recipe of a union, which is the one that maps the cover."""
        return self.union[-1] if self.union else self

    @property
    def tiling(self) -> Tiles:
        """Tiles that crowd around candidates would bias our other poolings, which get the plain grid."""
        return (
            self.tiles
            if isinstance(self.pool, Maximum | OwnPooling)
            else self.tiles.model_copy(update={"confirm": None})
        )

    @property
    def threshold(self) -> float | None:
        return max((step.at for step in self.select if isinstance(step, Threshold)), default=None)

    @property
    def has_own_stage(self) -> bool:
        return '"method":"own"' in self.model_dump_json()

    def toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))

    def adjusted(
        self,
        grids: Sequence[int | str] | None = None,
        exact: bool = False,
        place: dict[str, Any] | None = None,
        threshold: float | None = None,
        at_least: int | None = None,
    ) -> "Recipe":
        fields = self.model_dump()
        for recipe in [fields, *fields["union"]]:
            if grids is not None:
                recipe["tiles"] |= {"grids": list(grids), "confirm": None}
            recipe["place"] = place or recipe["place"]
            if at_least is not None:
                recipe["at_least"] = at_least
            if threshold is not None:
                others = [step for step in recipe["select"] if step["method"] not in ("threshold", "z-score")]
                recipe["select"] = [{"method": "threshold", "at": threshold}, *others]
        return validated(_made_exact(fields) if exact else fields, "The options")


def _made_exact(fields: Any) -> Any:
    if isinstance(fields, dict):
        return {key: key == "exact" or _made_exact(value) for key, value in fields.items()}
    return list(map(_made_exact, fields)) if isinstance(fields, list) else fields


def shipped_recipes() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _SHIPPED.iterdir() if file.name.endswith(".toml"))


def load_recipe(name: str | Path | Mapping[str, Any], has_head: bool = False) -> Recipe:
    """By name, by path or as its settings. For an index with a head, `NAME-head` is taken where it is shipped."""
    if isinstance(name, Mapping):
        fields = {
            "boxes" if key == "tiles" and callable(value) else key: as_stage(value) for key, value in name.items()
        }
        if not isinstance(name.get("classifier"), dict | None):
            fields["classifier"] = {"function": name["classifier"]}
        if callable(name.get("select")):
            fields["select"] = [fields["select"]]
        return validated(_completed(fields, Path(), has_head, _MOST_NESTING), "The recipe")
    return validated(_fields(str(name), Path(), has_head, _MOST_NESTING), f"The recipe {name}")


def _fields(name: str, folder: Path, has_head: bool, depth: int) -> dict[str, Any]:
    if not depth:
        raise RetrievalError(f"The recipe {name} includes itself.")
    names = shipped_recipes()
    if name in names:
        name = f"{name}-head" if has_head and f"{name}-head" in names else name
        text = (_SHIPPED / f"{name}.toml").read_text("utf-8")
    elif (path := folder / name).is_file():
        text, folder = path.read_text("utf-8-sig", "replace"), path.parent
    else:
        raise RetrievalError(f"{name} is neither a file nor one of the recipes: {', '.join(names)}.")
    try:
        fields = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise RetrievalError(f"The recipe {name} is not valid TOML: {error}.") from error
    return _completed(fields, folder, has_head, depth)


def _completed(fields: dict[str, Any], folder: Path, has_head: bool, depth: int) -> dict[str, Any]:
    """With the files and recipes that it names taken in."""
    if isinstance(place := fields.get("place"), dict) and isinstance(place.get("area"), str):
        fields["place"] = place | {"area": (folder / place["area"]).resolve()}
    if isinstance(members := fields.get("union"), list):
        fields["union"] = [
            _fields(member, folder, has_head, depth - 1) if isinstance(member, str) else member for member in members
        ]
    base = _fields(str(fields.pop("extends")), folder, has_head, depth - 1) if "extends" in fields else {}
    # `genus = false` switches off a stage of the recipe that is extended.
    return {key: value for key, value in (base | fields).items() if value is not False}


def validated(fields: dict[str, Any], what: str) -> Recipe:
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc']))}: {_plain(fault['msg'])}".removeprefix(": ") for fault in error.errors()
        ]
        raise RetrievalError(f"{what} can't be used. {'; '.join(faults)}") from error


def _plain(message: str) -> str:
    unknown = "no such setting; `retrieval recipes NAME` prints those that a recipe has"
    no_method = 'it needs a `method` too, such as method = "combined" for a score; `retrieval recipes NAME` shows it'
    return (
        message.removeprefix("Value error, ")
        .replace("Extra inputs are not permitted", unknown)
        .replace("Unable to extract tag using discriminator 'method'", no_method)
    )
