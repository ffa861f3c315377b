"""Which arguments of a call become a shell command, a query or a file's path."""

import ast
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import last_name, text_of
from faultlens.rules.taint import vocabulary as words
from faultlens.rules.taint.origins import Origins, merged, picked

_FIRST_BY_KEYWORD = ("args", "command", "cmd", "sql", "query", "statement", "file", "path", "path_or_file", "src")


def sinks_of(
    call: ast.Call, name: str, receiver: Origins, positional: list[Origins], keywords: dict[Any, Origins]
) -> Iterator[tuple[int, int, Origins]]:
    """Each with its harm, the marks without which it is not sure to be a sink, and the origins that reach it."""
    first = positional[0] if positional else merged([keywords.get(key, ()) for key in _FIRST_BY_KEYWORD])
    last = last_name(call)
    if name in words.SHELL_CALLS or name in words.PROCESS_CALLS:
        yield words.LAUNCH, 0, first
    if name in words.SHELL_CALLS:
        yield words.COMMAND, 0, first
    elif name in words.PROCESS_CALLS:
        yield words.COMMAND, 0, _run_by_a_shell(call, first)
    elif name in words.PATH_CALLS:
        yield words.PATH, 0, merged([first, *positional[1 : words.PATH_CALLS[name]]])
    elif last in words.SQL_FUNCTIONS:
        yield words.SQL, 0, first
    elif isinstance(call.func, ast.Attribute):
        owner = call.func.value
        if last in words.SQL_METHODS or last in words.SQL_IF_IT_READS_SO:
            is_database = last in words.SQL_METHODS and words.DATABASE_NAME.fullmatch(last_name(owner))
            is_sure = is_database or (last, last_name(owner)) == ("raw", "objects")
            yield words.SQL, 0 if is_sure else words.IN_SQL_TEXT, first
        elif last in words.PATH_METHODS or (last == "open" and _is_made_as_a_path(owner)):
            yield words.PATH, 0, receiver
        elif last == "save" and isinstance(call.args[0] if call.args else None, ast.Call | ast.BinOp | ast.JoinedStr):
            yield words.PATH, words.SPLICED, first  # an upload


def _run_by_a_shell(call: ast.Call, command: Origins) -> Origins:
    items = getattr(call.args[0], "elts", None) if call.args else None
    shell = next((keyword.value for keyword in call.keywords if keyword.arg == "shell"), None)
    if isinstance(shell, ast.Constant) and shell.value:
        return command if items is None else picked(command, 0)
    if items and len(items) > 2 and words.SHELLS.fullmatch(text_of(items[0]) or "") and text_of(items[1]) == "-c":
        return picked(command, 2)
    return ()


def _is_made_as_a_path(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) or last_name(node).lower().endswith(("path", "target"))
