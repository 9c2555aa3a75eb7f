"""A project as the page is told of it."""

import zlib
from collections import Counter, OrderedDict, defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from retrieval.base.errors import RetrievalError
from retrieval.inputs.names import genus_of, is_another_plant
from retrieval.outputs import maps
from retrieval.project.project import Project
from retrieval.project.wording import conflict_text
from retrieval.survey.cover import BASIS_WORDS, SEEN_FROM_ABOVE
from retrieval.survey.cover_scale import SCALES, TypedCover
from retrieval.survey.records import Change, CoverFigure, offered_changes, photo_cover
from retrieval.survey.replay import undone_steps
from retrieval.survey.results import Photo, Reference, Tile
from retrieval.survey.review import Item, Review
from retrieval.survey.taxonomy import Taxon

Json = dict[str, Any]
UNKNOWN = "Unknown plants"  # the gallery of plants that have no name yet
_MOST_TILES = 8
_LEAST_DOUBT = 0.02  # a runner-up with less than this is only the best of the rest
# A gallery's drawers. A species is doubtful where it was only a weak candidate, or a runner-up to another.
_GROUPS = {
    "pending": "pending",
    "off-list": "pending",
    "disputed": "pending",
    "added": "accepted",
    "unsure": "doubtful",
}
_GROUPS |= {"outside": "rejected"}
_KEPT_VIEWS = 200


@dataclass(frozen=True)
class _Digest:
    """What the lists need of a photo, kept until its review is replaced."""

    review: Review
    summary: Json
    galleries: dict[str, Json]  # its tile in each species' gallery
    offer: list[Change]


