"""Comments that switch rules off: ours, and the `# noqa` of ruff and flake8."""

import ast
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from faultlens.engine.syntax.nodes import is_docstring
from faultlens.rules.rule import Rule
from faultlens.rules.source.module import SourceModule

if TYPE_CHECKING:
    from faultlens.engine.syntax.foreign import ForeignFile

WHOLE_FILE = 0
# For each line, or WHOLE_FILE: rule names, "all", and `noqa:CODE` (with no code for a bare noqa).
Suppressions = dict[int, set[str]]

_IGNORE = r"faultlens\s*:\s*ignore(?![\w-])(?:\s*\[([^\]\n]*)\]|(?!\s*\[))"
_OURS = re.compile(rf"#\s*{_IGNORE}")
# Letters alone are a code only if nothing follows. Words after the colon give a reason, and leave a bare noqa.
_CODES = r"[A-Z]+\d+(?:[, ]+[A-Z]+\d+)*|(?-i:[A-Z]+)(?:[, ]+[A-Z]+\d+)*(?=[ \t]*(?:[#\n]|\Z))"
_NOQA = re.compile(rf"#\s*((?:ruff|flake8)\s*:\s*)?noqa\b(?:\s*:\s*({_CODES}))?", re.IGNORECASE)
_PIECE_OR_COMMENT = re.compile(r"""(?>('{3}|"{3}|'|"))(?:\\.|[^\\])*?(?:\1|\Z)|#[^\n]*""", re.DOTALL)


def canonical_name(spelling: str) -> str:
    """`mutable-default` for `MUTABLE_DEFAULT`."""
    return spelling.strip().lower().replace("_", "-")


def _names_in(comment: re.Match[str]) -> set[str]:
    return {"all"} if comment[1] is None else set(map(canonical_name, re.split(r"[,\s]+", comment[1])))


def is_suppressed(suppressions: Suppressions, rule: Rule, line: int) -> bool:
    for entry in (*suppressions.get(WHOLE_FILE, ()), *suppressions.get(line, ())):
        if entry in (rule.name, "all"):
            return True
        if entry.startswith("noqa:") and any(_covers(entry[5:], code) for code in rule.twins):
            return True
    return False


def _covers(prefix: str, code: str) -> bool:
    """As in flake8, `F4` covers `F401`; but `S` does not cover `SIM115`."""
    return not prefix or (code.startswith(prefix) and not code[len(prefix) : len(prefix) + 1].isalpha())


def read_suppressions(module: SourceModule) -> Suppressions:
    entries: defaultdict[int, set[str]] = defaultdict(set)
    if "faultlens" in module.text:
        target = WHOLE_FILE
        for comment, line, stands_alone in _comments(module, _OURS):
            if stands_alone and line >= target:  # a block of comments has one target
                target = _target(module, line)
            entries[target if stands_alone else line] |= _names_in(comment)
    if "noqa" in module.text.lower():
        for comment, line, stands_alone in _comments(module, _NOQA):
            codes = {f"noqa:{code}" for code in re.split(r"[, ]+", (comment[2] or "").upper())}
            entries[WHOLE_FILE if comment[1] and stands_alone else line] |= codes
    statements = _long_statements(module) if entries else {}
    found: Suppressions = {}
    for line, names in entries.items():
        for place in statements.get(line, [line]):
            found[place] = found[place] | names if place in found else names
    return found


def read_foreign_suppressions(file: "ForeignFile") -> Suppressions:
    from faultlens.engine.syntax.foreign import descendants

    found: Suppressions = {}
    if b"faultlens" not in file.data:
        return found
    code = next((node for node in file.root.named_children if "comment" not in node.type), None)
    for node in descendants(file.root):
        if "comment" in node.type and (comment := re.search(_IGNORE, file.text(node))):
            line, column, end_line, _ = file.span(node)
            if code is None or node.start_byte < code.start_byte:
                line = WHOLE_FILE
            elif not file.source.lines[line - 1][: column - 1].strip():
                line = end_line + 1
            found.setdefault(line, set()).update(_names_in(comment))
    return found


def _comments(module: SourceModule, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], int, bool]]:
    """The matches that are outside strings, each with its line and whether no code stands before it."""
    matches = list(pattern.finditer(module.text))
    if not matches:
        return
    literals: list[Any] = [*module.nodes(ast.Constant), *module.nodes(ast.JoinedStr)]
    strings = sorted(
        piece
        for node in literals
        if isinstance(getattr(node, "value", ""), str | bytes)
        and not isinstance(module.parent(node), ast.JoinedStr | ast.FormattedValue)
        for piece in _pieces(module.text, module.start(node), module.end(node))
    )
    line, position = 1, 0
    for match in matches:
        line += module.text.count("\n", position, match.start())
        position = match.start()
        nearest = bisect_right(strings, (position, 0)) - 1
        if nearest < 0 or position >= strings[nearest][1]:
            yield match, line, module.source.lines[line - 1].lstrip().startswith("#")


def _pieces(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Adjacent literals are one node, and comments may stand between them."""
    if text.find("#", start, end) < 0:
        return []
    return [found.span() for found in _PIECE_OR_COMMENT.finditer(text, start, end) if found[1]]


def _target(module: SourceModule, line: int) -> int:
    """A comment on a line of its own is for the file if it precedes all code, and else for the next line of code."""
    body = module.tree.body
    code = body[1:] if body and is_docstring(body[0]) else body
    if not code or line < min(node.lineno for node in [code[0], *getattr(code[0], "decorator_list", ())]):
        return WHOLE_FILE
    lines = module.source.lines
    return next((at + 1 for at in range(line, len(lines)) if lines[at].strip()[:1] not in ("", "#")), len(lines) + 1)


def _long_statements(module: SourceModule) -> dict[int, range]:
    """On the first or last line of a simple statement, a comment is for all of the statement's lines."""
    return {
        line: range(node.lineno, node.end_lineno + 1)
        for kind, nodes in module.walk.by_type.items()
        if issubclass(kind, ast.stmt) and "body" not in kind._fields and kind is not ast.Match
        for node in nodes
        if node.lineno != node.end_lineno
        for line in (node.lineno, node.end_lineno)
    }
