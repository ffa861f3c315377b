"""Adds the docstrings that a Python file lacks, and changes nothing else."""

import ast
import re
import textwrap
from collections.abc import Set
from itertools import accumulate

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from faultlens.engine import terms
from faultlens.engine.edits import Edit, UnfaithfulEdit, apply_edits
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import Source, UnusableSource
from faultlens.results.documents import Component, Entry

_WIDTH = 76
# These take their text from elsewhere, or would show the docstring to the program's users.
_LEFT_ALONE = re.compile(r"overload|override|setter|deleter|wraps|command|group|route|get|post|put|patch|delete|tool")
_READ_BY_A_FRAMEWORK = re.compile(r"__|(?:do|p|t)_|test")  # cmd's help, PLY's grammar and the names of tests
_SCHEMAS = re.compile(r"\w*(?:BaseModel|BaseSettings|RootModel|SQLModel|Schema)")
_GENERATED = re.compile(r"#.*(?:do not (?:edit|modify)|generated (?:by|from|file)|@generated|auto-?generated)", re.I)


def with_docstrings(source: Source, component: Component, inheritable: Set[str]) -> Source:
    """`inheritable` names the methods that have a docstring anywhere in the project. Raises UnfaithfulEdit."""
    if any(map(_GENERATED.match, source.lines[:10])):
        raise UnfaithfulEdit("it is generated")
    try:
        module = cst.parse_module(source.text)
        new = MetadataWrapper(module).visit(_Documenter(component, source.lines, inheritable)).code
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

    def __init__(self, component: Component, lines: list[str], inheritable: Set[str]) -> None:
        super().__init__()
        self._lines, self._inheritable = lines, inheritable
        self._classes: list[cst.ClassDef] = []
        self._entries = {entry.line: entry for entry in component.entries}

    def visit_ClassDef(self, node: cst.ClassDef) -> None:
        self._classes.append(node)

    def leave_FunctionDef(self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef) -> cst.FunctionDef:
        if self._classes and self._classes[-1].bases and original_node.name.value in self._inheritable:
            return updated_node
        return updated_node.with_changes(body=self._body(original_node, updated_node.body))

    def leave_ClassDef(self, original_node: cst.ClassDef, updated_node: cst.ClassDef) -> cst.ClassDef:
        if any(_SCHEMAS.fullmatch(_last_name(base.value)) for base in self._classes.pop().bases):
            return updated_node
        return updated_node.with_changes(body=self._body(original_node, updated_node.body))

    def _body(self, node: cst.FunctionDef | cst.ClassDef, body: cst.BaseSuite) -> cst.BaseSuite:
        entry = self._entries.get(self.get_metadata(PositionProvider, node.name).start.line)
        is_special = _READ_BY_A_FRAMEWORK.match(node.name.value) or any(
            _LEFT_ALONE.fullmatch(_last_name(one.decorator)) for one in node.decorators
        )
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


def _last_name(expression: cst.BaseExpression) -> str:
    named = expression.func if isinstance(expression, cst.Call) else expression
    named = named.attr if isinstance(named, cst.Attribute) else named
    return named.value if isinstance(named, cst.Name) else ""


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
