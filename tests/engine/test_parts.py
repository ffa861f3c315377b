"""The parts of a file, and how they are followed through an edit."""

import random
from pathlib import Path

import pytest

import faultlens
from faultlens.engine.parts.comparing import PartChanges
from faultlens.engine.parts.splitting import parts_of
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot


@pytest.fixture
def parts(make_project):
    snapshot = Snapshot(find_project(make_project({"setup.cfg": ""})))
    return lambda text: parts_of(snapshot.with_edits({"a.py": text.encode()}), ["a.py"])["a.py"]


@pytest.mark.parametrize("seed", range(5))
def test_comments_and_blank_lines_change_nothing_and_lines_follow(parts, seed):
    rng = random.Random(seed)
    old = rng.choice(sorted(Path(faultlens.__file__).parent.glob("execution/[a-z]*.py"))).read_text("utf-8").split("\n")
    new = list(old)
    for position in sorted(rng.sample(range(len(old)), 20), reverse=True):
        if "\n".join(old[:position]).count('"""') % 2 == 0:
            new.insert(position, rng.choice(["", "# remark"]))
    changes = PartChanges(parts("\n".join(old)), parts("\n".join(new)))
    assert (changes.removed, changes.added) == ([], [])
    moved = dict(changes.moved_lines())
    starts = {line for part in parts("\n".join(old)) for line in part.lines}
    assert starts and all(old[line - 1] == new[moved[line] - 1] for line in starts)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x = 1", "x = True"),
        ("x = 1", "x = 1.0"),
        ("x = f(a, b)", "x = f(a(b))"),
        ("x = a[1:]", "x = a[:1]"),
        ("if a:\n    x = 1\ny = 2", "if a:\n    x = 1\n    y = 2"),
        ("def f():\n    if a:\n        b\n    c", "def f():\n    if a:\n        b\n        c"),
        ("class A:\n    x = 1\ndef f(): ...", "class A:\n    x = 1\n    def f(): ..."),
        ("x = 1\ny = x", "y = x\nx = 1"),
    ],
)
def test_a_change_of_meaning_is_seen(parts, old, new):
    assert PartChanges(parts(old), parts(new)).added


@pytest.mark.parametrize(
    ("body", "is_a_cache"),
    [
        ("if key not in self.seen: self.seen[key] = make()\n    return self.seen[key]", True),
        ("found = SEEN.get(key)\n    if found is None: found = SEEN[key] = make()", True),
        ("try: return SEEN[key]\n    except KeyError: SEEN[key] = make()", True),
        ("if not hasattr(self, '_x'): self._x = make()", True),
        ("seen = {}\n    if key not in seen: seen[key] = make()", False),
        ("self.total = make()", False),
    ],
)
def test_caches_are_told_from_other_assignments(parts, body, is_a_cache):
    assert bool(parts(f"def f(self, key):\n    {body}")[-1].cache_writes) is is_a_cache
