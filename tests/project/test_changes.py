import subprocess

import pytest
from shop import commit

from faultlens import FaultlensError
from faultlens.project.changes import Changes, find_changes


def test_edits_removals_and_new_files_of_a_project_below_the_repository(make_project):
    name = 'app/say "é" now.py'
    root = make_project({name: "a = 1\nb = 2\nc = 3\nd = 4\ne = 5", "app/crlf.py": "x = 1\n", "other.py": ""})
    commit(root)
    make_project(
        {name: "# note\na = 1\nc = 3\n++ d\ne = 5\n", "app/crlf.py": b"x = 1\r\n", "app/new.py": "", "other.py": "y"}
    )
    changes = find_changes(root / "app", None)
    assert changes == Changes(None, {name[4:]: {4}}, {name[4:]: {2}}, frozenset({"new.py"}))


def test_since_covers_the_branch_but_not_what_the_other_branch_gained(make_project):
    root = make_project({"a.py": "x = 1\n", "b.py": "y = 1\n"})
    commit(root)
    subprocess.run(["git", "checkout", "-qb", "trunk"], cwd=root, check=True)
    commit(make_project({"b.py": "y = 2\n"}))
    subprocess.run(["git", "checkout", "-qb", "work", "HEAD~"], cwd=root, check=True)
    commit(make_project({"a.py": "x = 2\n"}))
    assert find_changes(root, None).lines == {}
    assert find_changes(root, "trunk").lines == {"a.py": {1}}


@pytest.mark.parametrize("revision", ["main", "--output=written"])
def test_without_a_repository_only_since_is_an_error(make_project, revision):
    root = make_project({"a.py": ""})
    assert find_changes(root, None) == Changes()
    with pytest.raises(FaultlensError, match="no such revision"):
        find_changes(root, revision)
