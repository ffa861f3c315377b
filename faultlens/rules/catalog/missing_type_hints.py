"""The rule for a function without annotations."""

from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import FUNCTIONS, last_name
from faultlens.engine.syntax.scopes import parameters
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    function: Any
    for function in module.nodes(*FUNCTIONS):
        decorators = set(map(last_name, function.decorator_list))
        if "no_type_check" in decorators or _has_type_comment(module, function):
            continue
        is_method = module.scope(function).kind == "class" and "staticmethod" not in decorators
        has_receiver = is_method and bool(function.args.posonlyargs or function.args.args)
        own = parameters(function)[1:] if has_receiver else parameters(function)
        missing = [f"`{parameter.arg}`" for parameter in own if parameter.annotation is None]
        # Type checkers take an `__init__` with an annotated parameter to return None.
        if function.returns is None and not (function.name == "__init__" and len(missing) < len(own)):
            missing.append("its result")
        if missing:
            yield Problem(function, f"`{function.name}` has no type hint for {', '.join(missing)}")


def _has_type_comment(module: SourceModule, function: Any) -> bool:
    return any("# type: (" in line for line in module.source.lines[function.lineno - 1 : function.body[0].lineno])


RULE = Rule(
    name="missing-type-hints",
    severity="info",
    summary="A function's parameters or result are not annotated.",
    explanation="""
        Type checkers skip what is not annotated. There is one finding for each function. `self` and `cls` need no
        hint, nor does the result of an `__init__` that has an annotated parameter.
    """,
    check=check,
    default=False,
    twins=("ANN001", "ANN002", "ANN003", "ANN201", "ANN202", "ANN204", "ANN205", "ANN206"),
    examples=[
        Example("""
            def area(width, height):  # flagged
                return width * height
        """),
        Example("""
            def area(width: float, height: float) -> float:
                return width * height
        """),
    ],
)
