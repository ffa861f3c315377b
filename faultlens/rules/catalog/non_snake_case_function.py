"""The rule for capital letters in a function's name."""

import re
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import FUNCTIONS, last_name
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule

# unittest, ast, http.server and others find these by name, so the author has no choice.
_DICTATED = re.compile(
    r"(?:setUp|tearDown)(?:Class|Module|TestData)?|async(?:SetUp|TearDown)|runTest|failureException|longMessage|maxDiff"
    r"|(?:visit|leave|depart)_\w+|do_[A-Z]+"
)


def check(module: SourceModule) -> Iterator[Problem]:
    function: Any
    for function in module.nodes(*FUNCTIONS):
        name = function.name
        if name == name.lower() or _DICTATED.fullmatch(name):
            continue
        if not {"override", "overload"}.intersection(map(last_name, function.decorator_list)):
            better = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
            yield Problem(function, f"The function `{name}` is not in snake case, as `{better}` would be")


RULE = Rule(
    name="non-snake-case-function",
    severity="warning",
    summary="A function's name has capital letters.",
    explanation="""
        PEP 8 names functions in lower case, with underscores between words. Names that a framework dictates, such as
        `setUp`, `visit_Name` and `do_GET`, are left alone, and so are methods marked `@override`.
    """,
    check=check,
    default=False,
    twins=("N802",),
    examples=[
        Example("""
            def loadConfig(): ...  # flagged
        """),
        Example("""
            def load_config(): ...
        """),
    ],
)
