"""The rule for a name that is not defined, in an annotation that Python does not evaluate."""

from collections.abc import Iterator

from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectRule, TentativeProblem
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.undefined_names import undefined_names


def check(module: SourceModule) -> Iterator[Problem]:
    for node, name, message in undefined_names(module):
        if module.is_never_evaluated(node):
            yield TentativeProblem(node, message, subject=name)


RULE = ProjectRule(
    name="undefined-type",
    severity="info",
    summary="An annotation that is never evaluated names something that is not defined.",
    explanation="""
        It is quoted, or stands under `from __future__ import annotations`. The code runs, but type checkers and
        `typing.get_type_hints` cannot read it. Import the name, under `if TYPE_CHECKING:` if need be.
    """,
    check=check,
    is_dismissed=Program.may_supply,
    default=False,
    twins=("F821",),
    examples=[
        Example("""
            def total(order: "Order") -> int: ...  # flagged
        """),
        Example("""
            from typing import Literal

            def length(unit: Literal["Mile"], value: "meters") -> int: ...
        """),
    ],
)
