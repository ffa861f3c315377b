"""The rule for a variable that has no value on a path which may or may not occur."""

from collections.abc import Iterator

from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.unbound import unbound_reads


def check(module: SourceModule) -> Iterator[Problem]:
    return (Problem(one.read, one.message) for one in unbound_reads(module) if one.doubt not in ("", "linked"))


RULE = Rule(
    name="maybe-unbound",
    severity="warning",
    summary="A variable has no value on a path that may never be taken.",
    explanation="""
        It is assigned in only some branches of an `if`, in a loop that may not run, or on a path that other code may
        rule out. Add an `else` that raises a clear error, or give the variable a value first. A read under the same
        condition as the assignment is left alone. The rule is off by default, since most such paths cannot occur.
    """,
    check=check,
    default=False,
    examples=[
        Example("""
            def weight(unit):
                if unit == "kg":
                    grams = 1000
                elif unit == "g":
                    grams = 1
                return grams  # flagged
        """),
        Example("""
            def weight(unit):
                if unit not in ("kg", "g"):
                    raise ValueError(unit)
                if unit == "kg":
                    grams = 1000
                elif unit == "g":
                    grams = 1
                return grams
        """),
    ],
)
