"""What one file does with things defined elsewhere, as plain data for the cache."""

import ast
import re
from typing import Any, NamedTuple

from faultlens.engine.index.symbols import Parameter
from faultlens.engine.syntax.nodes import dotted, last_name, root_of, text_of
from faultlens.results.findings import Span
from faultlens.rules.program.attribute_facts import AttributeReads, attribute_reads, loose_names, open_classes
from faultlens.rules.program.call_facts import own_calls, read_calls
from faultlens.rules.program.exposure import read_exposure
from faultlens.rules.program.references import Reference, References
from faultlens.rules.program.value_facts import (
    Result,
    UsedParameter,
    UsedResult,
    results,
    used_parameters,
    used_results,
)
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import BUILTINS, SourceModule
from faultlens.rules.source.signatures import Shape
from faultlens.rules.source.standard_library import is_standard

_REFLECTION = frozenset({"getattr", "hasattr", "setattr", "delattr", "object", "spy", "multiple"})
NOT_A_PARAMETER = "not a parameter"  # the kind of a field with `init=False`

_SWITCHES = ("init", "kw_only")
_ADDS_MODULES = re.compile(r"__path__|meta_path|_namespace\(|sys\.modules(?:\[(?!__name__\])|\.update|\.setdefault)")
_NAMES_A_MODULE = re.compile(r"mod(?:ule|\b|_)")
_DOTTED_STRING = re.compile(r"\w+(?:[.:]\w+)+")


class UsageFacts(NamedTuple):
    """What the rules that look across files need to know of one."""

    imports: list[tuple[str, int, str | None, Span]]  # module, level and member of the imports that must succeed
    uses: dict[tuple[str, str], list[Span]]  # by scope, dotted names that start at an import; where they must exist
    calls: list[tuple[Any, ...]]  # the fields of each CallFact
    own_calls: dict[
        str, list[tuple[str, Shape, int]]
    ]  # by `Class.method`: the calling method, and how and where it calls
    stored: set[str]  # attributes that are assigned, patched or probed for, on anything but `self`
    injected: set[str]  # those of them that are put on an imported thing, such as `builtins`
    given_computed_names: list[tuple[str, str]]  # imported things on which it sets attributes by computed names
    handed_on: set[str]  # its classes that are a call's first argument, as in `mapper(User, table)`
    strings: set[str]  # strings that may name something, as in `patch("pkg.module.name")`
    free: set[str]  # names that only a `*` import can supply
    unbound: set[str]  # names that it reads and does not bind; with a `*` import, only those that its top level reads
    instances: dict[str, Reference]  # the class of each module-level variable that is made by one call
    records: dict[str, tuple[Parameter, ...]]  # the own fields of dataclasses and named tuples, as parameters
    run_on_import: list[Reference]  # the decorators and call statements at module level
    module_writers: set[str]  # the functions that give attributes with computed names to a module that they look up
    adds_modules: bool  # whether it may do so through the import system
    installs_a_finder: bool  # which can supply any module of its package
    replaces_itself: bool  # or changes itself, through `sys.modules`
    exposure: tuple[Any, ...]  # the fields of an Exposure
    results: dict[str, Result]
    used_results: list[UsedResult]
    used_parameters: dict[str, dict[str, UsedParameter]]
    attribute_reads: AttributeReads
    loose_names: str  # attributes that it may make in ways that the index does not show; one string loads quickly
    open_classes: list[str]  # those that make attributes by computed names


