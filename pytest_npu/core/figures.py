"""The figures that we record. One that is unknown or not finite is absent, never 0."""

import math
from collections.abc import Mapping

Figures = Mapping[str, float]

RATES = ("prefill_tps", "decode_tps")
MEMORY = ("peak_rss_mb", "peak_dmabuf_mb")
FIGURE_NAMES = (
    *RATES,
    "ttft_ms",
    "load_ms",
    "prompt_tokens",
    "generated_tokens",
    *MEMORY,
    "npu_weight_share",  # a fraction, 0 to 1
    "perplexity",
    "pass_rate",  # a fraction, 0 to 1
)

# No real run measures these as 0, so a runtime that prints 0 means "not measured".
_POSITIVE = frozenset({*RATES, "ttft_ms", "peak_rss_mb", "perplexity"})


def known(**figures: float | None) -> dict[str, float]:
    """Keep only the figures that are real measurements."""
    return {
        name: value
        for name, value in figures.items()
        if value is not None
        and math.isfinite(value)
        and (value > 0 if name in _POSITIVE else value >= 0)
    }