class Views:
    def __init__(self, project: Project) -> None:
        self._project, self._files = project, project.files
        self._digests: dict[str, _Digest] = {}
        self._sent: OrderedDict[tuple[str, int], Review] = OrderedDict()

    def overview(self) -> Json:
        with self._files.lock:
            visits = [
                {
                    "id": visit.id,
                    "plot": visit.plot,
                    "region": visit.region,
                    "date": visit.date,
                    "photos": [self._digest(photo).summary for photo in visit.photos],
                }
                for visit in self._files.survey.visits
            ]
        return {"visits": visits}

    def names(self) -> list[Json]:
        """Every name that a person may mean."""
        contents = self._files.contents
        checklist, known = self._files.survey.checklist, contents.species.present()
        names: dict[str, Json] = {name: {"source": "used"} for name in self._typed_names()}
        if checklist:
            names |= {alias: {"source": "synonym", "means": name} for alias, name in checklist.aliases.items()}
            names |= {name: {"source": "checklist", "genus": genus_of(name)} for name in checklist.missing}
        listed = [*checklist.species, *checklist.missing] if checklist else [one.name for one in known]
        allowed = {one.code for one in map(contents.species.find, listed) if one}
        allowed |= {mark.species for mark in contents.marks.values()}
        for one in (one for one in known if not is_another_plant(one.name)):
            source = "background" if one.background else "index"
            names[one.name] = {"source": source, "genus": one.genus, "unlisted": one.code not in allowed}
        return [{"name": name, **names[name]} for name in sorted(names)]

    def _typed_names(self) -> set[str]:
        """Those that people added or listed, in any survey of this folder, and did not reject afterwards."""
        reviews, names = self._files.reviews, set[str]()
        entries = sorted(entry for own in reviews.log.by_photo.values() for entry in own)
        undone = undone_steps(entries)
        for decision in (entry.decision for entry in entries if entry.step not in undone):
            if decision.kind in ("rejected", "unnoted"):
                names.discard(decision.name)
            elif decision.kind in ("added", "noted"):
                names.add(decision.name)
        return {reviews.taxonomy.typed(name).name for name in names}

    def photo(self, id: str) -> Json:
        with self._files.lock:
            digest, revision = self._digest(self._files.photo(id)), self._files.revision
            review = self._sent[id, revision] = digest.review
            if len(self._sent) > _KEPT_VIEWS:
                self._sent.popitem(last=False)
            return {
                **digest.summary,
                **review.photo.model_dump(include={"height", "date", "plot", "error"}),
                "frame": review.frame,
                "hasOwnFrame": review.own_frame is not None,
                "revision": revision,
                "blindList": review.blind_list,
                "conflicts": list(map(conflict_text, review.conflicts)),
                "offer": [change._asdict() for change in digest.offer],
                **self._results(review),
            }

    def shown(self, id: str, revision: int) -> Review | None:
        """The review that was sent as that revision of a photo, unless that was long ago."""
        return self._sent.get((id, revision))

    def note_seen(self, id: str) -> None:
        with suppress(RetrievalError):  # a folder that can't be written to takes no sample either
            self._project.note_seen([id])

    def species(self) -> list[Json]:
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for digest in self._all_digests():
            for name, tile in digest.galleries.items():
                groups[name].update([tile["group"], *(["offList"] if tile["state"] == "off-list" else [])])
        return [
            {"name": name, **counts} for name, counts in sorted(groups.items(), key=lambda item: item[0].casefold())
        ]

    def gallery(self, name: str) -> list[Json]:
        """One species' best tile in each photo, the surest first."""
        found = (digest.galleries.get(name) for digest in self._all_digests())
        return sorted(filter(None, found), key=lambda tile: -(tile["score"] or 0))

    def offers(self) -> list[Json]:
        return [
            {**digest.summary, "offer": [change._asdict() for change in digest.offer]}
            for digest in self._all_digests()
            if digest.offer
        ]

    def _last_typed_cover(self) -> TypedCover | None:
        entries = (entry for own in self._files.reviews.log.by_photo.values() for entry in own)
        typed = max((one for one in entries if one.decision.kind == "cover" and one.decision.value), default=None)
        return typed and TypedCover(**typed.decision.value)

    def _all_digests(self) -> list[_Digest]:
        with self._files.lock:
            return list(map(self._digest, self._files.survey.plots))

    def _digest(self, photo: Photo) -> _Digest:
        review, kept = self._files.reviews[photo], self._digests.get(photo.quadrat_id)
        if kept is None or kept.review is not review:
            offer = offered_changes(review)
            kept = _Digest(review, _summary(review) | {"hasOffer": bool(offer)}, galleries_of(review), offer)
            self._digests[photo.quadrat_id] = kept
        return kept

    def _results(self, review: Review) -> Json:
        photo, cover, covers = review.photo, review.cover, photo_cover(review)
        colours = maps.colours(photo.cover, cover)
        references, corrections = self._files.survey.references, review.corrections
        marks = (
            sorted(self._project.marks(photo.quadrat_id), key=lambda mark: mark.box[1::-1]) if photo.is_scored else []
        )
        return {
            "items": [
                _item(item, covers.get(item.taxon.key), colours.get(item.name) or maps.colour_of(item.name))
                | {"correctedTo": corrections[item.taxon.key].name if item.taxon.key in corrections else ""}
                | _typed(review.typed_cover.get(item.taxon.key))
                for item in review.items
            ],
            "marks": [
                asdict(mark) | {"colour": colours.get(mark.name) or maps.colour_of(mark.name, mark.background)}
                for mark in marks
            ],
            "lastScale": _scale_of(self._last_typed_cover()),
            "unknownTiles": [tile.model_dump() for tile in photo.unknown[:_MOST_TILES]],
            "references": {key: reference_view(references[key]) for key in photo.reference_keys & references.keys()},
            "map": cover
            and {
                "version": zlib.crc32(repr((cover, review.offered.cover)).encode()),
                "total": cover.total_cover,
                "others": [
                    one._asdict() | {"colour": colours[one.name]} for one in cover.shares() if one.kind != "species"
                ],
                "note": SEEN_FROM_ABOVE
                + (f" White stripes show the {cover.unsure:.0f}% whose name is unsure." if cover.unsure >= 1 else ""),
            },
        }


def reference_view(reference: Reference) -> Json:
    return {
        "hash": reference.hash,
        "species": reference.species,
        "name": Path(reference.name).name,
        "credit": reference.credit,
        "isMark": reference.box is not None,
    }


