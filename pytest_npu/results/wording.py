"""How figures, comparisons and other people's text are put, in every view."""

import re
from collections import Counter
from collections.abc import Iterable

from pytest_npu.results.record import CaseResult, Change, Comparison
from pytest_npu.results.run import WORST_FIRST

LABELS = {
    "prefill_tps": "prefill tok/s",
    "decode_tps": "decode tok/s",
    "ttft_ms": "first token ms",
    "load_ms": "load ms",
    "prompt_tokens": "prompt tokens",
    "generated_tokens": "generated tokens",
    "peak_rss_mb": "peak RSS MiB",
    "peak_dmabuf_mb": "peak DMA-BUF MiB",
    "npu_weight_share": "weights on NPU",
    "perplexity": "perplexity",
    "pass_rate": "pass rate",
}

OUTCOMES = {
    "passed": "passed",
    "failed": "failed",
    "error": "not judged",
    "xfailed": "known failure",
    "skipped": "skipped",
}

NOT_COMPARED = {
    "inconclusive": "comparison inconclusive",
    "not-comparable": "not comparable",
    "no-baseline": "no baseline",
}

# What XML cannot hold or a terminal would obey, and the marks that reorder a line.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Control characters are shown as their escapes, rather than dropped or obeyed."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Iterable[str], limit: int = 3) -> str:
    listed = list(names)
    rest = f" and {len(listed) - limit:,} more" if len(listed) > limit else ""
    return ", ".join(listed[:limit]) + rest


def tally(results: Iterable[CaseResult]) -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(
        counted(counts[outcome], OUTCOMES[outcome])
        if outcome == "xfailed"
        else f"{counts[outcome]:,} {OUTCOMES[outcome]}"
        for outcome in WORST_FIRST
        if counts[outcome]
    )


def figure_text(figure: str, value: float) -> str:
    if figure in ("npu_weight_share", "pass_rate"):
        return percent(value)
    if figure.endswith("_tokens") or value >= 1000:
        return f"{value:.0f}"
    return f"{value:.4g}"


def percent(fraction: float) -> str:
    return f"{round(fraction * 100, 1):g}%"


def change_text(change: Change) -> str:
    old, new = (figure_text(change.figure, value) for value in (change.old, change.new))
    rule = "" if change.rule == "tolerance" else f", rule {change.rule}"
    basis = f": {change.basis}" if change.basis else ""
    return (
        f"{change.figure} {old} -> {new} "
        f"({change.change:+.1%}; threshold {percent(change.threshold)}{rule}{basis})"
    )


def changed_text(comparison: Comparison) -> str:
    if comparison.changed:
        return f"changed since the baseline: {', '.join(comparison.changed)}"
    if comparison.baseline_digest:
        return "runner, model, SDK and OS build are as in the baseline"
    return "against the control, with no baseline"


def comparison_text(comparison: Comparison) -> str:
    """The first line says what came of it."""
    regressions = [change_text(change) for change in comparison.changes if change.regressed]
    if regressions:
        lines = ["; ".join(regressions), *comparison.notes]
    elif comparison.status in NOT_COMPARED:
        lines = [f"{NOT_COMPARED[comparison.status]}: {'; '.join(comparison.notes)}"]
    else:
        lines = ["no regression", *map(change_text, comparison.changes), *comparison.notes]
    if regressions or comparison.changed:
        lines.append(changed_text(comparison))
    return "\n".join(lines)


def headline(result: CaseResult) -> str:
    """Why a case did not pass, in one line that is never empty."""
    problem = result.problem
    first = problem.message.strip().partition("\n")[0] if problem else ""
    what = f"{problem.cause}: {first}".removesuffix(": ") if problem else ""
    if result.outcome == "xfailed":
        return f"known failure: {result.reason}" + (f" ({what})" if what else "")
    return what or result.reason.strip() or result.outcome


def caveats(result: CaseResult) -> list[str]:
    """What a reader should know before trusting a result, each in a word or two."""
    status = result.comparison.status if result.comparison else ""
    found = {
        NOT_COMPARED.get(status, ""): status in NOT_COMPARED,
        "throttled": result.throttled,
        "preflight ignored": result.preflight_ignored,
        "NPU inferred": result.npu_evidence == "inferred",
        "retried": result.attempts > 1,
        "another unit's baseline": bool(result.comparison and result.comparison.other_unit),
    }
    return [caveat for caveat, holds in found.items() if holds]
