"""The rule for an import of something that a module lacks."""

import ast
from collections.abc import Iterator

from faultlens.engine.index.symbols import Module
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule, TentativeProblem
from faultlens.rules.source.guards import unguarded
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    """The standard library's modules."""
    found = []
    for alias in module.nodes(ast.alias):
        name = module.imported_name(alias)
        if alias.name != "*" and (missing := module.stubs.missing_part(name)):
            found.append(TentativeProblem(alias, f"`{missing[0].name}` has no `{missing[1]}`", subject=name))
    return unguarded(module, found, "ImportError", "ModuleNotFoundError", "Exception")


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    index = program.index
    importer, reported = index.modules[path], set()
    for name, level, member, span in program.facts[path].imports:
        origin = index.import_module(importer, name, level)
        if origin is None:
            if (name, level) not in reported and (message := _missing_module(program, importer, name, level)):
                reported.add((name, level))
                yield ProjectProblem(span, message)
        elif member and member != "*" and program.lacks(origin, member):
            yield ProjectProblem(span, f"`{origin.name}` has no `{member}`{program.hint(origin, member)}")


def _missing_module(program: Program, importer: Module, name: str, level: int) -> str | None:
    parts = name.split(".")
    for length in range(len(parts) - 1, -1 if level else 0, -1):
        package = program.index.import_module(importer, ".".join(parts[:length]), level)
        if package is not None:
            child = parts[length]
            if package.is_package and child and program.lacks_submodule(importer, package, child):
                return f"`{package.name}` has no module `{child}`{program.hint(package, child)}"
            break
    return None


RULE = ProjectRule(
    name="missing-import-name",
    severity="error",
    summary="An import asks a module of the project, or of the standard library, for something that it does not have.",
    explanation="""
        The import raises `ImportError`, most often after a rename that missed a file. The rule covers names and
        submodules, and follows re-exports and `import *`. It leaves alone imports whose failure is caught, modules
        that make names as they run, and modules that a build usually generates, such as `_version`.
    """,
    check=check,
    check_project=check_project,
    is_dismissed=lambda program, path, name: program.may_replace(name),
    examples=[
        Example(
            """
            from prices import totals  # flagged
            """,
            other_files={"prices.py": "def total(count): ...\n"},
        ),
        Example(
            """
            try:
                from prices import fast_total as total
            except ImportError:
                from prices import total
            """,
            other_files={"prices.py": "def total(count): ...\n"},
        ),
    ],
)
