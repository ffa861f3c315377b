"""Patches that need more than a small edit, and the choice among those that pass."""

import subprocess

import pytest

import faultlens
from faultlens.engine.edits import Edit
from faultlens.project.sources import decode_source
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal
from faultlens.repair.simplifying import simplified

pytestmark = pytest.mark.slow

PRICES = """\
def total(prices, discount):
    subtotal = sum(prices)
    if subtotal >= 100:
        subtotal -= discount
    return subtotal


def label(name):
    return name.title()
"""
PRICE_TESTS = """\
from prices import label, total
def test_at_the_limit():
    assert total([60, 40], 5) == 95
def test_below():
    assert total([60], 5) == 60
def test_label():
    assert label("tea") == "Tea"
"""


def committed(make_project, files):
    root = make_project({"pyproject.toml": "", **files})
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run(["git", *identity, *arguments], cwd=root, check=True)
    return root


def patched(root, python, path, **options):
    result = faultlens.fix(root, python=python, apply=True, **options)
    return result, (root / path).read_text()


def test_only_the_guilty_words_of_a_change_are_undone(make_project, python):
    root = committed(make_project, {"prices.py": PRICES, "test_prices.py": PRICE_TESTS})
    harmless = PRICES.replace("subtotal = sum(prices)", "subtotal = sum(list(prices))").replace(
        "name.title()", "str(name).title()"
    )
    harmless = harmless.replace("100:", "100:  # in euros")
    (root / "prices.py").write_text(harmless.replace(">= 100", "> 10 * 10 + 1"))

    result, text = patched(root, python, "prices.py")

    assert text == harmless
    assert [(one.proposer, one.title) for one in result.changes] == [("undo", "Undo a part of a change")]


def test_a_deleted_line_after_a_method_is_put_back(make_project, python):
    code = "class Cart:\n    def total(self):\n        return 3\n\n    amount = total\n"
    tests = "from cart import Cart\ndef test_it():\n    assert Cart().total() == Cart().amount()\n"
    tests += "def test_that_never_runs_the_method():\n    assert Cart.amount\n"
    root = committed(make_project, {"cart.py": "LIMIT = 1\n\n\n" + code, "test_cart.py": tests})
    (root / "cart.py").write_text("LIMIT = 2\n\n\n" + code.replace("\n    amount = total\n", ""))
    assert patched(root, python, "cart.py")[1] == "LIMIT = 2\n\n\n" + code


def test_a_change_in_two_files_is_undone_in_both_and_no_further(make_project, python):
    limits = "def limit():\n    return 100\n\n\ndef unit():\n    return 'euro'\n"
    prices = "from limits import limit\n\n\ndef is_large(price):\n    return price >= limit()\n"
    tests = """\
        import limits, prices
        def test_it():
            assert limits.limit() == 100 and prices.is_large(100) and not prices.is_large(99)
    """
    root = committed(make_project, {"limits.py": limits, "prices.py": prices, "test_prices.py": tests})
    harmless = limits.replace("euro", "EUR")
    (root / "limits.py").write_text(harmless.replace("100", "10_000"))
    (root / "prices.py").write_text(prices.replace(">= limit()", "> limit() * 3"))

    result, text = patched(root, python, "prices.py")

    assert (text, (root / "limits.py").read_text()) == (prices, harmless)
    assert [one.proposer for one in result.changes] == ["undo"]


def test_a_lost_line_comes_back_beside_the_new_one_that_took_its_place(make_project, python):
    root = committed(make_project, {"prices.py": PRICES, "test_prices.py": PRICE_TESTS})
    (root / "prices.py").write_text(PRICES.replace("subtotal -= discount", "print('large')"))
    _, text = patched(root, python, "prices.py")
    assert "        print('large')\n        subtotal -= discount\n" in text


def test_undoing_leaves_no_old_return_above_a_new_one(make_project, python):
    root = committed(make_project, {"prices.py": PRICES, "test_prices.py": PRICE_TESTS})
    changed = "print(name)\n    return ''.join(sorted(set('nothing like the old line')))"
    (root / "prices.py").write_text(PRICES.replace("return name.title()", changed))
    assert patched(root, python, "prices.py")[1].count("return") == PRICES.count("return")


def test_a_slip_that_was_copied_to_another_function_is_mended_in_both(make_project, python):
    code = "def has_room(seats):\n    return seats > 1\n\n\ndef has_stock(units):\n    return units > 1\n"
    tests = """\
        from shop import has_room, has_stock
        def test_it():
            assert has_room(1) and has_room(5) and not has_room(0)
            assert has_stock(1) and has_stock(5) and not has_stock(0)
    """
    result, text = patched(
        make_project({"pyproject.toml": "", "shop.py": code, "test_shop.py": tests}), python, "shop.py"
    )
    assert text == code.replace(">", ">=")
    assert result.changes[0].title == "Change a comparison, in 2 places"


