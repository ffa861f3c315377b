"""The rule for a value of a built-in type that is used in a way that its type does not allow."""

import ast
from collections.abc import Iterator
from typing import Any

from faultlens.base.errors import did_you_mean
from faultlens.engine.syntax.nodes import last_name, text_of
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.program.program import Program
from faultlens.rules.program.references import References
from faultlens.rules.program.values import bad_values
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule, TentativeProblem
from faultlens.rules.source.exact_types import SAMPLES, exact_types
from faultlens.rules.source.guards import unguarded
from faultlens.rules.source.module import SourceModule, holds
from faultlens.rules.source.uses import NONE, Use, described, fails, use_of, with_article

_MAY_HAVE_A_TYPE = (
    ast.Call,
    ast.BinOp,
    ast.Constant,
    ast.JoinedStr,
    ast.List,
    ast.ListComp,
    ast.Dict,
    ast.GeneratorExp,
)
_TAKE_ANYTHING = frozenset({ast.Expr, ast.Return, ast.Tuple, ast.List, ast.Dict, ast.Set, ast.JoinedStr})
# Libraries rarely raise subclasses of these that have more attributes.
_PLAIN_ERRORS = frozenset(f"builtins.{name}" for name in ("KeyError", "IndexError", "TypeError", "AttributeError"))


def check(module: SourceModule) -> Iterator[Problem]:
    if module.is_test:  # tests do such things to see them fail
        return iter(())
    found = [*_of_expressions(module), *_of_fields(module), *_of_exceptions(module)]
    return unguarded(module, found, "AttributeError", "TypeError", "Exception")


def _of_expressions(module: SourceModule) -> Iterator[Problem]:
    types = exact_types(module)
    parents = module.walk.parents
    nodes: list[Any] = [node for node in module.nodes(*_MAY_HAVE_A_TYPE) if type(parents[node]) not in _TAKE_ANYTHING]
    for scope in module.walk.scopes:
        for name, reads in scope.reads.items() if module.is_private(scope) else ():
            nodes += () if types.is_untyped(scope, name) else reads
    for node in nodes:
        if (kind := types.of(node)) and (use := use_of(module, node)) and _is_to_blame(use, kind.__name__):
            yield Problem(module.parent(node) if use[0] == "operand" else node, _message(kind.__name__, use))


def _is_to_blame(use: Use, type_name: str) -> bool:
    """Two operands that do not fit are reported once."""
    return fails(use, type_name) and not (use[0] == "operand" and not use[3])


def _message(type_name: str, use: Use) -> str:
    if use[0] == "attribute":
        return f"`{type_name}` has no `{use[1]}`{did_you_mean(use[1], dir(SAMPLES[type_name]), 0.75)}"
    return f"This is {with_article(type_name)}, and {described(use)}"


def _of_fields(module: SourceModule) -> Iterator[Problem]:
    """`self.name` has a type if all that its class assigns to it has that type, and no other class or file does."""
    references, places = References(module), dict[tuple[Scope, str], list[ast.Attribute]]()
    for node in module.nodes(ast.Attribute):
        if (own := references.class_of_self(node.value)) and node.attr not in own[0].bindings:
            places.setdefault((own[0], node.attr), []).append(node)
    for (cls, name), nodes in places.items():
        values = [module.assigned_value(node) for node in nodes if type(node.ctx) is ast.Store]
        if not (kind := exact_types(module).of_all(values)):
            continue
        if any(module.named_calls.get(module.parent(node)) == "builtins.isinstance" for node in nodes):
            continue
        for node in nodes:
            if type(node.ctx) is ast.Load and (use := use_of(module, node)) and fails(use, kind.__name__):
                yield TentativeProblem(node, _message(kind.__name__, use), subject=(cls.name, name))


def is_dismissed(program: Program, path: str, field: tuple[str, str]) -> bool:
    cls, name = program.index.modules[path].scopes[field[0]], field[1]
    if name in program.stored or field[0] in program.facts[path].open_classes:
        return True
    hierarchy = program.index.hierarchy
    others = (other for member in hierarchy.family(cls) for other in hierarchy.mro(member) if other != cls)
    return bool(hierarchy.foreign_bases(cls)) or any(hierarchy.own_bindings(other, name) for other in others)


def _of_exceptions(module: SourceModule) -> Iterator[Problem]:
    for call in module.nodes(ast.Call):
        use = (
            use_of(module, call) if last_name(call).endswith(("Error", "Exception", "Warning")) and call.args else None
        )
        if use and use[:2] in (("operand", "%"), ("attribute", "format")) and text_of(call.args[0]):
            yield Problem(module.parent(call), "This formats the exception, not its message; move the bracket")
    for handler in module.nodes(ast.ExceptHandler):
        if handler.name and (name := module.sole_meaning(handler.type) or "") in _PLAIN_ERRORS:
            for read in module.reads(handler.name, handler):
                if holds(handler, read) and use_of(module, read) == ("attribute", "message"):
                    yield Problem(read, f"`{name.removeprefix('builtins.')}` has no `message`; use `str({read.id})`")


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    return (
        ProjectProblem(one.span, one.message, one.flow) for one in bad_values(program, path) if one.type_name != NONE
    )


RULE = ProjectRule(
    name="wrong-type",
    severity="error",
    summary="A string, number or collection is used in a way that its type does not allow.",
    explanation="""
        The line raises `TypeError` or `AttributeError`: a method that the type lacks, operands that do not fit, an
        index into an iterator, or an argument that a built-in function refuses. No annotation is needed, or believed.
        Types come from literals and from the stubs of the standard library, and are followed through variables,
        attributes of `self`, arguments and results. Across functions, the finding shows the value's way.
    """,
    check=check,
    check_project=check_project,
    is_dismissed=is_dismissed,
    examples=[
        Example(
            """
            import hashlib
            from stock import counts

            def report(names):
                total = 0
                for name in names:
                    total += len(name)
                print("letters: " + total)  # flagged
                print(counts().iteritems())  # flagged
                return hashlib.md5(" ".join(names))  # flagged
            """,
            other_files={"stock.py": "def counts():\n    return {'tea': 3}\n"},
        ),
        Example("""
            def report(names):
                total = len(names)
                total = str(total)
                return "names: " + total
        """),
    ],
)
