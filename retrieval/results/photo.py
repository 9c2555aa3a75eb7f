"""What the machine reports for a photo. `--out x.json` holds these classes, field for field."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import msgspec
from pydantic import BaseModel, Field

from retrieval.base.results import first_few
from retrieval.photos.decode import content_hash, opened
from retrieval.photos.exif import Capture, read_capture
from retrieval.photos.identity import picture_identity
from retrieval.photos.turning import Upright
from retrieval.results.cover import Cover, Region
from retrieval.results.packed import Packable, PackedList, skimmed
from retrieval.tiling.frame import Corners

_OF_THE_FILE = ("hash", "identity", "width", "height", "turn")
_RESULTS = (
    *_OF_THE_FILE,
    *("status", "error", "tile_count", "findings", "unsure", "off_list", "unknown", "cover"),
    *("gave_references", "tile_weights", "cluster", "cluster_point"),
)


class Reference(BaseModel):
    """A photo in the index: where to find it, and whom to credit."""

    species: str
    source: str
    member: str = ""
    offset: int | None = None
    size: int | None = None
    box: tuple[int, int, int, int] | None = None
    turn: int | None = None  # of the photo when the box was drawn
    hash: str
    file_hash: str  # differs from `hash` for a crop
    identity: str = ""  # of the whole photo's picture, where the index knows it
    author: str | None = None
    licence: str | None = None
    url: str | None = None

    @classmethod
    def from_record(cls, record: dict[str, Any], species: str) -> Self:
        hashes = {"hash": record["hash"].hex(), "file_hash": (record["parent"] or record["hash"]).hex()}
        hashes["identity"] = (record.get("identity") or b"").hex()
        return cls.model_validate(record | hashes | {"species": species})

    def located_among(self, photos: "Iterable[Photo]") -> "Reference":
        """The index keeps the path that a mark's photo had then. A survey that has the same picture knows today's."""
        for photo in photos if self.box else ():
            if photo.hash == self.file_hash or (self.identity and photo.identity == self.identity):
                return self.model_copy(update={"source": photo.path, "member": "", "offset": None, "size": None})
        return self

    @property
    def credit(self) -> str:
        return ", ".join(filter(None, [self.author, self.licence]))

    @property
    def name(self) -> str:
        return Path(self.member or self.source).name

    @property
    def location(self) -> str:
        """What `retrieval remove --photo` takes."""
        return self.hash if self.box else f"{self.source}/{self.member}" if self.member else self.source


@dataclass(slots=True)  # a fifth of a model's size, and a survey has these two by the hundred thousand
class Neighbour:
    reference: str  # a key of `Survey.references`
    similarity: float


@dataclass(slots=True)
class Guess:
    species: str
    score: float
    species_id: str = ""


class Tile(BaseModel):
    box: tuple[int, int, int, int]
    score: float
    neighbours: list[Neighbour] = Field(default_factory=list)
    runners_up: list[Guess] = Field(default_factory=list)


class _NeighbourKey(msgspec.Struct):
    reference: str


class _TileKeys(msgspec.Struct):
    neighbours: list[_NeighbourKey] = []


class Finding(BaseModel):
    species: str  # empty for a result at genus level
    score: float
    species_id: str = ""
    genus: str = ""
    family: str = ""
    offset: float = 0  # what lists and answers have added to the log-odds of its scores
    tiles: Annotated[list[Tile], Packable] = Field(default_factory=list)  # best first

    @property
    def name(self) -> str:
        return self.species or f"{self.genus} sp."

    def __repr__(self) -> str:
        return f"<Finding {self.name} {self.score:.2f}>"

    __str__ = __repr__


class PhotoFacts(NamedTuple):
    """What a photo's file says."""

    hash: str
    identity: str
    upright: Upright
    capture: Capture

    @classmethod
    def of(cls, content: bytes, known: "Photo | None" = None) -> "PhotoFacts":
        hash = content_hash(content).hex()
        identity = known.identity if known and known.hash == hash else ""
        with opened(content) as image:
            upright, capture = Upright.of_image(image), read_capture(image)
        return cls(hash, identity or picture_identity(content).hex(), upright, capture)


