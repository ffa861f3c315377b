"""The rule for a read of a name that has no value."""

import ast
import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from faultlens.base.errors import did_you_mean
from faultlens.engine.syntax.nodes import FUNCTIONS, last_name, root_of, text_of
from faultlens.engine.syntax.scopes import Binding, Scope
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectRule, TentativeProblem
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import BUILTINS, SourceModule, begins, ends, holds
from faultlens.rules.source.skipped_assignments import unbound_reads

_IN_EVERY_MODULE = {"__file__", "__builtins__", "__annotations__", "__cached__", "__path__", "get_ipython"}
_OF_PYTHON_2 = {"unicode", "basestring", "long", "xrange", "unichr", "raw_input", "file", "execfile"}
_IN_A_CLASS = {"__module__", "__qualname__", "__class__", "__firstlineno__"}
_MAKES_NAMES = re.compile(
    r"(?:globals|^locals|^vars)\(\)(?:\.update|\.setdefault|\[[^\]\n]*\]\s*=[^=])|=\s*globals\(\)\s*$"
    r"|^(?: {4}|\t)?exec\(|exec(?:file)?\(.*globals\(\)|setattr\(sys\.modules|global_enum|\._convert_\(",
    re.MULTILINE,
)
_LOOPS = (ast.For, ast.AsyncFor, ast.While)


def check(module: SourceModule) -> Iterator[Problem]:
    guarded = cache(partial(guarded_lines, module, "NameError", "UnboundLocalError", "Exception"))
    makes_names = cache(partial(_MAKES_NAMES.search, module.text))
    unbound = [(node, node.id) for node in module.walk.unbound if node.id not in BUILTINS]
    suspects = [
        (n, name)
        for n, name in (*unbound, *_quoted_types(module), *_exports(module))
        if not _is_provided(module, n, name)
    ]
    probed = {name for node, name in suspects if node.lineno in guarded()}  # known to exist only sometimes
    for node, name in suspects:
        if name not in probed and not makes_names():
            yield TentativeProblem(node, f"`{name}` is not defined{_hint(module, node, name)}", subject=name)
    yield from (
        Problem(read, f"`{read.id}` was deleted above") for read in _deleted(module) if read.lineno not in guarded()
    )
    for read, when, is_the_default in unbound_reads(module):
        if is_the_default:
            yield Problem(read, f"`{read.id}` has no value {when}")
    for scope in module.walk.scopes:
        for read, why in _read_while_unbound(module, scope):
            if read.lineno in guarded() or module.is_annotation(read):
                continue
            if scope.kind == "function":
                yield Problem(read, f"`{read.id}` {why}")
            elif not (read.id in BUILTINS or _is_provided(module, read, read.id) or makes_names()):
                yield TentativeProblem(read, f"`{read.id}` {why}", subject=read.id)


def _is_provided(module: SourceModule, node: ast.AST, name: str) -> bool:
    if name in _IN_EVERY_MODULE or name in module.walk.type_parameters:
        return True
    if name == "tags" and module.path.rpartition("/")[2] == "conf.py":  # Sphinx gives it to its settings
        return True
    if name in _OF_PYTHON_2:  # a fallback that is defined only where the real thing is missing
        return any(
            isinstance(p, ast.If | ast.Try) and module.parent(p) is module.tree and module.scope(node).parent
            for p in module.ancestors(node)
        )
    classes = [parent for parent in module.ancestors(node) if isinstance(parent, ast.ClassDef)]
    # Inside a class, Python rewrites `__name` to `_Class__name`.
    mangled = (f"_{cls.name.lstrip('_')}{name}" for cls in classes if name.startswith("__"))
    return (name in _IN_A_CLASS and bool(classes)) or any(map(module.scope(node).owner_of, mangled))


def _hint(module: SourceModule, node: ast.AST, name: str) -> str:
    if module.has_star_import and len(module.walk.unbound) > 500:  # nearly all will be dismissed
        return ""
    scope: Scope | None = module.scope(node)
    visible = set(BUILTINS)
    while scope:
        if scope.kind != "class" or scope is module.scope(node):
            visible.update(scope.bindings)
        scope = scope.parent
    return did_you_mean(name, visible, 0.8)


def _quoted_types(module: SourceModule) -> Iterator[tuple[ast.expr, str]]:
    holders: list[Any] = module.nodes(ast.arg, ast.AnnAssign, *FUNCTIONS)
    pending = [node for holder in holders if (node := getattr(holder, "annotation", getattr(holder, "returns", None)))]
    for node in pending:
        if (text := text_of(node)) is not None:
            for name in _type_names(text):
                is_member = any(name in module.walk.opened[c].bindings for c in module.nodes(ast.ClassDef))
                if name not in BUILTINS and not module.scope(node).owner_of(name) and not is_member:
                    yield node, name
        else:
            pending += _type_parts(node)


def _type_parts(node: ast.AST) -> list[Any]:
    """The parts of a type that are types themselves."""
    if isinstance(node, ast.Subscript):
        members = getattr(node.slice, "elts", [node.slice])
        return [node.value, *{"Literal": [], "Annotated": members[:1]}.get(last_name(node.value), members)]
    return [node.left, node.right] if isinstance(node, ast.BinOp) else list(getattr(node, "elts", ()))


