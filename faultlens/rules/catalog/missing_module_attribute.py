"""The rule for a read of an attribute that a module lacks."""

import ast
import re
from collections.abc import Iterator
from itertools import takewhile

from faultlens.base.errors import did_you_mean
from faultlens.engine.index.symbols import Module
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule, TentativeProblem
from faultlens.rules.source.guards import unguarded
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.standard_library import is_standard
from faultlens.rules.source.stubs import offered_names

_IMPORTS_JAVA = re.compile(r"^\s*(?:from|import) (?:java|com\.sun)\b", re.MULTILINE)  # Jython's modules differ


def check(module: SourceModule) -> Iterator[Problem]:
    """The standard library's modules."""
    found = []
    for node in _from_standard_imports(module):
        name = module.sole_meaning(node) if type(node.ctx) is ast.Load else None
        if name and (missing := module.stubs.missing_part(name)):
            owner, attribute = missing
            message = (
                f"The module `{owner.name}` has no `{attribute}`{did_you_mean(attribute, offered_names(owner), 0.8)}"
            )
            found.append(TentativeProblem(node, message, subject=name))
    is_for_jython = found and _IMPORTS_JAVA.search(module.text)
    return unguarded(module, [] if is_for_jython else found, "AttributeError", "Exception")


def _from_standard_imports(module: SourceModule) -> Iterator[ast.Attribute]:
    """Each whole dotted name that starts at one."""
    for alias in module.nodes(ast.alias):
        name = alias.asname or alias.name.partition(".")[0]
        for read in module.reads(name, alias) if is_standard(module.imported_name(alias)) else ():
            if chain := list(takewhile(lambda node: type(node) is ast.Attribute, module.ancestors(read))):
                yield chain[-1]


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
    summary="Code reads an attribute that a module does not have.",
    explanation="""
        The line raises `AttributeError`, but only when it runs, so a rename can leave it broken for a long time.
        It covers the project's modules and the standard library, where names such as `collections.Mapping` are gone.
        Left alone: attributes that any file assigns, patches or tests for with `hasattr`, modules that make names as
        they run, and code that catches `AttributeError`.
    """,
    check=check,
    check_project=check_project,
    is_dismissed=lambda program, path, name: program.may_replace(name),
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
