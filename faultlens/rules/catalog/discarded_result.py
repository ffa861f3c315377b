"""The rule for a call that does nothing unless its result is kept."""

import ast
import builtins
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import text_of
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectRule, TentativeProblem
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule

_TEXT_TO_TEXT = frozenset(
    """
    capitalize casefold center expandtabs format join ljust lower lstrip removeprefix removesuffix replace rjust rstrip
    strip swapcase title translate upper zfill
    """.split()  # noqa: SIM905
)
_ONLY_OF_TEXT = frozenset({"strip", "lstrip", "rstrip", "upper", "casefold", "removeprefix", "removesuffix", "zfill"})
_MAKE_A_NEW_VALUE = frozenset(
    {"builtins.sorted", "builtins.reversed", "re.sub", "textwrap.dedent"}
    | {f"os.path.{name}" for name in ("join", "abspath", "normpath", "realpath", "expanduser")}
)
_LAZY = ("builtins.map", "builtins.filter")


def check(module: SourceModule) -> Iterator[Problem]:
    found = [
        (statement, message)
        for statement in module.nodes(ast.Expr)
        if isinstance(statement.value, ast.Call) and (message := _what_is_lost(module, statement.value))
    ]
    expecting = guarded_lines(module, "Exception", "AttributeError", "TypeError", "ValueError") if found else ()
    for statement, message in found:
        method: Any = statement.value.func  # type: ignore[attr-defined]
        is_a_guess = isinstance(method, ast.Attribute) and not exact_types(module).of(method.value)
        is_a_guess &= statement.value not in module.named_calls
        if statement.lineno not in expecting:
            yield TentativeProblem(statement.value, message, subject=method.attr if is_a_guess else None)


def is_dismissed(program: Program, path: str, method: str) -> bool:
    """The object may be one of the project's, whose method of that name works in place."""
    return any(symbol.kind == "method" and symbol.short_name == method for symbol in program.index.symbols())


def _what_is_lost(module: SourceModule, call: ast.Call) -> str | None:
    name = module.named_calls.get(call, "")
    short = name.removeprefix("builtins.")
    error = getattr(builtins, short, None) if name.startswith("builtins.") else None
    if isinstance(error, type) and issubclass(error, BaseException):
        return f"This `{short}` is made, but not raised"
    if module.is_notebook and module.parent(module.parent(call)) is module.tree:
        return None  # the notebook shows the value
    if module.is_test or (len(module.block(module.parent(call))) == 1 and _is_timed(module, call)):
        return None
    if name in _LAZY:
        return f"`{short}` does nothing until its result is looped over"
    if name in _MAKE_A_NEW_VALUE and not (name == "re.sub" and text_of(next(iter(call.args[1:]), None)) is None):
        return f"`{short}` changes nothing: it returns a new value, which is thrown away"
    if not name and isinstance(call.func, ast.Attribute) and _is_method_of_text(module, call, call.func):
        return f"`{call.func.attr}` changes nothing: it returns a new string, which is thrown away"
    return None


def _is_timed(module: SourceModule, call: ast.Call) -> bool:
    """A benchmark calls something only to see how long it takes."""
    return any(word in f"{module.path} {module.scope(call).name}".lower() for word in ("bench", "time", "perf"))


def _is_method_of_text(module: SourceModule, call: ast.Call, method: ast.Attribute) -> bool:
    if method.attr not in _TEXT_TO_TEXT or isinstance(method.value, ast.Call):  # that call may be the point
        return False
    if exact_types(module).of(method.value) in (str, bytes):
        return True
    is_self = isinstance(method.value, ast.Name) and method.value.id == "self"
    swaps_text = method.attr == "replace" and len(call.args) == 2 and None not in map(text_of, call.args)
    return not is_self and not call.keywords and (swaps_text or (method.attr in _ONLY_OF_TEXT and len(call.args) < 2))


RULE = ProjectRule(
    name="discarded-result",
    severity="warning",
    summary="A call only makes a new value, and that is thrown away.",
    explanation="""
        Strings never change, and `sorted` leaves its list as it is, so such a call does nothing unless its result is
        assigned. An exception that is made without `raise` is reported too, and so is a `map` that nothing loops over.
    """,
    check=check,
    is_dismissed=is_dismissed,
    twins=("PLW0133",),
    examples=[
        Example("""
            def tidy(name):
                name.strip()  # flagged
                if not name:
                    ValueError("The name is empty")  # flagged
                return name
        """),
        Example("""
            def is_text(value):
                try:
                    value.strip()
                except AttributeError:
                    return False
                return True
        """),
    ],
)
