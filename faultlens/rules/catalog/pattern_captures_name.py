"""The rule for a `case` that assigns to a name which it was meant to compare with."""

import ast
from collections.abc import Iterator

from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule

_TYPES = frozenset({"str", "bytes", "int", "float", "bool", "list", "dict", "set", "tuple"})


def check(module: SourceModule) -> Iterator[Problem]:
    for pattern in module.nodes(ast.MatchAs):
        if pattern.pattern is not None or (name := pattern.name) is None:
            continue
        outer = module.walk.top.bindings.get(name, ())
        kinds = {kind for kind, node in outer if not isinstance(node, ast.pattern)}
        is_whole = isinstance(module.parent(pattern), ast.match_case | ast.MatchAs | ast.MatchOr)
        if (name in _TYPES and is_whole) or "class" in kinds or (kinds and name[0].isupper() and not name.isupper()):
            yield Problem(
                pattern, f"This matches anything, and assigns it to `{name}`. For the class, write `{name}()`"
            )
        elif kinds and name.isupper():
            yield Problem(
                pattern, f"This matches anything, and assigns it to `{name}`. To compare with it, use a guard"
            )


RULE = Rule(
    name="pattern-captures-name",
    severity="error",
    summary="A `case` names a constant or a class, and so matches anything.",
    explanation="""
        In a pattern, a bare name is a variable that takes the value. A class needs brackets, as in `case str():`. A
        constant needs a dotted name, or a guard such as `case status if status == MISSING:`.
    """,
    check=check,
    examples=[
        Example("""
            MISSING = 404

            def advice(status):
                match status:
                    case MISSING:  # flagged
                        return "look elsewhere"
        """),
        Example("""
            def show(value):
                match value:
                    case str() as text:
                        return text
                    case other:
                        return repr(other)
        """),
    ],
)
