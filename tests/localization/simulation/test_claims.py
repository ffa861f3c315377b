import pytest

from faultlens.localization.simulation.claims import compare


@pytest.mark.parametrize(
    ("claimed", "seen", "check"),
    [
        ('"a"', "'a'", "confirmed"),
        ("some text", "'some text'", "confirmed"),
        ("null", "None", "confirmed"),
        ("{'b': 2, 'a': 1}", "{'a': 1, 'b': 2}", "confirmed"),
        ("3.33", "3.3333333", "confirmed"),
        ("[0.3]", "[0.30000000000000004]", "confirmed"),
        ("1.5", "Decimal('1.50')", "confirmed"),
        ("3.35", "3.3333333", "contradicted"),
        ("Decimal('2')", "Decimal('1')", "contradicted"),
        ("'1'", "1", "contradicted"),
        ("[1, 2]", "[2, 1]", "contradicted"),
        ("1", "'1'", "unchecked"),
        ("1", "True", "unchecked"),
        ("1", "1.0", "unchecked"),
        ("[1, 2]", "(1, 2)", "unchecked"),
        ("[1, ...]", "[1, 2, 3]", "unchecked"),
        ("[1, 2, 3]", "[1, … 2 more]", "unchecked"),
        ("'[masked]'", "'[masked]'", "unchecked"),
        ("a cart", "Cart(total=3)", "unchecked"),
    ],
)
def test_a_claim_against_the_real_value(claimed, seen, check):
    assert compare(claimed, seen) == check
