"""A photo's figures as the person who finished it saw them."""

import zlib

from pydantic import BaseModel

from retrieval.results.cover import Cover, encoded_map
from retrieval.results.photo import Finding, Photo, Tile
from retrieval.tiling.frame import Corners, corners_of

_KEPT_TILES = 3


class Figures(BaseModel):
    turn: int | None
    frame: Corners | None
    findings: list[Finding]
    off_list: list[Finding]
    cover: Cover | None

    @classmethod
    def of(cls, photo: Photo, frame: Corners | None) -> "Figures":
        """Without the nearest references, which belong to the index of the day."""

        def plain(findings: list[Finding]) -> list[Finding]:
            return [
                finding.model_copy(
                    update={"tiles": [Tile(box=at.box, score=at.score) for at in finding.tiles[:_KEPT_TILES]]}
                )
                for finding in findings
            ]

        findings, off_list = plain(photo.findings), plain(photo.off_list)
        return cls(turn=photo.turn, frame=frame, findings=findings, off_list=off_list, cover=photo.cover)

    @property
    def digest(self) -> int:
        """Equal where the species and their cover are, whatever the scores."""
        names, shares = sorted(finding.name for finding in self.findings), self.cover and self.cover.shares()
        return zlib.crc32(repr((names, shares)).encode())

    def frame_on(self, photo: Photo) -> Corners | None:
        return self.frame and corners_of(photo.upright.points(self.frame, self.turn))

    def put_on(self, photo: Photo) -> Photo:
        """The photo as it is turned now, with these figures. A tile that still stands keeps its nearest references."""
        upright, cover = photo.upright, self.cover
        explained = {
            (finding.name, tile.box): tile for finding in (*photo.findings, *photo.off_list) for tile in finding.tiles
        }

        def placed(name: str, tile: Tile) -> Tile:
            box = upright.box(tile.box, self.turn)
            return explained.get((name, box), tile).model_copy(update={"box": box, "score": tile.score})

        def shown(findings: list[Finding]) -> list[Finding]:
            return [
                finding.model_copy(update={"tiles": [placed(finding.name, at) for at in finding.tiles]})
                for finding in findings
            ]

        if cover and self.turn != photo.turn:
            cover = cover.model_copy(update={"map": encoded_map(upright.pixels(cover.pixels(), self.turn))})
        results = {"findings": shown(self.findings), "off_list": shown(self.off_list), "cover": cover}
        results |= {"status": "ok", "unsure": []} if self.findings else {"status": "empty"}  # type: ignore[dict-item]
        return photo.model_copy(update=results)
