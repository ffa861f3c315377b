import random

import pytest

from faultlens.engine import terms
from faultlens.localization.bug_report.digest import string_contents


def test_identifiers_are_split_and_also_kept_whole():
    assert terms.pieces("HTTPResponse_café2") == ["http", "response", "café"]
    assert terms.words("the QuerySet") == ["quer", "set", "queryset"]
    assert terms.words("queryset") == ["queryset"]


@pytest.mark.parametrize(
    "family",
    ["order orders ordered ordering", "query queries", "migrate migrated migrations", "format formatted formatter"],
)
def test_forms_of_a_word_share_a_stem(family):
    assert len(set(terms.words(family))) == 1


def test_a_message_shares_its_parts_with_the_code_that_formats_it():
    code = 'raise Error(  # it\'s late\n    "cannot ship %(n)d boxes to "\n    f"the given {place} by air", "x")'
    assert terms.message_parts(string_contents(code)) == ["boxes to the", "to the given"]


def test_layout_does_not_change_a_line_of_code():
    assert terms.code_line('\tx = f( "a" ,  bcdef)') == terms.code_line("x=f('a', bcdef)") != ""
    assert terms.code_line("return None") == ""


def test_any_text_gives_plain_terms():
    generator = random.Random(0)
    for _ in range(500):
        text = "".join(generator.choices("aZé_9 %{}\\n'\"#\n\ud800ßİ", k=40))
        for word in terms.words(text):
            assert word.split() == [word]
            assert 0 <= terms.key(word) < 2**32
        assert all(len(part.split()) == 3 for part in terms.message_parts(string_contents(text)))
