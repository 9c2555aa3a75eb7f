"""Where surveys' search indexes are kept: a folder beside the tile cache, under the same rules."""

import hashlib
from collections.abc import Iterable

from retrieval.tiling.cache import TileCache

_FORMAT = "1"  # raise it when an entry's layout or meaning changes


class SearchCache(TileCache):
    """It may grow to a fifth of the tile cache's limit. A photo takes a twentieth of the room that its tiles do."""

    _folder_name = "search"
    _share = 1 / 5

    def __init__(self) -> None:
        self.keys_in_use: set[str] = set()  # never pushed out
        super().__init__(lambda: self.keys_in_use)


def cache_key(inputs: Iterable[str]) -> str:
    """A digest of all that an entry is made from. Entries never go stale, so programs can share them with no lock."""
    return hashlib.sha256("\n".join([_FORMAT, *inputs]).encode()).hexdigest()[:32]
