"""The rule for a name that hides a built-in."""

from collections.abc import Iterator

from faultlens.engine.syntax.nodes import last_name
from faultlens.engine.syntax.scopes import Binding
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import BUILTINS, SourceModule, begins

_WORTH_KEEPING = {name for name in BUILTINS if not name.startswith("_")} - {"copyright", "credits", "license"}


def check(module: SourceModule) -> Iterator[Problem]:
    for scope in module.walk.scopes:
        if scope.kind == "class":  # an attribute is reached through its object, and hides nothing from methods
            continue
        for name in sorted(_WORTH_KEEPING.intersection(scope.bindings)):
            for binding in sorted(scope.bindings[name], key=lambda binding: begins(binding.node)):
                if not _is_forced(module, name, binding):
                    yield Problem(binding.node, f"`{name}` hides the built-in of that name")


def _is_forced(module: SourceModule, name: str, binding: Binding) -> bool:
    if binding.kind == "import":
        return module.imported_name(binding.node) in (f"builtins.{name}", "io.open")  # the built-in itself
    decorators = getattr(module.parent(binding.node), "decorator_list", ()) if binding.kind == "parameter" else ()
    return not {"override", "overload"}.isdisjoint(map(last_name, decorators))


RULE = Rule(
    name="shadowed-builtin",
    severity="info",
    summary="A variable, parameter, function or import has the name of a built-in.",
    explanation="""
        Later code in that scope that wants the built-in gets the variable. Methods and class attributes are left
        alone, and so are the parameters of a method marked `@override`.
    """,
    check=check,
    default=False,
    twins=("A001", "A002", "A004", "A006"),
    examples=[
        Example("""
            def longest(list):  # flagged
                return max(list, key=len)
        """),
        Example("""
            class Order:
                id = 0

                def format(self): ...
        """),
    ],
)
