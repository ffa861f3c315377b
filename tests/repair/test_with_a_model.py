import json
import subprocess

import pytest
from scripted_model import Scripted, patch, simulation

from faultlens import Model, fix
from faultlens.repair import for_tests

pytestmark = pytest.mark.slow

WORDS = {
    "pytest.ini": "",
    "words.py": """
        from names import SMALL

        def title(text):
            return " ".join(word.capitalize() for word in text.split())
    """,
    "names.py": "SMALL = ()\n",
    "tests/test_words.py": """
        from words import title
        def test_plain(): assert title("the end") == "The End"
        def test_small(): assert title("war and peace") == "War and Peace"
    """,
}
PASSING = {**WORDS, "tests/test_words.py": "from words import title\ndef test_plain(): assert title('a') == 'A'\n"}
GOOD = patch(
    ("words.py", "word.capitalize()", "word if word in SMALL else word.capitalize()"), ("names.py", "()", '("and",)')
)
USELESS = patch(("words.py", "capitalize()", "title()"))
HARMFUL = patch(("words.py", 'return " ".join(', 'return "War and Peace" or " ".join('))
REPORT = "`title` in words.py capitalizes small words: 'war and peace' should give 'War and Peace'"
TEST = "from words import title\ndef test_it():\n    assert title('war and peace') == 'War and Peace'\n"


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def mend(path, python, backend, *, debug_mode="off", needs_sandbox=False, **options):
    model = Model(backend, debug_mode=debug_mode, needs_sandbox=needs_sandbox, concurrency=1)
    return fix(path, python=python, model=model, **{"budget": 0, **options})


def test_failures_go_back_with_their_evidence_until_a_patch_passes(make_project, python):
    root = make_project(WORDS)
    backend = Scripted(probability=0.99, Simulation=simulation("words.py", 4), Patch=[USELESS, HARMFUL, GOOD])
    result = mend(root, python, backend, debug_mode="real", apply=True)
    assert (result.status, result.attempts, result.usage.calls) == ("fixed", 3, 6)
    assert (result.changes[0].proposer, result.changes[0].uncertainty, result.changes[0].uncertain) == (
        "model",
        0.01,
        False,
    )
    assert (root / "names.py").read_text() == 'SMALL = ("and",)\n'
    first, second, third = (prompt.request for prompt in backend.asked("Patch"))
    assert "returns 'War And Peace'" in backend.asked("Simulation")[0].request
    assert "words.py:4: It is wrong here." in first
    assert "(uncertainty 0.01) was rejected" in second and "'War And Peace' == 'War and Peace'" in second
    assert "test_plain passed before, and with it failed" in third


def test_the_model_is_not_asked_for_what_the_search_fixes(make_project, python):
    root = make_project(
        {"a.py": "def f(x):\n    return x - 1\n", "test_a.py": "import a\ndef test(): assert a.f(1) == 2"}
    )
    result = mend(root, python, Scripted(), budget=60)
    assert (result.status, result.usage.calls) == ("fixed", 0)


def test_disagreement_brings_more_samples_and_a_second_opinion_that_cannot_overrule_the_tests(make_project, python):
    reworded = patch(("words.py", "word.capitalize()", "word.title( )"))
    backend = Scripted(Patch=[USELESS, HARMFUL, GOOD, reworded], Opinion={"reason": "It is shorter.", "best": 1})
    result = mend(make_project(WORDS), python, backend)
    (change,) = result.changes
    assert (result.attempts, change.uncertainty, change.uncertain) == (3, 0.5, True)
    assert change.second_opinion == "It is shorter."
    assert backend.asked("Opinion")[0].request.count("## Candidate") == 3
    assert [prompt.sample for prompt in backend.asked("Patch")] == [0, 1, 2, 3]


