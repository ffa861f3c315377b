"""The searchable terms of one file, unit by unit. Workers build it, and it is cached by the file's content."""

import ast
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from faultlens.engine import terms
from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.syntax.foreign import comment_above
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Unit, build_outline, outline_of
from faultlens.project.languages.language import language_of

FIELDS = ("code", "doc", "name", "owner", "identifier", "message", "line")
FUNCTION, CLASS, IMPORT, STATEMENT = range(4)
COUNT_BITS = 8
MAX_COUNT = (1 << COUNT_BITS) - 1

_COMMENT_OR_STRING = re.compile(
    r"""\#[^\n]*|\"\"\"(.*?)\"\"\"|'''(.*?)'''|"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.)*+)'""", re.DOTALL
)


def build_digest(file: ParsedFile, _options: Any) -> object:
    """The units' names; their first line, line, last line and kind; and each field's keys with unit and count."""
    lines, is_foreign = file.source.lines, language_of(file.source.path) is not None
    names: list[str] = []
    spans = array("I")
    postings = {field: array("I") for field in FIELDS}
    for number, (unit, node, first_line) in enumerate(_units(file)):
        doc = _docstring(node)
        body = lines[first_line - 1 : unit.end_line]
        if doc and doc.lineno > unit.line:
            del body[doc.lineno - first_line : (doc.end_lineno or doc.lineno) - first_line + 1]
        names.append(unit.name)
        spans.extend((first_line, unit.line, unit.end_line, _kind(node)))
        text = comment_above(file.source, first_line) if is_foreign else str(doc.value) if doc else ""
        for field, found in _fields(unit, node, body, text).items():
            rows = postings[field]
            for term, count in Counter(found).items():
                rows.extend((terms.key(term), number << COUNT_BITS | min(count, MAX_COUNT)))
    return names, spans.tobytes(), [postings[field].tobytes() for field in FIELDS]


DIGEST = Analysis(build_digest)


def _units(file: ParsedFile) -> Iterator[tuple[Unit, ast.AST, int]]:
    path = file.source.path
    for statement in (outline_of(file.source) if language_of(path) else build_outline(path, file.tree)).statements:
        node = statement.node
        is_inert = isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        if statement.function is None and not is_inert:
            yield statement.unit, node, statement.first_line


def _kind(node: ast.AST) -> int:
    if isinstance(node, FunctionNode):
        return FUNCTION
    if isinstance(node, ast.ClassDef):
        return CLASS
    return IMPORT if isinstance(node, ast.Import | ast.ImportFrom) else STATEMENT


def _docstring(node: ast.AST) -> ast.Constant | None:
    first = node.body[0] if isinstance(node, FunctionNode | ast.ClassDef) and node.body else None
    if isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant) and isinstance(first.value.value, str):
        return first.value
    return None


def _fields(unit: Unit, node: ast.AST, body: list[str], doc: str) -> dict[str, Iterable[str]]:
    text = "\n".join(body)
    owner, _, name = unit.name.replace("<module>", "").rpartition(".")
    if isinstance(node, ast.ClassDef):
        owner = name
    return {
        "code": terms.words(text),
        "doc": terms.words(doc),
        "name": terms.words(name),
        "owner": terms.words(owner),
        "identifier": terms.IDENTIFIER.findall(text),
        "message": terms.message_parts(string_contents(text)),
        "line": filter(None, map(terms.code_line, body)),
    }


def string_contents(code: str) -> str:
    """What the string literals of `code` hold. Adjacent ones run on; `{}` parts the others."""
    parts, end = [], 0
    for match in _COMMENT_OR_STRING.finditer(code):
        if match.lastindex:
            parts += [" " if not code[end : match.start()].strip(" \t\n\\+fr") else "{}", match[match.lastindex]]
        end = match.end()
    return "".join(parts)
