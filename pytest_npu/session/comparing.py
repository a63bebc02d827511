"""Runs what a comparison asks for: more repeats, or old and new builds in turn."""

from collections.abc import Sequence
from functools import partial

from pytest_npu.core.causes import Cause
from pytest_npu.core.errors import FarmFault, ProductFault
from pytest_npu.core.figures import Figures
from pytest_npu.core.requests import Bench
from pytest_npu.results.compare import Control, compare, describe
from pytest_npu.session.asking import Asking
from pytest_npu.session.execute import Loaded
from pytest_npu.session.outcome import result_of
from pytest_npu.session.trial import Trial


def compare_with_accepted(trial: Trial) -> None:
    """For a trial whose own checks have passed."""
    context, case, learnt = trial.context, trial.case, trial.learnt
    if not (context.baseline or context.control) or learnt.problem or trial.subject is None:
        return
    asking = Asking(trial, case.timeout, case.allow)
    bench = next((one for one in reversed(learnt.requests) if isinstance(one, Bench)), None)
    with trial.watching():
        comparison = learnt.comparison = compare(
            result_of(trial, "passed"),
            context.baseline,
            case.tolerance,
            more=partial(_more, asking, trial.subject, bench) if bench else None,
            control=_control(asking, trial.subject, bench) if bench else None,
        )
        if comparison.status == "regression":
            fix = "If it is meant, accept it: `pytest-npu baseline accept --allow-regression`."
            raise ProductFault(Cause.REGRESSION, describe(comparison), fix=fix)
        if comparison.fails and any(one.throttled for one in learnt.invocations):
            fix = "Let the device cool between repeats: lower `ready.temp_max_c`."
            raise FarmFault(Cause.DEVICE_NOT_READY, describe(comparison), fix=fix)
        if comparison.fails:
            raise ProductFault(Cause.NO_RESULT, describe(comparison))


def _more(asking: Asking, subject: Loaded, bench: Bench) -> Sequence[Figures]:
    repeats = [asking.repeat(subject, bench, "subject") for _ in range(bench.repeats)]
    return [repeat.figures for repeat in repeats if not repeat.throttled]


def _control(asking: Asking, new: Loaded, bench: Bench) -> Control | None:
    trial, manifest = asking.trial, asking.trial.context.control
    name, target = trial.case.key.model, trial.case.target
    if manifest is None:
        return None
    if name not in manifest.model_names or not manifest.runs_on(name, target):
        trial.learnt.note(f"the control has no {name} for {target.id}, so it was not used")
        return None
    old = trial.load(trial.bundles.as_it_lies(manifest.model(name, target), target), bench)

    def pairs(count: int) -> Sequence[tuple[Figures, Figures]]:
        for _ in range(bench.warmup):
            trial.keep(trial.executor.ask(old, bench, "warm-up", asking.timeout, asking.allow))
        runs = [
            (asking.repeat(old, bench, "control"), asking.repeat(new, bench, "subject"))
            for _ in range(count)
        ]
        return [(a.figures, b.figures) for a, b in runs if not (a.throttled or b.throttled)]

    return Control(old.staged.runner_files, old.staged.model_files, pairs)
