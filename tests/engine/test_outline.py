import argparse
import ast
import dataclasses
import inspect

import pytest
from locations import line_maps

from faultlens.engine.syntax.outline import build_outline

SOURCE = """\
LIMIT = 5
class Cart:
    size = (
        1)
    @cached
    def total(self,
              tax=0):
        def inner():
            return 1
        if tax: return 2
"""


def test_statements_and_their_units():
    at_line = build_outline("a.py", ast.parse(SOURCE)).at_line
    assert [(at_line[n].line, at_line[n].end_line, at_line[n].unit.name) for n in (1, 2, 4, 5, 9)] == [
        (1, 1, "LIMIT"),
        (2, 2, "Cart"),
        (3, 4, "Cart.size"),
        (6, 7, "Cart.total"),
        (9, 9, "Cart.total"),
    ]
    assert isinstance(at_line[10].node, ast.Return)


@pytest.mark.parametrize("module", [argparse, dataclasses])
def test_it_agrees_with_the_scorers_on_real_code(module):
    text = inspect.getsource(module)
    statements, functions = line_maps(text.encode())
    for line, statement in build_outline("a.py", ast.parse(text)).at_line.items():
        if not isinstance(statement.node, ast.match_case):
            assert statement.first_line == statements[line]
        assert statement.unit.is_function == (line in functions)
