"""From what a trial learnt to the line that records its case."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, is_dataclass, replace
from datetime import date

from pytest_npu.artifacts.build_command import BuildOutcome
from pytest_npu.core.case import PromptLine, PromptSet, XFail
from pytest_npu.core.causes import Cause
from pytest_npu.core.requests import Bench, Run
from pytest_npu.core.units import MIB
from pytest_npu.results.record import BuildResult, CaseResult, Outcome, Problem
from pytest_npu.session.judge import problem_of
from pytest_npu.session.trial import Trial


def workload_of(requests: Sequence[object]) -> str:
    """Baselines store this, so equal requests must give the same digest in every release."""
    return hashlib.sha256(json.dumps(requests, default=_plain).encode()).hexdigest()[:16]


def _plain(value: object) -> object:
    if isinstance(value, Run):
        return value.argv  # its `env` may hold a secret
    if isinstance(value, PromptSet):
        return value.lines
    if isinstance(value, PromptLine):
        return [
            value.request,
            value.expect.contains,
            value.expect.not_contains,
            value.expect.matches,
        ]
    assert is_dataclass(value)
    assert not isinstance(value, type)
    fields = asdict(value)
    if isinstance(value, Bench):  # more repeats measure the same thing
        del fields["warmup"], fields["repeats"]
    # Empty fields are left out, so that a field added later changes no digest.
    return {name: field for name, field in sorted(fields.items()) if field}


def result_of(trial: Trial, outcome: Outcome) -> CaseResult:
    case, learnt = trial.case, trial.learnt
    problem = problem_of(trial.fault) if trial.fault else learnt.problem
    compared = learnt.comparison is not None and learnt.comparison.fails
    result = CaseResult(
        key=case.key,
        nodeid=str(case.key),
        outcome=outcome,
        checks_passed=outcome == "passed" or (outcome == "failed" and compared),
        soc=case.target.part,
        os=case.target.os,
        check=case.request.check if case.request else "python",
        allowed=tuple(sorted(case.allow | learnt.allowed)),
        pushed_bytes=learnt.pushed_bytes,
        problem=problem,
        findings=tuple(learnt.findings),
        preflight_ignored=not trial.context.switches.preflight,
        build=_build_result(trial, learnt.build),
        axes=dict(case.axes),
        overrides=case.overrides,
        notes=tuple(learnt.notes),
    )
    result = _with_device(_with_model(result, trial), trial)
    # What was measured on a device that failed, or under a lost lease, is discarded.
    return result if trial.fault else _with_measurements(result, trial)


def _with_model(result: CaseResult, trial: Trial) -> CaseResult:
    if trial.subject is None:
        name, target = trial.case.key.model, trial.case.target
        kind = trial.context.manifest.outlines(name, target)[0].kind if name else ""
        return replace(result, runtime=kind)
    bundle, staged = trial.subject.bundle, trial.subject.staged
    context = bundle.model.context if bundle.model else None
    return replace(
        result,
        runtime=bundle.runner.kind,
        backend=bundle.model.backend if bundle.model else "",
        workload=workload_of([*trial.learnt.requests, context]),
        sdk=bundle.qnn_version or "",
        runner_files=staged.runner_files,
        model_files=staged.model_files,
    )


def _with_device(result: CaseResult, trial: Trial) -> CaseResult:
    if trial.lease is None or (facts := trial.device.facts) is None:
        return result
    driver = f", NPU driver {facts.npu_driver}" if facts.npu_driver else ""
    return replace(
        result, device=trial.device.name, product=facts.product, os_build=facts.os_build + driver
    )


def _with_measurements(result: CaseResult, trial: Trial) -> CaseResult:
    learnt = trial.learnt
    own = [one for one in learnt.invocations if one.role == "subject"]
    of_model = [one for one in own if one.model]
    kinds = [one.sanity for one in own if one.sanity]
    proofs = {one.npu_evidence for one in of_model}
    return replace(
        result,
        figures=learnt.figures or (own[-1].figures if own else {}),
        samples=learnt.samples,
        throttled=any(one.throttled for one in own),
        text=next((one.text for one in reversed(own) if one.check != "bench"), None),
        reference_text=learnt.reference_text,
        sanity=next((kind for kind in reversed(kinds) if kind != "ok"), "ok" if kinds else None),
        npu_evidence=None if None in proofs else min(filter(None, proofs), default=None),
        comparison=learnt.comparison,
    )


def _build_result(trial: Trial, build: BuildOutcome | None) -> BuildResult | None:
    if build is None or build.log is None:
        return None
    log = build.log.relative_to(trial.context.folder).as_posix()
    return BuildResult(build.seconds, build.peak_bytes / MIB or None, log)


def under_xfail(result: CaseResult, xfail: XFail | None, today: date) -> CaseResult:
    """An xfail covers one cause until one day, and never a farm fault."""
    if xfail is None or result.outcome not in ("passed", "failed"):
        return result
    problem = result.problem
    if problem is None:
        message = f"expected to fail as {xfail.cause} ({xfail.reason}), but it passed"
        problem = Problem(Cause.EXPECTATION, f"{message}: remove this xfail")
    elif problem.cause is not xfail.cause:
        problem = replace(problem, message=f"{problem.message} (its xfail is for {xfail.cause})")
    elif today > xfail.expires:
        message = f"{problem.message} (its xfail expired on {xfail.expires}: {xfail.reason})"
        problem = replace(problem, message=message)
    else:
        return replace(result, outcome="xfailed", checks_passed=False, reason=xfail.reason)
    return replace(result, outcome="failed", checks_passed=False, problem=problem)
