"""A project as the page is told of it.

Whatever tells of the findings in a photo calls `note_seen`, so that its visit is never drawn to be listed blind.
"""

import zlib
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from retrieval.base.errors import RetrievalError
from retrieval.base.garbage import collector_paused
from retrieval.decisions.cover_scale import SCALES, TypedCover
from retrieval.decisions.review import Item, Review
from retrieval.outputs.colours import Palette
from retrieval.project.galleries import Sighting, sightings
from retrieval.project.project import Project
from retrieval.project.wording import conflict_text
from retrieval.results.cover import BASIS_WORDS, SEEN_FROM_ABOVE
from retrieval.results.photo import Photo, Reference
from retrieval.survey.records import Change, CoverFigure, offered_changes, photo_cover

Json = dict[str, Any]
UNKNOWN = "Unknown plants"  # the gallery of plants that have no name yet
_MOST_TILES = 8
_KEPT_REVIEWS = 200
# The tab of a gallery for each state that has none of its own name.
_GALLERY_TABS = {
    "off-list": "pending",
    "disputed": "pending",
    "added": "accepted",
    "unsure": "doubtful",
    "outside": "rejected",
}


@dataclass(frozen=True)
class _Digest:
    """What the lists need of a photo, kept until its review is replaced."""

    review: Review
    summary: Json  # counts, and no names
    species: list[str]
    offer: list[Change]

    @classmethod
    def of(cls, review: Review) -> "_Digest":
        offer = offered_changes(review)
        species = [item.name for item in review.items if item.is_present or item.state == "off-list"]
        return cls(review, _summary(review) | {"hasOffer": bool(offer)}, species, offer)

    @cached_property
    def cards(self) -> dict[str, Json]:
        """Its tile in each species' gallery."""
        return _cards(self.review)


class Views:
    def __init__(self, project: Project) -> None:
        self._project, self._files = project, project.files
        self._digests: dict[str, _Digest] = {}
        self._sent: OrderedDict[tuple[str, int], Review] = OrderedDict()

    @collector_paused()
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
            counts = Counter(name for digest in self._all_digests() for name in digest.species)
        return {"visits": visits, "species": sorted(counts, key=lambda name: (-counts[name], name))}

    def photos_with(self, name: str) -> list[str]:
        ids = [digest.summary["id"] for digest in self._all_digests() if name in digest.species]
        self.note_seen(ids)
        return ids

    def photo(self, id: str, reviewer: str) -> Json:
        self.note_seen([id])
        with self._files.lock:
            digest = self._digest(self._files.photo(id))
            review, revision = digest.review, self._files.revision
            self._sent[id, revision] = review
            if len(self._sent) > _KEPT_REVIEWS:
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
                **self._results(review, reviewer),
            }

    def shown(self, id: str, revision: int) -> Review | None:
        """The review that was sent as that revision of a photo, unless that was long ago."""
        return self._sent.get((id, revision))

    def note_seen(self, ids: Iterable[str]) -> None:
        with suppress(RetrievalError):  # a folder that can't be written to takes no sample either
            self._project.note_seen(ids)

    def note_means_seen(self, columns: Iterable[str]) -> None:
        with suppress(RetrievalError):
            self._project.note_means_seen(filter(None, columns))

    @collector_paused()
    def species(self) -> list[Json]:
        """How many tiles each species has in each tab of its gallery."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for digest in self._all_digests():
            for name, card in digest.cards.items():
                counts[name][card["group"]] += 1
                if card["state"] == "off-list":
                    counts[name]["offList"] += 1
        return [{"name": name, **counts[name]} for name in sorted(counts, key=str.casefold)]

    def gallery(self, name: str) -> list[Json]:
        """One species' best tile in each photo, the surest first. A photo is seen once its tile is asked for."""
        cards = [digest.cards[name] for digest in self._all_digests() if name in digest.cards]
        return sorted(cards, key=lambda card: -(card["score"] or 0))

    def offers(self) -> list[Json]:
        return [
            {**digest.summary, "offer": [change._asdict() for change in digest.offer]}
            for digest in self._all_digests()
            if digest.offer
        ]

    def palette(self) -> Palette:
        with self._files.lock:
            return Palette(self._files.survey, self._files.reviews.taxonomy)

    def _all_digests(self) -> list[_Digest]:
        with self._files.lock:
            return list(map(self._digest, self._files.survey.plots))

    def _digest(self, photo: Photo) -> _Digest:
        review = self._files.reviews[photo]
        kept = self._digests.get(photo.quadrat_id)
        if kept is None or kept.review is not review:
            kept = self._digests[photo.quadrat_id] = _Digest.of(review)
        return kept

    def _results(self, review: Review, reviewer: str) -> Json:
        photo, palette = review.photo, self.palette()
        marks = self._project.marks(photo.quadrat_id) if photo.is_scored else []
        marks.sort(key=lambda mark: (mark.box[1], mark.box[0]))  # from the top down
        references = self._files.survey.references
        covers = photo_cover(review)
        own_covers = self._project.under_name(reviewer).own_covers()
        typed_here = {(review.taxonomy.key(name), cover) for id, name, cover in own_covers if id == photo.quadrat_id}
        field_estimates = review.cover.field_estimates if review.cover else {}
        items = []
        for item in review.items:
            key = item.taxon.key
            typed = review.typed_cover.get(key)
            items.append(
                _item(item, covers.get(key))
                | {
                    "colour": palette.colour(item.name),
                    "correctedTo": review.corrections[key].name if key in review.corrections else "",
                    "fieldEstimate": field_estimates.get(item.name) if item.is_present else None,
                    "typedClass": typed.cover_class if typed else "",
                    "ownScale": _scale_of(typed) if typed and (key, typed) in typed_here else None,
                }
            )
        return {
            "items": items,
            "marks": [asdict(mark) | {"colour": palette.colour(mark.name, mark.background)} for mark in marks],
            "lastScale": _scale_of(own_covers[-1].cover) if own_covers else None,
            "unknownTiles": [tile.model_dump() for tile in photo.unknown[:_MOST_TILES]],
            "references": {key: reference_view(references[key]) for key in photo.reference_keys & references.keys()},
            "map": _map(review, palette),
        }


