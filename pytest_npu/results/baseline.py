"""The file of accepted figures."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pytest_npu.core.case import CaseKey
from pytest_npu.core.errors import ConfigError
from pytest_npu.core.figures import FIGURE_NAMES, known
from pytest_npu.core.units import MIB, format_size
from pytest_npu.results.files import Files, digest
from pytest_npu.results.record import CaseResult, RunStart
from pytest_npu.results.stored import check_format, first_fault, write_whole

FORMAT = 1
KEPT_RUNS = 5
MAX_SIZE = 256 * MIB


class _Stored(BaseModel):
    # The file is rewritten whole, so a key that we ignored would be lost.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Accepted(_Stored):
    """One case's figures from one run."""

    run: str
    started: str
    build_id: str | None
    device: str | None
    os_build: str
    sdk: str
    runner_files: str  # a key of the file's `files`, since many cases share one set
    model_files: str
    figures: dict[str, Annotated[float, Field(strict=True)]]

    @field_validator("figures")
    @classmethod
    def _measured(cls, figures: dict[str, float]) -> dict[str, float]:
        """A misspelt figure, or a rate of 0, would quietly go unjudged."""
        if odd := figures.keys() - (known(**figures).keys() & FIGURE_NAMES):
            raise ValueError(f"no run measures {min(odd)} as {figures[min(odd)]}")
        return figures


class _Entry(_Stored):
    suite: str
    case: str
    target: str
    model: str
    workload: str
    backend: str
    text: str | None  # of the last accepted run
    accepted: list[Accepted] = Field(min_length=1)  # oldest first


class _Document(_Stored):
    format: int
    cases: list[_Entry]
    files: dict[str, dict[str, str]]


@dataclass(frozen=True)
class Reference:
    """What one result is held against."""

    runs: tuple[Accepted, ...]  # the last five: the same device's, if it has any
    latest: Accepted  # of any device
    runner_files: Files  # the latest's
    model_files: Files
    text: str | None

    def values(self, figure: str) -> list[float]:
        return [run.figures[figure] for run in self.runs if figure in run.figures]

    def holds(self, run_id: str) -> bool:
        return any(run.run == run_id for run in self.runs)

    @property
    def figures(self) -> dict[str, float]:
        return known(**{figure: median(self.values(figure)) for figure in self.runs[-1].figures})

    @property
    def digest(self) -> str:
        return digest(self.figures)


def _once_each(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for name, value in pairs:
        if name in mapping:
            raise ConfigError(f"the key {name!r} is repeated")
        mapping[name] = value
    return mapping


@dataclass
class Baseline:
    _cases: dict[CaseKey, dict[tuple[str, str], _Entry]] = field(default_factory=dict)
    _files: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        if path.is_dir():
            raise ConfigError("is a folder; name the baseline's file", str(path))
        if not path.is_file():
            cure = "`pytest-npu baseline accept RUN --to FILE` writes one"
            raise ConfigError(f"no such baseline; {cure}", str(path))
        if path.stat().st_size > MAX_SIZE:
            raise ConfigError(f"a baseline is at most {format_size(MAX_SIZE)}", str(path))
        try:
            return cls._from_fields(json.loads(path.read_bytes(), object_pairs_hook=_once_each))
        except json.JSONDecodeError as error:
            conflict = error.doc.startswith("<<<<<<<", error.pos)
            cause = "a merge conflict is left in it" if conflict else f"not JSON: {error.msg}"
            raise ConfigError(cause, f"{path}:{error.lineno}") from None
        except ValidationError as error:
            raise ConfigError(first_fault(error), str(path)) from None
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"not JSON: {error}", str(path)) from None
        except ConfigError as error:
            raise ConfigError(error.message, str(path)) from None

    @classmethod
    def _from_fields(cls, fields: Any) -> Self:
        check_format(fields.get("format") if isinstance(fields, dict) else None, FORMAT)
        document = _Document.model_validate(fields)
        baseline = cls(_files=document.files)
        for entry in document.cases:
            suite, target = entry.suite.replace("\\", "/"), entry.target.casefold()
            key = CaseKey(suite, entry.case, target, entry.model)
            entries = baseline._cases.setdefault(key, {})
            if entries.setdefault((entry.workload, entry.backend), entry) is not entry:
                raise ConfigError(f"{key} is in it twice")
            for run in entry.accepted:
                if lost := {run.runner_files, run.model_files} - document.files.keys():
                    raise ConfigError(f"{key} names the files {min(lost)!r}, which it lacks")
        return baseline

    def save(self, path: Path) -> None:
        entries = [entry for key in sorted(self._cases) for entry in self._cases[key].values()]
        runs = [run for entry in entries for run in entry.accepted]
        used = {name for run in runs for name in (run.runner_files, run.model_files)}
        files = {name: dict(sorted(self._files[name].items())) for name in sorted(used)}
        document = _Document(format=FORMAT, cases=entries, files=files)
        write_whole(path, json.dumps(document.model_dump(), indent=2, ensure_ascii=False) + "\n")

    def backends(self, key: CaseKey) -> set[str]:
        """Those on which a case has accepted figures, for any workload."""
        return {backend for _, backend in self._cases.get(key, {})}

    def reference(self, result: CaseResult) -> Reference | None:
        entry = self._cases.get(result.key, {}).get((result.workload, result.backend))
        if entry is None:
            return None
        own = [run for run in entry.accepted if run.device == result.device]
        latest = entry.accepted[-1]
        return Reference(
            runs=tuple((own or entry.accepted)[-KEPT_RUNS:]),
            latest=latest,
            runner_files=self._files[latest.runner_files],
            model_files=self._files[latest.model_files],
            text=entry.text,
        )

    def forget(self, key: CaseKey) -> None:
        self._cases.pop(key, None)

    def add(self, start: RunStart, result: CaseResult) -> bool:
        """False if it has this run's figures already."""
        key, figures = result.key, known(**result.figures)
        entries = self._cases.setdefault(key, {})
        entry = entries.get((result.workload, result.backend))
        earlier = entry.accepted if entry else []
        if any(run.run == start.id for run in earlier):
            return False
        accepted = Accepted(
            run=start.id,
            started=start.started,
            build_id=start.build_id,
            device=result.device,
            os_build=result.os_build,
            sdk=result.sdk,
            runner_files=self._keep(result.runner_files),
            model_files=self._keep(result.model_files),
            figures={
                name: float(f"{figures[name]:.6g}") for name in FIGURE_NAMES if name in figures
            },
        )
        own = [run for run in earlier if run.device == result.device]
        outgrown = own[: 1 - KEPT_RUNS]
        entries[result.workload, result.backend] = _Entry(
            suite=key.suite,
            case=key.case,
            target=key.target,
            model=key.model,
            workload=result.workload,
            backend=result.backend,
            text=result.text,
            accepted=[*(run for run in earlier if run not in outgrown), accepted],
        )
        return True

    def _keep(self, files: Files) -> str:
        name = digest(files)
        self._files[name] = dict(files)
        return name
