import os

import pytest
from shop import commit

from faultlens import FaultlensError
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource


def test_edits_replace_add_and_delete_files_and_leave_the_disk_alone(make_project):
    settings = '[tool.faultlens]\nexclude = ["old"]\n'
    root = make_project({"pyproject.toml": settings, "a.py": "a = 1\n", "b.py": "b = 1\n", "c.py": "c = 1\n"})
    disk = Snapshot(find_project(root))
    first = disk.with_edits({"a.py": b"a = 2\r\n", "b.py": None})
    second = first.with_edits({"new/d.py": b"", "e.c": b"", "old/f.py": b"", "data.txt": b"1"})

    assert (disk.files(), first.files()) == (("a.py", "b.py", "c.py"), ("a.py", "c.py"))
    assert (second.files(), second.discovery.foreign) == (("a.py", "c.py", "new/d.py"), ("e.c",))
    assert [snapshot.source("a.py").text for snapshot in (disk, second)] == ["a = 1\n", "a = 2\n"]
    assert (second.read_bytes("c.py"), second.read_bytes("data.txt")) == (b"c = 1\n", b"1")
    assert (disk.exists("b.py"), second.exists("b.py"), second.exists("data.txt")) == (True, False, True)
    with pytest.raises(UnusableSource, match="deleted"):
        second.source("b.py")
    assert sorted(os.listdir(root)) == ["a.py", "b.py", "c.py", "pyproject.toml"]


def test_a_revision_of_a_project_below_the_repository(make_project):
    old = {"app/setup.cfg": "", "app/é.py": "x = 1\n", "app/gone.py": "y\n", "app/same.py": "z\n", "app/rates.csv": "1"}
    root = make_project({**old, "other.py": ""})
    commit(root)
    (root / "app/gone.py").unlink()
    commit(make_project({"app/later.py": "", "app/rates.csv": "2", "other.py": "changed"}))
    make_project({"app/é.py": "x = 2\n", "app/untracked.py": "", "app/fast.so": "", "app/same.py": b"z\r\n"})
    disk = Snapshot(find_project(root / "app"))

    before = disk.with_edits({"same.py": b"edited"}).at_revision("HEAD~")
    assert before.edits == {
        "é.py": b"x = 1\n",
        "gone.py": b"y\n",
        "rates.csv": b"1",
        "later.py": None,
        "untracked.py": None,
    }
    assert before.files() == ("gone.py", "same.py", "é.py")
    assert disk.at_revision("HEAD").edits == {"é.py": b"x = 1\n", "untracked.py": None}
    with pytest.raises(FaultlensError, match="no such revision"):
        disk.at_revision("--output=x")


def test_scripts_are_files_without_a_suffix_that_python_runs(make_project):
    files = {"bin/tool": "#!/usr/bin/env python3\n", "bin/run": "#!/bin/sh\npython\n", "LICENSE": "", "setup.cfg": ""}
    snapshot = Snapshot(find_project(make_project(files)))
    assert (snapshot.scripts(), snapshot.files()) == (("bin/tool",), ())
    assert snapshot.with_edits({"bin/tool": None, "new": b"#!/usr/bin/python"}).scripts() == ("new",)
