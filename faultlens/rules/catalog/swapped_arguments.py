"""The rule for two arguments that are given in each other's place."""

from collections.abc import Iterator

from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, ProjectProblem, ProjectRule
from faultlens.rules.source.signatures import swapped


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    for call in program.calls(path):
        callee = program.callees.of(path, call.callee) if call.names else None
        if callee and (pair := swapped(callee.parameters, call.names)) and program.is_as_written(callee):
            yield ProjectProblem(
                call.span, f"`{callee.name}` gets `{pair[0]}` as its `{pair[1]}`, and `{pair[1]}` as its `{pair[0]}`"
            )


RULE = ProjectRule(
    name="swapped-arguments",
    severity="warning",
    summary="Two arguments are each named as the parameter that the other is given to.",
    explanation="""
        Exchange them, or give them by keyword if the swap is meant. Short names such as `x` and `y` are left alone, and
        so are tests, a function that calls itself, and one that makes the call in both orders.
        It is off by default, since about half of such swaps are meant.
    """,
    check_project=check_project,
    needs_all_calls=True,
    default=False,
    examples=[
        Example(
            """
            from mail import send

            def welcome(subject, body):
                send(body, subject)  # flagged
            """,
            other_files={"mail.py": "def send(subject, body): ...\n"},
        ),
        Example("""
            def contains(outer, inner): ...

            def overlap(outer, inner):
                return contains(outer, inner) or contains(inner, outer)
        """),
    ],
)
