"""Each line of a sample ends in the calls that it makes: `# -> A.run ?B.run`, where `?` marks a guess."""

import random
import sys

import pytest

from faultlens.engine.calls.graph import call_edges
from faultlens.engine.flow.reading import FLOW
from faultlens.engine.index.resolution import load_index
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot

PRELUDE = """
def f(*args): ...
def g(*args): ...
class A:
    def run(self): ...
class B:
    def run(self): ...
"""

SAMPLES = {
    "rebinding and branches": """
        x = f
        x = g
        x()  # -> g
        if input():
            x = f
        x()  # -> f g
        def early(flag):
            y = f
            if flag:
                y = g
                return
            y()  # -> f
        def rounds():
            step = f
            while input():
                step()  # -> f g
                step = g
        try:
            z = f
        except OSError:
            z = g
        z()  # -> f g
    """,
    "passed, returned and stored": """
        def apply(action, other=g):
            action()  # -> f
            other()  # -> g
        apply(action=f)  # -> apply
        def same(x): return x
        same(f)()  # -> same f
        same(g)()  # -> same g
        table = {"f": f, "g": g}
        table["f"]()  # -> f
        table.get(input())()  # -> f g
        hooks = []
        hooks.append(A())
        [hook.run() for hook in hooks]  # -> A.run
        for key, value in table.items():
            value()  # -> f g
        first, *rest = f, g
        first()  # -> f
        def many(*actions, **named):
            actions[1]()  # -> g
            named["k"]()  # -> f
        many(f, g, k=f)  # -> many
    """,
    "closures and globals": """
        current = None
        def choose():
            global current
            current = f
        def use():
            current()  # -> f
        def outer(f):
            def inner():
                f()  # -> g
            return inner
        outer(g)()  # -> outer outer.inner
        (lambda: 1)()  # -> <lambda1>
    """,
    "inheritance": """
        class Base:
            def __init__(self, helper):
                self.helper = helper
            def go(self):
                self.step()  # -> Base.step ?Left.step ?Right.step
                self.helper.run()  # -> B.run
            def step(self): ...
            @classmethod
            def make(cls):
                return cls(B())  # -> Base.__init__
            @staticmethod
            def call(action):
                action()  # -> f
        class Left(Base):
            def step(self):
                super().step()  # -> Base.step ?Right.step
        class Right(Base):
            def step(self): ...
        class Both(Left, Right): ...
        Both(B()).step()  # -> Base.__init__ Left.step
        Base.make().call(f)  # -> Base.make Base.call
    """,
    "annotations": """
        import typing as t
        from dataclasses import dataclass
        @dataclass
        class Job:
            owner: "t.Optional[A]"
            action: t.Callable
        def use(job: Job | None, many: dict[str, list[B]], kind: type[A], anything):
            job.owner.run()  # -> A.run
            job.action()  # -> g
            many["k"][0].run()  # -> B.run
            kind().run()  # -> A.run
            t.cast(B, anything).run()  # -> B.run
            if isinstance(anything, A):
                anything.run()  # -> A.run
            match anything:
                case B() as b:
                    b.run()  # -> B.run
        Job(None, action=g)
        class Registry(t.Generic[T]): ...
        def each(registry: Registry[A]):
            for item in registry:
                item.run()  # -> A.run
    """,
    "properties and special methods": """
        class Box:
            @property
            def item(self): return A()
            @item.setter
            def item(self, value):
                value.run()  # -> B.run
            def _size(self): ...
            size = property(_size)
            def __enter__(self): return self
            def __exit__(self, *error): ...
            def __iter__(self): yield B()
            def __add__(self, other): return A()
            def __call__(self): ...
            def __len__(self): ...
        with Box() as box:  # -> Box.__enter__ Box.__exit__
            box.item.run()  # -> Box.item A.run
        box.item = B()  # -> Box.item
        box.size, len(box), box()  # -> Box._size Box.__len__ Box.__call__
        for each in box:  # -> Box.__iter__
            each.run()  # -> B.run
        (box + 1).run()  # -> Box.__add__ A.run
        class Fault(Exception):
            def __init__(self): ...
        raise Fault  # -> Fault.__init__
    """,
    "decorators": """
        import contextlib, functools
        def logged(function):
            @functools.wraps(function)
            def wrapper():
                return function()  # -> one
            return wrapper
        def register(function):
            return function
        @logged  # -> logged
        def one(): ...
        @register  # -> register
        def two(): ...
        @register  # -> register
        @functools.lru_cache(maxsize=1)
        def three(): ...
        one()  # -> one logged.wrapper
        two()  # -> two
        @contextlib.contextmanager
        def opened(): yield A()
        with opened() as a:  # -> opened
            a.run()  # -> A.run
    """,
    "guesses": """
        import functools, subprocess, threading
        def unknown(thing):
            thing.run()  # -> ?A.run ?B.run
            thing.run(1, 2)
            subprocess.run()
            threading.Thread(target=f).run()  # -> ?f
            sorted(thing, key=g)  # -> ?g
            functools.partial(f, 1)  # -> ?f
            print(f)
        class Walker:
            def visit(self, kind):
                getattr(self, "on_" + kind)()  # -> ?Walker.on_a ?Walker.on_b
            def on_a(self): ...
            def on_b(self): ...
    """,
    "values that hold themselves": """
        class Knot: ...
        Knot.__new__ = Knot.__init__ = Knot.__iter__ = Knot
        Knot.__call__ = Knot()
        items = []
        items.append(items + items)
        for each in Knot():
            isinstance(each, items) and each()
    """,
}


