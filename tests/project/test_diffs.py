import random

import pytest

from faultlens.project.diffs import Diff, line_after_undoing, undoing
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot


@pytest.fixture
def between(make_project):
    empty = Snapshot(find_project(make_project({"pytest.ini": ""})))
    return lambda old, new: Diff(empty.with_edits(old), empty.with_edits(new))


def edited(chance, lines):
    kept = []
    for number, line in enumerate(lines):
        kept += chance.choices([[line], [], [b"new %d" % number, line], [b"other %d" % number]], [7, 1, 1, 1])[0]
    return kept


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_any_hunks_can_be_undone_and_lines_are_followed(between, ending):
    chance = random.Random(1)
    for _ in range(15):
        old = [b"line %d" % number for number in range(chance.randint(2, 30))]
        new = [old[0], *edited(chance, old[1:])]
        diff = between({"a é.txt": b"\n".join([*old, b""])}, {"a é.txt": ending.join([*new, b""])})
        if not diff.hunks:
            continue
        assert undoing(diff.new, diff.hunks) == {"a é.txt": ending.join([*old, b""])}
        some = chance.sample(diff.hunks, chance.randint(1, len(diff.hunks)))
        partly = undoing(diff.new, some)["a é.txt"].splitlines()
        for line in set(old) & set(new):
            number = new.index(line) + 1
            assert partly[line_after_undoing(some, "a é.txt", number) - 1] == line
            assert diff.newer_place("a é.txt", old.index(line) + 1, old.index(line) + 1) == ("a é.txt", number, number)


def test_new_deleted_binary_and_moved_files(between):
    text = b"".join(b"line %d\n" % number for number in range(20))
    old = {"gone": b"x\n", "picture": b"\0a", "here.py": text, "unended": b"a\nb"}
    new = {"empty": b"", "picture": b"\0b", "there.py": text + b"more\n", "unended": b"a\nb\nc"}
    diff = between(old, new)
    assert [(hunk.path, hunk.kind) for hunk in diff.hunks] == [
        ("empty", "new file"),
        ("gone", "deleted file"),
        ("picture", "binary file"),
        ("there.py", "moved file"),
        ("there.py", "lines"),
        ("unended", "lines"),
    ]
    assert undoing(diff.new, diff.hunks) == old | {"empty": None, "there.py": None}
    assert undoing(diff.new, [diff.hunks[4]]) == {"there.py": text}
    assert diff.newer_place("here.py", 2, 3) == ("there.py", 2, 3)
    assert diff.newer_place("gone", 1, 1) is None
