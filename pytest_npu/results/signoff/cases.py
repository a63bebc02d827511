"""What one recorded result means for a release.

It comes back `failed` where it forbids the release, `error` where it leaves a gap, and
`xfailed` where its failure is known or waived.
"""

from dataclasses import replace
from datetime import date

from pytest_npu.core.case import Case
from pytest_npu.core.causes import Cause
from pytest_npu.results.baseline import Baseline
from pytest_npu.results.compare import compare
from pytest_npu.results.record import CaseResult, Comparison, Outcome, Problem
from pytest_npu.results.run import Run
from pytest_npu.results.signoff.required import Required
from pytest_npu.results.signoff.waivers import Waivers
from pytest_npu.results.wording import NOT_COMPARED, change_text, changed_text

JUDGED_LATE = "compared at sign-off, since its run did not use this baseline"


def assess(
    run: Run, required: Required, baseline: Baseline | None, waivers: Waivers, today: date
) -> CaseResult:
    case = required.case
    result = run.results[case.key]
    if result.outcome == "skipped":
        fix = "Run it, or give it an `except` entry in the policy."
        message = f"it is required, and was skipped: {result.reason}"
        return _as("error", result, Problem(Cause.NO_RESULT, message, fix=fix))
    if result.outcome == "xfailed":
        return _known_failure(result, case, today)
    only_worse = result.checks_passed and result.comparison and result.comparison.fails
    if result.outcome != "passed" and not only_worse:
        return result
    result = replace(result, comparison=_comparison(result, run.start.id, case, baseline))
    result = _weigh_regressions(result, waivers)
    gap = (
        required.mismatch(result)
        or _comparison_gap(result.comparison, required=baseline is not None)
        or _ignored(result)
    )
    return _as("error", result, gap) if gap and result.outcome != "failed" else result


def _as(outcome: Outcome, result: CaseResult, problem: Problem) -> CaseResult:
    return replace(result, outcome=outcome, problem=problem, reason="")


def _known_failure(result: CaseResult, case: Case, today: date) -> CaseResult:
    # A Python test's xfail mark is pytest's to judge.
    if case.request is None or (case.xfail and case.xfail.expires >= today):
        return result
    why = f"expired on {case.xfail.expires}" if case.xfail else "is no longer in the suite"
    problem = result.problem or Problem(Cause.UNKNOWN, result.reason)
    return _as("failed", result, replace(problem, message=f"its xfail {why}: {problem.message}"))


def _comparison(
    result: CaseResult, run_id: str, case: Case, baseline: Baseline | None
) -> Comparison | None:
    """The run's own where it used the policy's figures, since only a run can repeat and pair."""
    recorded = result.comparison
    if baseline is None:
        return recorded
    reference = baseline.reference(result)
    if recorded and reference and recorded.baseline_digest == reference.digest:
        return recorded
    late = compare(result, baseline, case.tolerance)
    if late.changes:
        late = replace(late, notes=(*late.notes, JUDGED_LATE))
    kept = {c.figure: c for c in recorded.changes if c.regressed} if recorded else {}
    if not (recorded and kept) or (reference and reference.holds(run_id)):
        return late
    # A regression that a run found stands, unless that very run has since been accepted.
    changes = {change.figure: change for change in late.changes} | kept
    status = "regression" if reference else late.status
    return replace(late, status=status, changes=(*changes.values(),), changed=recorded.changed)


def _weigh_regressions(result: CaseResult, waivers: Waivers) -> CaseResult:
    comparison = result.comparison
    changes = [change for change in comparison.changes if change.regressed] if comparison else []
    if not (comparison and changes):
        return replace(result, outcome="passed", problem=None)
    weighed = [(change, *waivers.weigh(result.key, change)) for change in changes]
    message = "; ".join(
        f"{change_text(change)}, {said}" if said else change_text(change)
        for change, _, said in weighed
    )
    if all(waived for _, waived, _ in weighed):
        return replace(result, outcome="xfailed", problem=None, reason=message)
    fix = "Fix it, waive it in the policy, or accept it with `baseline accept --allow-regression`."
    problem = Problem(Cause.REGRESSION, f"{message}; {changed_text(comparison)}", fix=fix)
    return _as("failed", result, problem)


def _comparison_gap(comparison: Comparison | None, required: bool) -> Problem | None:
    if comparison is None:
        return None
    why = "; ".join(comparison.notes)
    if comparison.unjudged:
        return Problem(Cause.NO_RESULT, f"{NOT_COMPARED['inconclusive']}: {why}")
    if required and comparison.status in NOT_COMPARED:
        fix = "Accept a good run of this case with `pytest-npu baseline accept`."
        return Problem(Cause.NO_RESULT, f"{NOT_COMPARED[comparison.status]}: {why}", fix=fix)
    return None


def _ignored(result: CaseResult) -> Problem | None:
    errors = [finding for finding in result.findings if finding.severity == "error"]
    if not (result.preflight_ignored and errors):
        return None
    return Problem(
        errors[0].cause,
        f"it ran with --npu-no-preflight in spite of an error: {errors[0].message}",
        fix="Fix it, or give the reason why it is harmless under the model's `waive:`.",
    )
