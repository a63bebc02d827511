"""When a figure counts as worse: rules D and F for speed, and a plain tolerance for the rest."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Literal

from pytest_npu.core.figures import MEMORY, RATES, Figures, known
from pytest_npu.results.record import CaseResult, Change
from pytest_npu.results.wording import counted

SPEED = (*RATES, "ttft_ms")
TOLERANCES = {"perplexity": 0.02, **dict.fromkeys(MEMORY, 0.10)}
MEMORY_FLOOR_MB = 8  # a small process's peak wanders by more than a tenth of itself

# A case's own tolerance takes the place of a threshold, and the other lines move with it.
D_THRESHOLD = 0.06
D_DOUBT = (3 / 6, 10 / 6)
F_THRESHOLD = 0.05
F_SCREEN = 4 / 5
PAIRS = 10


def worsening(figure: str, change: float) -> float:
    """Positive where worse, and rounded so that a change of exactly 6% reaches 6%."""
    return round(-change if figure in RATES else change, 9)


def _reaches(figure: str, change: float, line: float) -> bool:
    worse = worsening(figure, change)
    return worse > 0 and worse >= round(line, 9)


def gated(result: CaseResult, tolerance: Mapping[str, float]) -> list[str]:
    """The figures that can fail this case.

    The speed of one cold generation is too noisy for a gate, unless its case asks for one.
    """
    # A Python test has samples, or is throttled, only if it ran a benchmark.
    benched = result.check == "python" and (result.samples or result.throttled)
    repeated = result.check == "bench" or benched
    return list(dict.fromkeys([*(SPEED if repeated else ()), *TOLERANCES, *tolerance]))


def values_of(figure: str, repeats: Sequence[Figures]) -> list[float]:
    return [repeat[figure] for repeat in repeats if figure in known(**repeat)]


def _change(
    figure: str,
    old: float,
    new: float,
    threshold: float,
    rule: Literal["D", "F", "tolerance"],
    basis: str = "",
    *,
    can_fail: bool = True,
) -> Change:
    change = new / old - 1
    regressed = can_fail and _reaches(figure, change, threshold)
    return Change(figure, old, new, change, threshold, regressed, rule, basis)


def by_tolerance(figure: str, old: float, new: float, tolerance: float | None) -> Change:
    if tolerance is not None:
        return _change(figure, old, new, tolerance, "tolerance")
    jitter = figure in MEMORY and new - old < MEMORY_FLOOR_MB
    return _change(figure, old, new, TOLERANCES[figure], "tolerance", can_fail=not jitter)


def by_rule_d(figure: str, old: float, values: Sequence[float], tolerance: float | None) -> Change:
    threshold = D_THRESHOLD if tolerance is None else tolerance
    basis = f"median of {counted(len(values), 'repeat')}"
    return _change(figure, old, median(values), threshold, "D", basis)


def in_doubt(change: Change) -> bool:
    low, high = (share * change.threshold for share in D_DOUBT)
    return _reaches(change.figure, change.change, low) and (
        worsening(change.figure, change.change) <= round(high, 9)
    )


def screen(figure: str, old: float, values: Sequence[float], tolerance: float | None) -> Change:
    """Rule F's first step. What it calls regressed is only a suspect."""
    threshold = F_SCREEN * (F_THRESHOLD if tolerance is None else tolerance)
    return _change(figure, old, median(values), threshold, "F", "screened against the baseline")


def by_pairs(
    figure: str, pairs: Sequence[tuple[Figures, Figures]], tolerance: float | None
) -> Change | None:
    """Rule F's second step; None if too few pairs have the figure on both sides."""
    whole = [pair for pair in pairs if len(values_of(figure, pair)) == 2]
    if len(whole) < PAIRS:
        return None
    old, new = (median(values_of(figure, side)) for side in zip(*whole, strict=True))
    threshold = F_THRESHOLD if tolerance is None else tolerance
    return _change(figure, old, new, threshold, "F", f"{len(whole)} old and new pairs")