@pytest.fixture
def edges_of(make_project):
    return lambda files: call_edges(
        load_index(Snapshot(find_project(make_project({"setup.cfg": "", **files}))), also=[FLOW])
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(edges_of, name):
    text = PRELUDE.lstrip() + SAMPLES[name].replace("\n        ", "\n")
    marks = {(n, mark) for n, line in enumerate(text.split("\n"), 1) for mark in line.partition("# ->")[2].split()}
    assert {(e.line, "?" * e.guessed + e.callee.removeprefix("m.")) for e in edges_of({"m.py": text})} == marks


def test_calls_cross_modules_and_follow_an_edit(edges_of):
    files = {
        "pkg/__init__.py": "from .core import *",
        "pkg/core.py": "from .sub.tools import helper as assist\ndef work[T](x: T):\n    assist()",
        "pkg/sub/tools.py": "def helper(): ...",
        "main.py": "import pkg.sub.tools\nfrom pkg import *\nclass C:\n    x = work(lambda: pkg.sub.tools.helper())",
    }
    assert edges_of(files) == [
        ("main.C", "pkg.core.work", "main.py", 4, False, "calls"),
        ("main.C.<lambda1>", "pkg.sub.tools.helper", "main.py", 4, False, "calls"),
        ("pkg.core.work", "pkg.sub.tools.helper", "pkg/core.py", 3, False, "calls"),
    ]
    assert [edge.callee for edge in edges_of({"pkg/sub/tools.py": "def renamed(): ..."})] == ["pkg.core.work"]


def test_long_chains_are_no_trouble(edges_of):
    text = "def f(): ...\nx = " + "f() + " * 800 + "1\nif x: ...\n" + "elif f(): ...\n" * 400
    assert len(edges_of({"m.py": text})) == 401


@pytest.mark.parametrize("seed", range(5))
def test_the_graph_holds_every_call_that_a_random_program_makes(edges_of, seed):
    ways = [
        "{}()",
        "(x := {}) and x()",
        "[{}][0]()",
        "{{'k': {}}}['k']()",
        "(None or {})()",
        "same({})()",
        "Holder({}).action()",
        "next(iter([{}]))()",
        "(lambda: {})()()",
    ]
    chance = random.Random(seed)
    text = "def same(x): return x\nclass Holder:\n    def __init__(self, action): self.action = action\ndef f0(): ...\n"
    for number in range(1, 12):
        calls = [chance.choice(ways).format(f"f{chance.randrange(number)}") for _ in range(2)]
        text += f"def f{number}():\n    {calls[0]}\n    {calls[1]}\n"
    namespace, made = {}, set()
    exec(text, namespace)

    def note(frame, event, _):
        if event == "call" and frame.f_back.f_globals is namespace and frame.f_code.co_name != "<lambda>":
            made.add((f"m.{frame.f_back.f_code.co_qualname}", f"m.{frame.f_code.co_qualname}", frame.f_back.f_lineno))

    sys.setprofile(note)
    try:
        for number in range(12):
            namespace[f"f{number}"]()
    finally:
        sys.setprofile(None)
    assert len(made) >= 22
    assert made <= {(edge.caller, edge.callee, edge.line) for edge in edges_of({"m.py": text})}
