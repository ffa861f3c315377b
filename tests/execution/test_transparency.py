"""Recording changes nothing that a test can see, and misses no line."""

import pytest
from shop import FEW, MANY, SHOP, by_name, lines, record, session

import faultlens
from faultlens.execution.recording import record_run
from faultlens.execution.requests import Selection

UNDISTURBED = """
    import json, os, subprocess, sys
    from unittest import mock
    import pytest

    SHOW = "import json, os, sys; print(json.dumps([dict(os.environ), sys.path]))"

    @pytest.mark.parametrize("target", ["os.path.abspath", "os.path.join", "os.path.normcase", "os.getcwd",
                                        "os.getpid", "os.lstat", "os.fspath", "builtins.open", "json.dumps"])
    def test_mocks_see_no_call(target, tmp_path):
        code = compile("def new(): pass", str(tmp_path / "new.py"), "exec")
        with mock.patch(target) as fake:
            exec(code, {})
        assert not fake.called

    @pytest.mark.parametrize("given", [{"A": "1"}, {"PYTHONPATH": "/x:/y"}, {"PYTHONPATH": ""}])
    @pytest.mark.parametrize("options", [[], ["-I"], ["-S"]])
    def test_a_child_gets_what_it_was_given(given, options):
        seen, path = json.loads(subprocess.check_output([sys.executable, *options, "-c", SHOW], env=given))
        seen.pop("LC_CTYPE", None)
        assert seen == given and not any("probe" in entry for entry in path)

    def test_another_program_gets_what_it_was_given():
        assert subprocess.check_output(["/usr/bin/env"], env={"A": "1"}) == b"A=1\\n"

    def test_there_is_no_child_to_wait_for():
        with pytest.raises(ChildProcessError):
            os.wait()
"""
HARD_TO_RECORD = """
    import importlib, os, runpy, subprocess, sys
    import pytest
    from shop.price import total

    CALL = "from shop.price import total; total(6)"

    def test_child_behind_another_program():
        subprocess.run(["env", sys.executable, "-c", CALL], env={**os.environ, "PYTHONPATH": "."}, check=True)
    def test_child_of_a_shell():
        subprocess.run(f"'{sys.executable}' -c '{CALL}'", env={}, shell=True, check=True)
    def test_child_of_a_script():
        subprocess.run(["sh", "call.sh", CALL], env={"PATH": os.path.dirname(sys.executable) + ":/bin"}, check=True)
    def test_grandchild():
        code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CALL!r}], check=True)"
        subprocess.run([sys.executable, "-c", code], env={}, check=True)
    def test_script():
        subprocess.run([sys.executable, "bin/postage"], check=True)

    @pytest.mark.parametrize("stage", ["dev", "live"])
    def test_imported_anew(monkeypatch, stage):
        monkeypatch.setenv("STAGE", stage)
        sys.modules.pop("shop.settings", None)
        importlib.import_module("shop.settings")

    def test_after_recursion():
        def deeper(): deeper()
        for _ in range(2):
            try: deeper()
            except RecursionError: pass
        total(1)

    def test_relative_names(monkeypatch):
        jobs = []
        for folder in [os.path.abspath(name) for name in ("daily", "weekly")]:
            monkeypatch.chdir(folder)
            jobs.append(runpy.run_path("run.py")["amount"])
        jobs[0](1), jobs[1](0)
"""
JOB = "def amount(n):\n    if n:\n        return 1\n    return 0\n"


@pytest.mark.posix("its tests use POSIX's programs")
def test_tests_cannot_tell_that_they_are_recorded(make_project, tracer):
    run = record(make_project({"pytest.ini": "", "test_it.py": UNDISTURBED}), python=tracer[1], timeout=10)
    assert {test.id: test.failure.summary for test in run.failing} == {}
    assert len(run.tests) == 20


@pytest.mark.posix("its tests use POSIX's programs")
def test_no_line_is_missed(make_project, tracer):
    files = {
        "tests/test_price.py": HARD_TO_RECORD,
        "call.sh": 'python -c "$1"\n',
        "bin/postage": "#!/usr/bin/env python3\nprint(3)\n",
        "shop/settings.py": "import os\nif os.environ['STAGE'] == 'dev':\n    n = 1\nelse:\n    n = 2\n",
        "daily/run.py": JOB,
        "weekly/run.py": JOB,
    }
    run = record(make_project(SHOP | files), python=tracer[1])
    assert not run.failing

    def ran(test, path="shop/price.py"):
        return lines(run, by_name(run)[f"test_{test}"].blocks, path)

    children = ["child_behind_another_program", "child_of_a_shell", "child_of_a_script", "grandchild"]
    assert [ran(test) for test in children] == [MANY] * 4
    assert ran("script", "bin/postage") == {2}
    assert [ran(f"imported_anew[{stage}]", "shop/settings.py") for stage in ("dev", "live")] == [{1, 2, 3}, {1, 2, 5}]
    assert ran("after_recursion") == FEW
    assert [ran("relative_names", f"{job}/run.py") - {1} for job in ("daily", "weekly")] == [{2, 3}, {2, 4}]


def test_a_test_keeps_its_id_when_its_parameters_change(make_project, python):
    test = """
        import uuid, pytest
        @pytest.mark.parametrize("code, n", [(uuid.uuid4().hex, 1), ("fixed", 2), (uuid.uuid4().hex, 3)])
        def test_it(code, n): assert n < 3
    """
    with session(make_project({"pytest.ini": "", "test_it.py": test}), python=python) as opened:
        first = record_run(opened)
        again = opened.run(Selection(list(first.by_id)), fresh=True)
    assert [(test.id, test.outcome) for test in again.tests] == [(test.id, test.outcome) for test in first.tests]


def test_a_test_whose_parameters_an_edit_has_changed_gets_a_new_id(make_project, python):
    test = """
        import uuid, pytest, sizes
        @pytest.mark.parametrize("n", sizes.ALL)
        def test_size(n): pass
        @pytest.mark.parametrize("code", [uuid.uuid4().hex])
        def test_code(code): pass
    """
    with session(make_project({"pytest.ini": "", "test_it.py": test, "sizes.py": "ALL = [1]"}), python=python) as plain:
        first = plain.run()
        with plain.in_copy() as copy:
            copy.run()
            edited = copy.run(None, copy.snapshot.with_edits({"sizes.py": b"ALL = [2]"}))
    assert list(edited.by_id) == ["test_it.py::test_size[2]", first.tests[1].id]


@pytest.mark.slow
def test_an_xdist_group_is_no_part_of_an_id(make_project):
    test = "import pytest\n@pytest.mark.xdist_group('till')\ndef test_it(): assert 0\n"
    (failed,) = record(make_project({"pytest.ini": "", "test_it.py": test}), "-n1", "--dist=loadgroup").tests
    assert failed.id == "test_it.py::test_it" and failed.alone


@pytest.mark.parametrize(("path", "ran"), [(".", 2), ("checks/one", 1), ("checks/one/check_a.py", 1), ("app", 2)])
def test_pytests_own_settings_say_what_a_test_file_is(make_project, python, path, ran):
    files = {
        ".pytest.toml": "[pytest]\npython_files = ['check_*.py']\n",
        "app/test_plan.py": "def steps():\n    return 1\n",
        "checks/one/check_a.py": "from app.test_plan import steps\ndef test_a(): assert steps() == 2\n",
        "checks/check_b.py": "def test_b(): pass\n",
    }
    result = faultlens.localize(make_project(files) / path, python=python)
    assert result.passed + len(result.failed) == ran
    assert {line.path for line in result.lines} == {"app/test_plan.py"}
