"""Tokens drawn at random. No one sign proves it, so signs are added up along the text.

A clue's weight is roughly the log of how much likelier it is in salad than in good text. A stretch
whose clues add up is a suspect, wherever it starts: a good opening does not excuse what follows.
"""

import re
from collections.abc import Iterable, Iterator

from pytest_npu.checks.sanity.clues import Clue, punctuation, scripts, shapes, words
from pytest_npu.checks.sanity.excerpt import excerpt
from pytest_npu.checks.sanity.notation import mark_notation

_ENOUGH = 9.0
_FINISHED = re.compile(r"(?:\w\w[.!?。！？।؟][\"”»]?|```)\Z")
_EXCUSED = 0.2  # what is left of a clue in a notation, or in what the prompt asked for

_ASKS_FOR_WORDS = re.compile(
    r"(?i)\b(random (\w+ )?(words|nouns|verbs|adjectives)|keywords|passphrase|nonsense"
    r"|by spaces|(no|without) punctuation)\b"
)
_ASKS_FOR_SCRIPTS = re.compile(r"(?i)(?<!programming )\b(languages|alphabets)\b|种语言")
_ASKS_FOR_SYMBOLS = re.compile(
    r"(?i)\b(draw|ascii|emoticons?|kaomoji|regex\w*|regular expression|brainf\w+"
    r"|passwords?|symbols|punctuation|special characters|morse|letters|spell)\b"
)
_SOURCES = (
    (words.clues, _ASKS_FOR_WORDS),
    (scripts.clues, _ASKS_FOR_SCRIPTS),
    (punctuation.clues, _ASKS_FOR_SYMBOLS),
    (shapes.clues, _ASKS_FOR_SYMBOLS),
)


def find_salad(text: str, prompt: str) -> str | None:
    text = text.strip()
    clues: list[Clue] = []
    for find, asked in _SOURCES:
        found = find(text)
        clues += _excused(found) if asked.search(prompt) else found
    for start, end, weight in _suspects(_in_context(text, sorted(clues))):
        if weight >= _needed(text, start, end):
            return f"token salad: {excerpt(text, start)}"
    debris = punctuation.find_debris(text)
    if debris is not None and not _ASKS_FOR_SYMBOLS.search(prompt):
        return f"a litter of letters and marks: {excerpt(text, debris)}"
    return None


def _excused(clues: Iterable[Clue]) -> list[Clue]:
    return [(place, min(weight, weight * _EXCUSED)) for place, weight in clues]


def _in_context(text: str, clues: Iterable[Clue]) -> Iterator[Clue]:
    """A repeat adds no evidence, and a notation may well be stranger than prose."""
    notation = mark_notation(text)
    seen = set()
    for place, weight in clues:
        if weight <= 0:
            yield place, weight
        elif (sighting := (text[max(0, place - 10) : place + 10], weight)) not in seen:
            seen.add(sighting)
            yield place, weight * (_EXCUSED if notation[place] else 1)


def _suspects(clues: Iterable[Clue]) -> list[tuple[int, int, float]]:
    """The start, end and weight of each stretch whose clues add up."""
    peaks: dict[int, tuple[int, int, float]] = {}
    start, total = 0, 0.0
    for place, weight in clues:
        if total <= 0:
            start, total = place, 0.0
        total += weight
        if total >= _ENOUGH / 2 and total >= peaks.get(start, (0, 0, 0))[2]:
            peaks[start] = (start, place, total)
    return list(peaks.values())


def _needed(text: str, start: int, end: int) -> float:
    """A broken model seldom recovers, and seldom finishes its sentence."""
    if len(text) - end > max(40, end - start):
        return 3 * _ENOUGH
    if _FINISHED.search(text[-5:]):
        return 1.5 * _ENOUGH
    return 0.75 * _ENOUGH if end - start >= 0.6 * len(text) else _ENOUGH