def read_facts(module: SourceModule, references: References, with_all_calls: bool) -> UsageFacts:
    strings = (node.value for node in module.nodes(ast.Constant) if type(node.value) is str and "." in node.value)
    parameters, loose = used_parameters(module), loose_names(module, references)
    facts = UsageFacts(
        imports=_imports(module),
        uses=_uses(module),
        calls=read_calls(module, references, {function.rpartition(".")[2] for function in parameters}, with_all_calls),
        own_calls=own_calls(module, references) if with_all_calls else {},
        stored=set(),
        injected=set(),
        given_computed_names=[],
        handed_on=_classes_handed_on(module),
        strings={text.replace(":", ".") for text in strings if len(text) < 200 and _DOTTED_STRING.fullmatch(text)},
        free={node.id for node in module.walk.unbound} if module.has_star_import else set(),
        unbound={
            node.id
            for node in module.walk.unbound
            if not module.has_star_import or module.scope(node) is module.walk.top
        }
        - BUILTINS,
        instances=_instances(module, references),
        records={
            module.walk.opened[node].name: fields
            for node in module.nodes(ast.ClassDef)
            if (fields := _record_fields(module, node)) is not None
        },
        run_on_import=_run_on_import(module, references),
        module_writers={module.scope(node).name for node in _writes_to_modules(module)},
        adds_modules=_ADDS_MODULES.search(module.text) is not None,
        installs_a_finder="meta_path" in module.text and not module.is_test and not module.path.endswith("six.py"),
        replaces_itself="sys.modules[" in module.text,
        exposure=tuple(read_exposure(module)),
        results=results(module),
        used_results=used_results(module, references),
        used_parameters=parameters,
        attribute_reads=attribute_reads(module, references, loose),
        loose_names=" ".join(loose),
        open_classes=open_classes(module),
    )
    _add_reflection(module, facts)
    return facts


def _imports(module: SourceModule) -> list[tuple[str, int, str | None, Span]]:
    guarded = guarded_lines(module, "ImportError", "ModuleNotFoundError", "Exception")
    found: list[tuple[str, int, str | None, Span]] = []
    for alias in module.nodes(ast.alias):
        statement = module.parent(alias)
        if statement.lineno in guarded or is_standard(module.imported_name(alias)):
            continue
        if isinstance(statement, ast.Import):
            found.append((alias.name, 0, None, module.span(alias)))
        else:
            found.append((statement.module or "", statement.level, alias.name, module.span(alias)))
    return found


def _uses(module: SourceModule) -> dict[tuple[str, str], list[Span]]:
    guarded = guarded_lines(module, "AttributeError", "Exception")
    parents, is_postponed = module.walk.parents, "annotations" in module.walk.top.bindings
    uses: dict[tuple[str, str], list[Span]] = {}
    for scope in module.walk.scopes:
        for name, bindings in scope.bindings.items():
            if bindings[0].kind != "import":
                continue
            is_ours = len(bindings) == 1 and not is_standard(module.imported_name(bindings[0].node))
            for read in scope.reads.get(name, ()):
                node: Any = read
                text = name
                while type(parents[node]) is ast.Attribute:
                    node = parents[node]
                    text += "." + node.attr
                if node is not read:
                    places = uses.setdefault((scope.name, text), [])
                    is_hidden = module.scope(read).owner_of(name) is not scope  # as `url` is in `@url.setter`
                    if (
                        is_ours
                        and not is_hidden
                        and type(node.ctx) is ast.Load
                        and node.lineno not in guarded
                        and not (is_postponed and module.is_annotation(node))
                    ):
                        places.append(module.span(node))
    return uses


def _add_reflection(module: SourceModule, facts: UsageFacts) -> None:
    def reach(owner: ast.expr, attribute: str | None, is_stored: bool) -> None:
        root, text = root_of(owner), dotted(owner)
        # `cls.__init__ = ...` is a decorator's or a metaclass's doing, and classes that have one are left alone anyway.
        is_for_a_given_class = attribute == "__init__" and isinstance(root, ast.Name) and _is_parameter(module, root)
        if attribute and is_stored and text != "self" and not is_for_a_given_class:
            facts.stored.add(attribute)
        scope = module.scope(root).owner_of(root.id) if isinstance(root, ast.Name) else None
        if text and scope and scope.bindings[text.partition(".")[0]][0].kind == "import":
            if attribute:
                facts.uses.setdefault((scope.name, f"{text}.{attribute}"), [])
            if attribute and is_stored:
                facts.injected.add(attribute)
            elif is_stored:
                facts.given_computed_names.append((scope.name, text))

    for node in module.nodes(ast.Attribute):
        if type(node.ctx) is ast.Store:
            reach(node.value, node.attr, True)
            if node.attr in ("__defaults__", "__kwdefaults__", "__code__"):
                facts.stored.add(last_name(node.value))
        elif node.attr == "__dict__":
            parent = module.parent(node)
            reach(node.value, text_of(parent.slice) if isinstance(parent, ast.Subscript) else None, True)
    for call in module.nodes(ast.Call):
        name = last_name(call)
        if name in _REFLECTION and len(call.args) > 1:
            reach(call.args[0], text_of(call.args[1]), name != "getattr")
        elif name in ("patch", "setattr") and call.args and (target := text_of(call.args[0])):
            facts.stored.add(target.rpartition(".")[2])
        elif name == "install" and "gettext" in module.text:
            facts.injected.update(("_", "gettext", "ngettext", "pgettext", "npgettext"))