def _type_names(text: str) -> Iterator[str]:
    """Lower-case words are passed over: some libraries put units and array shapes in annotations."""
    try:
        pending: list[Any] = [ast.parse(text.strip(), mode="eval").body]
    except (SyntaxError, ValueError):
        return
    for node in pending:
        root = root_of(node)
        if isinstance(root, ast.Name) and (root is not node or re.match(r"_*[A-Z]\w*[a-z]", root.id)):
            yield root.id
        pending += _type_parts(node)


def _exports(module: SourceModule) -> Iterator[tuple[ast.expr, str]]:
    top = module.walk.top.bindings
    if module.path.endswith("__init__.py") or "__getattr__" in top:  # it may name submodules, or lazy attributes
        return
    for binding in top.get("__all__", ()):
        for item in getattr(getattr(module.parent(binding.node), "value", None), "elts", ()):
            if (name := text_of(item)) is not None and name not in top:
                yield item, name


def _read_while_unbound(module: SourceModule, scope: Scope) -> Iterator[tuple[ast.Name, str]]:
    """Reads of the scope's own variables that fail on every path."""
    if scope.kind not in ("function", "module"):
        return
    for name, reads in scope.reads.items():
        bindings = scope.bindings[name]
        if bindings[0].kind == "parameter" and len(bindings) == 1:
            continue
        first = min(reads, key=begins) if len(reads) > 1 else reads[0]
        if bindings[0].kind != "exception" and any(_is_bound_above(module, b, first) for b in bindings):
            continue
        if any(module.scope(binding.node) is not scope for binding in bindings):  # set by a call, at any time
            continue
        own = [read for read in reads if module.scope(read) is scope]
        if all(binding.kind == "exception" for binding in bindings):
            late = [read for read in own if not any(holds(binding.node, read) for binding in bindings)]
            yield from ((read, "exists only inside its `except` block") for read in late)
        elif scope.kind == "function" or bindings[0].kind != "declaration":
            early = [read for read in own if not any(_may_precede(module, b, read) for b in bindings)]
            why = "is read before it is assigned"
            if scope.kind == "function" and scope.outer_owner_of(name):
                why += "; assigning it makes it local here"
            yield from ((read, why) for read in early)


def _deleted(module: SourceModule) -> Iterator[ast.Name]:
    """Reads of a function's variable further down the block that deletes it, with no assignment further down."""
    for statement in module.nodes(ast.Delete):
        scope, end = module.scope(statement), ends(module.block(statement)[-1])
        for name in (target.id for target in statement.targets if isinstance(target, ast.Name)):
            places = [binding.node for binding in scope.bindings.get(name, ()) if binding.kind != "declaration"]
            is_final = all(module.scope(place) is scope and begins(place) < begins(statement) for place in places)
            if scope.kind == "function" and places and is_final:
                later = (read for read in scope.reads[name] if ends(statement) <= begins(read) < end)
                yield from (read for read in later if module.scope(read) is scope)


def _is_bound_above(module: SourceModule, binding: Binding, read: ast.Name) -> bool:
    """A quick test that settles nearly every variable."""
    if binding.kind == "variable":
        parent = module.parent(binding.node)
        header = getattr(parent, "iter", parent)
        return type(parent) is not ast.AugAssign and getattr(header, "end_lineno", 0) < read.lineno
    return binding.kind == "parameter" or (binding.kind != "declaration" and binding.node.end_lineno < read.lineno)


def _may_precede(module: SourceModule, binding: Binding, read: ast.Name) -> bool:
    if binding.kind == "declaration":
        return False
    statement = module.statement(binding.node)
    if isinstance(statement, ast.AugAssign) and statement.target is binding.node:
        return False  # it needs a value itself
    for loop in module.ancestors(read):
        runs_once = isinstance(loop, ast.For | ast.AsyncFor) and holds(loop.iter, read)
        if isinstance(loop, _LOOPS) and holds(loop, binding.node) and not runs_once:
            return True
    if isinstance(module.parent(binding.node), ast.NamedExpr):
        return begins(statement) <= begins(read)  # `a if (a := f()) else b` runs out of order
    is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
    if isinstance(statement, ast.For | ast.AsyncFor):
        return ends(statement.iter) <= begins(read)
    if binding.kind in ("function", "class") or (is_assignment and not _is_in_target(statement, read)):
        return ends(statement) <= begins(read)
    return begins(binding.node) <= begins(read)


def _is_in_target(statement: Any, read: ast.Name) -> bool:
    """As in `node = node.next = Node()`, which binds from left to right."""
    return any(holds(target, read) for target in getattr(statement, "targets", ()))


def is_dismissed(program: Program, path: str, name: str) -> bool:
    if name in program.builtins or name in program.injected or name in program.supplied_by_a_loader:
        return True
    index, module = program.index, program.index.modules[path]
    is_starred = any(origin is None or index.attribute(origin, name) for origin in index.star_sources(module, name))
    is_submodule = index.submodule(module, name) is not None  # importing it binds its name in the package
    return is_starred or is_submodule or program.gets_computed_names(module)


RULE = ProjectRule(
    name="undefined-name",
    severity="error",
    summary="A name is read that has no value there.",
    explanation="""
        The line raises `NameError` or `UnboundLocalError`. The rule covers names that nothing defines, variables
        that are read before any assignment can have run or after one that a parameter's default skips,
        exception variables after their block, entries of `__all__`
        and quoted types. It follows `import *` into the project's own modules.

        Code that catches `NameError` or tests the Python version is left alone, and so is a module that creates
        names through `globals()`. A name that three files need on import, and that none imports, is taken to come from
        a loader. List other names that the environment provides in the `builtins` setting.
    """,
    check=check,
    is_dismissed=is_dismissed,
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
