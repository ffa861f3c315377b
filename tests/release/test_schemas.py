import json
import runpy
from pathlib import Path

import jsonschema
import pytest
from model_server import says, serving
from scripted_model import simulation, step
from shop import SHOP

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/write_schemas.py"))
UNSAFE = "import os, sys\nLIMIT = 1\ndef run(x=[]):\n    os.system(sys.argv[LIMIT])\nrun()\n"
ISSUE = {
    "line": 5,
    "code": "return count * 3",
    "kind": "logic",
    "severity": "error",
    "message": "Wrong rate.",
    "confidence": 0.9,
}
REPLY = simulation("shop/price.py", 5, step("shop/price.py", 5, count="6")) | {"code": "X = 1", "findings": [ISSUE]}


def closed(schema):
    """Published schemas leave room for later fields. Today's reports must have none that they do not list."""
    if not isinstance(schema, dict):
        return schema
    return {key: closed(value) for key, value in schema.items()} | (
        {"additionalProperties": False} if "required" in schema else {}
    )


def test_the_published_schemas_are_current():
    published = {file.name: file.read_text("utf-8") for file in TOOL["FOLDER"].iterdir()}
    assert published == TOOL["schemas"](), "run tools/write_schemas.py"


@pytest.mark.parametrize("command", ["localize", "check", "fix"])
def test_a_report_of_the_first_release_is_still_valid(command):
    report = json.loads(Path(__file__).with_name("samples").joinpath(f"{command}-schema-1.json").read_text("utf-8"))
    jsonschema.validate(report, json.loads((TOOL["FOLDER"] / f"{command}.json").read_text("utf-8")))


@pytest.mark.parametrize(
    ("command", "filled"),
    [
        ("localize --python PYTHON MODEL", "diagnoses"),
        ("inspect test_many --at shop/price.py:2 --origin count --compare --no-warm --python PYTHON", "compared"),
        ("fix --python PYTHON", "changes"),
        ("check --statistics", "findings"),
        ("graph", "edges"),
        ("graph LIMIT", "references"),
        ("document", "components"),
        ("review shop/price.py --reviewers semantics MODEL", "findings"),
        ("generate --task task.md --tests tests/test_x.py --python PYTHON MODEL", "code"),
    ],
)
def test_a_real_report_matches_its_schema(make_project, cli, python, command, filled):
    more = {"task.md": "Set X to 1.", "tests/test_x.py": "from x import X\ndef test_x(): assert X == 1"}
    root = make_project(SHOP | {"shop/run.py": UNSAFE} | (more if "generate" in command else {}))
    with serving(says(REPLY)) as server:
        words = {"PYTHON": [python], "MODEL": ["--model", "openai:small", "--base-url", server.url]}
        arguments = [one for word in command.split() for one in words.get(word, [word])]
        report = json.loads(cli(root, *arguments, "--format", "json").stdout)
    assert report[filled]
    jsonschema.validate(report, closed(json.loads((TOOL["FOLDER"] / f"{arguments[0]}.json").read_text("utf-8"))))
