"""The rule for a call whose arguments do not fit its function."""

from collections.abc import Iterator

from faultlens.rules.program.program import Program
from faultlens.rules.program.signatures import mismatch
from faultlens.rules.rule import Example, ProjectProblem, ProjectRule


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    for reference, count, keywords, has_star, has_double_star, _, span in program.facts[path].calls:
        callee = program.callees.of(path, reference)
        if callee is None:
            continue
        arguments = (count, keywords, has_star, has_double_star)
        fault = mismatch(callee.parameters, *arguments)
        if not (fault and program.callees.is_plain(callee)):
            continue
        if not program.stored.isdisjoint({callee.symbol.short_name, reference[1].rpartition(".")[2]}):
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
            yield ProjectProblem(span, f"`{callee.name}`{place} {fault}")


RULE = ProjectRule(
    name="call-signature",
    severity="error",
    summary="A call's arguments do not fit the function that it reaches.",
    explanation="""
        The call raises `TypeError`: an argument is missing, surplus, unknown or given twice. The rule follows
        imports and re-exports to the project's functions, constructors, dataclasses and named tuples, and checks
        methods called on `self`, `super()`, an annotated parameter or an object made nearby.

        It keeps quiet where it cannot be sure of the callee: under an unknown decorator or metaclass, where a
        subclass would accept the call, where the name is patched, and where `TypeError` is expected.
    """,
    check_project=check_project,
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