def _summary(review: Review) -> Json:
    photo, items = review.photo, review.items
    if not photo.is_scored:
        state: str = photo.status
    elif review.conflicts:
        state = "conflict"
    else:
        state = "done" if review.is_complete else "again" if review.finished else "open"
    return {
        "id": photo.quadrat_id,
        "key": photo.key,
        "width": photo.width if photo.status not in ("waiting", "failed") else 0,
        "turn": photo.turn,
        "hasCover": photo.cover is not None,
        "state": state,
        "sampled": review.sampled,
        "draft": review.draft,
        "pending": sum(item.state == "pending" for item in items),
        "offList": sum(item.state == "off-list" for item in items),
        "unknown": len(photo.unknown),
        "species": [item.name for item in items if item.is_present or item.state == "off-list"],
    }


def scales() -> list[Json]:
    """Each class with its range, and apart from those the classes that cover alone can't give."""
    return [
        {
            "id": id,
            "label": scale.title,
            "classes": [
                [name, f"{low:g} to {high:g}%"]
                for low, (name, high) in zip([0, *scale.bounds.values()], scale.bounds.items(), strict=False)
            ],
            "finer": list(scale.finer),
        }
        for id, scale in SCALES.items()
    ]


def _typed(typed: TypedCover | None) -> Json:
    return {"typedScale": _scale_of(typed), "typedClass": typed.cover_class if typed else ""}


def _scale_of(typed: TypedCover | None) -> str | None:
    return None if typed is None else typed.scale if typed.cover_class else "percent"


def _item(item: Item, cover: CoverFigure | None, colour: str) -> Json:
    found = item.finding
    view: Json = {
        "name": item.name,
        "key": item.taxon.key,
        "state": item.state,
        "colour": colour,
        "score": found.score if found and item.state != "added" else None,
        "reviewer": item.decision.reviewer if item.decision else "",
        "tiles": [tile.model_dump() for tile in found.tiles[:_MOST_TILES]] if found else [],
        "cover": None,
    }
    if cover and item.is_present:
        basis = BASIS_WORDS.get(cover.source.rpartition(" ")[2], "typed by a person")
        view["cover"] = asdict(cover) | {"basis": basis}
    return view


def galleries_of(review: Review) -> dict[str, Json]:
    """The photo's tile in each species' gallery."""
    photo, found = review.photo, dict[str, Json]()

    def card(state: str, score: float | None, tile: Tile | None, rival: str = "") -> Json:
        place = {"id": photo.quadrat_id, "key": photo.key, "turn": photo.turn, "box": tile.box if tile else None}
        return place | {"state": state, "group": _GROUPS.get(state, state), "score": score, "rival": rival}

    def doubts(tile: Tile) -> dict[str, float]:
        named = (guess for guess in tile.runners_up if guess.score >= _LEAST_DOUBT)
        return {review.taxonomy.current(Taxon(guess.species)).name: guess.score for guess in named}

    rejected = {verdict.name for verdict in review.verdicts.values() if verdict.kind == "rejected"}
    for item in review.items:
        tiles = [(tile, doubts(tile)) for tile in item.finding.tiles if tile.runners_up] if item.finding else []
        for name, score, tile in ((name, score, tile) for tile, own in tiles for name, score in own.items()):
            if name not in found or score > found[name]["score"]:
                found[name] = card("rejected" if name in rejected else "unsure", score, tile, item.name)
                # A rival that someone confirmed, or that has a tile of its own, is another plant.
                is_same_plant = item.state == "pending" and all(name in own for _, own in tiles)
                found[name]["replaces"] = item.name if is_same_plant else ""
    for item in review.items:
        if item.finding:
            found[item.name] = card(item.state, item.finding.score, next(iter(item.finding.tiles), None))
        else:
            near = found.get(item.name) or card(item.state, None, None)
            found[item.name] = near | {
                "state": item.state,
                "group": _GROUPS.get(item.state, item.state),
                "replaces": "",
            }
    if photo.unknown:
        found[UNKNOWN] = card("unknown", photo.unknown[0].score, photo.unknown[0])
    return found
