"""Adds the docstrings that Python files lack, and changes nothing else."""

import ast
import re
import textwrap
from collections.abc import Mapping, Set
from dataclasses import replace
from itertools import pairwise

from faultlens.base.errors import FaultlensError
from faultlens.engine import terms
from faultlens.engine.code_graph import CodeGraph
from faultlens.engine.edits import Edit, UnfaithfulEdit, apply_edits, write_source
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement, outline_of
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import Source, UnusableSource
from faultlens.results.documents import Documentation, Entry

_WIDTH = 76
# These take their text from elsewhere, or would show the docstring to the program's users.
_LEFT_ALONE = re.compile(r"overload|override|setter|deleter|wraps|command|group|route|get|post|put|patch|delete|tool")
_READ_BY_A_FRAMEWORK = re.compile(r"__|(?:do|p|t)_|test")  # cmd's help, PLY's grammar and the names of tests
_SCHEMAS = re.compile(r"\w*(?:BaseModel|BaseSettings|RootModel|SQLModel|Schema)")
_GENERATED = re.compile(r"#.*(?:do not (?:edit|modify)|generated (?:by|from|file)|@generated|auto-?generated)", re.I)


def with_docstrings(
    result: Documentation, sources: Mapping[str, Source], graph: CodeGraph, *, dry_run: bool
) -> Documentation:
    """Adds them to the files of `result`, which `sources` hold as they were read."""
    inheritable = {one.short_name for one in graph.named.values() if one.kind == "method" and one.doc}
    changes, warnings, errors = {}, list(result.warnings), []
    for component in result.components:
        path, old = component.path, sources[component.path]
        # Where a model was asked, a definition that it left out gets no placeholder: a later run can still explain it.
        entries = {one.line: one for one in component.entries if not one.doc and (one.summary or not result.usage)}
        if component.language != "Python" or not entries or (result.root / path).is_symlink():
            continue
        try:
            new = _documented(old, entries, inheritable)
            if new.data != old.data:
                if not dry_run:
                    write_source(result.root, path, old=old.data, new=new.data)
                changes[path] = old.data, new.data
        except UnfaithfulEdit as reason:
            warnings.append(f"{path} is left as it is: {reason}.")
        except FaultlensError as error:
            errors.append(f"{error.cause} {error.next_step}")
    written = () if dry_run else tuple(changes)
    return replace(result, written=written, warnings=tuple(warnings), errors=tuple(errors), _changes=changes)


def _documented(source: Source, entries: Mapping[int, Entry], inheritable: Set[str]) -> Source:
    """`inheritable` names the methods that have a docstring anywhere in the project. Raises UnfaithfulEdit."""
    lines = source.lines
    if any(map(_GENERATED.match, lines[:10])):
        raise UnfaithfulEdit("it is generated")
    statements, edits = outline_of(source).statements, []
    for header, first in pairwise(statements):
        if first.parent is not header or header.line not in entries or not _needs_a_docstring(header, inheritable):
            continue
        above, text = first.first_line - 1, lines[first.first_line - 1]
        indent = text[: len(text) - len(text.lstrip())]
        if getattr(first.node, "col_offset", 0) > len(indent):  # the body is on the line of the header
            continue
        while lines[above - 1].strip()[:1] in ("", "#"):  # comments stay with the statement below them
            above -= 1
        start = source.line_start(above + 1)
        edits.append(Edit(start, start, _docstring(entries[header.line], indent)))
    documented = apply_edits(source, edits)
    if _without_docstrings(documented) != _without_docstrings(source):
        raise UnfaithfulEdit("more than its docstrings would change")
    return documented


def _needs_a_docstring(header: Statement, inheritable: Set[str]) -> bool:
    node, owner = header.node, header.parent
    if not isinstance(node, FunctionNode | ast.ClassDef) or ast.get_docstring(node) is not None:
        return False
    if _READ_BY_A_FRAMEWORK.match(node.name) or any(
        _LEFT_ALONE.fullmatch(_last_name(one)) for one in node.decorator_list
    ):
        return False
    if isinstance(node, ast.ClassDef):
        return not any(_SCHEMAS.fullmatch(_last_name(base)) for base in node.bases)
    while owner and not isinstance(owner.node, ast.ClassDef):
        owner = owner.parent
    return not (node.name in inheritable and owner and getattr(owner.node, "bases", None))


def _last_name(node: ast.expr) -> str:
    named = node.func if isinstance(node, ast.Call) else node
    return named.attr if isinstance(named, ast.Attribute) else getattr(named, "id", "")


def _docstring(entry: Entry, indent: str) -> str:
    spelled = " ".join(terms.pieces(entry.name.rpartition(".")[2])).capitalize() or entry.name
    text = f"{(entry.summary or spelled).rstrip('. ')}."
    if entry.raises:
        text += f" Raises {', '.join(entry.raises)}."
    # Nothing in it may end the literal, or be taken for a doctest.
    text = "".join(one if one.isprintable() else " " for one in text).replace(">>>", ">")
    text = text.replace("\\", "\\\\").replace('"', "'")
    rows = textwrap.wrap(text, max(_WIDTH - len(indent), 30), break_long_words=False)
    body = rows[0] if len(rows) == 1 else "".join(f"{row}\n{indent}" for row in rows)
    return f'{indent}"""{body}"""\n'


def _without_docstrings(source: Source) -> str:
    try:
        tree = parse(source)
    except (SyntaxError, UnusableSource):
        raise UnfaithfulEdit("it would no longer parse") from None
    for node in ast.walk(tree):
        if isinstance(node, FunctionNode | ast.ClassDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)
