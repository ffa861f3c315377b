"""Checks the reasons for random projects against what each test runs, which a tracer of this file's own finds out."""

import random
import re
import subprocess
import sys
from dataclasses import dataclass, field

import pytest

import faultlens

PATH = "shop/steps.py"
FUNCTIONS = 5


def random_source(rng):
    """Functions that branch on their argument and call later ones. They share constants, and one runs on import."""
    lines = ["LEFT = []", "class Rates:", "    high = 7", "def leave():", "    LEFT.append(1)"]
    lines += ["def left():", "    return len(LEFT)", "def table():", "    return [2, 3]", "TABLE = table()"]
    for number in range(FUNCTIONS):
        lines.append(f"def step{number}(x):")
        for _ in range(3):
            later = [f"step{other}(x)" for other in range(number + 1, FUNCTIONS)]
            value = rng.choice(["Rates.high", "TABLE[0]", "table()[1]", "1", *later])
            lines += [f"    if x % {rng.randint(2, 4)} == {rng.randint(0, 1)}:", f"        x += {value}"]
        lines.append("    return x")
    return "\n".join(lines) + "\n"


def lines_run(source, call):
    """By the call, or with none by importing the source."""
    namespace, seen = {}, set()
    code = compile(source, PATH, "exec")
    if call:
        exec(code, namespace)

    def trace(frame, event, _):
        if event == "line" and frame.f_code.co_filename == PATH:
            seen.add(frame.f_lineno)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        exec(call or code, namespace)
    finally:
        sys.settrace(previous)
    return seen


@dataclass
class RandomProject:
    source: str
    text: str = "import os, unittest, pytest\nfrom shop.steps import *\n"
    ran: dict = field(default_factory=dict)  # the lines of each test
    outcomes: dict = field(default_factory=dict)
    passing_subtests: list = field(default_factory=list)
    after_check: dict = field(default_factory=dict)  # the lines that a test first runs after its check

    def add(self, name, outcome, call, then=""):
        self.text += f"def {name}():\n    {call}\n    {then}\n"
        self.ran[name], self.outcomes[name] = lines_run(self.source, call), outcome


def random_project(seed, marker=None):
    """With a `marker`, a file outside the project, it also has the kinds of test that only a live run tells apart."""
    rng = random.Random(seed)
    project = RandomProject(random_source(rng))

    def call():
        return f"step{rng.randrange(FUNCTIONS)}({rng.randrange(12)})"

    for number in range(rng.choice([1, 4, 9])):
        project.add(f"test_ok{number}", "passed", call())
    for number in range(rng.randint(1, 3)):
        project.add(f"test_bad{number}", "failed", f"{call()}; {call()}", "assert 0")
    project.add("test_skipped", "skipped", call(), "pytest.skip()")
    first, second = "step4(1)", call()
    project.text += f"def test_late():\n    assert {first} >= 0\n    assert {second} < 0\n"
    project.ran["test_late"], project.outcomes["test_late"] = lines_run(project.source, f"{first}; {second}"), "failed"
    project.after_check["test_late"] = project.ran["test_late"] - lines_run(project.source, first)
    if marker:
        project.text += f"MARKER = {str(marker)!r}\n"
        project.add("test_flaky", "flaky", call(), "assert os.path.exists(MARKER) or os.mkdir(MARKER)")
        project.add("test_polluter", "passed", f"leave(); {call()}")
        project.add("test_victim", "failed", f"{call()}; count = left()", "assert count == 0")
        calls = [call() for _ in range(3)]
        project.text += "class Parts(unittest.TestCase):\n    def test_parts(self):\n"
        for one, passes in zip(calls, (True, True, False), strict=True):
            project.text += f"        with self.subTest():\n            {one}\n            assert {passes}\n"
        project.ran["test_parts"], project.outcomes["test_parts"] = (
            lines_run(project.source, "; ".join(calls)),
            "failed",
        )
        project.passing_subtests = [lines_run(project.source, one) for one in calls[:2]]
    return project


def short(test_id):
    return test_id.rpartition("::")[2]


