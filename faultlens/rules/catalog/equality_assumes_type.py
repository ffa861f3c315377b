"""The rule for an `__eq__` that fails for an object of another class."""

import ast
from collections.abc import Iterator

from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.certainty import first_use_of_argument
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    for method in () if module.is_test else module.nodes(ast.FunctionDef):
        if method.name == "__eq__" and not method.decorator_list and _is_of_a_public_class(module, method):
            use = first_use_of_argument(module, method)
            if isinstance(use, ast.Attribute) and not use.attr.endswith("__"):
                yield Problem(use, f"`==` raises AttributeError for None, and any other value without `{use.attr}`")


def _is_of_a_public_class(module: SourceModule, method: ast.FunctionDef) -> bool:
    """Others, such as the keys of a sort, meet only their own kind."""
    owner = module.scope(method)
    return owner.kind == "class" and owner.parent is module.walk.top and not owner.name.startswith("_")


RULE = Rule(
    name="equality-assumes-type",
    severity="warning",
    summary="`__eq__` reads an attribute of the other object without asking what that is.",
    explanation="""
        Any object can be compared with any other, as in `item == None` and `item in values`. Return `NotImplemented`
        for one of another class. Private and local classes, which meet only their own kind, are left alone.
    """,
    check=check,
    examples=[
        Example("""
            class Price:
                def __eq__(self, other):
                    return self.cents == other.cents  # flagged
        """),
        Example("""
            class Price:
                def __eq__(self, other):
                    return self.cents == other.cents if isinstance(other, Price) else NotImplemented
        """),
    ],
)
