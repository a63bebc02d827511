"""What a case asks for: `generate`, `bench`, `perplexity` or `run`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from pytest_npu.config import limits, quantities
from pytest_npu.config.document import Section, validate
from pytest_npu.config.nodes import Place, Text, from_python
from pytest_npu.config.path_types import Env, TypedPath
from pytest_npu.config.paths import expand_env, host_path
from pytest_npu.config.texts import read_text
from pytest_npu.config.values import (
    Count,
    Flag,
    Many,
    Name,
    Some,
    String,
    Whole,
    numeric,
    scalar,
    sendable,
)
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.requests import Bench, Generate, ModelRequest, Perplexity, Run
from pytest_npu.core.units import format_size

ReadText = Callable[[Path, int], str]

PROMPT_SOURCES = ("prompt", "prompt_file", "prompts")


def _within_limit(text: Text) -> str:
    if len(sendable(text).encode()) > limits.PROMPT_BYTES:
        raise ValueError(f"is larger than the limit of {format_size(limits.PROMPT_BYTES)}")
    return str(text)


def _prompt(text: Text) -> str:
    if not text.strip():
        raise ValueError("is empty")
    return _within_limit(text)


Prompt = Annotated[str, scalar(_prompt)]


class _ModelKeys(Section):
    context: Count | None = None
    """The context length in tokens. Default: the model's."""
    args: Many[String] = ()
    """More arguments for the runner's program."""


class Sampling(_ModelKeys):
    system: Annotated[str, scalar(_within_limit)] | None = None
    """A system prompt."""
    max_tokens: Count = Generate.max_tokens
    raw: Flag = Generate.raw
    """Apply no chat template."""
    temperature: Annotated[float, numeric(quantities.number, least=0)] = Generate.temperature
    """0 is greedy."""
    seed: Whole = Generate.seed


class GenerateEntry(Sampling):
    """Generate a reply, and judge it."""

    shorthand: ClassVar[str | None] = "prompt"

    prompt: Prompt | None = None
    prompt_file: TypedPath | None = None
    """A file that holds the prompt."""
    prompts: TypedPath | None = None
    """A JSONL file: on each line a `prompt` and its own `expect`."""

    def check(self) -> None:
        sources = [key for key in PROMPT_SOURCES if getattr(self, key)]
        if len(sources) > 1:
            raise self.at(sources[1]).error(f"give either `{sources[0]}` or `{sources[1]}`")


class BenchEntry(_ModelKeys):
    """Measure speed and memory. Each repeat is a process of its own."""

    prompt_tokens: Count = Bench.prompt_tokens
    max_tokens: Count = Bench.max_tokens
    warmup: Whole = Bench.warmup
    """Repeats that are not counted."""
    repeats: Count = Bench.repeats


class PerplexityEntry(_ModelKeys):
    """Score a text."""

    text: TypedPath | None = None
    """The file that holds the text."""


class RunEntry(Section):
    """Run any program of a runner, once a target, with no model."""

    runner: Name
    argv: Some[String]
    env: Env = Field(default_factory=dict)

    def request(self) -> Run:
        return Run(str(self.runner), self.argv, tuple(expand_env(self.env).items()))


MODEL_CHECKS: dict[str, type[Section]] = {
    "generate": GenerateEntry,
    "bench": BenchEntry,
    "perplexity": PerplexityEntry,
}


def read_named(typed: Text, limit: int, read: ReadText = read_text) -> str:
    """An error names the line that names the file, too."""
    path = host_path(typed)
    try:
        return read(path, limit)
    except ConfigError as error:
        raise typed.place.error(f"{error.where} {error.message}") from None


def model_request(
    check: str, keys: Mapping[str, Any], place: Place, read: ReadText = read_text
) -> ModelRequest:
    """`keys` are those given in the check's entry, or in several laid over one another."""
    rest = {key: value for key, value in keys.items() if value is not None}
    if check == "bench":
        return Bench(**rest)
    if check == "perplexity":
        if "text" not in rest:
            raise place.error("`perplexity` needs `text`, the file to score")
        return Perplexity(read_named(rest.pop("text"), limits.TEXT_BYTES, read), **rest)
    if "prompt_file" in rest:
        rest["prompt"] = read_named(rest.pop("prompt_file"), limits.PROMPT_BYTES, read)
    if "prompt" not in rest:
        raise place.error("`generate` needs `prompt`, `prompt_file` or `prompts`")
    return Generate(**rest)


def parse_request(check: str, arguments: Mapping[str, Any], base: Path) -> ModelRequest:
    """From the YAML keys as Python arguments; relative paths start at the folder `base`."""
    place = Place("", base)
    given = {key: value for key, value in arguments.items() if value is not None}
    keys = validate(from_python(given, place), MODEL_CHECKS[check]).given()
    if keys.get("prompts"):
        raise place.error("`prompts` is for suites; in Python, loop or parametrize the test")
    return model_request(check, keys, place)