def reference_view(reference: Reference) -> Json:
    return {
        "hash": reference.hash,
        "species": reference.species,
        "name": Path(reference.name).name,
        "credit": reference.credit,
        "isMark": reference.box is not None,
    }


def scales() -> list[Json]:
    """Each class with its range, and apart from those the classes that cover alone can't give."""
    views = []
    for id, scale in SCALES.items():
        lower_ends = [0, *scale.bounds.values()]
        classes = [
            [name, f"{low:g} to {high:g}%"] for low, (name, high) in zip(lower_ends, scale.bounds.items(), strict=False)
        ]
        views.append({"id": id, "label": scale.title, "classes": classes, "finer": list(scale.finer)})
    return views


def _photo_state(review: Review) -> str:
    if not review.photo.is_scored:
        return review.photo.status
    if review.conflicts:
        return "conflict"
    if review.is_complete:
        return "done"
    return "again" if review.finished else "open"


def _summary(review: Review) -> Json:
    photo, items = review.photo, review.items
    return {
        "id": photo.quadrat_id,
        "key": photo.key,
        "width": photo.width if photo.status not in ("waiting", "failed") else 0,
        "turn": photo.turn,
        "hasCover": photo.cover is not None,
        "state": _photo_state(review),
        "sampled": review.sampled,
        "draft": review.draft,
        "pending": sum(item.state == "pending" for item in items),
        "offList": sum(item.state == "off-list" for item in items),
        "unknown": len(photo.unknown),
    }


def _scale_of(typed: TypedCover) -> str:
    return typed.scale if typed.cover_class else "percent"


def _item(item: Item, cover: CoverFigure | None) -> Json:
    found = item.finding
    view: Json = {
        "name": item.name,
        "key": item.taxon.key,
        "state": item.state,
        "score": found.score if found and item.state != "added" else None,
        "reviewer": item.decision.reviewer if item.decision else "",
        "tiles": [tile.model_dump() for tile in found.tiles[:_MOST_TILES]] if found else [],
        "cover": None,
    }
    if cover and item.is_present:
        basis = BASIS_WORDS.get(cover.source.rpartition(" ")[2], "typed by a person")
        view["cover"] = asdict(cover) | {"basis": basis}
    return view


def _map(review: Review, palette: Palette) -> Json | None:
    if (cover := review.cover) is None:
        return None
    colours = palette.of_map(cover)
    stripes = f" White stripes show the {cover.unsure:.0f}% whose name is unsure." if cover.unsure >= 1 else ""
    return {
        "version": zlib.crc32(repr((cover, review.offered.cover, colours)).encode()),
        "total": cover.total_cover,
        "others": [
            share._asdict() | {"colour": colours[share.name]} for share in cover.shares() if share.kind != "species"
        ],
        "note": SEEN_FROM_ABOVE + stripes,
    }


def _cards(review: Review) -> dict[str, Json]:
    photo, found = review.photo, sightings(review)
    if photo.unknown:
        found[UNKNOWN] = Sighting("unknown", photo.unknown[0].score, photo.unknown[0])
    return {
        name: {
            "id": photo.quadrat_id,
            "key": photo.key,
            "turn": photo.turn,
            "box": sighting.tile.box if sighting.tile else None,
            "state": sighting.state,
            "group": _GALLERY_TABS.get(sighting.state, sighting.state),
            "score": sighting.score,
            "rival": sighting.rival,
        }
        for name, sighting in found.items()
    }
