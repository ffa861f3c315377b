"""The rule for a variable that is assigned on one path and read on all."""

from collections.abc import Iterator

from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.unbound import unbound_reads


def check(module: SourceModule) -> Iterator[Problem]:
    for one in unbound_reads(module):
        if not one.is_sure and not one.doubt:  # `undefined-name` reports the sure ones
            yield Problem(one.read, one.message)


RULE = Rule(
    name="unbound-on-one-path",
    severity="error",
    summary="A variable is assigned on one path, and read on all of them.",
    explanation="""
        The line raises `UnboundLocalError` when the assignment was skipped: its `try` failed and the handler went on,
        another branch only reported a problem, or a parameter was left at its default. Give the variable a value
        before, or leave in the other branch.

        Only a read that surely follows is reported, and only if no other condition may rule the path out.
        `maybe-unbound` reports more.
    """,
    check=check,
    examples=[
        Example("""
            def label(order, verbose=False):
                if verbose:
                    details = order.describe()
                return f"{order.number} {details}"  # flagged

            def load(path):
                try:
                    settings = parse(path)
                except OSError:
                    print("cannot read", path)
                return settings  # flagged
        """),
        Example("""
            def label(order, verbose=False):
                if verbose:
                    details = order.describe()
                print(order.number)
                if verbose:
                    print(details)
        """),
    ],
)
