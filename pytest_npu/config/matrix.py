"""Expands `matrix:` in models and cases, before their schema sees them."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator

from pytest_npu.config import limits
from pytest_npu.config.document import validate
from pytest_npu.config.nodes import Items, Node, Place, Table, Text, is_blank, place_of
from pytest_npu.config.options import typed_scalar
from pytest_npu.config.values import Placed, Some, as_table, named_entries, scalar
from pytest_npu.core.model import Scalar
from pytest_npu.core.units import format_size

_AXIS = r"[^\W\d][\w-]*"
_PLACEHOLDER = re.compile(rf"\{{({_AXIS})\}}")


def _axis_name(text: Text) -> Text:
    if not re.fullmatch(_AXIS, text):
        raise ValueError("an axis is named with letters, digits, _ and -, starting with a letter")
    return text


# After expansion, each axis holds the one value of its combination.
Matrix = Annotated[
    dict[Annotated[str, scalar(_axis_name)], Some[Placed]], BeforeValidator(as_table)
]


def axes_of(matrix: Mapping[str, tuple[Text, ...]]) -> dict[str, Scalar]:
    return {str(axis): typed_scalar(value) for axis, (value,) in matrix.items()}


def expand_all(node: object) -> Table:
    entries = named_entries(node)
    expanded = Table(entries.place)
    for name, entry in expansions(entries):
        add_expansion(expanded, name, entry)
    return expanded


def add_expansion(expanded: Table, name: Text, entry: Node) -> None:
    if name in expanded:
        first = expanded[name].place
        other = f"the combination {first.combination}" if first.combination else "the entry"
        raise name.place.error(
            f"{name!r} is also the name of {other} at {first.where}; "
            "a name needs a {placeholder} for each axis of its matrix"
        )
    expanded[name] = entry


def expansions(entries: Table) -> Iterator[tuple[Text, Node]]:
    """Each entry, once for each combination. Its place is that of its name."""
    matrices = {name: _matrix(entry) for name, entry in entries.items()}
    _check_size(entries, matrices)
    for name, entry in entries.items():
        assert isinstance(name, Text)
        for values in itertools.product(*matrices[name].values()):
            combination = _Combination(dict(zip(matrices[name], values, strict=True)))
            filled_name = combination.text(name)
            yield filled_name, combination.entry(entry, filled_name.place)


def _matrix(entry: Node) -> Mapping[str, tuple[Text, ...]]:
    if isinstance(entry, Table) and "matrix" in entry:
        return validate(entry["matrix"], Matrix)
    return {}


def _check_size(entries: Table, matrices: Mapping[str, Mapping[str, tuple[Text, ...]]]) -> None:
    combinations = values = characters = 0
    for name, entry in entries.items():
        count = math.prod(map(len, matrices[name].values()))
        combinations += count
        if combinations > limits.COMBINATIONS:
            raise place_of(name).error(
                f"with the matrix of {name!r}, there are more entries than the limit of "
                f"{limits.COMBINATIONS:,}"
            )
        longest = {axis: max(map(len, texts)) for axis, texts in matrices[name].items()}
        body = [v for k, v in entry.items() if k != "matrix"] if isinstance(entry, Table) else []
        for text in _texts([name, *body, *longest]):
            filled = sum(longest.get(axis, 0) for axis in _PLACEHOLDER.findall(text))
            values += count
            characters += count * (len(text) + filled + longest.get(text, 0))
        if values > limits.VALUES or characters > limits.CHARACTERS:
            raise place_of(name).error(
                f"with the matrix of {name!r} written out, the file is past the limit of "
                f"{limits.VALUES:,} values or {format_size(limits.CHARACTERS)}"
            )


def _texts(node: object) -> Iterator[str]:
    """Each scalar and key, and an empty text for each list and mapping."""
    yield node if isinstance(node, str) else ""
    if isinstance(node, dict):
        yield from node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _texts(child)


class _Combination:
    def __init__(self, values: Mapping[str, Text]) -> None:
        self._values = values
        self._label = ", ".join(f"{axis}={value}" for axis, value in values.items())

    def entry(self, entry: Node, place: Place) -> Node:
        if not isinstance(entry, Table):
            return entry
        filled = Table(place)
        for key, value in entry.items():
            assert isinstance(key, Text)
            if key == "matrix":
                filled[key] = Table(place, self._values.items())
            else:
                filled[self.text(key)] = self._node(value) if self._values else value
        return filled

    def text(self, text: Text) -> Text:
        whole = _PLACEHOLDER.fullmatch(text)
        bare = self._values.get(whole[1], text).bare if whole else text.bare
        filled = _PLACEHOLDER.sub(lambda match: self._values.get(match[1], match[0]), text)
        return Text.at(self._place(text), filled, bare=bare)

    def _place(self, node: Node) -> Place:
        return replace(node.place, combination=self._label)

    def _node(self, node: Node) -> Node:
        if isinstance(node, Text):
            return self.text(node)
        if isinstance(node, Items):
            return Items(self._place(node), map(self._node, node))
        table = Table(self._place(node))
        for key, value in node.items():
            # To YAML, {n} with no quotes is a mapping.
            if len(node) == 1 and key in self._values and is_blank(value):
                return self.text(Text.at(node.place, f"{{{key}}}"))
            assert isinstance(key, Text)
            table.add(self.text(key), self._node(value))
        return table
