"""The rule for an import that nothing uses."""

import ast
import re
from collections.abc import Iterator

from faultlens.engine.index.symbols import Symbol
from faultlens.engine.syntax.nodes import dotted, is_docstring, last_name, text_of
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.program.exposure import reads_own_namespace
from faultlens.rules.program.program import Program
from faultlens.rules.rewrites.imports import remove_imports
from faultlens.rules.rule import Example, JointEdits, Problem, ProjectRule, Rewrite, TentativeProblem
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.standard_library import SELF_CONTAINED, WITHOUT_EFFECT, is_standard, is_standard_submodule

_IMPORTED_FOR_EFFECT = re.compile(
    r"(?:__future__|__hello__|__phello__|antigravity|this|readline|rlcompleter|site|sitecustomize|encodings|idlelib)\b"
    r"|.*__main__"
)
_FOUND_BY_TEST_RUNNERS = re.compile(r"[Tt]est|\w*Test(?:s|Case)?$|pytest|load_tests|set[Uu]p|tear[Dd]own")
# Tools load these by themselves, and look for names in them.
_LOADED_BY_TOOLS = re.compile(r"conf|settings|[aw]sgi|__init__|(?:file|tasks|dodo|customize)\.py$")
# These evaluate text in their caller's namespace.
_EVALUATES_TEXT = re.compile("query|eval|evaluate|set_trace|embed|interact|model_rebuild|update_forward_refs")
_TAKES_QUOTED_TYPES = frozenset({"cast", "TypeVar", "NewType", "NamedTuple", "TypedDict", "assert_type", "ForwardRef"})
_KEPT_FOR_PYLINT = re.compile(r"#\s*pylint:\s*disable\s*=[^#]*(?:unused-import|W0611)")
_CODE_IN_TEXT = re.compile(r"(?:>>>|^\s*\.\.\. |#\s*type:(?!\s*ignore))(.*)", re.MULTILINE)

# The name, the module that is loaded, whether the name is global, and whether a tool could be looking for it.
Subject = tuple[str, str, bool, bool]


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
    if not unread:
        return
    mentioned, risk_in_file = _mentioned_in_text(module), _risk_in_file(module)
    fixtures = {parameter.arg for parameter in module.nodes(ast.arg) if module.is_test}
    calls = (call for call in module.nodes(ast.Call) if last_name(call) != "getLogger")
    hands_out_its_name = any(dotted(argument) == "__name__" for call in calls for argument in call.args)
    is_read_by_tools = hands_out_its_name or bool(_LOADED_BY_TOOLS.search(module.path))
    only_imports = all(isinstance(one, ast.Import | ast.ImportFrom) or is_docstring(one) for one in module.tree.body)
    for scope, name, alias in unread:
        statement, is_global = module.parent(alias), scope.parent is None
        full = alias.name if isinstance(statement, ast.Import) else module.imported_name(alias)
        if name in mentioned or (is_global and name in fixtures and not is_standard(full)):
            continue
        is_module = isinstance(statement, ast.Import) or is_standard_submodule(full)
        loaded = full if is_module or not is_standard(full) else full.rpartition(".")[0]
        # No tool looks in a module for a standard module under its own name, or for a name from `typing`.
        may_be_sought = alias.asname is not None or not (isinstance(statement, ast.Import) or loaded == "typing")
        if loaded not in WITHOUT_EFFECT:
            risk = f"importing `{loaded}` may have an effect"
        elif not (is_global or is_module):
            risk = "the function may be testing whether the import works"
        elif may_be_sought and (is_read_by_tools or (module.is_test and _FOUND_BY_TEST_RUNNERS.match(name))):
            risk = "a tool may look for the name in this file"
        elif may_be_sought and only_imports:
            risk = "the file does nothing but import, as one does that passes names on"
        elif "__" in name:
            risk = "a class may use it as a private name"
        else:
            risk = risk_in_file
        edits = JointEdits(remove_imports, module, module.block(statement)[0], alias)
        fix = Rewrite(title="Remove the import", safe=not risk, reason=risk, edits=edits)
        subject: Subject = (name, loaded, is_global, may_be_sought)
        yield TentativeProblem(alias, f"`{full}` is imported but never used", fix, subject)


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
    if module.is_test and _FOUND_BY_TEST_RUNNERS.match(name):
        return not is_standard(full)
    return file in ("__init__.py", "conftest.py") and not is_standard(full)


def _is_in_final_part(statement: ast.Try, alias: ast.alias) -> bool:
    return any(alias.lineno >= later.lineno for later in (*statement.orelse, *statement.finalbody))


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


def _risk_in_file(module: SourceModule) -> str:
    """How the file itself may use a name without spelling it."""
    if way := reads_own_namespace(module):
        return f"the file uses `{way}`, which can reach any of its names"
    for call in module.nodes(ast.Call):
        if _EVALUATES_TEXT.fullmatch(last_name(call)) and not (call.args and text_of(call.args[0])):
            return f"`{last_name(call)}` may run text that uses the name"
    top = module.walk.top
    for binding in top.bindings.get("__all__", ()):
        items = getattr(getattr(module.parent(binding.node), "value", None), "elts", [None])
        if "__all__" in top.reads or None in map(text_of, items):
            return "`__all__` is computed"
    return ""


def is_dismissed(program: Program, path: str, subject: Subject) -> bool:
    name, loaded, is_global, _ = subject
    if not is_global:
        return False
    module = program.index.modules[path]
    targets = () if is_standard(loaded) else program.index.resolve(module, name)
    is_fixture = any("fixture" in d for t in targets if isinstance(t, Symbol) for d in t.decorators)
    return is_fixture or program.is_used_through(module, name)


def risk_of_fix(program: Program, path: str, subject: Subject) -> str:
    name, loaded, _, may_be_sought = subject
    exposure, package = program.exposure, loaded.partition(".")[0]
    *folders, own = path.removesuffix("/__init__.py").removesuffix(".py").split("/")
    if package in program.importable_names or program.index.import_module(program.index.modules[path], package):
        return f"the project has a module of its own called `{package}`"
    if loaded not in SELF_CONTAINED and exposure.unimported_submodule:
        return f"{exposure.unimported_submodule}, and this import may be what loads it"
    if own == "__init__":
        own = program.index.root.name
    holders = [own, *folders] if may_be_sought else [own]
    return (
        exposure.any_module_reached
        or exposure.spelled(name)
        or exposure.handed_on(*holders)
        or exposure.in_other_files(own, name, either=may_be_sought)
    )


RULE = ProjectRule(
    name="unused-import",
    severity="info",
    summary="Nothing uses an imported name, in this file or through it.",
    explanation="""
        An import counts as used if another file imports, reads or patches the name through this module, or if it
        appears in `__all__`, a quoted type, a type comment or a doctest. Also left alone: `import a as a`, pytest
        fixtures and imported tests, imports whose failure is caught, lines that disable pylint's `unused-import`,
        and what `__init__.py` or `conftest.py` imports from outside the standard library.

        The fix is safe only if the import loads a standard module that is known to have no effect, and nothing in the
        project could reach the name in a way that cannot be followed: through a string, a settings file, a computed
        `__all__`, `import *`, `globals()`, `sys.modules`, or the module used as a value.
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
