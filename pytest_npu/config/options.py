"""Types for values that no schema describes: a runtime's `options`, and matrix values."""

import json
import re
from typing import Annotated, Any

from pydantic import PlainValidator, WithJsonSchema

from pytest_npu.config.nodes import Items, Node, Text, is_blank, is_null
from pytest_npu.config.values import as_table
from pytest_npu.core.model import Scalar

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,19})(\.[0-9]+)?")


def typed_scalar(text: Text) -> Scalar:
    """A number or truth value only if it is written back as typed: 2.30 and 0123 stay text."""
    if text.bare and _JSON_SCALAR.fullmatch(text):
        value: Scalar = json.loads(text)
        if json.dumps(value) == text:
            return value
    return str(text)


def _plain(node: Node) -> Any:
    if is_blank(node) or is_null(node):
        return None
    if isinstance(node, Text):
        return typed_scalar(node)
    if isinstance(node, Items):
        return [_plain(item) for item in node]
    return {str(key): _plain(value) for key, value in node.items()}


Options = Annotated[
    dict[str, Any],
    PlainValidator(lambda node: _plain(as_table(node))),
    WithJsonSchema({"type": "object"}),
]
