"""Types for values that no schema describes: a runtime's `options`, and matrix values."""

import json
import math
import re
from typing import Annotated, Any, Self

from pydantic import PlainValidator, WithJsonSchema

from pytest_npu.config.nodes import Items, Node, Text, is_blank, is_null
from pytest_npu.config.values import as_table
from pytest_npu.core.model import Scalar

# JSON's grammar, so that 0123, 12:30 and 0x1F stay text.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+)")


class _TypedFloat(float):
    """2.30 is a number in a JSON config, and still `2.30` on a command line."""

    _typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number._typed = str(typed)
        return number

    def __str__(self) -> str:
        return self._typed


def _scalar(text: Text) -> Scalar:
    if text.bare and text.casefold() in ("true", "false"):
        return text.casefold() == "true"
    if text.bare and _INTEGER.fullmatch(text):
        return int(text)
    if text.bare and _FLOAT.fullmatch(text) and math.isfinite(float(text)):
        return _TypedFloat(text)
    return str(text)


def axis_value(text: Text) -> Scalar:
    """Results keep a number only if it is written back as it was typed."""
    value = _scalar(text)
    if isinstance(value, float):
        return float(value) if json.dumps(value) == text else str(text)
    return value


def _plain(node: Node) -> Any:
    if is_blank(node) or is_null(node):
        return None
    if isinstance(node, Text):
        return _scalar(node)
    if isinstance(node, Items):
        return [_plain(item) for item in node]
    return {str(key): _plain(value) for key, value in node.items()}


Options = Annotated[
    dict[str, Any],
    PlainValidator(lambda node: _plain(as_table(node))),
    WithJsonSchema({"type": "object"}),
]
