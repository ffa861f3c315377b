"""The rules that look across modules."""

import pytest
from rule_cases import expect

SHOP = {
    "src/shop/__init__.py": "from .price import total as total\nfrom .star import *\n",
    "src/shop/star.py": "def starred(a): ...\n",
    "src/shop/lazy.py": "def __getattr__(name): ...\n",
    "src/shop/price.py": """
        import dataclasses, functools, typing
        from elsewhere import Foreign, wrap

        def total(count, /, rate=1, *, tax=0): ...
        @wrap
        def wrapped(a): ...
        @functools.cache
        def cached(a): ...
        def patched(a): ...
        async def fetch(): ...
        async def stream(): yield

        class Cart:
            def __init__(self, owner): ...
            def add(self, item): ...
            async def pay(self): ...
            @classmethod
            def empty(cls): ...
            @staticmethod
            def fee(n): ...
        class Child(Cart): ...
        class Bare: ...
        class Mixed(Foreign, Bare): ...
        @dataclasses.dataclass
        class Line:
            name: str
            count: int = dataclasses.field(default=1)
            kind: typing.ClassVar[str]
        class Point(typing.NamedTuple):
            x: int
        shared = Cart("me")
    """,
}


def test_calls_of_functions():
    expect(
        "call-signature",
        """
        import pytest, shop, shop.price as p
        from shop import starred, total as t
        t(1, 2, 3)  # flagged
        t(count=1)  # flagged
        t(1, 2, rate=3)  # flagged
        shop.total(**{})  # flagged
        starred()  # flagged
        p.cached()  # flagged
        t(1, rate=2, tax=3)
        t(*[], **{})
        p.wrapped()
        p.patched = print
        p.patched()
        with pytest.raises(TypeError):
            t()
        def local(t):
            from shop.price import cached
            def inner(a): ...
            inner()  # flagged
            cached(1, 2)  # flagged
            t()
        """,
        files=SHOP,
    )


def test_calls_of_classes_and_methods():
    expect(
        "call-signature",
        """
        from shop.price import Bare, Cart, Child, Line, Mixed, Point, shared
        Cart()  # flagged
        Child(1, 2)  # flagged
        Mixed(1)
        Bare(1)  # flagged
        Line()  # flagged
        Line("a", 2)
        Line("a", kind="b")  # flagged
        Point(1, 2)  # flagged
        Cart.empty(1)  # flagged
        Cart.add(shared, 1)
        shared.fee(1)
        shared.add()  # flagged
        def use(cart: Cart):
            cart.add(1, 2)  # flagged
            made = Child(1)
            made.add()  # flagged
        class Sub(Cart):
            def __init__(self):
                super().__init__()  # flagged
                self.inner = Cart(1)
                self.replaced = print
            def replaced(self): ...
            def hook(self): ...
            def run(self):
                self.add()  # flagged
                self.inner.add()  # flagged
                self.replaced(1)
                self.hook(1)
        class Wider(Sub):
            def hook(self, extra=None): ...
        """,
        files=SHOP,
    )


def test_missing_await():
    expect(
        "missing-await",
        """
        import asyncio
        from shop.price import Cart, fetch, stream
        async def f(cart: Cart) -> str:
            fetch()  # flagged
            cart.pay()  # flagged
            asyncio.sleep(1)  # flagged
            data = fetch()  # flagged
            print(data["key"])
            later = fetch()
            await later
            asyncio.create_task(fetch())
            fetch().close()
            async for _ in stream(): pass
            return fetch()  # flagged
        def hand_over() -> str:
            return fetch()
        """,
        files=SHOP,
    )


def test_missing_import_names():
    expect(
        "missing-import-name",
        """
        from . import price, starred, _speedups, generated
        from . import prices  # flagged
        from .price import Carts  # flagged
        from .gone import anything  # flagged
        import shop.gone.deeper  # flagged
        from .lazy import anything
        from ._version import version
        from .broken import anything
        from requests import anything
        """,
        path="src/shop/app.py",
        files={**SHOP, "src/shop/native/generated.pyx": "", "src/shop/broken.py": "from outside import *\n"},
    )


