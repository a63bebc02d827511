"""Holds one result against the baseline and, where there is one, the old build."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_npu.core.figures import MEMORY, Figures, known
from pytest_npu.results import rules
from pytest_npu.results.baseline import Baseline, Reference
from pytest_npu.results.files import Files, differing, on_any_device
from pytest_npu.results.record import CaseResult, Change, Comparison
from pytest_npu.results.wording import comparison_text, some_of

describe = comparison_text

More = Callable[[], Sequence[Figures]]  # runs the repeats again; the unthrottled ones come back


@dataclass(frozen=True)
class Control:
    """The old build, on the device that the result came from."""

    runner_files: Files
    model_files: Files
    pairs: Callable[[int], Sequence[tuple[Figures, Figures]]]  # runs so many (old, new) pairs


def compare(
    result: CaseResult,
    baseline: Baseline | None,
    tolerance: Mapping[str, float],
    *,
    more: More | None = None,
    control: Control | None = None,
) -> Comparison:
    """The case must not pass if the comparison `fails`."""
    gated = rules.gated(result, tolerance)
    measured = [figure for figure in gated if figure in known(**result.figures)]
    reference = baseline.reference(result) if baseline else None
    if reference:
        comparison = _against(reference, result, tolerance, more, control)
        borrowed = tuple(_other_units(reference, result))
        return replace(
            comparison,
            notes=comparison.notes + borrowed,
            other_unit=bool(borrowed),
            baseline_text=reference.text,
            baseline_digest=reference.digest,
            changed=tuple(_changed(reference, result)),
        )
    speeds = [figure for figure in measured if figure in rules.SPEED]
    paired = _conclude(_confirm(speeds, control, tolerance) if control else {})
    if paired.fails or (paired.changes and baseline is None):
        return paired
    backends = baseline.backends(result.key) if baseline else set()
    if result.backend in backends:
        why = "its prompt, lengths, text or settings are not those of the baseline"
    elif backends:
        why = f"it ran on the {result.backend}, and the baseline on the {min(backends)}"
    elif measured:
        return replace(paired, status="no-baseline", notes=("no accepted figures for this case",))
    else:
        return Comparison("ok", notes=("it has no figure to compare",))
    return replace(paired, status="not-comparable", notes=(why,))


def _conclude(verdicts: Mapping[str, Change | str]) -> Comparison:
    """`verdicts` holds, for each figure, its change or why it could not be judged."""
    changes = tuple(verdict for verdict in verdicts.values() if isinstance(verdict, Change))
    unjudged = {figure: why for figure, why in verdicts.items() if isinstance(why, str)}
    regressed = any(change.regressed for change in changes)
    return Comparison(
        "regression" if regressed else "inconclusive" if unjudged else "ok",
        changes,
        notes=tuple(dict.fromkeys(unjudged.values())),
        unjudged=tuple(unjudged),
    )


def _against(
    reference: Reference,
    result: CaseResult,
    tolerance: Mapping[str, float],
    more: More | None,
    control: Control | None,
) -> Comparison:
    old, new = reference.figures, known(**result.figures)
    verdicts: dict[str, Change | str] = {}
    speeds = {}
    for figure in rules.gated(result, tolerance):
        if figure not in old:
            continue
        if figure not in new:
            verdicts[figure] = f"the baseline has {figure}, and this run lacks it"
        elif figure in rules.SPEED and result.throttled and not result.samples.get(figure):
            verdicts[figure] = "every repeat ended throttled, so its speed says nothing"
        elif figure in rules.SPEED:
            speeds[figure] = list(result.samples.get(figure) or [new[figure]])
        elif old[figure] > 0:
            verdicts[figure] = rules.by_tolerance(
                figure, old[figure], new[figure], tolerance.get(figure)
            )
        elif figure in MEMORY and new[figure] >= rules.MEMORY_FLOOR_MB:
            verdicts[figure] = f"{figure} was 0 in the baseline, and is now {new[figure]:.0f}"
    if control is None:
        verdicts |= _rule_d(old, speeds, tolerance, more)
    elif refusal := _refusal(reference, control):
        verdicts |= dict.fromkeys(speeds, refusal)
    else:
        verdicts |= _rule_f(old, speeds, tolerance, control)
    return _conclude(verdicts)


def _rule_d(
    old: Figures,
    speeds: Mapping[str, list[float]],
    tolerance: Mapping[str, float],
    more: More | None,
) -> dict[str, Change]:
    def judge(figure: str, extra: Sequence[Figures] = ()) -> Change:
        values = speeds[figure] + rules.values_of(figure, extra)
        return rules.by_rule_d(figure, old[figure], values, tolerance.get(figure))

    changes = {figure: judge(figure) for figure in speeds}
    doubtful = [figure for figure, change in changes.items() if rules.in_doubt(change)]
    extra = more() if more and doubtful else ()
    return changes | {figure: judge(figure, extra) for figure in doubtful}


def _rule_f(
    old: Figures,
    speeds: Mapping[str, list[float]],
    tolerance: Mapping[str, float],
    control: Control,
) -> dict[str, Change | str]:
    screened = {
        figure: rules.screen(figure, old[figure], values, tolerance.get(figure))
        for figure, values in speeds.items()
    }
    suspects = [figure for figure, change in screened.items() if change.regressed]
    return {**screened, **_confirm(suspects, control, tolerance)}


def _confirm(
    figures: Sequence[str], control: Control, tolerance: Mapping[str, float]
) -> dict[str, Change | str]:
    pairs = list(control.pairs(rules.PAIRS)) if figures else []
    # Throttled pairs do not come back. They are made up for once, before any is looked at.
    if figures and len(pairs) < rules.PAIRS:
        pairs += control.pairs(rules.PAIRS - len(pairs))
    return {
        figure: rules.by_pairs(figure, pairs, tolerance.get(figure))
        or f"fewer than {rules.PAIRS} unthrottled old and new pairs gave {figure}"
        for figure in figures
    }


def _refusal(reference: Reference, control: Control) -> str | None:
    """A control that is itself the slow build would clear every suspect."""
    other = [
        *differing(on_any_device(reference.runner_files), on_any_device(control.runner_files)),
        *differing(on_any_device(reference.model_files), on_any_device(control.model_files)),
    ]
    if not other:
        return None
    latest = reference.latest
    return (
        f"the control is refused: its files ({some_of(other)}) are not those that the baseline "
        f"was last taken from (build {latest.build_id or 'unnamed'}, run {latest.run})"
    )


def _other_units(reference: Reference, result: CaseResult) -> Iterator[str]:
    if others := sorted({str(run.device) for run in reference.runs if run.device != result.device}):
        yield (
            f"{result.device} has no accepted figures, "
            f"so those of another unit were used: {some_of(others)}"
        )


def _changed(reference: Reference, result: CaseResult) -> Iterator[str]:
    for what, old, new in (
        ("runner", reference.runner_files, result.runner_files),
        ("model", reference.model_files, result.model_files),
    ):
        if names := differing(on_any_device(old), on_any_device(new)):
            yield f"{what} ({some_of(names)})"
    last = reference.runs[-1]
    for what, was, now in (
        ("SDK", last.sdk, result.sdk),
        ("OS build", last.os_build, result.os_build),
    ):
        if was != now:
            yield f"{what} ({was or 'unknown'} -> {now or 'unknown'})"
