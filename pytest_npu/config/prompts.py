"""A set of prompts: a JSONL file with a prompt and its own `expect` on each line."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_npu.config import limits
from pytest_npu.config.document import validate
from pytest_npu.config.expect import TEXT_KEYS, ExpectEntry, resolve_expect
from pytest_npu.config.nodes import Node, Place, Table, Text, from_python
from pytest_npu.config.paths import host_path
from pytest_npu.config.requests import Prompt, Sampling, read_named
from pytest_npu.core.case import Expect, PromptLine, PromptSet
from pytest_npu.core.requests import Generate
from pytest_npu.core.target import Target


class PromptEntry(Sampling):
    prompt: Prompt
    expect: ExpectEntry | None = None

    def check(self) -> None:
        if self.expect:
            self.expect.require_yielded({"generate"}, "a single prompt")


def read_prompts(typed: Text) -> list[PromptEntry]:
    path = host_path(typed)
    # Not splitlines(), which also splits at characters that JSON allows inside a string.
    lines = enumerate(read_named(typed, limits.PROMPT_SET_BYTES).split("\n"), start=1)
    filled = [(number, line) for number, line in lines if line.strip()]
    if len(filled) > limits.PROMPT_SET_LINES:
        raise typed.place.error(f"{path} is past the limit of {limits.PROMPT_SET_LINES:,} prompts")
    return [validate(_parse(line, path, number), PromptEntry) for number, line in filled]


def _parse(line: str, path: Path, number: int) -> Node:
    place = Place(f"{path}:{number}", path.parent, number)

    def bare(text: str) -> Text:
        return Text.at(place, text, bare=True)

    def table(pairs: Sequence[tuple[str, object]]) -> Table:
        found = Table(place)
        for key, value in pairs:
            if value is not None:
                found.add(Text.at(place, key), from_python(value, place))
        return found

    try:
        parsed = json.loads(line, parse_float=bare, parse_int=bare, object_pairs_hook=table)
    except json.JSONDecodeError as error:
        raise place.error(
            f"not valid JSON ({error.msg}, column {error.colno}); each line holds one object"
        ) from None
    except RecursionError:
        raise place.error(f"nested deeper than the limit of {limits.NESTING} levels") from None
    return from_python(parsed, place)


def prompt_set(
    typed: Text,
    entries: Sequence[PromptEntry],
    keys: Mapping[str, Any],
    for_all: Expect,
    target: Target,
) -> PromptSet:
    """The case's keys are defaults for each line, and its text expectations hold for each."""
    lines = []
    for entry in entries:
        own = entry.given()
        expect = resolve_expect([own.pop("expect")] if entry.expect else [], "generate", target)
        texts = {key: getattr(for_all, key) + getattr(expect, key) for key in TEXT_KEYS}
        lines.append(
            PromptLine(entry.place.line, Generate(**{**keys, **own}), replace(expect, **texts))
        )
    return PromptSet(str(host_path(typed)), tuple(lines))
