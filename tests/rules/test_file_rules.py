"""What the rules that look at one file report, beyond their own examples."""

import pytest
from rule_cases import expect

from faultlens.rules.harness import verify_rule
from faultlens.rules.registry import built_in_rules


@pytest.mark.parametrize("name", built_in_rules().rules)
def test_examples(name):
    verify_rule(built_in_rules().rules[name])


def test_errors_that_only_the_compiler_finds():
    expect(
        "syntax-error",
        """
        import os
        from __future__ import annotations  # flagged
        return  # flagged
        def f(a, a): pass  # flagged
        def g(n):
            for x in n:
                def inner():
                    break  # flagged
            else:
                continue  # flagged
            print(end="", end="")  # flagged
            nonlocal nobody  # flagged
            global n  # flagged
        def h():
            def inner():
                nonlocal deleted
                deleted = 1
            del deleted
        async def k(xs):
            return [await x for x in xs]
        """,
    )


def test_eval_follows_scopes_and_imports():
    expect(
        "eval-exec-usage",
        """
        import builtins
        from builtins import exec as run
        def own(eval):
            eval("1")
        builtins.eval("1")  # flagged
        run("1")  # flagged
        """,
    )


def test_bare_except_must_reraise_on_every_path():
    expect(
        "bare-except",
        """
        def f(loud):
            try: pass
            except:
                if loud: raise
                else: raise
            try: pass
            except:  # flagged
                if loud: return
                raise
            try: pass
            except:  # flagged
                raise ValueError
            try: pass
            except:
                try: loud()
                finally: raise
        """,
    )


def test_secrets():
    expect(
        "hardcoded-secret",
        f"""
        import os
        password = "hunter2"  # flagged
        connect(host="db", password="n0t-real!")  # flagged
        settings = {{"api_key": "0a1b2c3d4e5f"}}  # flagged
        KEY = os.environ.get("SECRET_KEY", "9f8e7d6c5b4a")  # flagged
        URL = "postgres://app:n0t-real@db.internal/app"  # flagged
        anything = "{"ghp" + "_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"}"  # flagged
        token = "a1b2c3d4e5f6a7b8c9"  # flagged
        def log_in(user, password="tr0ub4dor"): ...  # flagged
        if password == "l3tmein": pass  # flagged
        token = "IDENTIFIER"
        password = "<your password>"
        password = "changeme"
        password = "${{DB_PASSWORD}}"
        secret = "/run/secrets/db"
        API_KEY = "X-Api-Key"
        PASSWORD = "DB_PASSWORD"
        reset_password = "accounts-reset"
        CREDENTIALS = "credentials.json"
        URL = "postgres://user:password@db/app"
        """,
    )
    expect("hardcoded-secret", 'password = "hunter2"\n', path="tests/test_login.py")


def test_mutable_defaults():
    expect(
        "mutable-default",
        """
        from collections import defaultdict as dd
        from collections.abc import Sequence
        def a(x=dd(list)): pass  # flagged
        def b(x=[n for n in "ab"], /): pass  # flagged
        c = lambda x={}: x  # flagged
        def d(x: Sequence[int] = []): return x
        def e(x: Sequence[int] = []): x.append(1)  # flagged
        @app.get("/items")
        def f(tags: list[str] = []): pass
        def g(list):
            def inner(x=list()): pass
        """,
    )


def test_unused_imports():
    expect(
        "unused-import",
        '''
        """>>> shown(1)"""
        from __future__ import annotations
        import readline
        import os.path  # flagged
        import xml.dom, xml.sax
        from typing import TYPE_CHECKING, Literal, Optional, cast
        from lib import shown, Commented, Cast, Aliased, later, deleted, Attribute, exported
        from lib import only_text  # flagged
        from lib import shadowed  # flagged
        if TYPE_CHECKING:
            from lib import Quoted
        try:
            import fast
        except ImportError:
            pass
        __all__ = []
        __all__ += ["exported"]
        Maybe = Optional["Aliased"]
        x = cast("Cast", xml.dom)  # type: Commented
        del deleted
        def f(a: list["Quoted"], b: Literal["only_text"], shadowed):
            import json  # flagged
            return lambda: (later, shadowed)
        class C:
            Attribute = Attribute
        ''',
    )


def test_imports_that_packages_and_test_runners_use():
    expect("unused-import", "import os  # flagged\nfrom .core import run\n", path="pkg/__init__.py")
    expect("unused-import", "from plugins import db\n", path="conftest.py")
    expect(
        "unused-import",
        "from base import TestShared, clean, client\nfrom base import other  # flagged\ndef test_a(client): pass\n",
        path="test_a.py",
        files={"base.py": "import pytest\n@pytest.fixture(autouse=True)\ndef clean(): pass\n"},
    )


