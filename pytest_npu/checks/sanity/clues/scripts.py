"""Changes of script, and Chinese or Japanese that has neither grammar nor punctuation."""

from collections.abc import Iterator

import regex

from pytest_npu.checks.sanity.clues import Clue

_CJK = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_ALPHABETS = """Latin Cyrillic Greek Arabic Hebrew Hangul Thai Lao Khmer Myanmar Devanagari Bengali
    Gujarati Gurmukhi Oriya Tamil Telugu Kannada Malayalam Sinhala Georgian Armenian Ethiopic"""
_RUN = regex.compile(
    "|".join([f"(?P<CJK>[{_CJK}]+)", *(rf"(?P<{s}>\p{{{s}}}+)" for s in _ALPHABETS.split())])
)
# These take a Latin name into a sentence with no space around it.
_UNSPACED = {"CJK", "Hangul", "Thai", "Lao", "Khmer", "Myanmar"}

_CJK_PUNCTUATION = regex.compile(rf"[，。、；：！？]|(?<=[{_CJK}])[,.;:!?\n]")
_GRAMMAR = set("的是了在不和有我你他这這个個也就都与與为為以之而のはをにがでとてたすま")
_COMMON_CHARSETS = (("gb2312", b"\xd8"), ("big5", b"\xc7"), ("euc_jp", b"\xd0"))


def clues(text: str) -> Iterator[Clue]:
    if text.isascii():
        return
    previous = None
    for run in _RUN.finditer(text):
        if previous and (gap := text[previous.end() : run.start()]) in ("", " "):
            yield run.start(), _change(previous, run, glued=not gap)
        if run.lastgroup == "CJK":
            yield from enumerate(map(_character, run[0]), run.start())
        previous = run
    for mark in _CJK_PUNCTUATION.finditer(text):
        yield mark.start(), -3.0


def _change(first: regex.Match[str], second: regex.Match[str], glued: bool) -> float:
    scripts = {first.lastgroup, second.lastgroup}
    shortest = min(len(first[0]), len(second[0]))
    if len(scripts) == 1:
        return (
            0.8 if scripts == {"CJK"} and shortest <= 2 and len(first[0]) != len(second[0]) else 0.0
        )
    if scripts == {"CJK", "Hangul"}:
        return 0.8
    if "Greek" in scripts and shortest == 1:  # mathematics
        return 0.0
    if "Latin" not in scripts:
        return 3.5 if glued else 2.5
    if glued and not scripts & _UNSPACED and shortest > 1:
        return 2.5
    return 0.2


def _character(character: str) -> float:
    if character in _GRAMMAR:
        return -0.7
    if character < "\u3400":  # kana
        return 0.05
    # The national character sets each put their few thousand common characters first.
    common = any(b"" < character.encode(name, "ignore") < end for name, end in _COMMON_CHARSETS)
    return 0.2 if common else 0.7
