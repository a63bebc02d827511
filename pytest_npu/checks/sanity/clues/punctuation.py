"""Brackets that do not match and marks that do not go together, in prose or in code."""

import re
from collections.abc import Iterator

from pytest_npu.checks.sanity.clues import Clue

_OPENER_OF = {")": "(", "]": "[", "}": "{"}
# An escaped or quoted bracket, the end of "a)" and a smile are no brackets.
_BRACKET = re.compile(
    r"""\\.|(["'`])[()\[\]{}]\1|(?m:^)[ \t]{0,8}\w{1,2}\)|\s[:;]-?[()]|(?P<bracket>[()\[\]{}])"""
)
_MARKS = re.compile(r"[!-/:-@\[-`{-~]{2,}")
_CLASH = re.compile(r"""(?=,[,.;:?!=%^&|>]|[?!][,;]|;[,.:?]|\.[,;?]|[(\[{][,;]|["'][?,.]["'])""")
_STRAY = re.compile(
    r"""(?<=\s)(?:[(,.;?]|["']{1,2})(?=\s)|(?<![^\s])[A-Za-z\d]{1,3}[*_$^&@#-](?=\s)"""
    r"|(?<!\s)[ \n]{0,2}\xa0(?=[\s.])|(?<=\s)'s\b"
)
_GAP = re.compile(r"\n{4,}")
_WORDLESS = re.compile(r"(?<!\S)(?:(?![^\W\d_]{3})\S{1,12}+\s++){15,}+")


def clues(text: str) -> Iterator[Clue]:
    yield from _brackets(text)
    for marks in _MARKS.finditer(text):
        variety = len(set(marks[0]) - set("()[]{}"))
        clashes = len(_CLASH.findall(marks[0]))
        yield marks.start(), 0.5 * max(0, variety - 2) + 0.8 * clashes
    for stray in _STRAY.finditer(text):
        yield stray.start(), 0.8
    for gap in _GAP.finditer(text):
        yield gap.start(), min(4.0, len(gap[0]) - 2)


def find_debris(text: str) -> int | None:
    return next((found.start() for found in _WORDLESS.finditer(text) if _is_debris(found[0])), None)


def _is_debris(stretch: str) -> bool:
    """Lone letters in no order, or among digits and marks, without a formula's operators."""
    pieces = stretch.split()
    letters = [piece for piece in pieces if len(piece) == 1 and piece.isalpha()]
    if len(letters) == len(pieces) >= 20 and "\n" not in stretch.strip():
        return 8 <= len(set(letters)) < 0.7 * len(letters) and letters != sorted(letters)
    mixed = "".join(piece for piece in pieces if len(piece) > 1 and any(map(str.isalnum, piece)))
    return (
        len(letters) >= 0.3 * len(pieces)
        and len(set(letters)) >= 8
        and len({mark for mark in mixed if not mark.isalnum()}) >= 3
        and any(map(str.isdigit, mixed))
        and "=" not in pieces
    )


def _brackets(text: str) -> Iterator[Clue]:
    opened: list[re.Match[str]] = []
    for found in _BRACKET.finditer(text):
        bracket = found["bracket"]
        if bracket in ("(", "[", "{"):
            opened.append(found)
        elif bracket and opened and opened[-1][0] == _OPENER_OF[bracket]:
            opened.pop()
            yield found.start(), -1.2
        elif bracket:
            yield found.start(), 1.3
    # The token limit leaves a few open.
    for found in opened[2:]:
        yield found.start(), 0.7
