import math

import numpy as np
import pytest

from faultlens.engine.text_search import TextIndex

TEXTS = [["price", "tax"], ["price", "price", "cart", "item"], ["label"], []]


def test_bm25_is_the_textbook_formula():
    hits = TextIndex(TEXTS).find(["price"])
    rarity = math.log(1 + (4 - 2 + 0.5) / (2 + 0.5))
    expected = [rarity * count / (count + 1.5 * (0.25 + 0.75 * length / 1.75)) for count, length in ((1, 2), (2, 4))]
    assert hits.total(hits.bm25({"price": 1})).tolist() == pytest.approx([*expected, 0, 0])


def test_a_rare_word_counts_for_more_and_a_text_with_no_shared_word_is_left_out():
    assert TextIndex(TEXTS).best_first({"price": 1, "label": 1, "unknown": 1}) == [2, 1, 0]
    assert TextIndex([]).best_first({"price": 1}) == []


def test_joined_texts_score_as_if_they_were_indexed_together():
    query = {"price": 1, "label": 2}
    joined = TextIndex(TEXTS).find(query).joined(np.array([0, 0, 1, 1]), 2)
    whole = TextIndex([TEXTS[0] + TEXTS[1], TEXTS[2]]).find(query)
    assert joined.total(joined.bm25(query)).tolist() == whole.total(whole.bm25(query)).tolist()


def test_overlap_ignores_how_often_a_word_occurs():
    first, second, *others = TextIndex(TEXTS).overlap({"price": 1})
    assert first == second > 0 and others == [0, 0]
