import pytest
import shop

from faultlens.project import git


@pytest.fixture
def repository(make_project):
    root = make_project({"café.py": "x = 0\n", ".gitattributes": "*.py filter=a=b diff=spy\n"})
    shop.commit(root)
    make_project({"café.py": "x = 1\n", "notes.txt": ""})
    shop.git(root, "add", ".")
    shop.git(root, "commit", "-qm", "Fix the total", "-m", "It was 0.")
    return make_project({"café.py": "x = 2\n"})


def test_history(repository):
    head = git.head(repository)
    assert git.recent_commits(repository, 9) == [head]
    assert git.recent_subjects(repository, 9) == ["Fix the total", "change"]
    assert git.messages_of(repository, [head]) == [(head, "Fix the total", "It was 0.\n", ["café.py", "notes.txt"])]
    assert git.patches_of(repository, [head])[head].endswith("-x = 0\n+x = 1\n")
    assert [subject for subject, _ in git.recent_fixes(repository, 9)] == ["Fix the total"]


@pytest.mark.not_under_wine("the git of Linux does not read Windows's paths")
def test_folders_of_a_linked_worktree(repository):
    shop.git(repository, "worktree", "add", "-q", "tree")
    assert git.repository_root(repository / "tree/app") == repository / "tree"
    assert git.storage_folders(repository / "tree") == [repository / ".git/worktrees/tree", repository / ".git"]


def test_no_repository_has_no_history(tmp_path):
    assert (git.head(tmp_path), git.recent_commits(tmp_path, 9), git.recent_fixes(tmp_path, 9)) == (None, [], [])


def test_the_repository_cannot_run_commands_and_is_not_written(repository):
    for key in ("core.fsmonitor", "filter.a=b.clean", "diff.spy.textconv", "diff.external", "core.pager"):
        shop.git(repository, "config", key, "touch ran; cat")
    shop.git(repository, "config", "color.ui", "always")
    index = (repository / ".git/index").read_bytes()
    head = git.head(repository)

    assert git.diff_from(repository, head, ["*.py"]).endswith(b"-x = 1\n+x = 2\n")
    assert git.edits_towards(repository, head) == {"café.py": b"x = 1\n"}
    assert git.patches_of(repository, [head])[head].endswith("+x = 1\n")
    assert git.ignored_paths(repository) == git.untracked_files(repository) == frozenset()
    assert not (repository / "ran").exists()
    assert (repository / ".git/index").read_bytes() == index
