"""A file's contents as typed: every scalar is text, and every value knows where it stands."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Self

from pytest_npu.config import limits
from pytest_npu.core.errors import ConfigError

TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"


@dataclass(frozen=True, slots=True)
class Place:
    where: str  # FILE:LINE; empty for the arguments of a Python call
    folder: Path  # where relative paths start
    line: int = 0
    combination: str = ""  # of the matrix that this value was expanded for

    def error(self, message: str) -> ConfigError:
        suffix = f" (matrix: {self.combination})" if self.combination else ""
        return ConfigError(message + suffix, self.where or None)


class Text(str):
    place: Place
    bare: bool  # typed with no quotes, so it may stand for a number, a truth value or null

    @classmethod
    def at(cls, place: Place, text: str, *, bare: bool = False) -> Self:
        node = cls(text)
        node.place, node.bare = place, bare
        return node


class Items(list["Node"]):
    def __init__(self, place: Place, items: Iterable["Node"] = ()) -> None:
        super().__init__(items)
        self.place = place


class Table(dict[str, "Node"]):
    """Its keys are `Text` too."""

    def __init__(self, place: Place, pairs: Iterable[tuple[str, "Node"]] = ()) -> None:
        super().__init__(pairs)
        self.place = place
        self.anchoring: set[str] = set()  # the keys whose values define an anchor

    def add(self, key: Text, value: "Node") -> None:
        if key in self:
            first = next(place_of(other) for other in self if other == key)
            raise key.place.error(f"repeated key {key!r}; it is first on line {first.line}")
        self[key] = value


Node = Text | Items | Table


def place_of(key: str) -> Place:
    assert isinstance(key, Text)
    return key.place


def is_blank(node: object) -> bool:
    """Nothing follows the key."""
    return isinstance(node, Text) and node.bare and not node


def is_null(node: object) -> bool:
    return isinstance(node, Text) and node.bare and node in ("null", "Null", "NULL", "~")


def from_python(value: object, place: Place, depth: int = 0) -> Node:
    """So that JSON and the arguments of a Python call meet the same schemas as YAML."""
    if depth > limits.NESTING:
        raise place.error(TOO_DEEP)
    match value:
        case Text() | Items() | Table():
            return value
        case str() | PathLike():
            return Text.at(place, fspath(value))
        case None:
            return Text.at(place, "null", bare=True)
        case bool() | int() | float():
            return Text.at(place, str(value).lower(), bare=True)
        case list() | tuple():
            return Items(place, [from_python(item, place, depth + 1) for item in value])
        case Mapping():
            pairs = [
                (Text.at(place, str(key)), from_python(item, place, depth + 1))
                for key, item in value.items()
            ]
            return Table(place, pairs)
    raise place.error(f"expected text, a number or a list, not {type(value).__name__}")
