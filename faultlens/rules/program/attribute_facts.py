"""What one file shows of the attributes that objects have, and of those that are read."""

import ast
from typing import NamedTuple

from faultlens.engine.syntax.nodes import last_name
from faultlens.results.findings import Span
from faultlens.rules.program.references import ON_NEW_INSTANCE, Reference, References
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule

_LONGEST_NAME = 60


class AttributeFacts(NamedTuple):
    """Classes are given by their local names."""

    names: str  # all that it defines, assigns or spells as a string, with spaces between: one string loads quickly
    reads: list[tuple[Reference, str, Span]]  # of other names, on objects whose class is known
    open_classes: list[str]  # those that make attributes by computed names


def read_attribute_facts(module: SourceModule, references: References) -> AttributeFacts:
    attributes = module.nodes(ast.Attribute)
    names = {node.attr for node in attributes if type(node.ctx) is ast.Store}
    names.update(name for scope in module.walk.scopes if scope.kind == "class" for name in scope.bindings)
    for node in module.nodes(ast.Constant):
        if type(node.value) is str and len(node.value) < _LONGEST_NAME and node.value.isidentifier():
            names.add(node.value)
    guarded, reads = guarded_lines(module, "AttributeError", "Exception"), []
    for read in attributes:  # a name with two underscores is special, or is spelled in two ways
        if read.attr not in names and "__" not in read.attr and read.lineno not in guarded:
            owner = references.type_of(read.value)
            # An annotation is not believed, since nothing may ever have checked it.
            if owner and (owner[2] == ON_NEW_INSTANCE or references.class_of_self(read.value)):
                reads.append((owner, read.attr, module.span(read)))
    makers = [node for node in attributes if node.attr in ("__dict__", "__setattr__", "__class__")]
    makers = [node for node in makers if node.attr != "__class__" or type(node.ctx) is ast.Store]
    calls = [call for call in module.nodes(ast.Call) if last_name(call) in ("setattr", "vars", "locals", "exec")]
    around = (parent for node in (*makers, *calls) for parent in module.ancestors(node))
    open_classes = {module.walk.opened[parent].name for parent in around if isinstance(parent, ast.ClassDef)}
    return AttributeFacts(" ".join(names), reads, sorted(open_classes))
