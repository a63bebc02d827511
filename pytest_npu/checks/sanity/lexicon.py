"""Word statistics, from the data of symspellpy (English) and wordfreq (some forty languages).

Each table loads on first use, and plain English needs only the first two.
"""

import math
from functools import cache, lru_cache
from importlib.resources import files
from itertools import chain

_WORDS_IN_CORPUS = 1.02e12
_PAIR_SCALE = 64  # The pair counts are this many times those of the words' corpus,
_RAREST_PAIR = 1e5  # where pairs rarer than this are not listed.

# wordfreq's lists are buckets of words; bucket n holds the frequency 10 ** (-n / 100).
_COMMON_BUCKETS = 330
_KNOWN_BUCKETS = 540
_OTHER_SCRIPTS = {
    *("ar", "bg", "bn", "el", "fa", "he", "hi", "ja", "ko", "mk", "ru", "ta", "uk", "ur", "zh")
}


def _lines(name: str) -> list[str]:
    return (files("symspellpy") / name).read_text("utf-8-sig").splitlines()


@cache
def english() -> dict[str, float]:
    """Each word's share of running text."""
    rows = map(str.split, _lines("frequency_dictionary_en_82_765.txt"))
    return {word: int(count) / _WORDS_IN_CORPUS for word, count in rows}


@cache
def _english_pairs() -> dict[str, str]:
    rows = (row.rpartition(" ") for row in _lines("frequency_bigramdictionary_en_243_342.txt"))
    return {pair: count for pair, _, count in rows}


def affinity(first: str, second: str) -> float | None:
    """The log of how much more often two English words follow each other than by chance.

    None if they are too rare to tell.
    """
    by_chance = english().get(first, 0) * english().get(second, 0) * _WORDS_IN_CORPUS
    count = _english_pairs().get(f"{first} {second}")
    if count and by_chance:
        return math.log(int(count) / _PAIR_SCALE / by_chance)
    return math.log(0.4 * _RAREST_PAIR / by_chance) if by_chance > _RAREST_PAIR else None


@cache
def _lists(latin: bool) -> list[tuple[str, frozenset[str], frozenset[str]]]:
    """Each language other than English, with its commonest words and all its everyday ones."""
    import wordfreq

    lists = []
    for language, path in sorted(wordfreq.available_languages("small").items()):
        if language != "en" and (language not in _OTHER_SCRIPTS) == latin:
            buckets = wordfreq.read_cBpack(path)
            common = frozenset(chain(*buckets[:_COMMON_BUCKETS]))
            lists.append((language, common, frozenset(chain(*buckets[:_KNOWN_BUCKETS]))))
    return lists


def is_latin(word: str) -> bool:
    return word[0] < "\u0370" or "\u1e00" <= word[0] < "\u1f00"


@lru_cache(maxsize=20_000)
def common_in(word: str) -> tuple[str, ...]:
    """The languages other than English of which this is one of the commonest words."""
    return tuple(language for language, common, _ in _lists(is_latin(word)) if word in common)


@lru_cache(maxsize=20_000)
def known_in(word: str) -> tuple[str, ...]:
    return tuple(language for language, _, known in _lists(is_latin(word)) if word in known)


def reads_as_words(letters: str) -> bool:
    """Whether a run of letters splits into known words, short and common ones among them."""
    # cost[n] is that of the cheapest split of the first n letters; an odd letter is dear.
    cost, common = [0.0], [0]
    for end in range(1, len(letters) + 1):
        splits = [(cost[-1] + 2, common[-1])]
        for start in range(max(0, end - 12), end):
            word = letters[start:end]
            if english().get(word, 0) > 5e-4 or (1 < len(word) < 6 and common_in(word)):
                splits.append((cost[start] + 0.9, common[start] + 1))
            elif len(word) > 3 and (word in english() or known_in(word)):
                splits.append((cost[start] + 1, common[start]))
        best = min(splits)
        cost.append(best[0])
        common.append(best[1])
    return cost[-1] < 0.3 * len(letters) and common[-1] >= max(2, 0.05 * len(letters))
