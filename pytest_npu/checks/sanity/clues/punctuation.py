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
_WORDLESS = re.compile(r"(?<!\S)(?:(?![^\W\d_]{3})\S{1,12}+\s++){15,}+")


def clues(text: str) -> Iterator[Clue]:
    yield from _brackets(text)
    for marks in _MARKS.finditer(text):
        variety = len(set(marks[0]) - set("()[]{}"))
        clashes = len(_CLASH.findall(marks[0]))
        yield marks.start(), 0.5 * max(0, variety - 2) + 0.8 * clashes
    for stray in _STRAY.finditer(text):
        yield stray.start(), 0.8
    for stretch in _WORDLESS.finditer(text):
        if _is_debris(stretch[0].split()):
            yield from ((place, 0.6) for place in range(*stretch.span(), 2))


def _is_debris(pieces: list[str]) -> bool:
    """Lone letters among digits and marks, without the operators of a formula."""
    letters = [piece for piece in pieces if len(piece) == 1 and piece.isalpha()]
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
