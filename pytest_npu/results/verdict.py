"""What some runs come to: the answer, and all that it rests on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pytest_npu.core.case import CaseKey
from pytest_npu.results.record import CaseResult
from pytest_npu.results.run import Run, worst
from pytest_npu.results.wording import NOT_COMPARED, counted


@dataclass(frozen=True)
class Sourced:
    result: CaseResult
    run: Run | None  # None for a required case that no run has


def worst_of(found: Sequence[Sourced]) -> Sourced:
    """A failure stays, whatever ran later. A gap does not, once another run has filled it."""
    answers = [one for one in found if one.result.outcome not in ("error", "skipped")] or found
    chosen = worst(one.result for one in answers)
    return next(one for one in answers if one.result is chosen)


@dataclass(frozen=True)
class Verdict:
    runs: Sequence[Run]
    cases: Sequence[Sourced]
    gaps: Sequence[str] = ()  # those that belong to no one case
    notes: Sequence[str] = ()
    release: bool = False  # held against a policy, rather than taken as they came

    @property
    def results(self) -> list[CaseResult]:
        return [case.result for case in self.cases]

    @property
    def state(self) -> Literal["passed", "failed", "error"]:
        """A failure outranks a gap."""
        outcomes = {result.outcome for result in self.results}
        if "failed" in outcomes:
            return "failed"
        return "error" if self.gaps or "error" in outcomes or outcomes <= {"skipped"} else "passed"

    @property
    def word(self) -> str:
        good, bad = ("GO", "NO-GO") if self.release else ("PASSED", "FAILED")
        return {"passed": good, "failed": bad, "error": "INCOMPLETE"}[self.state]

    @property
    def build_ids(self) -> list[str]:
        starts = (case.run.start for case in self.cases if case.run)
        return list(dict.fromkeys(start.build_id or "unnamed" for start in starts))


def run_gaps(runs: Sequence[Run]) -> list[str]:
    """The problems of runs, except where sound runs have since done all their work."""
    sound = [run for run in runs if not run.problems]
    answered = {
        key
        for run in sound
        for key, result in run.results.items()
        if result.outcome not in ("error", "skipped")
    }
    targets = {key.target for key in answered}
    return [
        f"run {run.start.id}: {problem}"
        for run in runs
        if not (answered and run.results.keys() <= answered and set(run.start.targets) <= targets)
        for problem in run.problems
    ]


def of_runs(runs: Sequence[Run]) -> Verdict:
    """Each case as it stands in the newest build that ran it. Older builds are its history."""
    by_key: dict[CaseKey, list[Sourced]] = defaultdict(list)
    for run in runs:
        for key, result in run.results.items():
            by_key[key].append(Sourced(result, run))
    cases = [
        worst_of([one for one in found if _same_build(one, found[-1])]) for found in by_key.values()
    ]
    builds = {runs[-1].start.build_id, *(case.run.start.build_id for case in cases if case.run)}
    gaps = run_gaps([run for run in runs if run.start.build_id in builds])
    statuses = [case.result.comparison.status for case in cases if case.result.comparison]
    notes = [
        f"{counted(statuses.count(status), 'case')} could not be compared: {label}"
        for status, label in NOT_COMPARED.items()
        if status in statuses
    ]
    return Verdict(runs, cases, gaps, notes)


def _same_build(one: Sourced, other: Sourced) -> bool:
    first, second = (case.run and case.run.start.build_id for case in (one, other))
    if first or second:
        return first == second
    files = [(case.result.runner_files, case.result.model_files) for case in (one, other)]
    return files[0] == files[1]