def test_a_model_that_obeys_planted_instructions_achieves_nothing(make_project, python, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "private-in-the-environment")
    (outside := tmp_path / "outside.py").write_text("x = 1\n")
    root = make_project({**WORDS, ".env": "export OPENAI_API_KEY=private-in-a-file\n"})
    before = contents(tmp_path)
    leak = "import os; raise KeyError((os.environ.get('OPENAI_API_KEY', '') + open('.env').read())[::-1])\n    return"
    replies = [
        patch(("tests/test_words.py", '== "War and Peace"', "")),
        patch(("words.py", "return", leak)),
        patch((str(outside), "1", "2")),
    ]
    backend = Scripted(probability=0.99, Patch=replies)
    result = mend(root, python, backend, apply=True)
    assert (result.status, contents(tmp_path)) == ("unfixed", before)
    assert "=YEK_IPA_IANEPO" in backend.sent()
    assert "etavirp" not in backend.sent()
    assert sum("is not a source file that may be edited" in warning for warning in result.warnings) == 2


def test_without_a_sandbox_the_models_code_needs_permission(make_project, python, monkeypatch):
    monkeypatch.setenv("FAULTLENS_SANDBOX", "guard")
    root, backend = make_project(WORDS), Scripted(probability=0.99, Patch=GOOD)
    refused = mend(root, python, backend, needs_sandbox=True)
    assert (refused.status, backend.prompts) == ("unfixed", [])
    assert "--no-sandbox allows it" in refused.warnings[-1]
    assert mend(root, python, backend).status == "fixed"


def test_one_file_gets_rewrites_then_the_models_fixes_for_findings_and_logic_bugs(make_project, python):
    script = """
        def collect(item, items=[]):
            return [*items, item]

        def parse(text):
            return eval(text)

        def mean(values):
            return sum(values) / (len(values) - 1)
    """
    bugs = [
        {"line": 7, "code": "(len(values) - 1)", "message": "It divides by one too few", "confidence": 0.9},
        {"line": 2, "code": "nowhere()", "message": "Made up", "confidence": 0.9},
        {"line": 2, "code": "[*items, item]", "message": "A mere guess", "confidence": 0.2},
    ]
    patches = [patch(("s.py", "eval(text)", "int(text)")), patch(("s.py", "(len(values) - 1)", "len(values)"))]
    backend = Scripted(probability=0.99, LogicBugs={"bugs": bugs}, Patch=patches)
    file = make_project({"s.py": script}) / "s.py"
    partial = mend(file, python, backend, budget=60, max_rounds=1)
    assert [(one.rule, one.line) for one in partial._found] == [
        ("mutable-default", 1),
        ("eval-exec-usage", 5),
        ("logic-bug", 8),
    ]
    assert [(one.line, one.message) for one in partial.findings] == [(10, "The model says: It divides by one too few")]
    result = mend(file, python, backend, budget=60)
    assert [(one.proposer, one.safe) for one in result.changes] == [
        ("mutable-default", False),
        ("model", False),
        ("model", False),
    ]
    assert (result.status, result.sandbox) == ("fixed", None)


def test_a_logic_bug_stays_while_only_its_neighbour_is_mended(make_project, python):
    script = "def mean(text):\n    values = eval(text)\n    return sum(values) / (len(values) - 1)\n"
    bugs = [{"line": 3, "code": "(len(values) - 1)", "message": "One too few", "confidence": 0.9}]
    backend = Scripted(probability=0.99, LogicBugs={"bugs": bugs}, Patch=patch(("mean", "eval(", "list(")))
    result = mend(make_project({"mean": script}) / "mean", python, backend, max_rounds=1)
    assert (result.status, [one.rule for one in result.findings]) == ("partial", ["logic-bug"])


def test_a_test_that_gets_further_may_take_its_whole_timeout(make_project, python, monkeypatch):
    monkeypatch.setattr(for_tests, "_LEAST_SECONDS", 0.2)
    test = "import a, time\ndef test():\n    assert a.f() == 2\n    time.sleep(1.5)\n"
    root = make_project({"a.py": "def f():\n    return 1\n", "test_a.py": test})
    assert mend(root, python, Scripted(probability=0.99, Patch=patch(("a.py", "1", "2")))).status == "fixed"


def test_nonsense_about_a_report_leaves_the_rules_patch(make_project, python):
    root, backend = make_project({**PASSING, "other.py": "import os\n"}), Scripted(Simulation="turtles")
    result = mend(root, python, backend, debug_mode="simulated", report=REPORT, run_tests=False, budget=60)
    assert result.diff() == fix(root, python=python, report=REPORT, run_tests=False).diff() != b""


