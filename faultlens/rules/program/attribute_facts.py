"""What one file shows of the attributes that objects have, and of those that are read."""

import ast
import re

from faultlens.engine.syntax.nodes import dotted, last_name
from faultlens.results.findings import Span
from faultlens.rules.program.references import ON_NEW_INSTANCE, Reference, References
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule

_LONGEST_NAME = 60
_FILLS = re.compile(r"unpack|load|parse|read|fill|populate|copy|update|init|set|wrap")

AttributeReads = dict[Reference, dict[str, list[Span]]]  # by the object's class, and then the attribute


def loose_names(module: SourceModule, references: References) -> set[str]:
    """The names that it spells as strings, and those that it assigns other than to a method's own `self`."""
    texts = (node.value for node in module.nodes(ast.Constant) if type(node.value) is str)
    names = {text for text in texts if len(text) < _LONGEST_NAME and text.isidentifier()}
    for node in module.nodes(ast.Attribute):
        is_a_field = (
            type(node.ctx) is ast.Store
            and references.class_of_self(node.value)
            and references.receiver_of(module.scope(node))
        )
        if type(node.ctx) is ast.Store and not is_a_field:
            names.add(node.attr)
    return names


def attribute_reads(module: SourceModule, references: References, loose: set[str]) -> AttributeReads:
    """On objects whose class is known, of what that class does not plainly have itself."""
    guarded, attributes = guarded_lines(module, "AttributeError", "Exception"), module.nodes(ast.Attribute)
    fields = {(references.class_of_self(node.value), node.attr) for node in attributes if type(node.ctx) is ast.Store}
    found: AttributeReads = {}
    for read in attributes:  # a name with two underscores is special, or is spelled in two ways
        if read.attr in loose or "__" in read.attr or read.lineno in guarded or type(read.ctx) is ast.Store:
            continue
        own = references.class_of_self(read.value)
        if own and (read.attr in own[0].bindings or (own, read.attr) in fields):
            continue
        # An annotation is not believed, since nothing may ever have checked it.
        if (owner := references.type_of(read.value)) and (own or owner[2] == ON_NEW_INSTANCE):
            found.setdefault(owner, {}).setdefault(read.attr, []).append(module.span(read))
    return found


def open_classes(module: SourceModule) -> list[str]:
    attributes = module.nodes(ast.Attribute)
    makers = [node for node in attributes if node.attr in ("__dict__", "__setattr__", "__class__")]
    makers = [node for node in makers if node.attr != "__class__" or type(node.ctx) is ast.Store]
    calls = [call for call in module.nodes(ast.Call) if last_name(call) in ("setattr", "vars", "locals", "exec")]
    setters = {module.scope(call).name for call in calls}
    calls += [call for call in module.nodes(ast.Call) if _may_fill_self(call, setters)]
    around = (parent for node in (*makers, *calls) for parent in module.ancestors(node))
    return sorted({module.walk.opened[parent].name for parent in around if isinstance(parent, ast.ClassDef)})


def _may_fill_self(call: ast.Call, setters: set[str]) -> bool:
    """As `unpack(layout, data, self)` does. `setters` are the file's functions that set computed names."""
    name = last_name(call)
    return any(dotted(argument) == "self" for argument in call.args) and bool(name in setters or _FILLS.search(name))