def _is_parameter(module: SourceModule, name: ast.Name) -> bool:
    return any(binding.kind == "parameter" for binding in module.bindings(name))


def _classes_handed_on(module: SourceModule) -> set[str]:
    return {
        module.walk.opened[node].name
        for node in module.nodes(ast.ClassDef)
        for read in module.scope(node).reads.get(node.name, ())
        if type(call := module.parent(read)) is ast.Call
        and call.args[:1] == [read]
        and not module.named_calls.get(call, "").startswith("builtins.")
    }


def _run_on_import(module: SourceModule, references: References) -> list[Reference]:
    runs = [node.value for node in module.nodes(ast.Expr) if module.scope(node) is module.walk.top]
    runs += [decorator for node in module.tree.body for decorator in getattr(node, "decorator_list", ())]
    found = (references.named(node.func if isinstance(node, ast.Call) else node) for node in runs)
    return list(dict.fromkeys(filter(None, found)))


def _writes_to_modules(module: SourceModule) -> list[ast.expr]:
    return [
        *(node for node in module.nodes(ast.Attribute) if node.attr in ("f_globals", "f_locals")),
        *(
            call
            for call, name in module.named_calls.items()
            if name in ("builtins.setattr", "builtins.vars")
            and call.args
            and _NAMES_A_MODULE.search(module.segment(call.args[0]))
        ),
    ]


def _instances(module: SourceModule, references: References) -> dict[str, Reference]:
    return {
        name: made
        for name, bindings in module.walk.top.bindings.items()
        if len(bindings) == 1
        and bindings[0].kind == "variable"
        and (made := references.instance_of(module.assigned_value(bindings[0].node)))
    }


def _record_fields(module: SourceModule, node: ast.ClassDef) -> tuple[Parameter, ...] | None:
    """What the class adds to its generated constructor. None unless its body alone decides that."""
    makers = [*(node.decorator_list or node.bases), *node.keywords]
    if len(makers) != 1 or not {"__init__", "__new__"}.isdisjoint(module.walk.opened[node].bindings):
        return None
    options = {k.arg: getattr(k.value, "value", None) for k in getattr(makers[0], "keywords", ())}
    maker = module.qualified_name(getattr(makers[0], "func", makers[0]))
    if maker not in ("dataclasses.dataclass", "typing.NamedTuple") or "init" in options or None in options:
        return None
    fields: list[Parameter] = []
    kind = "keyword-only" if options.get("kw_only") else "positional"
    for statement in node.body:
        if isinstance(statement, ast.If | ast.Try):
            return None
        if not (isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)):
            continue
        annotation, value = module.segment(statement.annotation), statement.value
        if "KW_ONLY" in annotation:
            kind = "keyword-only"
        elif "ClassVar" not in annotation:
            has_default, own_kind = value is not None, kind
            if isinstance(value, ast.Call):
                given = {keyword.arg for keyword in value.keywords}
                switches = {k.arg: getattr(k.value, "value", None) for k in value.keywords if k.arg in _SWITCHES}
                is_clear = None not in given and all(type(switch) is bool for switch in switches.values())
                if module.named_calls.get(value) != "dataclasses.field" or not is_clear:
                    return None
                has_default = bool(given & {"default", "default_factory"})
                if "kw_only" in switches:
                    own_kind = "keyword-only" if switches["kw_only"] else "positional"
                own_kind = own_kind if switches.get("init", True) else NOT_A_PARAMETER
            fields.append((statement.target.id, own_kind, "..." if has_default else None, None))
    return tuple(fields)
