"""The benchmark of real suites must be able to see a difference."""

import pytest
from real_suites import changed_outcomes, lost_names


@pytest.mark.parametrize(
    ("reader", "is_lost"),
    [
        ("from shop.codec import loads", True),
        ("from .codec import *\nloads('1')", True),
        ("import shop.codec as backend\nbackend.loads('1')", True),
        ("patch('shop.codec.loads')", True),
        ("from json import loads", False),
    ],
)
def test_a_name_is_lost_if_another_file_uses_it(tmp_path, reader, is_lost):
    for tree, codec in (("before", "from json import loads\n"), ("after", "")):
        (tmp_path / tree / "shop").mkdir(parents=True)
        (tmp_path / tree / "shop/codec.py").write_text(codec)
        (tmp_path / tree / "shop/app.py").write_text(reader)
    found = lost_names(tmp_path / "before", tmp_path / "after", ["shop/codec.py"])
    assert found == (["shop/codec.py lost loads, which shop/app.py uses"] if is_lost else [])


def test_a_changed_or_missing_test_is_a_difference():
    plain, recorded = {"a": "passed", "b": "passed", "c": "skipped"}, {"a": "passed", "b": "flaky"}
    assert changed_outcomes(plain, recorded) == ["b: passed plainly, now flaky", "c: skipped plainly, now None"]
