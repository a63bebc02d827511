"""Rewrites the table of shapes that `check_text` uses, from good text that is not held out.

Usage: python -m benchmarks.texts.count_shapes
"""

import json
import random
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from benchmarks.texts import good
from pytest_npu.checks.sanity.clues import shapes


def _texts() -> list[str]:
    rng = random.Random(0)
    return [
        *good.excerpts(good.programs(held_out=False), rng, 12_000),
        *good.excerpts(good.documents(held_out=False), rng, 2_000),
        *(
            good.paragraph(lines, rng)
            for lines in good.sentences(held_out=False).values()
            for _ in range(40)
        ),
    ]


if __name__ == "__main__":
    pairs: dict[str, Counter[str]] = defaultdict(Counter)
    for text in _texts():
        # Once a text, so that a long table does not outvote the prose.
        for first, second in set(pairwise(shape for _, shape in shapes.shapes(text))):
            pairs[first][second] += 1
    rows = ",\n".join(
        f"{json.dumps(first)}: {json.dumps(after, sort_keys=True, separators=(',', ':'))}"
        for first, after in sorted(pairs.items())
    )
    table = Path(shapes.__file__).with_suffix(".json")
    table.write_text(f'{{"format": 1, "pairs": {{\n{rows}\n}}}}\n', encoding="ascii")