class Photo(BaseModel):
    quadrat_id: str
    path: str
    status: Literal["ok", "empty", "failed", "waiting", "blind"] = "waiting"  # no file holds "blind"
    error: str = ""
    hash: str = ""  # of the file
    identity: str = ""  # of the picture, whatever its metadata, where it is known
    width: int = 0
    height: int = 0
    turn: int | None = None  # EXIF's code for how the stored pixels are turned to show them
    tile_count: int = 0
    findings: list[Finding] = Field(default_factory=list)
    unsure: list[Finding] = Field(default_factory=list)  # suggestions, best first, which are no records
    off_list: list[Finding] = Field(default_factory=list)  # sure finds that the checklist lacks
    unknown: list[Tile] = Field(default_factory=list)  # unnamed plants; a score is the share that looks alike
    cover: Cover | None = None
    frame: Corners | None = None  # the quadrat's corners, from the plot sheet
    frame_turn: int | None = None  # of the photo when those corners were first read
    plot: str | None = None
    region: str | None = None
    date: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude: float | None = None
    # Once "sheet", even a blank position stays: it may have been left out to protect the site.
    position_source: Literal["sheet", "exif"] | None = None
    area: float | None = None
    sheet_columns: dict[str, str] = Field(default_factory=dict)  # the plot sheet's other columns, by heading
    gave_references: bool = False
    tile_weights: list[Tile] = Field(default_factory=list)  # under Bayesian averaging
    cluster: int | None = None
    cluster_point: tuple[float, float] | None = None

    def __repr__(self) -> str:
        findings = first_few([f"{finding.name} {finding.score:.2f}" for finding in self.findings])
        return f"<Photo {self.quadrat_id}: {findings or self.status}>"

    __str__ = __repr__

    @property
    def species(self) -> list[str]:
        return [finding.species for finding in self.findings if finding.species]

    @property
    def key(self) -> str:
        """What decisions are filed under."""
        return self.identity or self.hash

    @property
    def is_scored(self) -> bool:
        return self.status in ("ok", "empty")

    @property
    def reference_keys(self) -> set[str]:
        """The references that its findings point to."""
        findings = (*self.findings, *self.off_list, *self.unsure)
        tiles = [*self.unknown, *(tile for found in findings for tile in skimmed(found.tiles, _TileKeys))]
        return {neighbour.reference for tile in tiles for neighbour in tile.neighbours}

    @property
    def has_sheet_row(self) -> bool:
        return bool(self.plot or self.area or self.frame or self.sheet_columns or self.position_source == "sheet")

    @property
    def upright(self) -> Upright:
        return Upright(self.width, self.height, self.turn)

    def with_results_of(self, other: "Photo") -> "Photo":
        return self.model_copy(update={name: getattr(other, name) for name in _RESULTS})

    def pack(self) -> None:
        """Make it small, and quick to save. It stays equal to what it was."""
        for found in (*self.findings, *self.off_list, *self.unsure):
            found.tiles = PackedList.of(Tile, found.tiles)  # type: ignore[assignment]
        if self.cover:
            self.cover.regions = PackedList.of(Region, self.cover.regions)  # type: ignore[assignment]

    def hidden(self) -> "Photo":
        """With nothing that the machine found."""
        blank = Photo(quadrat_id="", path="", status="blind", **self.model_dump(include=set(_OF_THE_FILE)))
        return self.with_results_of(blank)

    def read_from(self, facts: PhotoFacts) -> None:
        """Take in what the file says. The plot sheet's word stands."""
        self.hash, self.identity, (self.width, self.height, self.turn), capture = facts
        self.frame_turn = self.frame and (self.frame_turn or self.turn)
        self.date = self.date or capture.date
        if self.position_source != "sheet" and capture.latitude is not None:
            self.latitude, self.longitude, self.position_source = capture.latitude, capture.longitude, "exif"
            self.altitude = capture.altitude if self.altitude is None else self.altitude


class ChecklistMatch(BaseModel):
    matched: list[str]
    synonyms: dict[str, str]
    missing: dict[str, list[str]]
    aliases: dict[str, str]  # the list's other names for the index's species
    accepted: dict[str, str]  # the index's names that the list has as synonyms, and its accepted ones
    species: list[str]  # the index's species that may be reported
