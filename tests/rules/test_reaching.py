"""Whatever value a read really meets must be among those that the analysis lets reach it."""

import ast
import contextlib
import random

from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import decode_source
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.reaching import flows


def random_block(chance, depth, in_a_loop):
    def inner(is_a_loop=in_a_loop):
        return ["    " + line for line in random_block(chance, depth + 1, is_a_loop)]

    simple = ["x = here()", "x = may_raise(here())", "read(lambda: x, here())", "may_raise(0)", "return"]
    lines = []
    for _ in range(chance.randint(1, 3)):
        kind = chance.randrange(9 if depth < 3 else 4)
        if kind < 4:
            lines.append(chance.choice(simple + ["break", "continue"] * in_a_loop))
        elif kind == 4:
            lines += ["if coin():", *inner(), *chance.choice([[], ["else:", *inner()]])]
        elif kind == 5:
            lines += [chance.choice(["while coin():", "for _ in range(coin() + coin()):"]), *inner(True)]
            lines += chance.choice([[], ["else:", *inner()]])
        elif kind == 6:
            lines += ["try:", *inner(), chance.choice(["except OSError:", "except OSError as x:"]), *inner()]
        elif kind == 7:
            lines += ["try:", *inner(), "finally:", "    read(lambda: x, here())"]
        else:
            lines += ["with suppress(OSError):", *inner()]
    return lines


def observed_values(code, chance):
    """For each line that reads, the lines of the assignments that it has met; None for no value."""
    seen = set()

    def may_raise(value):
        if chance.random() < 0.3:
            raise OSError
        return value

    def read(value_of_x, line):
        try:
            value = value_of_x()
        except NameError:
            value = None
        if not isinstance(value, OSError):
            seen.add((line, value))

    names = {
        "coin": lambda: chance.random() < 0.5,
        "may_raise": may_raise,
        "read": read,
        "suppress": contextlib.suppress,
    }
    exec(code, names)
    for _ in range(60):
        with contextlib.suppress(OSError):
            names["f"]()
    return seen


def test_random_functions():
    compared = 0
    for seed in range(300):
        chance = random.Random(seed)
        lines = [
            "def f():",
            *("    " + line for line in [*random_block(chance, 0, False), "read(lambda: x, here())", "x = 0"]),
        ]
        code = "".join(line.replace("here()", str(number)) + "\n" for number, line in enumerate(lines, 1))
        source = decode_source("m.py", code.encode())
        module = SourceModule(source, parse(source))
        flow = flows(module).of(module.walk.scopes[1], "x")
        statements = {node.lineno: node for node in module.nodes(ast.Expr)}
        for line, value in observed_values(code, chance):
            allowed = {one.node.lineno if one.kind == "assigned" else None for one in flow.ways_to(statements[line])}
            assert value in allowed, f"line {line} met {value}\n{code}"
            compared += 1
    assert compared > 500


def test_following_stops_in_a_file_with_too_many_branches():
    def flow_after(branches):
        code = "".join(f"if a{number}:\n    x = {number}\n" for number in range(branches))
        source = decode_source("m.py", code.encode())
        module = SourceModule(source, parse(source))
        return flows(module).of(module.walk.top, "x")

    assert len(flow_after(50).at_end) == 51
    assert flow_after(1000) is None
