"""Whether the words are words, and follow each other as in a sentence."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import regex

from pytest_npu.checks.sanity import lexicon
from pytest_npu.checks.sanity.clues import Clue

_LETTER = r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_WORD = regex.compile(rf"(?V1){_LETTER}++(?:['’\u200c\u200d]{_LETTER}++)*+")
_CASE_PART = regex.compile(r"\p{Lu}++(?!\p{Ll})|\p{Lu}?\p{Ll}++|\p{Lu}")
_CLAUSE_END = regex.compile(r"""["”»')\]*]{0,3}[.,;:!?।॥،؛؟۔։።།]["”»')*]{0,3}\s| [-–—:;!?|] """)
_PASSAGE = 30


@dataclass(frozen=True)
class _Word:
    place: int
    text: str
    key: str  # as the word lists have it
    gap: str  # all that stands between the last word and this one
    in_code: bool


def clues(text: str) -> Iterator[Clue]:
    """The language is told for each line, or each few dozen words of a long one."""
    passage: list[_Word] = []
    end = 0
    for found in _WORD.finditer(text):
        gap = text[end : found.start()]
        end = found.end()
        if len(passage) >= _PASSAGE or ("\n" in gap and len(passage) >= 6):
            yield from _passage_clues(passage)
            passage = []
        in_code = _is_code(gap[-1:], text[end : end + 2])
        passage.append(_Word(found.start(), found[0], found[0].casefold(), gap, in_code))
    yield from _passage_clues(passage)


def _is_code(before: str, after: str) -> bool:
    if before.isdigit() or before in set("._/\\@#$%&=<`-+:{"):
        return True
    return after[:1] in set("_/\\(=`@[+0123456789") or (after[:1] == "." and after[1:].isalpha())


def _passage_clues(passage: list[_Word]) -> Iterator[Clue]:
    prose = [word.key for word in passage if not word.in_code]
    language = _language(prose)
    for previous, word in zip([None, *passage], passage, strict=False):
        follows = previous is not None and word.gap.strip(" ") == "" and len(word.gap) < 3
        if _CLAUSE_END.match(word.gap):
            yield word.place - 1, -1.0 if language == "en" else -2.5
        elif "\n" in word.gap:
            yield word.place - 1, -0.5
        if word.in_code:
            yield word.place, -0.2
            continue
        weight = _fragments(word, language)
        if language != "en":
            weight += _foreign(word, language)
        elif previous and follows and not previous.in_code:
            weight += _english_pair(previous, word)
        if previous and follows and language != "de" and previous.text.islower():
            weight += 0.4 * word.text.istitle()
        yield word.place, weight


def _language(keys: list[str]) -> str | None:
    english = lexicon.english()
    shares = [english.get(key, 0) for key in keys]
    known = sum(map(bool, shares))
    if known >= 0.85 * len(keys):
        return "en"
    votes = Counter(
        language
        for key, share in zip(keys, shares, strict=True)
        if share < 3e-4 and (len(key) > 1 or not key.isascii())
        for language in _vocabulary(key).common.get(key, ())
    )
    [(best, count)] = votes.most_common(1) or [("", 0)]
    if count >= max(2, 0.13 * len(keys), sum(share >= 1e-3 for share in shares)):
        return best
    long_and_known = sum(len(key) > 3 and key in english for key in keys)
    return "en" if known >= 0.4 * len(keys) and long_and_known >= 0.25 * len(keys) else None


def _vocabulary(key: str) -> lexicon.Vocabulary:
    return lexicon.vocabulary(latin=key[0] < "\u0370" or "\u1e00" <= key[0] < "\u1f00")


def _english_pair(first: _Word, second: _Word) -> float:
    if not (first.key.isalpha() and second.key.isalpha()):  # The tables have no apostrophes.
        return -0.3
    if len(first.key) == len(second.key) == 1:
        return 0.0
    return min(2.5, max(-2.5, 0.2 - lexicon.affinity(first.key, second.key)))


def _foreign(word: _Word, language: str | None) -> float:
    """Sentences are held together by their language's few common words, and by punctuation."""
    vocabulary = _vocabulary(word.key)
    if language in vocabulary.common.get(word.key, ()):
        return -0.4
    if len(word.key) < 4:
        return 0.1
    return 0.4 if word.key in vocabulary.known or word.key in lexicon.english() else 0.2


def _fragments(word: _Word, language: str | None) -> float:
    """Pieces of words that were glued together, which an identifier's whole words are not."""
    english = lexicon.english()
    if word.key in english or len(word.key) < 6:
        return 0.0
    parts = _CASE_PART.findall(word.text)
    if len(parts) > 1 and len(word.key) < 60:
        odd = sum(
            len(part) > 4 and not part.isupper() and part.lower() not in english for part in parts
        )
        return min(4.0, 0.3 + 1.5 * odd)
    return 0.7 if language == "en" and word.key.isalpha() and len(word.key) < 40 else 0.0
