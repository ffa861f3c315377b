import os

import pytest
from shop import commit, git

from faultlens.project.discovery import discover
from faultlens.project.root import find_project


def found(root):
    return discover(find_project(root))


def test_environments_build_output_and_hidden_folders_are_left_out(make_project):
    foreign = ["env/pyvenv.cfg", "env/x.py", "conda/conda-meta/x", "conda/y.py", "build/lib/a.py", ".tox/a.py"]
    foreign += ["a.egg-info/a.py", "web/node_modules/a.py", "notes.txt"]
    own = ["a.py", "pkg/build/__init__.py", "pkg/env/settings.py", "pkg/é ü.py"]
    assert found(make_project(dict.fromkeys([*foreign, *own, "setup.cfg"], ""))).files == tuple(own)


@pytest.mark.parametrize("state", ["no repository", "repository", "git is not installed"])
def test_gitignore_files_and_settings_exclude(make_project, state, monkeypatch):
    files = dict.fromkeys(
        ["a.py", "gen_a.py", "out/a.py", "sub/gen_b.py", "sub/gen_c.py", "sub/out/a.py", "old/a.py"], ""
    )
    files[".gitignore"] = b"\xef\xbb\xbfgen_*.py\r\n/out/\r\n!\r\nbad\\\r\n"
    files["sub/.gitignore"] = "!gen_b.py\n"
    files["pyproject.toml"] = '[tool.faultlens]\nexclude = ["old"]\n'
    root = make_project(files)
    if state != "no repository":
        git(root, "init", "-q")
    if state == "git is not installed":
        monkeypatch.setenv("PATH", str(root))
    assert found(root).files == ("a.py", "sub/gen_b.py", "sub/out/a.py")


@pytest.mark.not_under_wine("the git of Linux does not read Windows's paths")
def test_git_says_what_is_ignored_in_a_project_below_the_repository(make_project, tmp_path, monkeypatch):
    tracked = ["app/setup.cfg", "app/a.py", "app/gen_kept.py", "app/out/kept.py", "app/deleted.py"]
    root = make_project(dict.fromkeys(tracked, ""))
    commit(root)
    (root / "app/deleted.py").unlink()
    ignored = ["gen_é.py", "out/a.py", "local.py", "mine.py", "new/gen_b.py", "new/deep/out/a.py", "only/gen_c.py"]
    make_project({f"app/{path}": "" for path in [*ignored, "new/b.py", "new/deep/c.py"]})
    make_project({".gitignore": "gen_*\nout/\n", ".git/info/exclude": "local.py\n"})
    (tmp_path / "git").mkdir()
    (tmp_path / "git/ignore").write_text("mine.py\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert found(root / "app").files == ("a.py", "gen_kept.py", "new/b.py", "new/deep/c.py", "out/kept.py")


def test_submodules_nested_repositories_and_worktrees_have_their_own_rules(make_project, tmp_path):
    root = make_project({"library/gen_a.py": "", "library/.gitignore": "local.py\n", "main/.gitignore": "gen_*\n"})
    commit(root / "library")
    commit(root / "main")
    git(root / "main", "submodule", "-q", "add", root / "library", "module")
    git(root / "main", "clone", "-q", root / "library", "nested")
    git(root / "main", "worktree", "add", "-q", root / "tree")
    make_project({f"{folder}/local.py": "" for folder in ("main/module", "main/nested", "tree")})
    make_project({"tree/gen_b.py": "", "tree/mine.py": "", "main/.git/info/exclude": "mine.py\n"})
    assert found(root / "main").files == ("module/gen_a.py", "nested/gen_a.py")
    assert found(root / "tree").files == ("local.py",)


@pytest.mark.parametrize("patterns", ["*", "/code/", "app", "*.py"])
def test_a_repository_that_ignores_the_whole_project_is_not_asked(make_project, patterns):
    files = {"setup.cfg": "", "a.py": "", "pkg/b.py": "", "gen.py": "", ".gitignore": "gen.py\n"}
    root = make_project({".gitignore": patterns} | {f"code/app/{path}": text for path, text in files.items()})
    git(root, "init", "-q")
    assert found(root / "code/app").files == ("a.py", "pkg/b.py")


@pytest.mark.posix("it needs symbolic links")
def test_loops_and_special_files_are_skipped_with_a_reason(make_project):
    root = make_project({"setup.cfg": "", "pkg/a.py": ""})
    (root / "pkg/again").symlink_to(root)
    (root / "loop.py").symlink_to("loop.py")
    (root / "link.py").symlink_to("pkg/a.py")
    os.mkfifo(root / "pipe.py")
    result = found(root)
    assert result.files == ("link.py", "pkg/a.py")
    assert [warning.partition(" was skipped: it is")[0] for warning in result.skipped] == [
        "loop.py",
        "pipe.py",
        "pkg/again",
    ]
