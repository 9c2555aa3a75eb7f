"""Lists that stay JSON until they are read. A large survey has millions of small records, and most go unread."""

from collections import UserList
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, SupportsIndex, TypeVar, get_args

from msgspec import DecodeError, Raw, json
from pydantic import GetCoreSchemaHandler, TypeAdapter, ValidationError
from pydantic_core import CoreSchema, core_schema

from retrieval.base.errors import RetrievalError

Item = TypeVar("Item")
Outline = TypeVar("Outline")
KEEP_PACKED = "keep packed"  # as the context of `model_dump`, it leaves such lists as `Raw` for msgspec to write


class PackedList(UserList[Item]):
    """It behaves as a list. Slices, sums and copies of it are plain lists."""

    def __init__(self, kind: type, content: bytes | list[Item]) -> None:
        self._kind, self._content = kind, content

    @classmethod
    def of(cls, kind: type, items: Sequence[Item]) -> "PackedList[Item]":
        return cls(kind, _json_of(items) or _adapter(kind).dump_json(list(items)))

    @property
    def data(self) -> list[Item]:
        self._content = items = self.peek()
        return items

    @data.setter
    def data(self, items: list[Item]) -> None:
        self._content = items

    def peek(self) -> list[Item]:
        """The items, which it does not keep if it is still packed."""
        if isinstance(content := self._content, list):
            return content
        try:
            return _adapter(self._kind).validate_json(content)
        except ValidationError as error:
            raise RetrievalError("A photo's results in this survey are damaged. Run the query again.") from error

    def __getitem__(self, at: Any) -> Any:
        return self.data[at]

    def __iter__(self) -> Any:
        return iter(self.data)

    def __add__(self, other: Any) -> Any:
        return [*self, *other]

    def __radd__(self, other: Any) -> Any:
        return [*other, *self]

    def __mul__(self, times: SupportsIndex) -> Any:
        return self.data * times

    __rmul__ = __mul__

    def copy(self) -> Any:
        return list(self)

    __copy__ = copy

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PackedList):
            return self._content == other._content or self.peek() == other.peek()
        return self.peek() == other


def _json_of(items: Sequence[Item]) -> bytes | None:
    """None unless the list is still packed."""
    return content if isinstance(items, PackedList) and isinstance(content := items._content, bytes) else None


def skimmed(items: Sequence[Item], outline: type[Outline]) -> Sequence[Item | Outline]:
    """For a quick pass over a whole survey. A packed list stays so, and gives only the fields of this `Struct`."""
    if content := _json_of(items):
        with suppress(DecodeError):  # reading it whole tells of the damage
            return json.decode(content, type=list[outline])  # type: ignore[valid-type]
    return items


class Packable:
    """Annotates a list field of a model. Given `Raw` JSON, the field becomes a `PackedList`."""

    @staticmethod
    def __get_pydantic_core_schema__(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        [kind], plain = get_args(source), handler(source)

        def validated(given: Any, validate: Any) -> Any:
            if isinstance(given, Raw):
                return PackedList(kind, bytes(given))
            return given if isinstance(given, PackedList) else validate(given)

        def dumped(items: Any, dump: Any, info: core_schema.SerializationInfo) -> Any:
            if info.context == KEEP_PACKED and (content := _json_of(items)):
                return Raw(content)
            return dump(items.peek() if isinstance(items, PackedList) else items)

        return core_schema.json_or_python_schema(
            plain,
            core_schema.no_info_wrap_validator_function(validated, plain),
            serialization=core_schema.wrap_serializer_function_ser_schema(dumped, schema=plain, info_arg=True),
        )


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[kind])
