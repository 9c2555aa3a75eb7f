"""What results share, so that they suit a notebook: a table form, and a short printed form."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import pyarrow as pa

_SHOWN = 3


class Tabular(ABC):
    @abstractmethod
    def to_arrow(self) -> pa.Table: ...

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Arrow's PyCapsule interface, through which libraries such as Polars and DuckDB read a result."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)


def first_few(items: Sequence[str]) -> str:
    rest = f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else ""
    return ", ".join(items[:_SHOWN]) + rest
