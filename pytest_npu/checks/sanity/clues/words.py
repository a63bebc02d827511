"""Whether the words are words, and follow each other as in a sentence."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex

from pytest_npu.checks.sanity import lexicon
from pytest_npu.checks.sanity.clues import Clue
from pytest_npu.checks.sanity.language import MANY, identify, is_common

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"(?V1)({_LETTER}++(?:['’\u200c\u200d]{_LETTER}++)*+)")
_CASE_PART = regex.compile(r"\p{Lu}++(?!\p{Ll})|\p{Lu}?\p{Ll}++|\p{Lu}")
_CLAUSE_END = regex.compile(
    r"""["”»')\]*]{0,3}[.,;:!?।॥،؛؟۔։።]["”»')*]{0,3}\s|\s[-–—:;!?|।]\s|["”»]?[)\]]"""
)
_NUMBER = regex.compile(r"two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen")
_STUTTER = regex.compile(r"([a-z]{3,8})\1|([a-z]{2})\2\2")
_SUFFIXES = frozenset(("ing", "ings", "ed", "ers", "ly"))
_CODE_BEFORE = frozenset("._/\\@#$%&=<`-+:{0123456789")
_CODE_AFTER = frozenset("_/\\(=`@[+0123456789")
_NEVER_LAST = frozenset(("the", "a", "an", "of", "and", "or", "their", "your"))
_NEVER_ALONE = _NEVER_LAST - {"a"} | {"is", "you", "it", "to", "as"}

_PASSAGE = 30


@dataclass(slots=True)
class _Word:
    place: int
    text: str
    key: str  # as the word lists have it
    gap: str  # all that stands between the last word and this one
    in_code: bool


def clues(text: str) -> Iterator[Clue]:
    previous = _Word(0, "", "", "", in_code=True)
    unbroken = 0  # how many words have gone by with no punctuation and no common word
    seen: set[tuple[str, str]] = set()
    for passage in _passages(text):
        language = identify([word.key for word in passage if not word.in_code])
        for word in passage:
            joined = word.gap in (" ", "  ", "\xa0") and not (previous.in_code or word.in_code)
            unbroken = unbroken + 1 if joined and not is_common(word.key, language) else 0
            if not joined:
                yield max(0, word.place - 1), _break(previous, word, language)
            if not word.in_code:
                weight = _fragments(word, language)
                if joined:
                    weight += _capital(previous, word, language)
                if language != "en":
                    weight += _foreign(word, language, unbroken)
                elif joined:
                    weight += _english_pair(previous, word, unbroken)
                # Going round the same words is a loop, and no sign of salad.
                yield word.place, min(weight, 0) if (previous.key, word.key) in seen else weight
                seen.add((previous.key, word.key))
            previous = word


def _passages(text: str) -> Iterator[list[_Word]]:
    """Stretches that are likely to be in one language: a sentence, or a part of a long one."""
    passage: list[_Word] = []
    parts = _WORD.split(text)
    place = 0
    for gap, word, after in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        place += len(gap)
        if len(passage) >= _PASSAGE or (
            len(passage) >= 8
            and (
                "\n" in gap
                or gap == ". "
                or lexicon.is_latin(word) != lexicon.is_latin(passage[-1].text)
            )
        ):
            yield passage
            passage = []
        in_code = (
            gap[-1:] in _CODE_BEFORE
            or after[:1] in _CODE_AFTER
            or (after == "." and place + len(word) + 1 < len(text))
        )
        passage.append(_Word(place, word, word.casefold(), gap, in_code))
        place += len(word)
    yield passage


def _break(previous: _Word, word: _Word, language: str | None) -> float:
    """Punctuation speaks for the text where it stands in a likely place."""
    if language == "en" and previous.text in _NEVER_LAST and word.gap[:2] in (". ", ".\n", ", "):
        return 0.0 if previous.in_code or previous.text == "a" or previous.gap == word.gap else 1.5
    if "\n" in word.gap and "\n" in previous.gap and previous.key in _NEVER_ALONE:
        return 1.2
    if word.gap == ". " and len(previous.key) > 1 and word.text[0] != word.text[0].title():
        return 2.0 if len(previous.key) > 4 else 0.5  # A short word may be an abbreviation.
    if _CLAUSE_END.match(word.gap):
        return -1.3 if language == "en" else -2.5
    return -0.5 if "\n" in word.gap else -0.2


def _capital(previous: _Word, word: _Word, language: str | None) -> float:
    if not (previous.text.islower() and word.text.istitle()) or word.text == "I":
        return 0.0
    if is_common(word.key, language):
        return 0.3 if language == "de" else 1.3
    return 0.0 if language == "de" else 0.35


def _english_pair(first: _Word, second: _Word, unbroken: int) -> float:
    if not (first.key.isalpha() and second.key.isalpha()):  # The tables have no apostrophes.
        return -0.4
    if len(first.key) == len(second.key) == 1 or _NUMBER.fullmatch(second.key):
        return 0.0
    affinity = lexicon.affinity(first.key, second.key)
    if affinity is not None:
        return min(1.0 if first.text.isupper() else 2.8, max(-2.3, 0.1 - affinity * 0.9))
    if unbroken < 2:
        return -0.2
    if min(len(first.key), len(second.key)) < 4 or (first.text[0] + second.text[0]).isupper():
        return 0.3
    if unbroken > 4 and _is_headword(first) and _is_headword(second):  # as in a list of animals
        return 0.1
    return 0.6 if unbroken < 6 else 1.4


def _is_headword(word: _Word) -> bool:
    return word.key in lexicon.english() and not word.key.endswith(("s", "ed", "ing", "ly", "est"))


def _foreign(word: _Word, language: str | None, unbroken: int) -> float:
    """Sentences are held together by their language's few common words, and by punctuation."""
    if is_common(word.key, language):
        return -0.4
    if len(word.key) < 4 and word.key.isascii():
        return 0.1
    if language == MANY and unbroken > 1:
        return 0.8
    if not (lexicon.known_in(word.key) or word.key in lexicon.english()):
        return 0.2 if word.key < "\u0590" else 0.1
    return 0.3 if unbroken < 8 else 0.7


def _fragments(word: _Word, language: str | None) -> float:
    """Pieces of words that were glued together, which an identifier's whole words are not."""
    english = lexicon.english()
    if word.text in _SUFFIXES and language in ("en", None):
        return 1.5
    if word.key in english or len(word.key) < 5 or not word.key.isalpha():
        return 0.0
    parts = _CASE_PART.findall(word.text)
    odd = [p for p in parts if len(p) > 4 and not p.isupper() and p.lower() not in english]
    overlong = sum(max(0, len(part) - 13) for part in odd if part.isascii()) / 4
    weight = overlong if language in ("en", MANY, None) else 0.0
    weight += 1.5 * bool(_STUTTER.search(word.key))
    if len(parts) > 1:
        weight += 0.2 + 1.5 * (len(odd) + parts.count("The"))
    elif language == "en":
        weight += 0.7
    return min(4.5, weight)
