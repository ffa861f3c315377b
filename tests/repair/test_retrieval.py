import importlib.util
import json
import subprocess

import pytest
from shop import commit

from faultlens import FaultlensError, Model
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.repair.model import examples
from faultlens.repair.model.examples import Retriever, read_examples

EXAMPLES = [
    {"task": "Reverse a string", "code": "def backwards(text): ..."},
    {"text": "Sum the digits of a número", "solution": "def digit_sum(n): ..."},
    {"task": "Count the digits", "code": "def length(n): ..."},
    {"task": "Sort pairs", "code": "def by_second(pairs): ..."},
]
LINES = "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in EXAMPLES)


def similar(root, query, suspect=(), **options):
    return Retriever(Model("openai:x", **options)).similar(query, MaskedCode(Snapshot(find_project(root))), suspect)


def test_other_languages_and_broken_files_give_no_examples(make_project):
    adding = "def add_prices(a, b):\n    total = a + b\n    total += 0\n    return total\n"
    root = make_project({"setup.cfg": "", "a.py": adding, "b.c": "int add_prices() { return 1; }", "c.py": "def ("})
    assert [one.about for one in similar(root, "add prices")] == ["add_prices in a.py"]


def test_the_two_nearest_examples_come_from_a_cached_index(make_project, monkeypatch):
    root = make_project({"examples.jsonl": LINES})
    first = similar(root, "sum of digits in a string", examples=root / "examples.jsonl")
    assert [one.about for one in first] == ["Sum the digits of a número", "Reverse a string"]
    words = examples.terms.words
    monkeypatch.setattr(
        examples.terms, "words", lambda text: pytest.fail("cut anew") if "def " in text else words(text)
    )
    assert similar(root, "sum of digits in a string", examples=root / "examples.jsonl") == first
    assert similar(root, "digits", examples=root / "examples.jsonl", retrieval="none") == []


@pytest.mark.parametrize(
    "data",
    [
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.encode("latin-1"),
        json.dumps(EXAMPLES, indent=2).encode(),
    ],
)
def test_examples_as_people_save_them(make_project, data):
    root = make_project({"clean": LINES, "saved": data})
    assert read_examples(root / "saved") == read_examples(root / "clean")


@pytest.mark.parametrize("entry", ['{"task": "no code"}', '{"task": 1, "code": 2}', "3", "{", "[" * 9000])
def test_a_bad_example_is_named(make_project, entry):
    with pytest.raises(FaultlensError, match="Entry 5 of"):
        read_examples(make_project({"examples": LINES + entry}) / "examples")


def test_the_project_gives_its_functions_and_past_fixes_but_not_the_suspect(make_project):
    body = "def {}(invoice):\n    tax = invoice.tax\n    return round(tax{})\n\n"
    root = make_project({"a.py": body.format("rounded_tax", "") + body.format("suspect_tax", "")})
    commit(root)
    make_project({"a.py": body.format("rounded_tax", ", 2") + body.format("suspect_tax", "")})
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run([*git, "commit", "--no-gpg-sign", "-qam", "Fix the rounding of tax"], cwd=root, check=True)
    found = similar(root, "suspect tax rounding", [LineRange("a.py", 5, 7)])
    assert {one.about for one in found} == {"A past fix: Fix the rounding of tax", "rounded_tax in a.py"}
    assert any("+    return round(tax, 2)" in one.code for one in found)


@pytest.mark.skipif(not importlib.util.find_spec("onnxruntime"), reason="the embeddings extra is not installed")
def test_embeddings_that_cannot_be_loaded_give_way_to_words(make_project, monkeypatch):
    root = make_project({"examples.jsonl": LINES})
    monkeypatch.setenv("FAULTLENS_EMBEDDINGS", str(root))
    retriever = Retriever(Model("openai:x", examples=root / "examples.jsonl", retrieval="embeddings"))
    assert [one.about for one in retriever.similar("pairs", MaskedCode(Snapshot(find_project(root))))] == ["Sort pairs"]
    assert "could not be loaded" in retriever.warnings[0]
