"""Quotes, comments and brackets of C and Java that lack their partner. A grammar notices them lines too late."""

import re

from faultlens.results.findings import Span

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|^[ \t]*\#(?:\\\n|[^\n])*|R"([^\s()]{0,16})\(.*?\)\1"|\"\"\".*?\"\"\"|\b\d[\w'.]*"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?P<open>/\*|["'])|(?P<bracket>[()\[\]{}])""",
    re.M | re.S,
)
_PARTNERS = {")": "(", "]": "[", "}": "{"}


def unclosed_mark(text: str) -> tuple[Span, str] | None:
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
