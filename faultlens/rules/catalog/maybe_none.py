"""The rule for a value that is None at times, and is used with no test."""

from collections.abc import Iterator

from faultlens.rules.program.program import Program
from faultlens.rules.program.values import bad_results
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.nones import message_for, none_uses


def check(module: SourceModule) -> Iterator[Problem]:
    for one in () if module.is_test else none_uses(module):
        message, is_sure = message_for(module, one) or ("", True)
        if not is_sure:
            yield Problem(one.node, message)


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    return (ProjectProblem(one.span, one.message, one.flow) for one in bad_results(program, path, only_sometimes=True))


RULE = ProjectRule(
    name="maybe-none",
    severity="warning",
    summary="A value that may be None is used with no test.",
    explanation="""
        It is the result of a function that returns None on some path, as `re.match` does, a parameter whose default is
        None, or a variable that is None on a path which may never be taken. The rule is off by default, since the
        author often knows that the value will not be None.
    """,
    check=check,
    check_project=check_project,
    default=False,
    examples=[
        Example(
            """
            import re
            from users import find

            def greeting(line):
                name = re.match(r"\\w+", line).group()  # flagged
                return find(name).title  # flagged
            """,
            other_files={"users.py": "def find(name):\n    if not name:\n        return None\n    return load(name)\n"},
        ),
        Example("""
            import re

            def first_word(line):
                found = re.match(r"\\w+", line)
                return found.group() if found else ""
        """),
    ],
)
