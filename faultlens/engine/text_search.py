"""Scores texts by the words that they share with a query. `terms` cuts both into words."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Indices = NDArray[np.intp]
Query = Mapping[str, float]  # how much each word counts, such as how often it occurs

_SATURATION = 1.5
_LENGTH_EFFECT = 0.75


@dataclass(frozen=True)
class Hits:
    """Where some words occur: one row for each pair of a word and a text that holds it."""

    words: list[str]
    word: Indices  # a position in `words`
    text: Indices
    count: Vector
    lengths: Vector  # of all texts that were searched, in words

    @cached_property
    def spread(self) -> Indices:
        """For each word, the number of texts that hold it."""
        return np.bincount(self.word, minlength=len(self.words))

    def bm25(self, query: Query) -> Vector:
        """The score of each row. A word counts for more if it is rare, frequent in the text, and the text short."""
        asked = np.array([query.get(word, 0) for word in self.words], float)
        rarity = np.log1p((len(self.lengths) - self.spread + 0.5) / (self.spread + 0.5))
        length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * self.lengths[self.text] / (self.lengths.mean() or 1.0)
        weight = rarity * asked * 4 / (asked + 3)
        scores: Vector = weight[self.word] * self.count / (self.count + _SATURATION * length)
        return scores

    def total(self, per_row: Vector) -> Vector:
        """For each text, the sum over its rows."""
        return np.bincount(self.text, per_row, len(self.lengths)).astype(float)

    def best_words(self, text: int, per_row: Vector, limit: int) -> list[str]:
        rows = np.flatnonzero((self.text == text) & (per_row > 0))
        return [self.words[self.word[row]] for row in rows[np.argsort(-per_row[rows], kind="stable")][:limit]]

    def joined(self, group_of: Indices, groups: int) -> "Hits":
        """The hits in larger texts, such as files, each of which is some of these texts together."""
        pairs, inverse = np.unique(self.word * groups + group_of[self.text], return_inverse=True)
        counts, lengths = np.bincount(inverse, self.count), np.bincount(group_of, self.lengths, groups)
        return Hits(self.words, pairs // groups, pairs % groups, counts.astype(float), lengths.astype(float))


class TextIndex:
    """Numbered texts, each given as its words, that can be searched by word."""

    def __init__(self, texts: Iterable[list[str]]) -> None:
        counts: defaultdict[str, dict[int, int]] = defaultdict(dict)
        lengths = []
        for number, words in enumerate(texts):
            lengths.append(len(words))
            for word in words:
                counts[word][number] = counts[word].get(number, 0) + 1
        self.counts = dict(counts)  # for each word, how often each text holds it
        self.lengths = np.array(lengths, float)

    def find(self, words: Iterable[str]) -> Hits:
        distinct = list(dict.fromkeys(words))
        rows = [(number, *held) for number, word in enumerate(distinct) for held in self.counts.get(word, {}).items()]
        word, text, count = np.array(rows, np.intp).reshape(-1, 3).T
        return Hits(distinct, word, text, count.astype(float), self.lengths)

    def best_first(self, query: Query) -> list[int]:
        """The texts that share a word with the query, in the order of BM25."""
        if not self.counts:
            return []
        hits = self.find(query)
        scores = hits.total(hits.bm25(query))
        return [text for text in np.argsort(-scores, kind="stable").tolist() if scores[text] > 0]

    def rarity(self, word: str) -> float:
        """From 0 for a word that is in every text to about 1."""
        texts = len(self.lengths)
        return math.log((texts + 2) / (len(self.counts.get(word, ())) + 0.5)) / math.log(texts + 3)

    def overlap(self, query: Query) -> Vector:
        """For each text, the summed rarity of the query's words in it. Unlike BM25 it ignores counts and lengths."""
        scores = np.zeros(len(self.lengths))
        for word in sorted(query.keys() & self.counts.keys()):
            scores[list(self.counts[word])] += query[word] * self.rarity(word)
        return scores


def relative(scores: Vector, slight: float = 2.0) -> Vector:
    """Scales the best score to nearly 1, so that long and short reports, large and small projects, share one weight.

    `slight` is about what one chance word scores: being the best of bad matches is not strong evidence.
    """
    return scores / (float(scores.max(initial=0.0)) + slight)
