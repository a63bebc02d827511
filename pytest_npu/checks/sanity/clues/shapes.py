"""Whether words, capitals, digits and marks follow each other as they do in prose or in code.

Each piece of the text is reduced to its shape. shapes.json counts the pairs of shapes in good text;
`python -m benchmarks.texts.count_shapes` writes it.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise

from pytest_npu.checks.sanity.clues import Clue

_PIECE = re.compile(r"\s*+(?:[^\W\d_]++(?:['’][a-z]++)?|\d++|([!-~])\1*+|[^\s!-~]++)")
_GRAMMAR = {
    word: role
    for role, words in {
        "the": "the an their your its our",
        "of": "of to in for with on by from at",
        "and": "and or but",
        "is": "is are was were",
    }.items()
    for word in words.split()
}
_PLAIN = {"ab", "Ab", "a", *_GRAMMAR.values()}
_PLAIN_PAIRS = {
    (gap + first, f" {second}") for gap in ("", " ", "\n") for first in _PLAIN for second in _PLAIN
}
_SMOOTHING = 30
# By sighting: an odd pair that keeps coming back is a notation, such as a table's or a formula's.
_MOST_WEIGHT = (2.0, 0.3, -0.2)


def shapes(text: str) -> list[tuple[int, str]]:
    return [(piece.start(), _shape(piece[0])) for piece in _PIECE.finditer(text.rstrip())]


@lru_cache(maxsize=10_000)
def _shape(piece: str) -> str:
    word = piece.lstrip()
    gap = "\n" if "\n" in piece else " " if word != piece else ""
    if word.isdecimal():
        return f"{gap}0"
    if word.lower() == word.upper():
        return gap + (word[0] if word.isascii() else "other")
    if word.islower():
        return gap + (_GRAMMAR.get(word) or ("a" if len(word) == 1 else "ab"))
    if word.isupper():
        return gap + ("A" if len(word) == 1 else "AB")
    if word[1:].islower():
        return gap + ("The" if word.lower() in _GRAMMAR else "Ab")
    return f"{gap}aB"


@cache
def _counts() -> tuple[dict[str, dict[str, int]], dict[str, int]]:
    pairs = json.loads((files(__package__) / "shapes.json").read_bytes())["pairs"]
    return pairs, {shape: sum(after.values()) for shape, after in pairs.items()}


@cache
def _weight(first: str, second: str) -> float:
    """Compares drawing `second` at random with how often it follows `first` in good text."""
    pairs, totals = _counts()
    # A vocabulary has more of the rare shapes than running text has, hence the power.
    at_random = (totals.get(second, 0) + 1) ** 0.85 / sum(n**0.85 for n in totals.values())
    followed = pairs.get(first, {}).get(second, 0)
    in_order = (followed + _SMOOTHING * at_random) / (totals.get(first, 0) + _SMOOTHING)
    return max(-0.6, 0.2 + 0.6 * math.log(at_random / in_order))


def clues(text: str) -> Iterator[Clue]:
    seen: Counter[tuple[str, str]] = Counter()
    for (_, first), (place, second) in pairwise(shapes(text)):
        # What word follows what word is for the word statistics to say, and the table has seen too
        # little of emoji, mathematics and the like.
        if (first, second) not in _PLAIN_PAIRS and "other" not in first + second:
            yield place, min(_weight(first, second), _MOST_WEIGHT[min(2, seen[first, second])])
            seen[first, second] += 1
