"""The rule for a read of an attribute that the project's module lacks."""

from collections.abc import Iterator

from faultlens.engine.index.symbols import Module
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, ProjectProblem, ProjectRule


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    index = program.index
    for (scope, name), spans in program.facts[path].uses.items():
        if not spans:
            continue
        first, *attributes = name.split(".")
        targets = index.resolve(index.modules[path], first, scope)
        for attribute in attributes:
            if len(targets) != 1 or not isinstance(owner := targets[0], Module):
                break
            if program.lacks(owner, attribute):
                message = f"The module `{owner.name}` has no `{attribute}`{program.hint(owner, attribute)}"
                yield from (ProjectProblem(span, message) for span in spans)
            targets = index.attribute(owner, attribute)


RULE = ProjectRule(
    name="missing-module-attribute",
    severity="error",
    summary="Code reads an attribute that one of the project's modules does not have.",
    explanation="""
        The line raises `AttributeError`, but only when it runs, so a rename can leave it broken for a long time.
        Left alone: attributes that any file assigns, patches or tests for with `hasattr`, modules that make names as
        they run, and code that catches `AttributeError`.
    """,
    check_project=check_project,
    examples=[
        Example(
            """
            import prices

            def quote(count):
                return prices.totals(count)  # flagged
            """,
            other_files={"prices.py": "def total(count): ...\n"},
        ),
        Example(
            """
            import prices

            if hasattr(prices, "discount"):
                prices.discount()
            """,
            other_files={"prices.py": "def total(count): ...\n"},
        ),
    ],
)
