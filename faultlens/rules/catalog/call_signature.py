"""The rule for a call whose arguments do not fit its function."""

import ast
from collections.abc import Iterator

from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule, TentativeProblem
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.guards import unguarded
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.signatures import mismatch, shape_of


def check(module: SourceModule) -> Iterator[Problem]:
    """The calls of what stubs declare."""
    found = []
    for call in module.nodes(ast.Call):
        if (name := exact_types(module).declared_callee(call)) and (
            fault := module.stubs.refusal(name, shape_of(call))
        ):
            found.append(TentativeProblem(call, f"`{name.removeprefix('builtins.')}` {fault}", subject=name))
    return unguarded(module, found, "TypeError")


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    for call in program.calls(path):
        callee = program.callees.of(path, call.callee)
        if callee is None:
            continue
        arguments = call.shape
        fault = mismatch(callee.parameters, *arguments)
        if not (fault and program.callees.is_plain(callee)):
            continue
        if not program.stored.isdisjoint({callee.symbol.short_name, call.callee[1].rpartition(".")[2]}):
            continue
        home = program.facts.get(callee.symbol.path)
        if callee.made is callee.symbol and home and callee.symbol.local_name in home.handed_on:
            continue  # it has no constructor in sight, and may have been given one
        others = list(program.callees.overrides(callee))
        is_abstract = any(decorator.endswith("abstractmethod") for decorator in callee.symbol.decorators)
        if is_abstract and all(other and other.symbol == callee.symbol for other in others):
            continue  # whatever runs in its place is not in sight
        if all(
            other and program.callees.is_plain(other) and mismatch(other.parameters, *arguments) for other in others
        ):
            place = "" if callee.symbol.path == path else f" ({callee.symbol.path}:{callee.symbol.line})"
            yield ProjectProblem(call.span, f"`{callee.name}`{place} {fault}")


RULE = ProjectRule(
    name="call-signature",
    severity="error",
    summary="A call's arguments do not fit the function that it reaches.",
    explanation="""
        The call raises `TypeError`: an argument is missing, surplus, unknown or given twice. The rule follows
        imports and re-exports to the project's functions, constructors, dataclasses and named tuples, and checks
        methods called on `self`, `super()`, an annotated parameter or an object made nearby. Calls into the standard
        library, and into installed packages that have stubs, are checked against those stubs.

        It keeps quiet where it cannot be sure of the callee: under an unknown decorator or metaclass, where a
        subclass would accept the call, where the name is patched, and where `TypeError` is expected.
    """,
    check=check,
    check_project=check_project,
    is_dismissed=lambda program, path, name: program.may_replace(name),
    examples=[
        Example(
            """
            from prices import total

            total(3, taxes=0.2)  # flagged
            """,
            other_files={"prices.py": "def total(count, *, tax=0): ...\n"},
        ),
        Example("""
            def total(count, *, tax=0): ...

            def quote(*arguments):
                return total(*arguments, tax=0.2)
        """),
    ],
)
