"""The facts of functions and classes, and with them of a whole file."""

import ast
from typing import Any

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.flow.facts import DECORATE, ClassFacts, FileFacts, FunctionFacts
from faultlens.engine.flow.library import allowed_by
from faultlens.engine.flow.statements import StatementWalk
from faultlens.engine.flow.writer import ScopeSlots
from faultlens.engine.syntax.nodes import dotted

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_IMPLICIT_BINDINGS = {"__new__": "staticmethod", "__init_subclass__": "classmethod", "__class_getitem__": "classmethod"}


class _FileWalk(StatementWalk):
    """The whole walk, which adds functions and classes."""

    def _Lambda(self, node: ast.Lambda) -> int:
        self.scope.lambdas += 1
        return self._function(node, f"<lambda{self.scope.lambdas}>", "method", is_decorated=False)

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        binding, role = _IMPLICIT_BINDINGS.get(node.name, "method"), None
        decorators = []
        for decorator in node.decorator_list:
            owner, _, name = (dotted(decorator) or "").rpartition(".")
            if name in ("staticmethod", "classmethod"):
                binding = name
            elif name in ("getter", "setter", "deleter") and owner:
                role = name
            elif name.lower().endswith("property") and self.scope.kind == "class":
                role = "getter"
            elif (slot := self.visit(decorator)) not in self.library:
                decorators.append((slot, decorator.lineno))
        slot = self._function(node, node.name, binding, bool(decorators))
        if role:
            self.scope.accessors.append((node.name, role, slot))
        for decorator_slot, line in reversed(decorators):
            # Callers keep their edge to the function itself, whatever wraps it.
            wrappers = self.facts.slot()
            self.facts.wrappers.append((self.call(decorator_slot, DECORATE, (slot,), line), wrappers))
            slot = self.facts.union([slot, wrappers])
        self.bind(node.name, 0 if role else slot)

    _AsyncFunctionDef = _FunctionDef

    def _function(self, node: _Function, name: str, binding: str, is_decorated: bool) -> int:
        args, slot = node.args, self.facts.slot()
        positional = args.posonlyargs + args.args
        parameters = {arg.arg: self.facts.slot() for arg in positional + args.kwonlyargs}
        required = len(positional) - len(args.defaults)
        for arg, default in zip(positional[required:] + args.kwonlyargs, args.defaults + args.kw_defaults, strict=True):
            self.facts.copy(self.visit(default), parameters[arg.arg])
        outer = self.scope

        def read_body() -> None:
            self.scope = outer
            inner = ScopeSlots("function", outer.child_name(name), outer)
            inner.names.update(parameters)
            for arg in positional + args.kwonlyargs:
                if arg.annotation:
                    self.facts.copy(allowed_by(self, arg.annotation), parameters[arg.arg])
            if outer.kind == "class" and positional and (binding != "staticmethod" or name == "__new__"):
                # Any instance of the class will do for `self`, which spares following each one here.
                inner.names[positional[0].arg] = self.facts.instance(outer.cls, as_class=binding != "method")
            rests = [self._rest(inner, args.vararg, False), self._rest(inner, args.kwarg, True)]
            result, returned = self._body(node, inner, parameters)
            header = (inner.name, slot, binding, is_decorated, parameters, len(positional), required)
            facts = FunctionFacts(*header, rests[0], rests[1], result, returned)
            self.facts.functions.append(tuple(facts))

        self.postponed.append(read_body)
        return slot

    def _rest(self, inner: ScopeSlots, arg: ast.arg | None, is_mapping: bool) -> int:
        if arg is None:
            return 0
        inner.names[arg.arg] = slot = self.facts.container([(None, allowed_by(self, arg.annotation))], is_mapping)
        return slot

    def _body(self, node: _Function, inner: ScopeSlots, parameters: dict[str, int]) -> tuple[int, tuple[str, ...]]:
        """The slot of the function's result, and the parameters that it returns as they are."""
        declared = 0 if isinstance(node, ast.Lambda) else allowed_by(self, node.returns)
        inner.history = {name: [slot] for name, slot in inner.names.items()}
        self.scope = inner
        if isinstance(node, ast.Lambda):
            inner.returned.append(self.visit(node.body))
        else:
            self.block(node.body)
        self.close(inner)
        if inner.yielded:
            return self.facts.union([self.facts.container([(None, item) for item in inner.yielded]), declared]), ()
        parts = self.facts.parts(inner.returned)
        returned = {name: slot for name, slot in parameters.items() if slot in parts}
        own = [slot for slot in parts if slot not in returned.values() and slot not in self.narrowed]
        return self.facts.union([*own, declared]), tuple(returned)

    def _ClassDef(self, node: ast.ClassDef) -> None:
        for base in node.bases + [keyword.value for keyword in node.keywords]:
            self.visit(base.value if isinstance(base, ast.Subscript) else base)
        decorators = [(self.visit(decorator), decorator.lineno) for decorator in node.decorator_list]
        outer = self.scope
        self.scope = inner = ScopeSlots("class", outer.child_name(node.name), outer)
        inner.cls = self.facts.slot()
        self.block(node.body)
        self.scope = outer
        facts = ClassFacts(inner.name, node.lineno, inner.cls, inner.names, inner.accessors, inner.fields)
        self.facts.classes.append(tuple(facts))
        for decorator, line in decorators:
            self.call(decorator, DECORATE, (inner.cls,), line)
        self.bind(node.name, inner.cls)


def read_flow(file: ParsedFile, _options: None) -> dict[str, Any]:
    walk = _FileWalk(FileFacts(), file.source.text)
    walk.block(file.tree.body)
    walk.close(walk.module)
    for task in walk.postponed:  # grows as nested functions are met
        task()
    walk.postponed.clear()
    walk.facts.names = walk.module_names()
    return walk.facts.as_data()


FLOW = Analysis(read_flow)
