import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from faultlens.engine.index.symbols import Symbol
from faultlens.engine.syntax.nodes import last_name, text_of
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.import_removal import remove_import
from faultlens.rules.model.module import SourceModule
from faultlens.rules.program.references import is_standard
from faultlens.rules.rule import Example, OpenProblem, Problem, ProjectRule, Rewrite

if TYPE_CHECKING:
    from faultlens.rules.program.program import Program

_IMPORTED_FOR_EFFECT = re.compile(
    r"(?:__future__|__hello__|__phello__|antigravity|this|readline|rlcompleter|site|sitecustomize|encodings|idlelib)\b"
    r"|.*__main__"
)
_FOUND_BY_TEST_RUNNERS = re.compile(r"[Tt]est|\w*Test(?:s|Case)?$|pytest|load_tests|set[Uu]p|tear[Dd]own")
_READS_THE_NAMESPACE = frozenset(f"builtins.{name}" for name in ("globals", "locals", "vars", "dir"))
_EVALUATES = frozenset({"builtins.eval", "builtins.exec", "timeit.timeit", "cProfile.run", "code.interact"})
_TAKES_QUOTED_TYPES = frozenset({"cast", "TypeVar", "NewType", "NamedTuple", "TypedDict", "assert_type", "ForwardRef"})
_KEPT_FOR_PYLINT = re.compile(r"#\s*pylint:\s*disable\s*=[^#]*(?:unused-import|W0611)")
_CODE_IN_TEXT = re.compile(r"(?:>>>|^\s*\.\.\. |#\s*type:(?!\s*ignore))(.*)", re.MULTILINE)


def check(module: SourceModule) -> Iterator[Problem]:
    unread = [
        (scope, name, binding.node)
        for scope in module.walk.scopes
        if scope.kind != "class"
        for name, bindings in scope.bindings.items()
        if name not in scope.reads and name != "*"
        for binding in bindings
        if binding.kind == "import" and not _is_deliberate(module, scope, name, binding.node)
    ]
    mentioned = _mentioned_in_text(module) if unread else set()
    is_reflective = bool(unread) and _is_reflective(module)
    for scope, name, alias in unread:
        if name in mentioned:
            continue
        statement = module.parent(alias)
        full = alias.name if isinstance(statement, ast.Import) else module.imported_name(alias)
        is_a_probe = scope.kind == "function" and len(scope.node.body) == 1
        is_safe = is_standard(full) and not is_reflective and not is_a_probe
        fix = Rewrite(title="Remove the import", safe=is_safe, edits=partial(remove_import, module, alias))
        yield OpenProblem(alias, f"`{full}` is imported but never used", fix, (name, full, scope.parent is None))


def _is_deliberate(module: SourceModule, scope: Scope, name: str, alias: ast.alias) -> bool:
    full = module.imported_name(alias)
    if alias.asname == alias.name or _IMPORTED_FOR_EFFECT.match(full) or name.startswith("__") or name == "_":
        return True
    if any(_KEPT_FOR_PYLINT.search(module.source.lines[node.lineno - 1]) for node in (alias, module.parent(alias))):
        return True
    for parent in module.ancestors(alias):
        if parent is scope.node:
            break
        if isinstance(parent, ast.Try) and parent.handlers and not _is_in_final_part(parent, alias):
            return True  # whether the import works is what is being asked
        if isinstance(parent, ast.With) and re.search("aises|suppress|arns", last_name(parent.items[0].context_expr)):
            return True
    if scope.parent:
        return False
    file = module.path.rpartition("/")[2]
    if module.is_test and (name in _parameter_names(module) or _FOUND_BY_TEST_RUNNERS.match(name)):
        return not is_standard(full)
    return file in ("__init__.py", "conftest.py") and not is_standard(full)


def _is_in_final_part(statement: ast.Try, alias: ast.alias) -> bool:
    return any(alias.lineno >= later.lineno for later in (*statement.orelse, *statement.finalbody))


def _parameter_names(module: SourceModule) -> set[str]:
    return {parameter.arg for parameter in module.nodes(ast.arg)}


def _mentioned_in_text(module: SourceModule) -> set[str]:
    """The names in `__all__`, quoted types, type comments, doctests and `usefixtures`."""
    texts = _CODE_IN_TEXT.findall(module.text)
    texts += [text for node in module.nodes(ast.Constant) if (text := text_of(node)) and _names_things(module, node)]
    return set(re.findall(r"(?<![\w.])\w+", "\n".join(texts)))


def _names_things(module: SourceModule, node: ast.Constant) -> bool:
    is_subscripted = False
    for parent in module.ancestors(node):
        if isinstance(parent, ast.Subscript):
            generic = last_name(parent.value)
            if generic == "Literal":
                return False
            is_subscripted = (
                is_subscripted or generic[:1].isupper() or generic in ("list", "dict", "set", "tuple", "type")
            )
        elif isinstance(parent, ast.Call) and last_name(parent) in (*_TAKES_QUOTED_TYPES, "usefixtures"):
            return True
        elif isinstance(parent, ast.stmt):
            is_alias = isinstance(parent, ast.AnnAssign) and last_name(parent.annotation) == "TypeAlias"
            head = module.source.lines[parent.lineno - 1].lstrip()
            return is_subscripted or is_alias or head.startswith(("__all__", "type ")) or module.is_annotation(node)
    return False


def _is_reflective(module: SourceModule) -> bool:
    """Whether the file can reach its names without spelling them."""
    return "modules[__name__]" in module.text or any(
        name in _EVALUATES or (name in _READS_THE_NAMESPACE and not call.args)
        for call, name in module.named_calls.items()
    )


def is_dismissed(program: "Program", path: str, subject: Any) -> bool:
    name, full, is_global = subject
    module = program.index.modules[path]
    if not is_global:
        return False
    targets = () if is_standard(full) else program.index.resolve(module, name)
    is_fixture = any("fixture" in d for t in targets if isinstance(t, Symbol) for d in t.decorators)
    return is_fixture or program.is_taken_from(module, name)


def risk_of_fix(program: "Program", path: str, subject: Any) -> str:
    name, full, _ = subject
    module = program.index.modules[path]
    is_replaced = program.index.import_module(module, full.partition(".")[0]) is not None
    is_relied_on = "." in full and program.relies_on_import_of(full, path)
    is_unsure = is_replaced or is_relied_on or program.broken_file_mentions(module, name)
    return "another file may need it" if is_unsure else ""


RULE = ProjectRule(
    name="unused-import",
    severity="info",
    summary="Nothing uses an imported name, in this file or through it.",
    explanation="""
        An import counts as used if another file imports, reads or patches the name through this module, or if it
        appears in `__all__`, a quoted type, a type comment or a doctest. Also left alone: `import a as a`, pytest
        fixtures and imported tests, imports whose failure is caught, lines that disable pylint's `unused-import`,
        and what `__init__.py` or `conftest.py` imports from outside the standard library.

        The fix is safe for a standard module without side effects. Importing anything else can register things, so
        that fix is unsafe; so is any in a file that uses `globals()`, `eval` or the like.
    """,
    check=check,
    is_dismissed=is_dismissed,
    risk_of_fix=risk_of_fix,
    twins=("F401",),
    examples=[
        Example(
            """
            import os, sys  # flagged

            print(sys.argv)
            """,
            fixed="""
            import sys

            print(sys.argv)
            """,
        ),
        Example(
            "from json import loads\n", path="compat.py", other_files={"app.py": "import compat\n\ncompat.loads('1')\n"}
        ),
    ],
)
