import random

import pytest

from faultlens.engine.index.references import references_to
from faultlens.engine.index.resolution import load_index
from faultlens.engine.index.symbols import UNKNOWN
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot

SHOP = {
    "src/shop/__init__.py": "from .cart import *\nfrom . import money as cash\nfrom .money import round_up as rounded",
    "src/shop/money.py": "import os.path as paths\nRATE = 3\ndef round_up(x): ...\nceiling = round_up",
    "src/shop/cart.py": '''
        """Carts."""
        from shop.money import RATE
        __all__ = ["Cart"]
        class Cart(dict, metaclass=Meta):
            limit: int = 5
            def __init__(self):
                self.items = []
            @cached(1)
            async def total(self, a, /, b: "é" = 2, *, c=(1,
                                                          2), **rest) -> int:
                """Adds up."""
                from .money import ceiling
                yield RATE * len(self.items)
            def shadow(self, RATE):
                return RATE, [limit for limit in self.limit]
        def hidden(): ...
    ''',
    "src/shop/lazy.py": "def __getattr__(name): ...",
    "src/shop/fast.cpython-311.so": "",
    "tests/test_cart.py": """
        import shop.cart
        from shop import Cart as Basket
        import requests
        Basket()
        shop.cart.RATE
    """,
}


@pytest.fixture
def index_of(make_project):
    return lambda files: load_index(Snapshot(find_project(make_project({"setup.cfg": "", **files}))))


def meaning(index, path, name, scope=""):
    return [getattr(target, "name", target) for target in index.resolve(index.modules[path], name, scope)]


def test_symbols_have_spans_signatures_and_docstrings(index_of):
    module = index_of(SHOP).module_named("shop.cart")
    assert [(s.local_name, s.kind, s.line, s.end_line) for s in module.symbols[1:6]] == [
        ("Cart", "class", 4, 15),
        ("Cart.limit", "attribute", 5, 5),
        ("Cart.__init__", "method", 6, 7),
        ("Cart.items", "field", 7, 7),
        ("Cart.total", "method", 9, 13),
    ]
    total = module.symbol_at(12)
    assert total.signature == 'async def total(self, a, /, b: "é" = 2, *, c=(1, 2), **rest) -> int'
    assert (module.doc, total.doc, total.decorators, total.is_generator) == ("Carts.", "Adds up.", ("cached",), True)
    assert module.scopes["Cart"].signature == "class Cart(dict, metaclass=Meta)"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Basket.total", ["shop.cart.Cart.total"]),
        ("shop.rounded", ["shop.money.round_up"]),
        ("shop.cash.ceiling", ["shop.money.round_up"]),
        ("shop.cart.RATE", ["shop.money.RATE"]),
        ("shop.money.paths.join", ["os.path.join"]),
        ("requests.get", ["requests.get"]),
        ("len", ["builtins.len"]),
        ("shop.hidden", []),
        ("nothing", []),
        ("shop.lazy.anything", [UNKNOWN]),
        ("shop.fast", [UNKNOWN]),
        ("shop.__file__", [UNKNOWN]),
        ("Basket.anything", [UNKNOWN]),
    ],
)
def test_names_resolve_across_modules(index_of, name, expected):
    assert meaning(index_of(SHOP), "tests/test_cart.py", name) == expected


def test_scopes(index_of):
    index, path = index_of(SHOP), "src/shop/cart.py"
    assert meaning(index, path, "ceiling", "Cart.total") == ["shop.money.round_up"]
    assert meaning(index, path, "ceiling") == []
    assert meaning(index, path, "RATE", "Cart.shadow") == [UNKNOWN]
    assert meaning(index, path, "limit", "Cart") == ["shop.cart.Cart.limit"]
    assert meaning(index, path, "limit", "Cart.total") == []


def test_every_way_to_bind_a_module_name_counts(index_of):
    text = """
        a, [b, *c] = d = value
        for e in value:
            with value as f:
                print(g := 1)
        match value:
            case {"k": h, **i}: pass
        def j():
            global k, l
            k = local = 1
            import l
        type m[T] = list[T]
    """
    assert sorted(index_of({"x.py": text}).modules["x.py"].bindings[""]) == list("abcdefghijklm")


def test_references(index_of):
    index = index_of(SHOP)

    def places(name):
        return [(r.scope, r.line) for r in references_to(index, index.find(name)[0])]

    assert places("RATE") == [("shop.cart", 2), ("shop.cart.Cart.total", 13), ("tests.test_cart", 5)]
    assert places("Cart") == [("tests.test_cart", 2), ("tests.test_cart", 4)]
    assert places("Cart.items") == [("shop.cart.Cart.__init__", 7), ("shop.cart.Cart.total", 13)]
    assert places("Cart.limit") == [("shop.cart.Cart.shadow", 15)]