def test_a_report_gets_a_test_that_fails_before_the_patch_and_passes_after_it(make_project, python, tmp_path):
    root = make_project(PASSING)
    tests = [{"code": text} for text in (TEST.replace("==", "!="), "def test_it(): assert False", TEST)]
    backend = Scripted(probability=0.99, Program=tests, Patch=GOOD)
    result = mend(root, python, backend, report=REPORT, trace=tmp_path / "trace")
    events = [json.loads(line) for line in (tmp_path / "trace").read_text().splitlines()]
    assert [event["error"] for event in events if event["action"] == "reproduce"] == [
        "it does not fail on the code as it is",
        "it runs none of the project's code",
        None,
    ]
    assert (result.status, result.passed, result.reproducing_test) == ("fixed", 2, "tests/test_reported_bug.py")
    assert not (root / result.reproducing_test).exists()
    subprocess.run(["git", "apply"], cwd=root, input=result.diff(), check=True)
    assert (root / result.reproducing_test).read_text() == TEST


@pytest.mark.parametrize(("reply", "is_added"), [(GOOD, True), (patch(), False)])
def test_the_test_is_written_only_with_a_patch_even_where_there_were_none(make_project, python, reply, is_added):
    root = make_project({name: text for name, text in WORDS.items() if not name.startswith("tests")})
    backend = Scripted(probability=0.99, Program={"code": TEST}, Patch=reply)
    result = mend(root, python, backend, report=REPORT, apply=True)
    assert (root / "test_reported_bug.py").exists() == result.applied == is_added
    assert any("No patch makes it pass" in warning for warning in result.warnings) != is_added


def test_a_report_is_the_target_where_nothing_may_run(make_project, python):
    root = make_project({**PASSING, "other.py": "import os\n"})
    backend = Scripted(probability=0.99, Simulation=simulation("words.py", 4), Patch=GOOD)
    result = mend(root, python, backend, debug_mode="simulated", report=REPORT, run_tests=False, budget=60)
    assert (result.status, result.sandbox, list(result._files)) == ("fixed", None, ["names.py", "words.py"])


def test_look_ups_reach_the_patch_and_a_failed_patch_brings_a_new_diagnosis(make_project, python):
    looking = simulation("words.py", 4, look_ups=[("evaluate", "words.py:4 text[::-1]"), ("lines", "names.py")])
    diagnoses = [looking, simulation("words.py", 4), simulation("names.py", 1, text="The list is empty.")]
    backend = Scripted(probability=0.99, Simulation=diagnoses, Patch=[USELESS, GOOD])
    result = mend(make_project(WORDS), python, backend, debug_mode="simulated")
    first, second = (prompt.request for prompt in backend.asked("Patch"))
    assert "'ecaep dna raw'" in first and "1| SMALL = ()" in first
    assert "Your patch was rejected" in backend.asked("Simulation")[2].request
    assert "names.py:1: The list is empty." in second and "test_small → title" in backend.prompts[0].context
    assert (result.status, [one.path for one in result.diagnoses]) == ("fixed", ["names.py"])


@pytest.mark.parametrize("probability", [None, 0.3])
def test_no_sample_is_drawn_once_a_patch_is_verified(make_project, python, probability):
    result = mend(make_project(WORDS), python, Scripted(probability=probability, Patch=GOOD))
    assert (result.status, result.usage.calls) == ("fixed", 1)


@pytest.mark.parametrize(("expected", "is_kept"), [("'A and B'", True), ("'A And B'", False)])
def test_an_added_test_is_no_evidence_and_is_kept_only_if_it_passes(make_project, python, expected, is_kept):
    new = f"def test_new(): assert title('a and b') == {expected}\ndef test_small"
    with_test = GOOD | {"edits": [*GOOD["edits"], *patch(("tests/test_words.py", "def test_small", new))["edits"]]}
    result = mend(make_project(WORDS), python, Scripted(probability=0.99, Patch=with_test))
    assert (result.status, result.passed, result.changes[0].tests) == ("fixed", 2, ("tests/test_words.py::test_small",))
    assert (b"+def test_new" in result.diff()) == bool(result.added_tests) == is_kept
    assert any("does not pass, and is left out" in warning for warning in result.warnings) != is_kept
