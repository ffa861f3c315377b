"""The rule for None that is used as if it were a value."""

from collections.abc import Iterator

from faultlens.rules.program.program import Program
from faultlens.rules.program.values import bad_values
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.nones import message_for, none_uses
from faultlens.rules.source.uses import NONE


def check(module: SourceModule) -> Iterator[Problem]:
    for one in none_uses(module):
        message, is_sure = message_for(module, one) or ("", False)
        if is_sure:
            yield Problem(one.node, message)


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    return (
        ProjectProblem(one.span, one.message, one.flow) for one in bad_values(program, path) if one.type_name == NONE
    )


RULE = ProjectRule(
    name="none-used",
    severity="error",
    summary="None is used as if it were a value.",
    explanation="""
        The line raises `AttributeError` or `TypeError`. The None comes from an assignment, an argument, a default that
        some call relies on, a function that never returns a value, an environment variable that is not set, or a test
        that has just found it and then goes on. Across functions, the finding shows where the None is made and where
        it is used. `maybe-none` reports the results that are None only sometimes.
    """,
    check=check,
    check_project=check_project,
    examples=[
        Example(
            """
            from prices import load

            def send(message, headers=None):
                headers.update(length=len(message))  # flagged

            def total(order):
                if order is None:
                    print("no order")
                send("hello")
                prices = load()
                return prices[order.item]  # flagged
            """,
            other_files={"prices.py": "def load():\n    prices = {}\n    prices.update(tea=3)\n"},
        ),
        Example("""
            def send(message, headers=None):
                if headers is None:
                    headers = {}
                headers.update(length=len(message))

            send("hello")
        """),
    ],
)
