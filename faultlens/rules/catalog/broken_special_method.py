"""The rule for a special method that does not keep to what Python expects of it."""

import ast
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import dotted, is_docstring, is_none, last_name
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.certainty import first_use_of_argument
from faultlens.rules.source.exact_types import SAMPLES, exact_types
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.uses import NONE, with_article

_RESULTS: dict[str, set[str]] = {
    "__init__": {NONE},
    "__bool__": {"bool"},
    "__bytes__": {"bytes"},
    "__iter__": {name for name, sample in SAMPLES.items() if hasattr(sample, "__next__")},
    **{name: {"str"} for name in ("__str__", "__repr__", "__format__")},
    **{name: {"int", "bool"} for name in ("__len__", "__index__")},
    "__hash__": {"int", "bool", NONE},  # some mean to make the class unhashable in that way
}


def check(module: SourceModule) -> Iterator[Problem]:
    for method in () if module.is_test else module.nodes(ast.FunctionDef):
        if module.scope(method).kind == "class" and not method.decorator_list:
            if method.name in _RESULTS:
                yield from _wrong_results(module, method)
            elif method.name == "__getattr__" and (lookup := _bare_lookup(module, method)):
                yield Problem(
                    lookup, "`__getattr__` raises KeyError for a missing name, which breaks `hasattr` and `copy`"
                )


def _wrong_results(module: SourceModule, method: ast.FunctionDef) -> Iterator[Problem]:
    types = exact_types(module)
    returns = types.returns.get(module.walk.opened[method], [])
    if not all(isinstance(one, ast.Return) for one in returns):
        return
    for one in returns:
        kind = type(None) if is_none(one.value) else types.of(one.value)
        if kind and kind.__name__ not in _RESULTS[method.name] and one.lineno not in guarded_lines(module):
            yield Problem(one, f"`{method.name}` may not return {with_article(kind.__name__)}")
    last: Any = method.body[-1]
    # Another call at the end may be there to raise, and `pass` stands in for a subclass's method.
    only_computes = isinstance(last, ast.Assign | ast.Expr) and (
        types.of(last.value) or last_name(last.value) == "print"
    )
    if not returns and NONE not in _RESULTS[method.name] and only_computes and not is_docstring(last):
        yield Problem(method, f"`{method.name}` returns nothing")


def _bare_lookup(module: SourceModule, method: ast.FunctionDef) -> ast.AST | None:
    use = first_use_of_argument(module, method)
    if not isinstance(use, ast.Subscript) or not isinstance(use.slice, ast.Name):
        return None
    # The class's own `__getitem__` may raise the right error.
    return None if dotted(use.value) == "self" and "__getitem__" in module.scope(method).bindings else use


RULE = Rule(
    name="broken-special-method",
    severity="error",
    summary="A special method returns or raises what Python does not expect of it.",
    explanation="""
        `__repr__` must return a string, `__len__` an integer and `__iter__` an iterator, or their use raises
        `TypeError`. `__getattr__` must raise `AttributeError` for a name that it does not have.
    """,
    check=check,
    examples=[
        Example("""
            class Price:
                def __repr__(self):
                    return len(self.digits)  # flagged

                def __getattr__(self, name):
                    return self.details[name]  # flagged
        """),
        Example("""
            class Price:
                def __repr__(self):
                    return f"Price({self.digits})"
        """),
    ],
)
