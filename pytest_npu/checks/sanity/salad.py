"""Tokens drawn at random. No one sign proves it, so signs are added up along the text.

A clue's weight is roughly the log of how much likelier it is in salad than in good text. The
stretch with the greatest sum is the suspect, which finds a good opening that decays later too.
"""

import re
from collections.abc import Iterable
from itertools import chain

from pytest_npu.checks.sanity.clues import Clue, punctuation, scripts, words
from pytest_npu.checks.sanity.excerpt import excerpt

_ENOUGH = 9.0

# A prompt can ask for what looks like salad.
_SOURCES = (
    (words.clues, re.compile(r"(?i)random words|keywords|passphrase|separated by spaces")),
    (scripts.clues, re.compile(r"(?i)\b(languages|scripts|alphabets)\b|种语言")),
    (
        punctuation.clues,
        re.compile(
            r"(?i)\b(draw|ascii|emoticons?|kaomoji|regex\w*|regular expression|brainf\w+"
            r"|passwords?|symbols|punctuation|special characters|morse)\b"
        ),
    ),
)


def find_salad(text: str, prompt: str) -> str | None:
    clues = sorted(chain(*(find(text) for find, asked in _SOURCES if not asked.search(prompt))))
    for start, end, weight in _suspects(clues):
        if weight >= _needed(text, start, end):
            return f"token salad: {excerpt(text, start)}"
    return None


def _suspects(clues: Iterable[Clue]) -> list[tuple[int, int, float]]:
    """The start, end and weight of each stretch whose clues add up."""
    peaks: dict[int, tuple[int, int, float]] = {}
    start, total = 0, 0.0
    for place, weight in clues:
        if total <= 0:
            start, total = place, 0.0
        total += weight
        if total >= peaks.get(start, (0, 0, _ENOUGH / 2))[2]:
            peaks[start] = (start, place, total)
    return list(peaks.values())


def _needed(text: str, start: int, end: int) -> float:
    """A broken model seldom recovers, so an odd stretch that good text follows needs more."""
    if end - start >= 0.6 * len(text.strip()):
        return _ENOUGH * 0.75
    return _ENOUGH if len(text) - end <= max(40, end - start) else _ENOUGH * 3
