"""Which runs may become the baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_npu.core.errors import NpuError
from pytest_npu.core.figures import known
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.compare import compare
from pytest_npu.results.record import CaseResult
from pytest_npu.results.run import Run
from pytest_npu.results.wording import change_text, headline, one_line


@dataclass(frozen=True)
class Acceptance:
    added: int
    already_there: int
    still_worse: tuple[str, ...]  # figures that would fail against the baseline as it now is


def _ran(run: Run) -> list[CaseResult]:
    return [case for case in run.results.values() if case.outcome not in ("skipped", "xfailed")]


def _objections(run: Run, allow_regression: bool) -> Iterator[str]:
    yield from run.problems
    for result in _ran(run):
        only_worse = result.checks_passed and result.comparison and result.comparison.fails
        if result.outcome != "passed" and not only_worse:
            yield f"{result.key}: {result.outcome}: {headline(result)}"
        elif result.throttled:
            yield f"{result.key}: the device was throttled"
        elif only_worse and not allow_regression:
            yield f"{result.key}: {headline(result)}; --allow-regression accepts it"
    if not any(known(**result.figures) for result in _ran(run)):
        yield "it is empty: no case passed with a figure"


def accept(
    baseline: Baseline,
    runs: Sequence[Run],
    *,
    allow_regression: bool = False,
    replace: bool = False,
) -> Acceptance:
    """Adds all of the runs or none. `replace` drops their cases' earlier figures."""
    objections = [
        one_line(f"run {run.start.id}: {objection}")
        for run in runs
        for objection in _objections(run, allow_regression)
    ]
    if objections:
        raise NpuError("\n  ".join(["refused, and the baseline is unchanged:", *objections]))
    results = [(run.start, result) for run in runs for result in _ran(run)]
    if replace:
        for _, result in results:
            baseline.forget(result.key)
    added = sum(baseline.add(start, result) for start, result in results)
    latest = {result.key: result for _, result in results}
    still_worse = tuple(
        f"{key}: {change_text(change)}"
        for key, result in latest.items()
        for change in compare(result, baseline, _tolerances(result)).changes
        if change.regressed
    )
    return Acceptance(added, len(results) - added, still_worse)


def _tolerances(result: CaseResult) -> dict[str, float]:
    """The suite is not at hand, but a comparison tells which thresholds it set."""
    changes = result.comparison.changes if result.comparison else ()
    return {change.figure: change.threshold for change in changes if change.regressed}
