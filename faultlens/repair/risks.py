"""Two ways to pass a test that are no repair: doing without a missing dependency, and letting everybody in."""

import ast
import re
from collections.abc import Iterable

from faultlens.engine.edits import Edit
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.runs import TestRecord
from faultlens.project.snapshot import Snapshot
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import edited_lines
from faultlens.repair.proposers.imports import misspelt_modules

_NO_MODULE = re.compile(r"No module named '(\w+)'")  # a dotted name means that the package itself is there
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_OF_ACCESS = re.compile(
    r"(?:un)?auth(?!ors?$)\w*|perms?|permi\w+|privileg\w+|admins?|superuser|staff|sudo|roles?|owner|owns|acls?|access"
    r"|login|logged|anonymous|passw(?:or)?d|credentials?|tokens?|secret|signature|hmac|digest|csrf|jwt|otp"
    r"|forbidden|den(?:y|ied)|grant\w*|banned|(?:dis)?allowed|(?:allow|white|black|block)list|can|may|40[13]"
)


def missing_dependency(test: TestRecord, snapshot: Snapshot) -> str | None:
    """The module that the test fails for want of, unless it is the project's own or a misspelt standard one."""
    if test.failure is None:
        return None
    last, *earlier = test.failure.raised
    if earlier and last.error in ("ImportError", "RuntimeError", "SystemExit"):  # with advice on what to install
        last = earlier[0]
    found = _NO_MODULE.match(last.message) if last.error == "ModuleNotFoundError" else None
    if found is None or misspelt_modules(found[1]):
        return None
    importers = {frame.path for frame in last.frames}
    is_own = any(found[1] in path.removesuffix(".py").split("/") for path in snapshot.files() if path not in importers)
    return None if is_own else found[1]


def changed_access_check(old: ParsedSource, edits: Iterable[Edit]) -> int | None:
    """The first edited line that, by the words in and around it, decides who may do something."""
    for edit in edits:
        lines = edited_lines(old.source.text, [edit])
        statements = {old.outline.at_line[line] for line in lines if line in old.outline.at_line}
        code = " ".join([edit.text, *(_telling_code(old, statement) for statement in statements)])
        if any(_OF_ACCESS.fullmatch(word.lower()) for word in _WORD.findall(re.sub("#.*", "", code))):
            return lines[0]
    return None


def _telling_code(text: ParsedSource, statement: Statement) -> str:
    """The statement, its function's name, the condition that it stands under, and how either turns a caller away."""
    related = [statement]
    if statement.parent and isinstance(statement.parent.node, ast.If):
        related.append(statement.parent)
    lines = [line for one in related for line in text.source.lines[one.first_line - 1 : one.end_line]]
    branches = [one.node for one in related if isinstance(one.node, ast.If)]
    lines += [text.of(inner) for one in branches for inner in (*one.body[-1:], *one.orelse[-1:])]
    if statement.function and not isinstance(statement.node, ast.Expr):
        raises = (
            one for one in text.scopes.by_type[ast.Raise] if statement.line < one.lineno <= statement.unit.end_line
        )
        lines += [text.of(getattr(one.exc, "func", one)) for one in raises]
    return " ".join([statement.unit.name, *lines])
