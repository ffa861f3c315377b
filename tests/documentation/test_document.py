import ast
import json
import textwrap
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from scripted_model import Scripted, simulation

from faultlens import Model, document, localize, review
from faultlens.reports.documentation import as_markdown

PIPELINE = Path(__file__).parents[2] / "fixtures" / "pipeline" / "repaired"
SHOP = {
    "pytest.ini": "",
    "README.md": "Sells books.",
    "shop.py": "from rates import rate\n\ndef total(count):\n    return count * rate() - 1\n",
    "rates.py": "def rate():\n    return 2\n",
}
HOSTILE = 'Ends """ here \\ <script>x</script> \x1b[2J >>> 1 \n import os'


def writer(summary="Adds it up"):
    function = {"name": "total", "summary": summary, "precondition": "count is positive"}
    return Scripted(
        WindowNotes={"functions": [function], "lines": [{"line": 4, "note": "A discount"}, {"line": 99, "note": "?"}]},
        ComponentNotes={"responsibility": "Prices things."},
        ArchitectureNotes={"overview": "A shop.", "invariants": ["Prices are cents."]},
    )


def test_with_no_model_it_gives_what_the_engine_knows(cli):
    done = cli(PIPELINE, "document")
    assert done.returncode == 0
    for needed in (
        "-- starts -->",
        "- Raises: `IOException`",
        "`int main(int argc, char **argv)`",
        "Adds up the readings",
    ):
        assert needed in done.stdout
    assert json.loads(cli(PIPELINE, "document", "--format", "json").stdout)["dependencies"][0] == [
        "collector.py",
        "scripts/process.sh",
        "starts",
    ]


def test_four_levels_are_made_cached_and_fed_back_inline(make_project):
    root, backend = make_project(SHOP), writer()
    doubt = {"line": 4, "code": "- 1", "message": "Off by one", "kind": "logic", "severity": "error", "confidence": 1}
    reviewer = Scripted(Remarks={"findings": [doubt]}, Simulation=simulation("shop.py", 4))
    review(root / "shop.py", model=reviewer, reviewers=["state"])
    result = document(root, model=backend)
    shop = result.components[1]
    assert (result.overview, shop.responsibility, shop.entries[0].summary) == (
        "A shop.",
        "Prices things.",
        "Adds it up",
    )
    assert shop.notes == ((4, "A discount"),)
    assert "4: Off by one (1.0)" in backend.sent() and "Sells books." in backend.prompts[-1].context
    review(root / "shop.py", model=reviewer, reviewers=["state"])
    localize(root, report="`total` in shop.py is too low", run_tests=False, model=reviewer)
    for prompt in reviewer.prompts[1:3]:
        assert "Adds it up Before: count is positive\n3| def total" in prompt.context
        assert "A discount\n4|     return" in prompt.context and "Prices are cents." in prompt.context
    assert document(root, model=backend).usage.calls == 0
    (root / "shop.py").write_text(SHOP["shop.py"] + "X = 1\n")
    review(root / "shop.py", model=reviewer, reviewers=["state"])
    assert "A discount" not in reviewer.prompts[-1].context


def test_a_models_text_stays_text(make_project):
    root = make_project(SHOP)
    result = document(root, model=writer(HOSTILE), write=True)
    assert "<script>" not in MarkdownIt().render(as_markdown(result))
    function = ast.parse((root / "shop.py").read_text()).body[1]
    assert len(function.body) == 2 and ">>>" not in ast.get_docstring(function)
    assert result.written == ("shop.py",)


@pytest.mark.parametrize(("encoding", "line_end", "indent"), [("utf-8-sig", "\r\n", "    "), ("latin-1", "\n", "\t")])
def test_write_adds_missing_docstrings_and_nothing_else(make_project, cli, encoding, line_end, indent):
    lines = [
        "# coding: latin-1" if encoding == "latin-1" else "# é",
        "class Cart :",
        '+>"""Cart."""',
        ">@staticmethod",
        ">def add_item( x ):  # é",
        '+>>"""Add item. Raises KeyError."""',
        ">># why",
        ">>try: raise KeyError(x)",
        ">>except OSError : pass",
        ">def __len__(self):",
        ">>return 0",
        "def short(): pass",
        "@click.command()",
        "def main():",
        ">pass",
        "def known():",
        ">'Its own.'",
    ]

    def content(kept):
        return line_end.join(line.lstrip("+").replace(">", indent) for line in kept).encode(encoding)

    root = make_project({"a.py": (old := content(line for line in lines if line[0] != "+"))})
    assert document(root, write=True, dry_run=True).diff().count(b'"""') == 4
    assert (root / "a.py").read_bytes() == old
    assert "Added docstrings to 1 file" in cli(root, "document", "--write").stderr
    assert (root / "a.py").read_bytes() == content(lines)
    assert document(root, write=True).written == ()


def test_write_finds_the_place_after_any_header(make_project):
    code = '''
        async def spread(
            a,  # first
            b="#",
        ):  # last
        +    """Spread."""

            # why
            @cache
            def inner(): pass
        def joined(a,
                   b): return a
        if True:
          class Odd(dict):
        +     """Odd."""
             é = 1; x = 2
    '''
    lines = textwrap.dedent(code).lstrip("\n").splitlines(keepends=True)
    root = make_project({"a.py": "".join(line for line in lines if line[0] != "+").encode()})
    assert document(root, write=True).warnings == ()
    assert (root / "a.py").read_text("utf-8") == "".join(line.removeprefix("+") for line in lines)


def test_write_leaves_alone_what_is_inherited_generated_or_read_by_a_program(make_project):
    code = """
        class Base:
            "A base."
            def run(self):
                "Runs."
        class Child(Base):
            "A child."
            def run(self):
                pass
            def do_quit(self):
                pass
        class Order(pydantic.BaseModel):
            total: int
    """
    root = make_project({"a.py": code, "a_pb2.py": "# Generated by protoc. DO NOT EDIT!\ndef f():\n    pass\n"})
    result = document(root, write=True)
    assert (result.written, result.warnings) == ((), ("a_pb2.py is left as it is: it is generated.",))


def test_a_budget_or_a_broken_file_leaves_the_rest(make_project):
    root = make_project({**SHOP, "broken.py": "def f(:\n"})
    result = document(root, model=Model(writer(), max_calls=1))
    assert [one.path for one in result.components] == ["rates.py", "shop.py"]
    assert "broken.py was skipped" in result.warnings[0] and "--max-calls" in result.warnings[1]