def test_open():
    expect(
        "open-not-in-with",
        """
        import contextlib, csv, json, os
        def a(p): return json.load(open(p))  # flagged
        def b(p): return Wrapper(open(p))
        def c(p): open(p, "w").close()
        def d(self, p): self.file = open(p)
        def e(p):
            f = open(p)  # flagged
            return list(csv.reader(f))
        def f(p):
            f = open(p)
            return f
        def g(self, p):
            f = open(p)
            self.addCleanup(f.close)
        def h(p):
            f = open(p)
            return lambda: f.read()
        def i(p, open): return open(p).read()
        def j(p): return os.open(p, 0)
        def k(p):
            with contextlib.closing(open(p)) as f: return f.read()
        def l(p):
            f = open(p) if p else None
            yield f
        """,
    )


def test_style_rules():
    expect(
        "non-snake-case-function",
        """
        class T:
            def setUp(self): pass
            def visit_Name(self): pass
            @override
            def paintEvent(self): pass
            async def getURL(self): pass  # flagged
        """,
    )
    expect(
        "missing-type-hints",
        """
        class T:
            def __init__(self, x: int): pass
            def f(self) -> None: pass
            @staticmethod
            def g(x) -> None: pass  # flagged
            def h(self, *args, **kwargs: int) -> None: pass  # flagged
        """,
    )
    expect(
        "shadowed-builtin",
        """
        from io import open
        from lib import max  # flagged
        def f():
            for id in range(3): pass  # flagged
        class type: pass  # flagged
        """,
    )


def test_undefined_names():
    expect(
        "undefined-name",
        """
        import sys
        from typing import Literal
        __all__ = ["f", "gone"]  # flagged
        early  # flagged
        early = 1
        def f(a: "Missing", b: Literal["Fine"], c: "meters"):
            global made
            made = [y for x in a if (y := x)]
            return y, made, late
        class A:
            n = 1
            ok = [i for i in range(n)]
            bad = [n for i in range(3)]  # flagged
            def m(self):
                return n  # flagged
        def g(items):
            for item in items:
                if item: print(previous)
                previous = item
            try: pass
            except OSError as error: pass
            print(error)  # flagged
            total = total + 1  # flagged
            node = node.next = A()
            del node
            print(node)  # flagged
            match items:
                case [first, *rest] | {"k": first, **rest}: return first, rest
            return z if (z := 1) else 0
        def outer():
            def inner():
                nonlocal v
                v = 1
            inner()
            print(v)
            v = 0
        if sys.version_info < (3,):
            text = unicode
        try: __IPYTHON__
        except NameError: pass
        else: print(__IPYTHON__, WindowsError, __file__)
        late = 1
        """,
    )
    expect("undefined-name", "globals().update(a=1)\nprint(a)\n")
    expect(
        "undefined-name",
        "type Pair[T] = tuple[T, Later]\ndef f[U](x: U) -> Pair[U]: ...\nclass Later[V](list[V]): ...\n",
    )


def test_unreachable_code():
    expect(
        "unreachable-code",
        """
        import sys
        def a(x):
            if x: return 1
            else: raise x
            x()  # flagged
            x()
        def b(x):
            while True:
                for y in x: break
            x()  # flagged
        def c(x):
            while True:
                try: break
                finally: x()
            with x: raise x
            try: return x()
            except OSError: pass
            for y in x: return
            x()
        def d(x):
            for y in x:
                continue
                x()  # flagged
            sys.exit(1)
            x()  # flagged
        def e(x):
            match x:
                case 1: return
                case _: return
            raise AssertionError
        """,
    )


def test_loop_variable_capture():
    expect(
        "loop-variable-capture",
        """
        import threading
        def f(items, table, app):
            made = [lambda: i for i in items]  # flagged
            bound = [lambda i=i: i for i in items]
            for item in items:
                name = item.name
                def handler():
                    return name  # flagged
                table[name] = handler
                threading.Thread(target=lambda: print(item)).start()  # flagged
                item.action = lambda: item  # flagged
            for item in items:
                def helper(): return item
                helper()
                list(map(lambda x: x + item, items))
                app.hook = lambda: item
                local = []
                local.append(lambda: item)
                worker = threading.Thread(target=lambda: item)
                worker.start()
                worker.join()
            for item in items:
                if item:
                    made.append(lambda: item)
                    break
            for _ in items:
                made.append(lambda: table)
        """,
    )
