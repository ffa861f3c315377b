"""Adds the docstrings that a Python file lacks, and changes nothing else."""

import ast
import re
import textwrap
from itertools import accumulate

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from faultlens.engine import terms
from faultlens.engine.documents import Component, Entry
from faultlens.engine.edits import Edit, UnfaithfulEdit, apply_edits
from faultlens.engine.sources import Source, UnusableSource, parse

_WIDTH = 76
# These take their text from elsewhere, or would show the docstring to the program's users.
_LEFT_ALONE = re.compile(r"overload|override|setter|deleter|wraps|command|group|route|get|post|put|patch|delete|tool")


def with_docstrings(source: Source, component: Component) -> Source:
    """Raises UnfaithfulEdit."""
    try:
        module = cst.parse_module(source.text)
        new = MetadataWrapper(module).visit(_Documenter(component, source.lines)).code
    except (cst.ParserSyntaxError, RecursionError):
        raise UnfaithfulEdit("libcst cannot read it") from None
    # Only what libcst added is taken over, since it does not give every file back as it was.
    old_lines, new_lines = module.code.split("\n"), new.split("\n")
    if len(old_lines) != source.text.count("\n") + 1:
        raise UnfaithfulEdit("libcst does not keep its lines")
    starts = list(accumulate((len(line) + 1 for line in source.text.split("\n")), initial=0))
    edits, kept = list[Edit](), 0
    for line in new_lines:
        if kept < len(old_lines) and line == old_lines[kept]:
            kept += 1
        elif edits and edits[-1].start == starts[kept]:
            edits[-1] = Edit(starts[kept], starts[kept], f"{edits[-1].text}{line}\n")
        else:
            edits.append(Edit(starts[kept], starts[kept], f"{line}\n"))
    documented = apply_edits(source, edits)
    if _without_docstrings(documented) != _without_docstrings(source):
        raise UnfaithfulEdit("more than its docstrings would change")
    return documented


class _Documenter(cst.CSTTransformer):
    METADATA_DEPENDENCIES = (PositionProvider,)

    def __init__(self, component: Component, lines: list[str]) -> None:
        super().__init__()
        self._lines = lines
        self._entries = {entry.line: entry for entry in component.entries}

    def leave_FunctionDef(self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef) -> cst.FunctionDef:
        return updated_node.with_changes(body=self._body(original_node, updated_node.body))

    def leave_ClassDef(self, original_node: cst.ClassDef, updated_node: cst.ClassDef) -> cst.ClassDef:
        return updated_node.with_changes(body=self._body(original_node, updated_node.body))

    def _body(self, node: cst.FunctionDef | cst.ClassDef, body: cst.BaseSuite) -> cst.BaseSuite:
        entry = self._entries.get(self.get_metadata(PositionProvider, node.name).start.line)
        is_special = node.name.value.startswith("__") or any(map(_speaks_for_it, node.decorators))
        if entry is None or is_special or node.get_docstring() is not None or not isinstance(body, cst.IndentedBlock):
            return body
        start = self.get_metadata(PositionProvider, node.body.body[0]).start
        rows = textwrap.wrap(_escaped(_text(entry)), max(_WIDTH - start.column, 30), break_long_words=False)
        text = rows[0] if len(rows) == 1 else "".join(f"{row}\n{self._indent(start.line)}" for row in rows)
        docstring = cst.SimpleStatementLine([cst.Expr(cst.SimpleString(f'"""{text}"""'))])
        return body.with_changes(body=[docstring, *body.body])

    def _indent(self, line: int) -> str:
        text = self._lines[line - 1]
        return text[: len(text) - len(text.lstrip())]


def _speaks_for_it(decorator: cst.Decorator) -> bool:
    named = decorator.decorator.func if isinstance(decorator.decorator, cst.Call) else decorator.decorator
    named = named.attr if isinstance(named, cst.Attribute) else named
    return isinstance(named, cst.Name) and _LEFT_ALONE.fullmatch(named.value) is not None


def _text(entry: Entry) -> str:
    spelled = " ".join(terms.pieces(entry.name.rpartition(".")[2])).capitalize() or entry.name
    raises = f" Raises {', '.join(entry.raises)}." * bool(entry.raises)
    return f"{(entry.summary or spelled).rstrip('. ')}.{raises}"


def _escaped(text: str) -> str:
    """Nothing in it can end the literal, or be taken for a doctest."""
    plain = "".join(one if one.isprintable() else " " for one in text).replace(">>>", ">")
    return plain.replace("\\", "\\\\").replace('"', "'")


def _without_docstrings(source: Source) -> str:
    try:
        tree = parse(source)
    except (SyntaxError, UnusableSource):
        raise UnfaithfulEdit("it would no longer parse") from None
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            and ast.get_docstring(node) is not None
        ):
            del node.body[0]
    return ast.dump(tree)
