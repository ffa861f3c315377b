"""The rule for raising or catching something that is not an exception."""

import ast
from collections.abc import Iterator

from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    for statement in module.nodes(ast.Raise):
        raised = statement.exc
        if module.qualified_name(getattr(raised, "func", raised)) == "builtins.NotImplemented":
            yield Problem(statement, "`NotImplemented` is not an exception; raise `NotImplementedError`")
        elif module.is_test and isinstance(raised, ast.Call):  # the call may be meant to raise by itself
            continue
        elif (kind := exact_types(module).of(raised)) and statement.lineno not in guarded_lines(module, "TypeError"):
            yield Problem(statement, f"A `{kind.__name__}` cannot be raised, so this ends in a `TypeError`")
    for handler in module.nodes(ast.ExceptHandler):
        if isinstance(handler.type, ast.BoolOp):
            yield Problem(handler.type, "This catches only one of them; write a tuple")
        elif isinstance(handler.type, ast.List) or isinstance(getattr(handler.type, "op", None), ast.BitOr):
            yield Problem(handler, "`except` takes a class or a tuple, so this ends in a `TypeError`")


RULE = Rule(
    name="not-an-exception",
    severity="error",
    summary="Code raises or catches something that is not an exception.",
    explanation="""
        `raise "text"` and `raise NotImplemented` end in a `TypeError` that hides what was meant.
        `except A or B` catches only `A`.
    """,
    check=check,
    twins=("B016", "B030", "F901", "PLW0711"),
    examples=[
        Example("""
            def check(count):
                if count < 0:
                    raise f"{count} is negative"  # flagged
        """),
        Example("""
            def check(count):
                try:
                    return int(count)
                except (TypeError, ValueError):
                    raise NotImplementedError(count) from None
        """),
    ],
)
