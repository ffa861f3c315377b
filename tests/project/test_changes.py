import sys

import pytest
from shop import commit, git

from faultlens import FaultlensError
from faultlens.project.changes import Changes, find_changes
from faultlens.project.discovery import discover
from faultlens.project.root import find_project


def test_edits_removals_and_new_files_of_a_project_below_the_repository(make_project):
    name = "app/say 'é' now.py" if sys.platform == "win32" else 'app/say "é" now.py'
    root = make_project({name: "a = 1\nb = 2\nc = 3\nd = 4\ne = 5", "app/crlf.py": "x = 1\n", "other.py": ""})
    commit(root)
    make_project(
        {name: "# note\na = 1\nc = 3\n++ d\ne = 5\n", "app/crlf.py": b"x = 1\r\n", "app/new.py": "", "other.py": "y"}
    )
    changes = find_changes(root / "app", None)
    assert changes == Changes(None, {name[4:]: {4}}, {name[4:]: {2}}, frozenset({"new.py"}))


def test_since_covers_the_branch_but_not_what_the_other_branch_gained(branches):
    assert find_changes(branches, None).lines == {}
    assert find_changes(branches, "trunk").lines == {"a.py": {1}}


def shallow_clone(origin, *fetches):
    clone = origin.with_name("clone")
    git(origin, "clone", "-q", "--depth=1", origin.as_uri(), clone)
    for fetch in fetches:
        git(clone, "fetch", "-q", "origin", *fetch.split())
    return clone


@pytest.fixture
def branches(make_project):
    """`work` changes a.py in two commits, and `trunk` has since changed b.py."""
    root = make_project({"a.py": "x = 1\n", "b.py": "y = 1\n"})
    commit(root)
    commit(make_project({"c.py": ""}))
    git(root, "checkout", "-qb", "trunk")
    commit(make_project({"b.py": "y = 2\n"}))
    git(root, "checkout", "-qb", "work", "HEAD~")
    commit(make_project({"a.py": "x = 2\n"}))
    commit(make_project({"a.py": "x = 3\n"}))
    return root


@pytest.mark.parametrize(("since", "fetches"), [("trunk", ["--depth=1 trunk:trunk"]), ("trunk", []), ("HEAD~", [])])
def test_a_shallow_clone_without_the_branch_point_is_an_error(branches, since, fetches):
    with pytest.raises(FaultlensError, match=r"(?s)shallow clone.*fetch-depth: 0"):
        find_changes(shallow_clone(branches, *fetches), since)


def test_a_shallow_clone_that_is_deep_enough(branches):
    clone = shallow_clone(branches, "--depth=3 work", "--depth=2 trunk:trunk")
    assert find_changes(clone, "trunk").lines == {"a.py": {1}}


def test_a_shallow_clone_of_a_pull_requests_merge(branches):
    git(branches, "checkout", "-qb", "merged", "trunk")
    git(branches, "merge", "-q", "--no-edit", "work")
    assert find_changes(shallow_clone(branches, "--depth=1 trunk:trunk"), "trunk").lines == {"a.py": {1}}


def test_a_repository_of_another_user(branches, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    advice = f"git config --global --add safe.directory '{branches}'"
    with pytest.raises(FaultlensError, match="belongs to another user") as error:
        find_changes(branches, "trunk")
    found = discover(find_project(branches))
    assert error.value.next_step.endswith(advice)
    assert found.files == ("a.py", "b.py", "c.py")
    assert [warning.endswith(advice) for warning in found.skipped] == [True]


def test_without_git_only_since_is_an_error(branches, monkeypatch):
    monkeypatch.setenv("PATH", str(branches))
    assert find_changes(branches, None) == Changes()
    with pytest.raises(FaultlensError, match="git is not installed"):
        find_changes(branches, "trunk")


@pytest.mark.parametrize("revision", ["main", "--output=written"])
def test_without_a_repository_only_since_is_an_error(make_project, revision):
    root = make_project({"a.py": ""})
    assert find_changes(root, None) == Changes()
    with pytest.raises(FaultlensError, match="no such revision"):
        find_changes(root, revision)
