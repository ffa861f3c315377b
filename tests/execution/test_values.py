import sys

from shop import SHOP

import faultlens


def suspect(root, line):
    result = faultlens.localize(root, python=sys.executable)
    return next(one for one in result.lines if (one.path, one.line) == ("shop/price.py", line))


def test_values_branches_and_calls_are_shown(make_project):
    found = suspect(make_project(SHOP), 5)
    assert (found.values, found.call_path) == ({"count": "6"}, ("test_many", "total"))
    assert found in {found}
    assert found.reasons[-3:] == (
        "in test_many: count = 6, returns 18",
        "in passing test_few, at line 4: count = 1, goes on at line 6",
        "reached by test_many → total",
    )


def test_no_project_code_runs_for_a_value_and_secrets_are_masked(make_project):
    files = {
        "shop/price.py": """
            class Account:
                def __repr__(self): open("touched", "w")
                @property
                def limit(self): open("touched", "w")
            def login(account, password, options, rows):
                return [account, password, options, rows] if rows else account.limit
        """,
        "tests/test_price.py": """
            from shop.price import Account, login
            def test_login():
                rows = len(login(Account(), "hunter" + "22", {"api_key": "abc" + "123456"}, list(range(10**5))))
                assert rows == 0
        """,
    }
    root = make_project(SHOP | files)
    found = suspect(root, 6)
    assert found.values["rows"].endswith("26, 27, … 99972 more]")
    assert (found.values["password"], found.values["options"]) == ("'[masked]'", "{'api_key': '[masked]'}")
    assert "hunter22" not in repr(found) and "abc123456" not in repr(found)
    assert not (root / "touched").exists()


def test_a_look_that_changes_the_outcome_is_dropped(make_project):
    test = """
        import sys
        from shop.price import total
        def test_many():
            assert total(6) == 12 or "VisitTracer" in repr(sys.gettrace())
    """
    found = suspect(make_project(SHOP | {"tests/test_price.py": test}), 5)
    assert not found.values and not any("count =" in reason for reason in found.reasons)