def test_an_argument_is_passed_on_to_a_function_of_another_file(make_project, python):
    files = {
        "texts.py": "def shorten(text, mark=''):\n    return text[:3] + mark\n",
        "labels.py": """\
            from texts import shorten
            def label(name, mark):
                print(mark)
                return shorten(name)
        """,
        "test_labels.py": """\
            import labels, texts
            def test_it():
                assert [labels.label("coffee", mark) for mark in "~."] == ["cof~", "cof."]
            def test_other():
                assert texts.shorten("coffee", "!") == "cof!"
        """,
    }
    _, text = patched(make_project({"pyproject.toml": "", **files}), python, "labels.py")
    assert "return shorten(name, mark=mark)" in text


def test_a_guard_raises_the_error_that_the_test_waits_for(make_project, python):
    tests = """\
        import pytest
        from shares import share
        def test_it():
            assert share(6, ["a", "b"]) == 3 and share(0, ["a"]) == 0
        def test_nobody():
            with pytest.raises(ValueError, match=r"^Nobody to pay\\.$"):
                share(6, [])
    """
    code = "def share(total, people):\n    return total / max(len(people), 1)\n"
    root = make_project({"pyproject.toml": "", "shares.py": code, "test_shares.py": tests})
    assert '    if not people:\n        raise ValueError("Nobody to pay.")\n' in patched(root, python, "shares.py")[1]


def test_a_guess_that_is_likely_wrong_is_withheld_unless_it_is_asked_for(make_project, python):
    code = "def plural(word):\n    if word.endswith('y'):\n        return word[:-1] + 'ies'\n    return word + 's'\n"
    tests = """\
        import pytest
        from words import plural
        @pytest.mark.parametrize("number", range(40))
        def test_any(number):
            assert plural("city" * (number + 1)).endswith("s")
        def test_vowel():
            assert plural("day") == "days"
    """
    root = make_project({"pyproject.toml": "", "words.py": code, "test_words.py": tests})
    result = faultlens.fix(root, python=python)
    assert (result.status, result.changes, bool(result.withheld)) == ("unfixed", (), True)
    (change,) = faultlens.fix(root, python=python, allow_doubtful=True).changes
    assert change.confidence == "low"
    assert "in a test that passed" in change.concerns[0]


def test_an_unlikely_edit_does_not_win_because_the_likely_ones_were_withheld(make_project, python):
    code = """\
        IRREGULAR = {"feet": "foot"}
        def singular(word):
            if not word:
                return word
            irregular = IRREGULAR.get(word)
            if irregular:
                result = irregular
            elif word.endswith("s"):
                return word
            elif len(word) == 2:
                result = word[:-1]
            elif word.endswith("ies"):
                result = word[:-3] + "y"
            else:
                result = word[:-1]
            return result
    """
    tests = """\
        import pytest
        from words import singular
        @pytest.mark.parametrize("number", range(40))
        def test_any(number):
            pass
        def test_plurals():
            assert [singular(word) for word in ("", "cats", "flies", "us")] == ["", "cat", "fly", "u"]
    """
    root = make_project({"pyproject.toml": "", "words.py": code, "test_words.py": tests})
    result = faultlens.fix(root, python=python)
    assert (result.status, [one.line for one in result.withheld]) == ("unfixed", [8])


def test_a_condition_that_is_put_the_right_way_round_is_not_taken_for_dead_code(make_project, python):
    code = """\
        def size(items):
            if items is not None:
                return 0
            return len(items)
    """
    tests = "from sizes import size\ndef test_it():\n    assert [size([1] * n) for n in (1, 2, 3)] == [1, 2, 3]\n"
    root = make_project({"pyproject.toml": "", "sizes.py": code, "test_sizes.py": tests})
    result, text = patched(root, python, "sizes.py")
    assert "if items is None:" in text
    assert not [concern for concern in result.changes[0].concerns if "reaches" in concern]


def test_new_code_with_a_slip_is_corrected_and_not_taken_out(make_project, python):
    root = committed(make_project, {"prices.py": PRICES, "test_prices.py": PRICE_TESTS})
    meant = PRICES.replace("    return subtotal\n", "    if subtotal < 0:\n        return 0\n    return subtotal\n")
    (root / "prices.py").write_text(meant.replace("< 0", "> 0"))

    result, text = patched(root, python, "prices.py")

    assert result.status == "fixed"
    assert "        return 0\n" in text


