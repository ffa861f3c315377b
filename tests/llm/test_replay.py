"""Traces that version 0.1.0 wrote, in `samples/`, replay although prompts change."""

from pathlib import Path

import pytest
from scripted_model import Scripted, patch, simulation, step

from faultlens import Model, fix, generate, localize, review

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).with_name("samples")
PRICE = "def total(count):\n    if count > 5:\n        return count * 3\n    return count * 2\n"
PROJECT = {
    "pytest.ini": "",
    "price.py": PRICE,
    "test_price.py": "from price import total\ndef test_few(): assert total(1) == 2\n"
    "def test_many(): assert total(6) == 12\n",
    "checks.txt": "assert add(2, 3) == 5\n",
}
REMARK = {"line": 3, "code": "count * 3", "message": "Too dear", "confidence": 1, "kind": "logic", "severity": "error"}
REPLIES = {  # those with which the samples were recorded
    "Simulation": [
        simulation("price.py", 4, step("price.py", 4), text="A first guess"),
        simulation("price.py", 3, step("price.py", 3, count="6"), text="Three is too many"),
    ],
    "Patch": [patch(("price.py", "count * 3", "count * 4")), patch(("price.py", "count * 3", "count + 6"))],
    "Opinion": {"reason": "The second.", "best": 2},
    "Remarks": [{"findings": []}, {"findings": [REMARK]}],
    "Program": [{"code": "def add(a, b):\n    return a - b\n"}, {"code": "def add(a, b):\n    return a + b\n"}],
}


def run(command, root, python, backend, task="Write add(a, b).", trace=None):
    """What the model brought about, and the warnings."""
    options = {"model": Model(backend, concurrency=1, needs_sandbox=False), "trace": trace}
    if command == "localize":
        result = localize(root, python=python, **options)
        return [(one.line, one.text) for one in result.diagnoses], result.warnings
    if command == "fix":
        result = fix(root, python=python, budget=0, **options)
        return [line for line in result.diff().decode().splitlines() if line.startswith("+ ")], result.warnings
    if command == "review":
        result = review(root / "price.py", reviewers=["syntax", "state"], **options)
        return [(one.line, one.review.id, one.review.reviewers) for one in result.findings], result.warnings
    result = generate(task, root / "checks.txt", python=python, **options)
    return result.code, result.warnings


def reworded(command, folder):
    """The sample as if its instructions and headings had been quite different."""
    text = (SAMPLES / f"{command}-0.1.0.jsonl").read_text()
    (folder / "trace").write_text(text.replace("Reply with", "Give").replace("## Source", "## The code"))
    return f"replay:{folder / 'trace'}"


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("localize", [(3, "Three is too many")]),
        ("fix", ["+        return count + 6"]),
        ("review", [(3, "f072fc0c", ("state",))]),
        ("generate", REPLIES["Program"][1]["code"]),
    ],
)
def test_an_old_trace_replays_and_says_that_its_prompts_differ(make_project, python, tmp_path, command, outcome):
    replayed, warnings = run(command, make_project(PROJECT), python, reworded(command, tmp_path))
    assert replayed == outcome
    assert [one for one in warnings if "trace" in one] == [
        "The trace's prompts differ from this run's, as they do with another version or other options. "
        "Its replies to the same questions are used."
    ]


def test_a_trace_of_this_version_replays_with_no_warning(make_project, python, tmp_path):
    root, trace = make_project(PROJECT), tmp_path / "trace"
    recorded = run("localize", root, python, Scripted(**REPLIES), trace=trace)
    assert run("localize", root, python, f"replay:{trace}") == recorded == ([(3, "Three is too many")], ())


@pytest.mark.parametrize(
    ("command", "sample", "files", "reason"),
    [
        ("review", "review", {"price.py": PRICE.replace("> 5", "> 4")}, "line 2 of price.py has changed since"),
        ("review", "localize", {}, "did not ask for the syntax review of price.py:1"),
        (
            "localize",
            "localize",
            {"test_price.py": PROJECT["test_price.py"].replace("many", "six")},
            "not about 'test_price.py::test_six'",
        ),
        ("generate", "generate", {}, "not about 'Write a sum.'"),
    ],
)
def test_a_reply_to_another_question_is_never_replayed(make_project, python, command, sample, files, reason):
    backend = f"replay:{SAMPLES / f'{sample}-0.1.0.jsonl'}"
    outcome, warnings = run(command, make_project(PROJECT | files), python, backend, task="Write a sum.")
    assert not outcome
    assert reason in " ".join(warnings)
