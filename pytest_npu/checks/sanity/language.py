"""Which language a few dozen words are in."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from pytest_npu.checks.sanity import lexicon

MANY = "many"  # real words, but no one language has most of them
_COMMON = 8e-4  # the share of English text above which a word is one of its commonest


def identify(words: list[str]) -> str | None:
    """A language code, MANY, or None for a language that the word lists lack."""
    english = lexicon.english()
    shares = [english.get(word, 0) for word in words]
    known = sum(map(bool, shares))
    grammar = sum(share >= _COMMON for share in shares)
    if known >= 0.85 * len(words) or (known >= 0.7 * len(words) and grammar >= 0.25 * len(words)):
        return "en"

    language, votes = _winner(
        lexicon.common_in(word)
        for word, share in zip(words, shares, strict=True)
        if share < 3e-4 and (len(word) > 1 or not word.isascii())
    )
    if votes >= max(2, 0.12 * len(words), grammar):
        return language
    long = [word for word in words if len(word) > 3]
    if known >= 0.4 * len(words) and sum(word in english for word in long) >= 0.25 * len(words):
        return "en"

    homes = [languages for word in long if len(word) > 4 and (languages := lexicon.known_in(word))]
    is_mixed = len(homes) >= max(4, 0.25 * len(words)) and _winner(homes)[1] <= 0.55 * len(homes)
    return MANY if is_mixed else None


@lru_cache(maxsize=20_000)
def is_common(word: str, language: str | None) -> bool:
    if language == "en":
        return lexicon.english().get(word, 0) >= _COMMON
    return language in lexicon.common_in(word)


def _winner(ballots: Iterable[tuple[str, ...]]) -> tuple[str | None, int]:
    ranked = Counter(chain.from_iterable(ballots)).most_common(1)
    return ranked[0] if ranked else (None, 0)
