"""Syntax errors of foreign files. A grammar also rejects valid code, so only what is sure is reported."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from faultlens.engine.syntax.foreign import ForeignFile, descendants
from faultlens.results.findings import Span

_MAX_ERRORS = 4  # a file with more is in a dialect, or is a template
_TEMPLATE = re.compile(r"\{%|<%|<\?php|@flow\b|\{\{ ?\w[\w.| ]*\}\}|\$\{\w+\}[^`]*\Z")
_PREPROCESSED = re.compile(
    r'^[ \t]*#\s*(?:if|import|include\s*(?:"|<[A-Z]|<(?!bits/|std|string|math|limits)[^>\n]*[./]))', re.M
)
_CUT_STATEMENT = re.compile(r"\s+(?!\s|if\b|else\b|for\b|while\b|[@*/#])[^/;]*[=.][^/;]*[\w)\]]")
_DEFINED = re.compile(r"^[ \t]*#\s*define\s+(\w+)", re.M)
_LIKE_A_MACRO = re.compile(r"\b(?:[A-Z_][A-Z\d_]{2,}|__\w+|\w*(?:for_?each|va_arg|offsetof|_of|_entry)\w*|asm)\b")
# Valid code, and templates, that the grammars are known to reject.
_GAPS = {
    "c": re.compile(
        r"= ?\{\}|->\*|\.\*|\btemplate +(?:class|struct)\b|\bva_arg\b|\w \.\.\. \w|R\"[^\s(]+\(|#\s*(?:if|el|endif)"
    ),
    "java": re.compile(r"(?:instanceof|case) +\w+\.[\w.]+\(|@\w+ *\.\.\."),
    "javascript": re.compile(r"\{\{|\bassert *\{|\busing\b|>[^<>{}]*&|&[^<>{}]*</|^[\w ,.']*& [\w ,.']*$", re.M),
}
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|^[ \t]*\#(?:\\\n|[^\n])*|R"([^\s()]{0,16})\(.*?\)\1"|\"\"\".*?\"\"\"|\b\d[\w'.]*"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?P<open>/\*|["'])|(?P<bracket>[()\[\]{}])""",
    re.M | re.S,
)
_PARTNERS = {")": "(", "]": "[", "}": "{"}


def syntax_errors(file: ForeignFile) -> list[tuple[Span, str]]:
    family, text = file.language.family, file.source.text
    if not file.root.has_error or (family == "javascript" and _TEMPLATE.search(text)):
        return []
    errors = list(_innermost(file.root))
    if family == "shell":
        return [_described(file, one) for one in errors if one.is_missing and one.type in ("fi", "done", "esac")][:1]
    if family == "java" and ";" not in text:  # it is in some other language
        return []
    is_split = re.search(r"^[ \t]*#\s*(?:if|el)", text, re.M)
    if family != "javascript" and not is_split and (unclosed := _unclosed_mark(text)):
        return [unclosed]
    errors = [one for one in errors if not _GAPS[family].search(_near(file, one))]
    if family == "c":
        errors = [one for one in errors if not _may_be_a_macro(file, one)]
    by_line = {problem[0][0]: problem for problem in (_described(file, one) for one in reversed(errors))}
    return sorted(by_line.values()) if len(by_line) <= _MAX_ERRORS else []


def _innermost(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        node = pending.pop()
        inner = [child for child in node.children if child.has_error]
        pending += reversed(inner)
        if not inner:
            yield node


def _described(file: ForeignFile, node: Node) -> tuple[Span, str]:
    line, column, _, _ = file.span(node)
    line = min(line, len(file.source.lines))
    token = next((one for one in descendants(node) if not one.child_count), node)
    if node.is_missing:
        return (line, column, line, column + 1), f"`{node.type}` is missing"
    above = file.source.lines[line - 2].rstrip() if line > 1 else ""
    if not file.source.lines[line - 1][: column - 1].strip() and _CUT_STATEMENT.fullmatch(above):
        return (line - 1, len(above) + 1, line - 1, len(above) + 2), "`;` is missing"
    shown = file.text(token).partition("\n")[0][:30]
    return (line, column, line, column + max(len(shown), 1)), f"This is not valid {file.language.name}, from `{shown}`"


def _near(file: ForeignFile, node: Node) -> str:
    line, _, end_line, _ = file.span(node)
    return "\n".join(file.source.lines[max(line - 2, 0) : end_line])


def _may_be_a_macro(file: ForeignFile, node: Node) -> bool:
    line, near = file.span(node)[0], _near(file, node)
    if not set(_DEFINED.findall(file.source.text)).isdisjoint(re.findall(r"\w+", near)):
        return True
    if node.type == "identifier" and file.language.name == "C":  # old C may leave out `int`
        return True
    if not file.source.path.endswith(".h") and not _PREPROCESSED.search(file.source.text):
        return False
    # Any name may come from a header. Only an assignment or a `return` that ends its line with no `;` is sure.
    own = file.source.lines[min(line, len(file.source.lines)) - 1]
    is_cut = node.is_missing and node.type == ";" and not own[file.span(node)[1] - 1 :].strip()
    return not (is_cut and re.search(r"\breturn\b|\w = ", own)) or _LIKE_A_MACRO.search(near) is not None


def _unclosed_mark(text: str) -> tuple[Span, str] | None:
    """A quote, comment or bracket of C or Java that lacks its partner. A grammar notices it lines too late."""
    opened: list[re.Match[str]] = []
    # Later braces make up for a missing one, so the first pair whose indentation differs tells where it belongs.
    crooked: dict[bool, re.Match[str]] = {}
    for token in _TOKEN.finditer(text):
        mark = token["bracket"]
        if token["open"]:
            return _at(token, "is never closed")
        if mark in ("(", "[", "{"):
            opened.append(token)
        elif mark in _PARTNERS:
            last = opened.pop() if opened else None
            if last is None or (last[0] == "{" and mark != "}"):
                return _at(crooked.get(True, token) if last is None else token, "closes nothing")
            if last[0] != _PARTNERS[mark]:
                return _at(last, "is never closed")
            if mark == "}" and not _before(token).strip() and (shift := _depth(token) - _depth(last)):
                crooked.setdefault(shift > 0, token if shift > 0 else last)
    if not opened:
        return None
    return _at(crooked.get(False, opened[-1]) if opened[-1][0] == "{" else opened[-1], "is never closed")


def _before(token: re.Match[str]) -> str:
    start = max(token.start() - 200, 0)
    return token.string[start : token.start()].rpartition("\n")[2].expandtabs(4)


def _depth(token: re.Match[str]) -> int:
    return len(_before(token)) - len(_before(token).lstrip())


def _at(token: re.Match[str], message: str) -> tuple[Span, str]:
    text, start = token.string, token.start()
    line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
    return (line, column, line, column + len(token[0])), f"`{token[0]}` {message}"
