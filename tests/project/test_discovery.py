import os

from faultlens.project.discovery import discover
from faultlens.project.root import find_project


def found(root):
    return discover(find_project(root))


def test_environments_build_output_and_hidden_folders_are_left_out(make_project):
    foreign = ["env/pyvenv.cfg", "env/x.py", "conda/conda-meta/x", "conda/y.py", "build/lib/a.py", ".tox/a.py"]
    foreign += ["a.egg-info/a.py", "web/node_modules/a.py", "notes.txt"]
    own = ["a.py", "pkg/build/__init__.py", "pkg/env/settings.py", "pkg/é ü.py"]
    assert found(make_project(dict.fromkeys([*foreign, *own, "setup.cfg"], ""))).files == tuple(own)


def test_gitignore_files_and_settings_exclude(make_project):
    files = dict.fromkeys(
        ["a.py", "gen_a.py", "out/a.py", "sub/gen_b.py", "sub/gen_c.py", "sub/out/a.py", "old/a.py"], ""
    )
    files[".gitignore"] = b"\xef\xbb\xbfgen_*.py\r\n/out/\r\n!\r\nbad\\\r\n"
    files["sub/.gitignore"] = "!gen_b.py\n"
    files["pyproject.toml"] = '[tool.faultlens]\nexclude = ["old"]\n'
    assert found(make_project(files)).files == ("a.py", "sub/gen_b.py", "sub/out/a.py")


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
