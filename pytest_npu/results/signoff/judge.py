"""Merges the runs of one build, and holds them against the cases that are required."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

from pytest_npu.core.case import CaseKey
from pytest_npu.core.policy import Policy
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.run import Run, without_result
from pytest_npu.results.signoff import builds
from pytest_npu.results.signoff.cases import JUDGED_LATE, assess
from pytest_npu.results.signoff.required import Required
from pytest_npu.results.signoff.waivers import Waivers
from pytest_npu.results.verdict import Sourced, Verdict, run_gaps, worst_of
from pytest_npu.results.wording import caveats, counted, headline, some_of


def judge(
    runs: Sequence[Run],
    required: Sequence[Required],
    known_gaps: Sequence[str],
    policy: Policy,
    baseline: Baseline | None,
    *,
    today: date,
    build_id: str | None = None,
) -> Verdict:
    """`baseline` is the policy's; None where it names none, or a file that is absent."""
    others = [run for run in runs if build_id not in (None, run.start.build_id)]
    runs = [run for run in runs if build_id in (None, run.start.build_id)]
    waivers = Waivers(policy.waivers, today)
    tried = {
        one.case.key: [
            Sourced(assess(run, one, baseline, waivers, today), run)
            for run in runs
            if one.case.key in run.results
        ]
        for one in required
    }
    cases = [worst_of(found) if found else _missing(key) for key, found in tried.items()]
    gaps = [
        *known_gaps,
        *builds.mixed_ids(runs),
        *builds.mixed_files([one.result for found in tried.values() for one in found]),
        *run_gaps(runs),
    ]
    if policy.baseline and baseline is None:
        gaps.append(f"the required baseline {policy.baseline} is absent")
    notes = [*waivers.unused(), *_reruns(tried), *_not_required(runs, tried), *_caveats(cases)]
    if others:
        ids = dict.fromkeys(run.start.build_id or "unnamed" for run in others)
        said = f"{counted(len(others), 'run')} left out, of {some_of(ids)} and not of {build_id}"
        (notes if runs else gaps).append(said)
    if baseline:
        notes += _own_baseline(cases, baseline)
    return Verdict(runs, cases, gaps, notes, release=True)


def _missing(key: CaseKey) -> Sourced:
    return Sourced(without_result(key, "missing: it is required, and no run has it"), None)


def _reruns(tried: dict[CaseKey, list[Sourced]]) -> Iterator[str]:
    for key, found in tried.items():
        outcomes = {one.result.outcome for one in found}
        if {"failed", "passed"} <= outcomes:
            yield f"{key} also passed, which does not erase its failure"
        elif "passed" in outcomes and "error" in outcomes:
            yield f"{key} left a gap in one run, which another filled"


def _not_required(runs: Sequence[Run], tried: dict[CaseKey, list[Sourced]]) -> Iterator[str]:
    for run in runs:
        for key, result in run.results.items():
            if key not in tried and result.outcome == "failed":
                yield f"{key} failed, but the policy does not require it: {headline(result)}"


def _caveats(cases: Sequence[Sourced]) -> Iterator[str]:
    counts: Counter[str] = Counter()
    for result in (case.result for case in cases if case.result.outcome != "error"):
        counts.update(caveats(result))
        if comparison := result.comparison:
            rules = {change.rule for change in comparison.changes} - {"tolerance"}
            counts.update(f"speed judged by rule {rule}" for rule in rules)
            counts.update(note for note in comparison.notes if note == JUDGED_LATE)
    for caveat, count in counts.items():
        yield f"{counted(count, 'case')}: {caveat}"


def _own_baseline(cases: Sequence[Sourced], baseline: Baseline) -> list[str]:
    count = sum(
        reference.holds(case.run.start.id)
        for case in cases
        if case.run and (reference := baseline.reference(case.result))
    )
    return [f"{counted(count, 'case')}: the baseline holds these very runs"] if count else []