def test_layouts(index_of):
    files = ["one/pyproject.toml", "one/app/__init__.py", "ns/deep/mod.py", "scripts/tool.py", "scripts/json.py"]
    files += ["a/setup.cfg", "a/same.py", "b/setup.cfg", "b/same.py", "lib/pkg/__init__.py", "lib/pkg/types.py"]
    index = index_of(dict.fromkeys(files, ""))
    names = ["a.same", "app", "b.same", "ns.deep.mod", "pkg", "pkg.types", "scripts.json", "scripts.tool"]
    assert sorted(module.name for module in index.modules.values()) == names

    def target(importer, name, level=0):
        return getattr(index.import_module(index.modules[importer], name, level), "path", None)

    assert target("scripts/tool.py", "json") == "scripts/json.py"
    assert target("lib/pkg/types.py", "json") is target("lib/pkg/__init__.py", "types") is None
    assert target("b/same.py", "same") == "b/same.py"
    assert target("b/same.py", "app") == "one/app/__init__.py"
    assert target("b/same.py", "ns.deep.mod") == "ns/deep/mod.py"
    assert target("lib/pkg/types.py", "", 1) == "lib/pkg/__init__.py"
    assert target("lib/pkg/types.py", "x", 9) is None


def test_a_package_among_tests_or_examples_hides_no_library_elsewhere(index_of):
    packages = ["tests/sphinx/__init__.py", "web/examples/flask/__init__.py", "latests/app/__init__.py"]
    index = index_of(dict.fromkeys([*packages, "docs/conf.py", "tests/unit/test_a.py", "web/serve.py"], ""))

    def target(importer, name):
        return getattr(index.import_module(index.modules[importer], name, 0), "path", None)

    assert target("docs/conf.py", "sphinx") is target("web/serve.py", "flask") is None
    assert target("tests/unit/test_a.py", "sphinx") == "tests/sphinx/__init__.py"
    assert target("docs/conf.py", "app") == "latests/app/__init__.py"


def test_a_submodule_is_hidden_by_a_definition_but_not_by_another_module(index_of):
    files = {
        "a/__init__.py": "",
        "a/tools.py": "",
        "b/tools.py": "",
        "b/solve.py": "def solve(): ...",
        "m.py": "import b",
    }
    index = index_of({**files, "b/__init__.py": "from a import *\nfrom .solve import *"})
    assert meaning(index, "m.py", "b.tools") == ["b.tools", "a.tools"]
    assert meaning(index, "m.py", "b.solve") == ["b.solve.solve"]


def test_cycles_end(index_of):
    stars = "".join(f"from m{n} import *\n" for n in range(25))
    files = {f"m{n}.py": f"{stars}def f{n}(): ..." for n in range(25)}
    index = index_of({**files, "loop.py": "a = b\nb = a\nclass A(B): ...\nclass B(A): ...\nclass C(C.D): ..."})
    assert all(meaning(index, f"m{n}.py", "f7") == ["m7.f7"] for n in range(25))
    assert meaning(index, "m0.py", "missing") == []
    assert meaning(index, "loop.py", "a")
    assert [cls.short_name for cls in index.hierarchy.mro(index.find("B")[0])] == ["B", "A"]
    assert index.hierarchy.foreign_bases(index.find("C")[0]) == ("?",)


def test_method_resolution_order_is_pythons(index_of):
    chance, classes, lines = random.Random(5), {}, []
    while len(classes) < 80:
        name, bases = f"C{len(classes)}", chance.sample(sorted(classes), min(len(classes), chance.randrange(4)))
        try:
            classes[name] = type(name, tuple(classes[base] for base in bases), {})
        except TypeError:
            continue
        lines.append(f"class {name}({', '.join(bases)}): ...")
    index = index_of({"m.py": "\n".join(lines)})
    for symbol in index.symbols():
        real = classes[symbol.short_name]
        assert [cls.short_name for cls in index.hierarchy.mro(symbol)] == [cls.__name__ for cls in real.__mro__[:-1]]
        assert {cls.short_name for cls in index.hierarchy.subclasses(symbol)} == {
            name for name, cls in classes.items() if real in cls.__bases__
        }


def test_a_broken_module_is_reported_and_may_hold_anything(index_of):
    index = index_of({"a.py": "import b", "b.py": "def ("})
    assert index.warnings == ("b.py was skipped: it has a syntax error at line 1 (invalid syntax).",)
    assert meaning(index, "a.py", "b.thing") == [UNKNOWN]


@pytest.mark.parametrize(
    ("body", "is_generator"),
    [
        ("x = yield", True),
        ("print(  # why\n(  # so\n yield))", True),
        ("return lambda: (yield)", False),
        ("'yield'", False),
    ],
)
def test_a_yield_makes_a_generator_wherever_it_stands(index_of, body, is_generator):
    assert index_of({"x.py": f"def f(): {body}\n"}).modules["x.py"].scopes["f"].is_generator == is_generator
