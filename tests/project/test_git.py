import subprocess

import pytest

from faultlens.project.git import run_git


def git(root, *args):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args], cwd=root, check=True)


@pytest.fixture
def repository(make_project):
    root = make_project({"café.py": "x = 1\n", ".gitattributes": "*.py filter=a=b diff=spy\n"})
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "Start")
    (root / "café.py").write_text("x = 2\n")
    return root


def test_output_and_failure(repository):
    assert run_git(repository, "log", "--format=%s") == b"Start\n"
    assert run_git(repository, "diff", "--name-only") == "café.py\n".encode()
    assert run_git(repository, "rev-parse", "--verify", "nowhere") is None


def test_no_repository_and_no_git(tmp_path, monkeypatch):
    assert run_git(tmp_path, "log") is None
    monkeypatch.setenv("PATH", str(tmp_path))
    assert run_git(tmp_path, "version") is None


def test_the_repository_cannot_run_commands_and_is_not_written(repository):
    for key in ("core.fsmonitor", "filter.a=b.clean", "diff.spy.textconv", "diff.external", "core.pager"):
        git(repository, "config", key, "touch ran; cat")
    index = (repository / ".git/index").read_bytes()
    for args in (["status", "--short"], ["diff", "HEAD"], ["log", "-p"], ["blame", "café.py"], ["ls-files", "-m"]):
        assert run_git(repository, *args)
    assert not (repository / "ran").exists()
    assert (repository / ".git/index").read_bytes() == index
