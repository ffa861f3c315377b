"""The rule for a format string that does not fit its values."""

import ast
import re
import string
from collections.abc import Iterator
from typing import Any

from faultlens.base.text import counted
from faultlens.engine.syntax.nodes import dotted, text_of
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.certainty import LOGGER
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule

_PLACEHOLDER = re.compile(r"%(?:\(([^)]*)\))?[-#0 +]*(\*|\d*)(?:\.(\*|\d*))?[hlL]?(.?)", re.DOTALL)
_CONVERSIONS = frozenset("diouxXeEfFgGcrsa%")
_LOGGER = re.compile(LOGGER)
_LEVELS = frozenset({"debug", "info", "warn", "warning", "error", "exception", "critical"})


def check(module: SourceModule) -> Iterator[Problem]:
    found: list[tuple[Any, str | None]] = []
    for node in module.nodes(ast.BinOp):
        if type(node.op) is ast.Mod and (text := text_of(node.left)) is not None:
            found.append((node, _percent_fault(module, text, node.right)))
    for call in module.nodes(ast.Call):
        method = getattr(call.func, "attr", "")
        if method == "format" and (text := text_of(call.func.value)) is not None:  # type: ignore[attr-defined]
            found.append((call, _braces_fault(text, call)))
        elif (
            method in _LEVELS and len(call.args) > 1 and _LOGGER.fullmatch((dotted(call.func) or "").rpartition(".")[0])
        ):
            found.append((call, _logging_fault(module, call)))
    found = [(node, fault) for node, fault in found if fault]
    guarded = guarded_lines(module, "TypeError", "ValueError", "KeyError", "IndexError") if found else ()
    return (Problem(node, str(fault)) for node, fault in found if node.lineno not in guarded)


def _percent_fault(module: SourceModule, text: str, values: ast.expr) -> str | None:
    placeholders = _PLACEHOLDER.findall(text)
    if any(conversion not in _CONVERSIONS for *_, conversion in placeholders):
        return "This format has a `%` that begins no placeholder; write `%%` for the sign itself"
    if keys := {key for key, *_ in placeholders if key}:
        given = set(map(text_of, values.keys)) if isinstance(values, ast.Dict) else {None}
        return None if None in given or keys <= given else f"This format needs the key `{min(keys - given)}`"
    if isinstance(values, ast.Tuple):
        return _count_fault(text, values.elts)
    return _count_fault(text, [values]) if exact_types(module).of(values) in (str, int, float) else None


def _count_fault(text: str, values: list[ast.expr]) -> str | None:
    needed = sum((kind != "%") + [width, digits].count("*") for _, width, digits, kind in _PLACEHOLDER.findall(text))
    if needed == len(values) or any(isinstance(value, ast.Starred) for value in values):
        return None
    return f"This format takes {counted(needed, 'value')}, and gets {len(values)}"


def _logging_fault(module: SourceModule, call: ast.Call) -> str | None:
    """Other libraries have loggers too, which format in other ways."""
    text = text_of(call.args[0])
    if text is None or "%(" in text or "{" in text or ("%" not in text and "getLogger(" not in module.text):
        return None
    return _count_fault(text, call.args[1:])


def _braces_fault(text: str, call: ast.Call) -> str | None:
    try:
        fields = _fields(text)
    except ValueError as error:
        return f"This format cannot be read: {str(error).lower()}"
    if not fields and (call.args or call.keywords) and _PLACEHOLDER.search(text):
        return "`format` fills in `{}`, and this string has only `%`"
    needed = max([fields.count(""), *(int(field) + 1 for field in fields if field.isdecimal())])
    if needed > len(call.args) and not any(isinstance(value, ast.Starred) for value in call.args):
        return f"This format takes {counted(needed, 'value')} by position, and gets {len(call.args)}"
    given = {keyword.arg for keyword in call.keywords}
    missing = [field for field in fields if field and not field.isdecimal() and field not in given]
    return f"This format needs `{missing[0]}`, which is not given" if missing and None not in given else None


def _fields(text: str) -> list[str]:
    """The name or number at the start of each, with those inside another's specification."""
    found = []
    for _, field, specification, _ in string.Formatter().parse(text):
        if field is not None:
            found += [re.split(r"[.\[]", field)[0], *_fields(specification or "")]
    return found


RULE = Rule(
    name="format-mismatch",
    severity="error",
    summary="A format string does not fit the values that it is given.",
    explanation="""
        With `%` and `format`, the line raises an error. A call of a logger prints one in place of its message. Such
        lines are mostly in error handling, where tests seldom go.
    """,
    check=check,
    twins=("F501", "F505", "F507", "F509", "F521", "F524", "PLE1205", "PLE1206"),
    examples=[
        Example("""
            def complain(log, name, limit):
                log.warning("%s is over %d", name)  # flagged
                return "{} is over {limit}".format(name, limit)  # flagged
        """),
        Example("""
            def describe(pair, width):
                return "%s and %s" % pair, "%*d%%" % (width, 50), "{:{}}".format(1, width)
        """),
    ],
)
