"""The rule for a read of a name that has no value."""

from collections.abc import Iterator

from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectRule, TentativeProblem
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.unbound import unbound_reads
from faultlens.rules.source.undefined_names import undefined_names


def check(module: SourceModule) -> Iterator[Problem]:
    for node, name, message in undefined_names(module):
        if not module.is_never_evaluated(node):
            yield TentativeProblem(node, message, subject=name)
    for one in unbound_reads(module):
        if one.is_sure and module.scope(one.read).owner_of(one.read.id) is not module.walk.top:
            yield Problem(one.read, one.message)


RULE = ProjectRule(
    name="undefined-name",
    severity="error",
    summary="A name is read that has no value there.",
    explanation="""
        The line raises `NameError` or `UnboundLocalError`. The rule covers names that nothing defines, variables
        that are read before any assignment can have run, exception variables after their block, and entries of
        `__all__`. It follows `import *` into the project's own modules. `undefined-type` covers annotations that are
        never evaluated.

        Code that catches `NameError` or tests the Python version is left alone, and so is a module that creates
        names through `globals()`. A name that three files use, and that none imports, is taken to come from
        a loader. List other names that the environment provides in the `builtins` setting.
    """,
    check=check,
    is_dismissed=Program.may_supply,
    twins=("F821", "F822", "F823", "F405"),
    examples=[
        Example(
            """
            from prices import *

            visits = 0

            def total(order):
                visits += 1  # flagged
                return net(order) + TAXX  # flagged
            """,
            other_files={"prices.py": "TAX = 2\n\ndef net(order): ...\n"},
        ),
        Example("""
            try:
                text_type = unicode
            except NameError:
                text_type = str
        """),
    ],
)
