import random
import re

import pytest

from faultlens.repair.syntax.mending import mend

PROGRAM = '''\
class Stock:
    def take(self, name, count):
        """Remove some."""
        if count == 0:
            return "nothing"
        for position in range(len(self.rows)):
            while self.rows[position] == name:
                self.log(name, "taken")
        return sorted(self.rows)
'''


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("if a  # why\n    b()\n", "if a:  # why\n    b()\n"),
        ("if a = 1 and b = 2:\n    c = 3\n", "if a == 1 and b == 2:\n    c = 3\n"),
        ("x = f(a, [1, 2)\n", "x = f(a, [1, 2])\n"),
        ("if (a, b in seen:\n    c()\n", "if (a, b) in seen:\n    c()\n"),
        ("x = sorted(set(a\ny = 2\n", "x = sorted(set(a))\ny = 2\n"),
        ("x = [\n    1,\n    2,\ny = 2\n", "x = [\n    1,\n    2,]\ny = 2\n"),
        ("if a\n    b =\u00a0\u201cc\u201d\n", 'if a:\n    b = "c"\n'),
        ("print(a))\n", "print(a)\n"),
        ('log("done)\n', 'log("done")\n'),
        ('def f():\n    """Says.\n    return 1\n', 'def f():\n    """Says."""\n    return 1\n'),
        ("def f():\nreturn 1\n", "def f():\n    return 1\n"),
        ("def f():\n    a = 1\n      b = 2\n    return a\n", "def f():\n    a = 1\n    b = 2\n    return a\n"),
        ("def f():\n    a = 1\nreturn a\n", "def f():\n    a = 1\n    return a\n"),
        ("if a:\n\tb()\n        c()\n\td()\n", "if a:\n\tb()\n\tc()\n\td()\n"),
        ("if a && !b:\n    c()\n", "if a and not b:\n    c()\n"),
        ("print 'a = b'\n", "print('a = b')\n"),
    ],
)
def test_the_first_repair(wrong, right):
    assert mend(wrong)[0].text == right


@pytest.mark.parametrize("text", [PROGRAM, "type Pair[T] = tuple[T, T]\n", "$$$ ??? @@@\n", "(" * 500])
def test_nothing_is_offered_for_what_is_sound_or_hopeless(text):
    assert mend(text) == []


@pytest.mark.parametrize("seed", range(20))
def test_two_seeded_slips_are_undone(seed):
    slips = [found.span() for found in re.finditer(r'(?m):$|\)(?=:?$)|(?<=[a-z])"(?!")|=(?==)', PROGRAM)]
    by_line = {PROGRAM.count("\n", 0, start): start for start, _ in random.Random(seed).sample(slips, 2)}
    broken = "".join(character for position, character in enumerate(PROGRAM) if position not in by_line.values())
    assert mend(broken)[0].text == PROGRAM
