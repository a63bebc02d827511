"""One run as it was recorded, and the one result that counts for each of its cases."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pytest_npu.core.case import CaseKey
from pytest_npu.core.causes import Cause
from pytest_npu.results.record import Attempt, CaseResult, Outcome, Problem, RunEnd, RunStart

WORST_FIRST: tuple[Outcome, ...] = ("failed", "error", "xfailed", "skipped", "passed")


def worst(results: Iterable[CaseResult]) -> CaseResult:
    """Among equals the last; a wrong answer is worse than a slow one."""
    return min(
        reversed(list(results)),
        key=lambda result: (WORST_FIRST.index(result.outcome), result.checks_passed),
    )


def without_result(key: CaseKey, why: str) -> CaseResult:
    """What stands in for a case that should have run, so that no view leaves it out."""
    problem = Problem(Cause.NO_RESULT, why)
    return CaseResult(key, str(key), "error", False, soc="", os="", problem=problem, attempts=0)


@dataclass(frozen=True)
class Run:
    folder: Path = field(compare=False)
    start: RunStart
    planned: tuple[CaseKey, ...]
    attempts: tuple[Attempt, ...]
    recorded: tuple[CaseResult, ...]  # a case whose worker crashed may be here twice
    end: RunEnd | None  # None if it was cut short

    @cached_property
    def results(self) -> dict[CaseKey, CaseResult]:
        """One for each case that was planned or recorded, in the order of the plan."""
        by_key: dict[CaseKey, list[CaseResult]] = {key: [] for key in self.planned}
        for result in self.recorded:
            by_key.setdefault(result.key, []).append(result)
        why = "planned, but " + ("left no result" if self.end else "the run was cut short")
        return {
            key: worst(found) if found else without_result(key, why)
            for key, found in by_key.items()
        }

    @cached_property
    def attempts_by_case(self) -> dict[CaseKey, list[Attempt]]:
        by_key = defaultdict(list)
        for attempt in self.attempts:
            by_key[attempt.key].append(attempt)
        return dict(by_key)

    @cached_property
    def problems(self) -> tuple[str, ...]:
        """Why the run is not green, beyond what its cases say."""
        if self.end is None:
            return ("the run was cut short",)
        if self.end.problems:
            return self.end.problems
        outcomes = {result.outcome for result in self.results.values()}
        if self.end.exit_status > 1:  # interrupted, or pytest itself failed
            return (f"the run was cut short: pytest ended with status {self.end.exit_status}",)
        if outcomes <= {"skipped"}:
            return ("no case ran",)
        if self.end.exit_status and not outcomes & {"failed", "error"}:
            return (f"pytest ended with status {self.end.exit_status}, though no case failed",)
        return ()
