"""Whether the words are words, and follow each other as in a sentence."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import regex

from pytest_npu.checks.sanity import lexicon
from pytest_npu.checks.sanity.clues import Clue

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"(?V1){_LETTER}++(?:['’\u200c\u200d]{_LETTER}++)*+")
_CASE_PART = regex.compile(r"\p{Lu}++(?!\p{Ll})|\p{Lu}?\p{Ll}++|\p{Lu}")
_CLAUSE_END = regex.compile(
    r"""["”»')\]*]{0,3}[.,;:!?।॥،؛؟۔։።]["”»')*]{0,3}\s|\s[-–—:;!?|।]\s|["”»]?[)\]]"""
)
_NUMBER = regex.compile(r"two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen")
_CODE_BEFORE = frozenset("._/\\@#$%&=<`-+:{0123456789")
_CODE_AFTER = frozenset("_/\\(=`@[+0123456789")
_NEVER_LAST = frozenset(("the", "a", "an", "of", "and", "or", "their", "your"))

_PASSAGE = 30
_COMMON = 8e-4  # the share of English text above which a word is one of its commonest


class _Word(NamedTuple):
    place: int
    text: str
    key: str  # as the word lists have it
    gap: str  # all that stands between the last word and this one
    in_code: bool


def clues(text: str) -> Iterator[Clue]:
    previous = _Word(0, "", "", "", in_code=True)
    unbroken = 0  # how many words have gone by with no punctuation and no common word
    for passage in _passages(text):
        language = _language([word.key for word in passage if not word.in_code])
        for word in passage:
            joined = word.gap in (" ", "  ", "\xa0") and not (previous.in_code or word.in_code)
            unbroken = unbroken + 1 if joined and not _is_common(word, language) else 0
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
                yield word.place, weight
            previous = word


def _passages(text: str) -> Iterator[list[_Word]]:
    """Stretches that are likely to be in one language: a sentence, or a part of a long one."""
    passage: list[_Word] = []
    end = 0
    for found in _WORD.finditer(text):
        gap = text[end : found.start()]
        end = found.end()
        if len(passage) >= _PASSAGE or (
            len(passage) >= 8
            and ("\n" in gap or gap == ". " or _is_latin(found[0]) != _is_latin(passage[-1].text))
        ):
            yield passage
            passage = []
        after = text[end : end + 2]
        in_code = (
            gap[-1:] in _CODE_BEFORE
            or after[:1] in _CODE_AFTER
            or (after[:1] == "." and after[1:].isalpha())
        )
        passage.append(_Word(found.start(), found[0], found[0].casefold(), gap, in_code))
    yield passage


def _language(keys: list[str]) -> str | None:
    english = lexicon.english()
    shares = [english.get(key, 0) for key in keys]
    known = sum(map(bool, shares))
    grammar = sum(share >= _COMMON for share in shares)
    if known >= 0.85 * len(keys) or (known >= 0.7 * len(keys) and grammar >= 0.25 * len(keys)):
        return "en"
    votes = Counter(
        language
        for key, share in zip(keys, shares, strict=True)
        if share < 3e-4 and (len(key) > 1 or not key.isascii())
        for language in _vocabulary(key).common.get(key, ())
    )
    [(best, count)] = votes.most_common(1) or [("", 0)]
    if count >= max(2, 0.12 * len(keys), grammar):
        return best
    long_and_known = sum(len(key) > 3 and key in english for key in keys)
    return "en" if known >= 0.4 * len(keys) and long_and_known >= 0.25 * len(keys) else None


def _vocabulary(key: str) -> lexicon.Vocabulary:
    return lexicon.vocabulary(_is_latin(key))


def _is_latin(word: str) -> bool:
    return word[0] < "\u0370" or "\u1e00" <= word[0] < "\u1f00"


def _is_common(word: _Word, language: str | None) -> bool:
    if language == "en":
        return lexicon.english().get(word.key, 0) >= _COMMON
    return language in _vocabulary(word.key).common.get(word.key, ())


def _break(previous: _Word, word: _Word, language: str | None) -> float:
    """Punctuation speaks for the text where it stands in a likely place."""
    if language == "en" and previous.text in _NEVER_LAST and word.gap[:2] in (". ", ".\n", ", "):
        return 0.0 if previous.in_code or previous.text == "a" else 1.5
    if word.gap == ". " and len(previous.key) > 1 and word.text[0] != word.text[0].title():
        return 0.7
    if _CLAUSE_END.match(word.gap):
        return -1.3 if language == "en" else -2.5
    return -0.5 if "\n" in word.gap else -0.2


def _capital(previous: _Word, word: _Word, language: str | None) -> float:
    if not (previous.text.islower() and word.text.istitle()) or word.text == "I":
        return 0.0
    if _is_common(word, language):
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
    if min(len(first.key), len(second.key)) < 4 or (first.text + second.text[0]).isupper():
        return 0.3
    return 0.5 if unbroken < 6 else 1.1


def _foreign(word: _Word, language: str | None, unbroken: int) -> float:
    """Sentences are held together by their language's few common words, and by punctuation."""
    if _is_common(word, language):
        return -0.4
    if len(word.key) < 4 and word.key.isascii():
        return 0.1
    known = word.key in _vocabulary(word.key).known or word.key in lexicon.english()
    if not known:
        return 0.2 if word.key < "\u0590" else 0.1
    return 0.3 if unbroken < 8 else 0.7


def _fragments(word: _Word, language: str | None) -> float:
    """Pieces of words that were glued together, which an identifier's whole words are not."""
    english = lexicon.english()
    if word.key in english or len(word.key) < 5 or not word.key.isalpha():
        return 0.0
    parts = _CASE_PART.findall(word.text)
    odd = [p for p in parts if len(p) > 4 and not p.isupper() and p.lower() not in english]
    overlong = sum(max(0, len(part) - 13) for part in odd if part.isascii()) / 4
    weight = overlong if language in ("en", None) else 0.0
    if len(parts) > 1:
        weight += 0.2 + 1.5 * (len(odd) + parts.count("The"))
    elif language == "en":
        weight += 0.7
    return min(4.5, weight)
