"""What a reader can check of a finding: its tiles, their nearest references, and the runners-up."""

import numpy as np

from retrieval.base.arrays import Floats, Ints, top_columns
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.evidence import Evidence
from retrieval.results.photo import Guess, Neighbour, Reference, Tile

_EXPLAINED_TILES, _NEIGHBOURS, _RUNNERS_UP = 3, 3, 3


def rounded(score: float | np.floating) -> float:
    return float(f"{score:.4g}")


def guess(ensemble: Ensemble, column: int, score: float | np.floating) -> Guess:
    species = ensemble.species[column]
    return Guess(species=species.name, score=rounded(score), species_id=species.id)


class Explainer:
    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble
        self._by_row = ensemble.references_read
        self.references: dict[str, Reference] = {}  # every one that a tile so far points to, by hash

    def explained(self, tiles: list[Tile], evidence: Evidence, columns: Ints) -> list[Tile]:
        """The first few get their nearest references among these species, and their runners-up.

        A place that is no real tile gets the references of the tile that lies nearest, and no runners-up.
        """
        shown = tiles[:_EXPLAINED_TILES]
        gaps = abs(np.array([tile.box for tile in shown])[:, None] - np.array(evidence.boxes)).sum(axis=2)
        rows, is_real = gaps.argmin(axis=1), gaps.min(axis=1) == 0
        neighbours = self._neighbours(evidence.vectors[rows], columns)
        runners_up = self._runners_up(evidence.scores[rows] * is_real[:, None], columns)
        return [
            Tile(box=tile.box, score=tile.score, neighbours=near, runners_up=rivals)
            for tile, near, rivals in zip(shown, neighbours, runners_up, strict=True)
        ] + tiles[_EXPLAINED_TILES:]

    def _runners_up(self, scores: Floats, columns: Ints) -> list[list[Guess]]:
        """A genus's own species are among its runners-up."""
        rivals = np.where(self._ensemble.is_plant, scores, 0)
        if len(columns) == 1:
            rivals[:, columns] = 0
        return [
            [guess(self._ensemble, column, row[column]) for column in best if row[column] > 0]
            for row, best in zip(rivals, top_columns(rivals, _RUNNERS_UP), strict=True)
        ]

    def _neighbours(self, vectors: Floats, columns: Ints) -> list[list[Neighbour]]:
        index = self._ensemble.index
        cosines, rows = index.nearest_references(vectors, columns[columns < len(index.species)], _NEIGHBOURS)
        self._read(set(rows[rows >= 0].tolist()))
        return [
            [
                Neighbour(reference=self._by_row[row].hash, similarity=round(cosine, 3))
                for cosine, row in zip(tile_cosines, tile_rows, strict=True)
                if row >= 0
            ]
            for tile_cosines, tile_rows in zip(cosines.tolist(), rows.tolist(), strict=True)
        ]

    def _read(self, rows: set[int]) -> None:
        index, new = self._ensemble.index, sorted(rows - self._by_row.keys())
        for row, record in zip(new, index.records(np.array(new, int)), strict=True):
            self._by_row[row] = Reference.from_record(record, index.snapshot.species[record["species"]].name)
        self.references |= {self._by_row[row].hash: self._by_row[row] for row in sorted(rows)}
