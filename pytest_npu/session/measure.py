"""Several processes' figures as one."""

import math
import statistics
from collections.abc import Sequence

from pytest_npu.core.figures import MEMORY, Figures, known
from pytest_npu.results.record import Invocation
from pytest_npu.session.execute import Executed


def samples_of(invocations: Sequence[Invocation]) -> dict[str, tuple[float, ...]]:
    """Only the figures that each of them gave: a median of some would hide the others."""
    names = invocations[0].figures if invocations else ()
    return {
        name: tuple(invocation.figures[name] for invocation in invocations)
        for name in names
        if all(name in invocation.figures for invocation in invocations)
    }


def typical(invocations: Sequence[Invocation]) -> dict[str, float]:
    """Medians, of the unthrottled ones if there are any; for memory, the maximum."""
    cool = [invocation for invocation in invocations if not invocation.throttled]
    figures = {
        name: (statistics.median_low if name.endswith("_tokens") else statistics.median)(values)
        for name, values in samples_of(cool or invocations).items()
    }
    for name in MEMORY:
        if peaks := [one.figures[name] for one in invocations if name in one.figures]:
            figures[name] = max(peaks)
    return figures


def over_parts(parts: Sequence[Executed]) -> Figures:
    """Perplexity is a geometric mean over tokens, so the parts weigh by their tokens."""
    figures = typical([part.invocation for part in parts])
    if len(parts) > 1:
        losses = [math.log(part.invocation.figures["perplexity"]) for part in parts]
        weights = [part.scored_tokens or 1 for part in parts]
        figures |= known(perplexity=math.exp(statistics.fmean(losses, weights)))
    return figures