DECORATED_ASYNC_FUNCTION = """@staticmethod
            async def later():
                return items"""


@pytest.mark.parametrize("first_statement", ["", DECORATED_ASYNC_FUNCTION], ids=["plain", "after an async function"])
def test_a_condition_is_built_from_the_values_of_the_runs(make_project, python, first_statement):
    code = f"""\
        def names(items):
            {first_statement}
            found = []
            for item in items:
                if hasattr(item, "__iter__"):
                    found += [part.upper() for part in item]
                else:
                    found.append(item)
            return found
    """
    tests = """\
        from names import names
        def test_lists():
            assert names([["a", "b"], 3]) == ["A", "B", 3]
        def test_others():
            assert names([("a",), {"b"}, {"c": 1}, None]) == ["A", "B", "C", None]
        def test_text():
            assert names(["tea", ["b"]]) == ["tea", "B"]
    """
    root = make_project({"pyproject.toml": "", "names.py": code, "test_names.py": tests})
    result, text = patched(root, python, "names.py")
    assert 'if hasattr(item, "__iter__") and not isinstance(item, str):' in text
    assert result.changes[0].proposer == "values"


def test_a_bug_in_two_places_that_one_test_shows(make_project, python):
    code = """\
        def fee(days, is_member):
            if is_member:
                return days + 2
            return days * 5 - 1
    """
    tests = """\
        from fees import fee
        def test_fees():
            assert fee(3, True) == 6
            assert fee(7, True) == 14
            assert fee(3, False) == 16
            assert fee(10, False) == 51
    """
    root = make_project({"pyproject.toml": "", "fees.py": code, "test_fees.py": tests})
    _, text = patched(root, python, "fees.py")
    assert "return days * 2\n" in text
    assert "return days * 5 + 1\n" in text


@pytest.mark.posix("made-up inputs need a sandbox")
def test_rival_patches_come_with_a_call_that_tells_them_apart(make_project, python):
    files = {
        "ages.py": "def is_adult(age):\n    return age > 18\n",
        "test_ages.py": "from ages import is_adult\ndef test_it():\n    assert is_adult(18) and not is_adult(3)\n",
    }
    result, text = patched(make_project({"pyproject.toml": "", **files}), python, "ages.py")
    differences = {one.code: one.difference for one in result.changes[0].alternatives}
    assert "age >= 18" in text
    assert differences["return age == 18"] == "is_adult(19) gives False with this edit, and gives True with the patch"


def test_a_call_that_tells_patches_apart_shows_no_password(make_project, python):
    files = {
        "ages.py": "def may_enter(age, password):\n    return age + len(password) > 29\n",
        "test_ages.py": """\
            from ages import may_enter
            def test_it():
                word = "hunter2" + "xyz9"
                assert may_enter(18, word) and not may_enter(3, word)
        """,
    }
    result = faultlens.fix(make_project({"pyproject.toml": "", **files}), python=python)
    shown = " ".join(one.difference or "" for one in result.changes[0].alternatives)
    assert result.status == "fixed"
    assert not any(part in shown.lower() for part in ("unter2xyz", "zyx2retnu"))


def test_a_slip_is_taken_out_of_a_long_change_of_indentation(make_project, python):
    code = "def total():\n\tcount = 0\n" + "".join(f"\tcount += {n}\n" for n in range(60)) + "\treturn count\n"
    tests = "from sums import total\ndef test_it():\n    assert total() == 1770\n"
    root = committed(make_project, {"sums.py": code, "test_sums.py": tests})
    meant = code.replace("\t", "    ")
    (root / "sums.py").write_text(meant.replace("+= 31", "+= 13"))
    assert "+= 31\n" in patched(root, python, "sums.py")[1]


@pytest.mark.parametrize(
    ("edited", "simplest"),
    [
        ("1 * f(x)", "f(x)"),
        ("f(x) + 0", "f(x)"),
        ("(x + 1 - 1) * 2", "(x) * 2"),
        ("not not x", "x"),
        ("x and f(x) and f(x)", "x and f(x)"),
        ("x.strip().strip()", "x.strip()"),
        ("x % 2 != 1", "x % 2 == 0"),
        ("3 * f(x)", None),
    ],
)
def test_what_an_edit_leaves_redundant_is_simplified(edited, simplest):
    source = decode_source("m.py", b"y = 2 * f(x)\n")
    proposal = Proposal(proposer="search", title="", source=source, edits=(Edit(4, 12, edited),), line=1)
    result = simplified(proposal, ParsedSource(source))
    assert (result and result.patched().text) == (simplest and f"y = {simplest}\n")
