import importlib.util
import json
import textwrap

import pytest

from faultlens import FaultlensError
from faultlens.api.graph import call_graph

CART = '''\
from shop.price import total
class Cart:
    def checkout(self):
        """Pay, s'il vous plaît."""
        return total(1) + total(2)
class GiftCart(Cart): ...
def buy(anything):
    anything.checkout()
'''
SHOP = {
    "setup.cfg": "",
    "shop/__init__.py": "",
    "shop/cart.py": CART,
    "shop/price.py": """
        RATE = 3
        def total(count, key="sk-0123456789abcdefghijklmn"):
            return rounded(count * RATE)
        def rounded(x):
            return total(x)
    """,
    "tests/test_cart.py": "from shop.cart import Cart\ndef test_it():\n    Cart().checkout()\ndef buy(): ...",
}
needs_pyan = pytest.mark.skipif(importlib.util.find_spec("pyan") is None, reason="the pyan extra is not installed")


@pytest.fixture
def shop(make_project):
    return make_project(SHOP)


def test_tree(shop, cli):
    done = cli(shop / "shop", "graph", "total", "--depth", 2)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == textwrap.dedent("""\
        shop.price.total  (function, shop/price.py:2)
          def total(count, key="[masked]")

        Called by
        ├─ shop.cart.Cart.checkout  shop/cart.py:5
        │  ├─ shop.cart.buy  shop/cart.py:8  (guessed)
        │  └─ tests.test_cart.test_it  tests/test_cart.py:3
        └─ shop.price.rounded  shop/price.py:5
           └─ shop.price.total  shop/price.py:3

        Calls
        └─ shop.price.rounded  shop/price.py:3
           └─ shop.price.total  shop/price.py:5
    """)


def test_a_constant_has_references_and_a_leaf_says_so(shop, cli):
    assert cli(shop, "graph", "RATE").stdout.endswith("Named in\n└─ shop.price.total  shop/price.py:3\n")
    assert cli(shop, "graph", "test_it", "--direction", "callers").stdout.endswith(
        "\nCalled by nothing that was found in this project\n"
    )


def test_an_ascii_terminal_gets_plain_branches(shop, cli):
    assert "\n`- shop.price.total  " in cli(shop, "graph", "RATE", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_json(shop, cli):
    cli(shop, "graph", "GiftCart.checkout", "--format", "json", "--direction", "callers", "--no-guesses", "-o", "out")
    report = json.loads((shop / "out").read_text())
    assert (report["schema"], report["symbol"]["name"]) == (1, "shop.cart.Cart.checkout")
    assert report["edges"] == [
        {
            "caller": "tests.test_cart.test_it",
            "callee": "shop.cart.Cart.checkout",
            "path": "tests/test_cart.py",
            "line": 3,
            "guessed": False,
            "kind": "calls",
        }
    ]


@pytest.mark.posix("Windows allows no such file name")
def test_odd_names_stay_text(make_project, cli):
    root = make_project({'a"]\x1b[1m\\.py': "def __f__(): ...\nsorted([], key=lambda: __f__())"})
    name = 'a\\"]\\\\x1b[1m\\\\'
    assert f'  "{name}" -> "{name}.<lambda1>" [style=dashed];' in cli(root, "graph", "--format", "dot").stdout
    label = "a#34;#93;#92;x1b#91;1m#92;"
    assert cli(root, "graph", "--format", "mermaid").stdout.splitlines() == [
        "flowchart LR",
        f'  n0["{label}"]',
        f'  n1["{label}.#60;lambda1#62;"]',
        f'  n2["{label}.#95;#95;f#95;#95;"]',
        "  n0 -.-> n1",
        "  n1 --> n2",
    ]
    assert "\x1b" not in cli(root, "graph").stdout


def test_a_broken_file_is_a_warning_and_no_calls_is_said(make_project, cli):
    done = cli(make_project({"a.py": "x = 1", "b.py": b"\0"}), "graph", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["edges"], len(report["warnings"])) == (0, [], 1)
    assert "warning: b.py was skipped: it is binary" in done.stderr
    assert "No calls between" in done.stderr


def test_errors_exit_with_2(shop, cli):
    for args, message in [(["totl"], "Did you mean 'shop.price.total'?"), (["--depth", 2], "count from a symbol")]:
        done = cli(shop, "graph", *args)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr


@pytest.mark.parametrize(
    "data",
    [
        CART.replace("\n", "\r\n").encode("utf-8-sig"),
        CART.replace("    ", "\t").encode(),
        CART.replace("from shop.price import total", "# coding: latin-1").encode("latin-1")
        + b"from .price import total",
    ],
    ids=["windows", "tabs", "latin-1"],
)
def test_how_a_file_is_saved_does_not_matter(shop, make_project, data):
    plain = call_graph(shop)
    other = call_graph(make_project({"shop/cart.py": data}))
    assert (other.edges, other.definition("checkout")) == (plain.edges, plain.definition("checkout"))


def test_api(shop):
    graph = call_graph(shop)
    assert graph.definition("checkout").doc == "Pay, s'il vous plaît."
    assert [edge.callee for edge in graph.callees("test_it", depth=3)] == [
        "shop.cart.Cart.checkout",
        "shop.price.total",
        "shop.price.rounded",
    ]
    assert [edge.caller for edge in graph.callers("Cart")] == ["shop.cart.buy", "tests.test_cart.test_it"]
    assert graph.references("shop.cart.total")[0] == ("shop/cart.py", 1, "shop.cart")
    assert graph.to_networkx().edges["shop.cart.buy", "shop.cart.Cart.checkout"] == {
        "sites": [("shop/cart.py", 8)],
        "guessed": True,
        "kind": "calls",
    }


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda root: call_graph(root).callers("buy"), "Choose one: shop.cart.buy, tests.test_cart.buy."),
        (lambda root: call_graph(root).callers("shop/cart.py"), "That file's module is 'shop.cart'."),
        (lambda root: call_graph(root).callers(""), "Give a dotted name"),
        (lambda root: call_graph(root).callers("total", depth=0), "from 1 to 100"),
        (lambda root: call_graph(root, backend="pyam"), "Did you mean 'pyan'?"),
        (lambda root: call_graph(root, backend="pyan", guesses=False), "edges are guesses"),
        (lambda root: call_graph(root / "gone"), "does not exist"),
    ],
)
def test_api_errors(shop, action, message):
    with pytest.raises(FaultlensError) as caught:
        action(shop)
    assert message in str(caught.value)


def test_a_project_without_python_is_an_error(make_project):
    with pytest.raises(FaultlensError, match="no source files"):
        call_graph(make_project({"setup.cfg": ""}))


@needs_pyan
def test_pyan(shop, make_project):
    graph = call_graph(make_project({"broken.py": "def (", "newer.py": "x = t'a'"}), backend="pyan")
    (edge,) = graph.callers("rounded")
    assert edge == ("shop.price.total", "shop.price.rounded", "shop/price.py", 2, True, "calls")
    assert graph.warnings[0].startswith("broken.py was skipped")


@needs_pyan
def test_a_crash_of_pyan_is_an_error(make_project):
    root = make_project({"setup.cfg": "", "a.py": "x = " + "a + " * 900 + "1"})
    with pytest.raises(FaultlensError, match=r"pyan3 failed on this project \(RecursionError"):
        call_graph(root, backend="pyan")


def test_missing_pyan_names_the_extra(shop, monkeypatch):
    real = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "pyan" else real(name))
    with pytest.raises(FaultlensError, match=r"faultlens\[pyan\]"):
        call_graph(shop, backend="pyan")
