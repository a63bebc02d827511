"""Writes and reads results.jsonl."""

import json
import re
import secrets
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from pytest_npu.core.errors import ConfigError
from pytest_npu.results.record import Attempt, CaseResult, Plan, RunEnd, RunStart
from pytest_npu.results.run import Run
from pytest_npu.results.stored import check_format, first_fault

FORMAT = 1
FILE_NAME = "results.jsonl"

Line = RunStart | Plan | Attempt | CaseResult | RunEnd
_TYPES: dict[str, type[Line]] = {
    "run": RunStart,
    "plan": Plan,
    "attempt": Attempt,
    "case": CaseResult,
    "end": RunEnd,
}
_TYPE_NAMES = {kind: name for name, kind in _TYPES.items()}
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def encode(line: Line) -> str:
    """One line of pure ASCII. A lone surrogate, which no encoding holds, becomes U+FFFD."""
    head: dict[str, object] = {"type": _TYPE_NAMES[type(line)]}
    if isinstance(line, RunStart):
        head["format"] = FORMAT
    text = json.dumps(head | asdict(line), ensure_ascii=False, default=str)
    return json.dumps(json.loads(_SURROGATE.sub("\ufffd", text)))


def decode(text: str) -> Line:
    return _from_fields(json.loads(text))


@cache
def _adapter(type_name: str) -> TypeAdapter[Line]:
    return TypeAdapter(_TYPES[type_name])


def _from_fields(fields: Any) -> Line:
    if not isinstance(fields, dict) or str(fields.get("type")) not in _TYPES:
        raise ConfigError(f"not a line of results: its type must be one of {', '.join(_TYPES)}")
    if fields["type"] == "run":
        check_format(fields.get("format"), FORMAT)
    try:
        return _adapter(fields["type"]).validate_python(fields)
    except ValidationError as error:
        raise ConfigError(first_fault(error)) from None


class Journal:
    """Each line is flushed as it is written, so a run that is killed keeps what it had."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / FILE_NAME).open("a", encoding="ascii", newline="\n")
        self._lock = threading.Lock()

    def write(self, line: Line) -> None:
        with self._lock:
            self._file.write(encode(line) + "\n")
            self._file.flush()

    def close(self) -> None:
        self._file.close()


def new_run_folder(results: Path) -> Path:
    """Its name sorts by time, and is unique among the hosts whose runs a sign-off merges."""
    folder = results / f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
    folder.mkdir(parents=True)
    return folder


def _lines(path: Path) -> Iterator[Line]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    yield decode(text)
            except (ValueError, RecursionError):
                # Only the last line can be torn; the run then has no end, and reads as cut short.
                if any(rest.strip() for rest in file):
                    raise ConfigError("damaged: not a line of JSON", f"{path}:{number}") from None
            except ConfigError as error:
                raise ConfigError(error.message, f"{path}:{number}") from None


def read_run(folder: Path) -> Run:
    path = folder / FILE_NAME
    lines = list(_lines(path)) or [RunStart(folder.name, "", None, "", ())]
    start, last = lines[0], lines[-1]
    if not isinstance(start, RunStart) or any(isinstance(line, RunStart) for line in lines[1:]):
        raise ConfigError("must hold one line of type `run`, as its first", str(path))
    return Run(
        folder=folder,
        start=start,
        planned=tuple(key for line in lines if isinstance(line, Plan) for key in line.cases),
        attempts=tuple(line for line in lines if isinstance(line, Attempt)),
        recorded=tuple(line for line in lines if isinstance(line, CaseResult)),
        end=last if isinstance(last, RunEnd) else None,
    )


def journals_in(path: Path) -> list[Path]:
    return [path] if path.name == FILE_NAME and path.is_file() else sorted(path.rglob(FILE_NAME))


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """The runs in or below these folders, oldest first. A copy of a run counts once."""
    runs: list[Run] = []
    for path in paths:
        if not (journals := journals_in(path)):
            raise ConfigError(f"no run here: no {FILE_NAME} in or below it", str(path))
        for journal in journals:
            run = read_run(journal.parent)
            if run not in runs:
                runs.append(run)
    return sorted(runs, key=lambda run: (run.start.started, run.start.id))