class Checker:
    """Writes each sentence anew from the independent counts."""

    def __init__(self, project, result):
        self.project, self.result = project, result
        self.lines = project.source.split("\n")
        self.passing = [name for name, outcome in project.outcomes.items() if outcome == "passed"]
        self.seen = set()

    def check_all(self):
        assert {short(test.id) for test in self.result.failed} == {
            name for name, outcome in self.project.outcomes.items() if outcome == "failed"
        }
        for group in self.result.groups:
            for suspect in (*group.lines, *group.functions):
                assert suspect.reasons
                for reason in suspect.reasons:
                    of_line = re.fullmatch(r"line (\d+): (.*)", reason)
                    line, sentence = (int(of_line[1]), of_line[2]) if of_line else (suspect.line, reason)
                    self.seen.add(self.check(sentence, line, list(map(short, group.tests))))
        return self.seen

    def failing(self, line, tests):
        count = sum(line in self.project.ran[name] for name in tests)
        if count == 0:
            assert line in self.project.ran["test_polluter"] and "test_victim" in tests
            return "test_polluter, after which test_victim fails"
        every = {1: "the failing test", 2: "both failing tests"}.get(count, f"all {count} failing tests")
        words = every if count == len(tests) else f"{count} of the {len(tests)} failing tests"
        return words if len(tests) == len(self.result.failed) else f"{words} of this cause"

    def coverage(self, line, tests):
        sentence = f"run by {self.failing(line, tests)}"
        if "test_polluter" in sentence:
            return sentence
        count = sum(line in self.project.ran[name] for name in self.passing)
        if len(self.passing) == 1:
            sentence += " and by the passing one" if count else " and not by the passing one"
        else:
            sentence += f" and by {count or 'none'} of the {len(self.passing)} passing ones"
        if subtests := sum(line in ran for ran in self.project.passing_subtests):
            sentence += f"; also run by {subtests} passing {'subtest' if subtests == 1 else 'subtests'}"
        if line in lines_run(self.project.source, ""):
            sentence += "; it also ran outside tests, as on import"
        return sentence

    def check(self, sentence, line, tests):
        """Returns the kind of the sentence."""
        ran, text = self.project.ran, self.lines[line - 1]
        if sentence.startswith("run by "):
            assert sentence == self.coverage(line, tests), line
            return "run"
        if link := re.fullmatch(r"(.*)(?:shop/steps.py:|line )(\d+), which is run by (.*)", sentence):
            how, user = link[1], int(link[2])
            assert link[3] == self.failing(user, tests)
            if name := re.fullmatch(r"defines (\w+), a name used at ", how):
                assert (
                    text.lstrip().startswith((f"{name[1]} =", f"class {name[1]}:")) and name[1] in self.lines[user - 1]
                )
            elif how == "the header above ":
                assert line == max(n for n in range(1, user) if self.lines[n - 1].startswith("def "))
            else:
                assert how == "ran outside tests, as on import, and may affect "
                assert line in lines_run(self.project.source, "")
            return "link"
        if nearest := re.fullmatch(r"not run by (\w+), a passing test much like (\w+)", sentence):
            assert nearest[1] in self.passing and line not in ran[nearest[1]]
            assert nearest[2] in tests and line in ran[nearest[2]]
            return "nearest"
        if order := re.fullmatch(r"first run after (\w+) got past its check at line \d+", sentence):
            assert order[1] in tests and line in self.project.after_check[order[1]]
            return "order"
        if values := re.match(r"in (passing )?(\w+)(?:, at line (\d+))?(?: \(visit \d+ of \d+.*?\))?: ", sentence):
            assert values[2] in (self.passing if values[1] else tests) and int(values[3] or line) in ran[values[2]]
            return "values"
        if origin := re.fullmatch(r"the failure of (\w+) leads back to it", sentence):
            earlier = ran["test_polluter"] if origin[1] == "test_victim" else set()
            assert origin[1] in tests and line in ran[origin[1]] | earlier | lines_run(self.project.source, "")
            return "origin"
        if sentence.startswith("may hold or change state"):
            assert sentence.endswith("that test_polluter leaves for test_victim") and "LEFT" in text
            return "leak"
        if sentence.startswith("leaves behind the state"):
            assert "test_victim" in tests and "LEFT.append" in text
            return "pollution"
        assert sentence.startswith(("reached by test_", "reached by Parts")), sentence
        return "calls"


def write(make_project, project):
    return make_project({"pytest.ini": "", "shop/__init__.py": "", PATH: project.source, "test_all.py": project.text})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_every_reason_of_a_live_run_is_true(make_project, tmp_path, python, seed):
    project = random_project(seed, tmp_path / "marker")
    result = faultlens.localize(write(make_project, project), python=python, top=200)
    assert list(map(short, result.flaky)) == ["test_flaky"]
    assert Checker(project, result).check_all() >= {"run", "link", "values", "leak", "pollution"}


def test_every_reason_of_merged_runs_is_true(make_project, tmp_path, python):
    project = random_project(3)
    root = write(make_project, project)
    for name, selection in (("a.run", "0 or late"), ("b.run", "not 0")):
        faultlens.record(root, output=tmp_path / name, python=python, pytest_args=["-k", selection])
    result = faultlens.localize(root, runs=[tmp_path / "a.run", tmp_path / "b.run"], top=200)
    assert Checker(project, result).check_all() >= {"run", "link"}


def test_every_reason_of_imported_coverage_is_true(make_project, monkeypatch):
    project = random_project(5)
    root = write(make_project, project)
    monkeypatch.setenv("COVERAGE_CORE", "ctrace")
    command = [sys.executable, "-m", "pytest", "--cov=shop", "--cov-context=test", "--junitxml=junit.xml"]
    subprocess.run(command, cwd=root, capture_output=True)
    result = faultlens.localize(root, coverage=root / ".coverage", junit=root / "junit.xml", top=200)
    assert Checker(project, result).check_all() >= {"run", "link"}
