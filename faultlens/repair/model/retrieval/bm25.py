"""Likeness by shared words."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from faultlens.engine import terms
from faultlens.engine.cache.analyses import cached

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75

_Postings = dict[str, list[tuple[int, float]]]  # for each word, the texts that have it and what it adds to each


def best_by_words(texts: Sequence[str], query: str) -> list[int]:
    """The positions of the texts that share a word with the query, best first."""
    digest = hashlib.sha256("\0".join(texts).encode("utf-8", "replace")).digest()
    postings = cached(("bm25", digest), lambda: _index(texts))
    scores: defaultdict[int, float] = defaultdict(float)
    for word in dict.fromkeys(terms.words(query)):
        for position, gain in postings.get(word, ()):
            scores[position] += gain
    return sorted(scores, key=lambda position: (-scores[position], position))


def _index(texts: Sequence[str]) -> _Postings:
    counts = [Counter(terms.words(text)) for text in texts]
    mean_length = sum(one.total() for one in counts) / max(len(texts), 1) or 1.0
    holders = Counter(word for one in counts for word in one)
    postings: _Postings = {}
    for position, words in enumerate(counts):
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * words.total() / mean_length)
        for word, count in words.items():
            rarity = math.log(1 + (len(texts) - holders[word] + 0.5) / (holders[word] + 0.5))
            postings.setdefault(word, []).append((position, rarity * count * (_SATURATION + 1) / (count + damping)))
    return postings