def test_missing_module_attributes():
    expect(
        "missing-module-attribute",
        """
        import shop.price
        from shop import lazy, price
        shop.price.totl  # flagged
        shop.nothing.deeper  # flagged
        price.total.anything, price.__doc__, price.functools, lazy.anything, shop.starred
        price.added = 1
        price.added
        try: price.optional
        except AttributeError: pass
        def f(price): return price.anything
        """,
        files=SHOP,
    )


def test_a_packages_own_submodule_wins_over_a_starred_one():
    files = {
        "base/__init__.py": "from . import tools\n__all__ = list(['tools'])\n",
        "base/tools.py": "",
        "more/__init__.py": "from base import *\n",
        "more/tools.py": "extra = 1\n",
    }
    expect("missing-module-attribute", "import more.tools\nfrom more import tools\ntools.extra\n", files=files)


def test_names_from_stars_and_from_other_files():
    expect("undefined-name", "from shop import *\nstarred, total\nstared  # flagged\n", files=SHOP)
    expect("undefined-name", "from numpy import *\narray\n")
    expect("undefined-name", "def execfile(path, names): ...\nexecfile('release.py', globals())\nversion\n")
    expect("undefined-name", "tr\n", files={"boot.py": "import builtins\nbuiltins.tr = str\n"})


@pytest.mark.parametrize(
    "user",
    [
        "from pkg.compat import json\njson",
        "import pkg.compat\npkg.compat.json.loads",
        "from pkg import compat as c\ngetattr(c, 'json')",
        "from pkg.compat import *\njson",
        "from unittest import mock\nmock.patch('pkg.compat.json.loads')",
        "from unittest import mock\nfrom pkg import compat\nmock.patch.object(compat, 'json')",
    ],
)
def test_an_import_that_another_file_takes_is_used(user):
    files = {"pkg/__init__.py": "", "user.py": user + "\n"}
    expect("unused-import", "import json\nimport os  # flagged\n", path="pkg/compat.py", files=files)


def test_a_module_that_a_function_fills_when_it_is_imported():
    files = {
        "export.py": "import sys\ndef export(cls):\n    setattr(sys.modules[cls.__module__], cls.name, cls)\n",
        "plain.py": "",
        "backend.py": "from export import export\n@export\nclass _Canvas: ...\n",
    }
    expect("missing-import-name", "from backend import Canvas\nfrom plain import Canvas  # flagged\n", files=files)


def test_callees_that_are_not_what_they_seem():
    expect(
        "call-signature",
        """
        import abc, typing
        class Base:
            def setup_class(self): ...
            @abc.abstractmethod
            def make(self): ...
            def run(self): self.make(1)
        class TestOne(Base):
            def setup_class(self): super().setup_class(self)
        class Reader(typing.Protocol):
            def read(self): ...
        def use(reader: Reader): reader.read(1)
        from zope.interface import Interface
        class IWorker(Interface):
            def do(task): ...
        class IBusy(IWorker): ...
        def work(worker: IBusy): worker.do(1), IWorker(worker).do(1)
        """,
    )


def test_a_name_of_the_class_hides_a_module():
    expect(
        "missing-module-attribute",
        """
        from shop import price
        class Item:
            @property
            def price(self): return price.totl  # flagged
            @price.setter
            def price(self, value): ...
        """,
        files=SHOP,
    )


def test_a_class_that_is_handed_to_a_function_may_be_given_a_constructor():
    expect(
        "call-signature",
        """
        from elsewhere import mapper
        class User: ...
        class Bare: ...
        class Own:
            def __init__(self): ...
        mapper(User), mapper(Own), issubclass(Bare, User)
        User(name="a")
        Bare(name="a")  # flagged
        Own(name="a")  # flagged
        """,
    )


def test_sphinx_provides_tags_to_its_settings():
    expect("undefined-name", "tags.add('a')\n", path="docs/conf.py")
    expect("undefined-name", "tags.add('a')  # flagged\n")
