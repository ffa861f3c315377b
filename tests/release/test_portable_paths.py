"""Our branches for macOS. They run here, so they prove nothing about that system."""

import json
import os
import subprocess
import sys

import pytest
from shop import BUG, SHOP

# Libraries choose their ways when they are imported, and must choose those of the real system.
ELSEWHERE = """
import sys, click, filelock, libcst, numpy, pathspec, platformdirs, psutil, pydantic, shutil, subprocess, tempfile
from faultlens.cli.main import main
sys.platform = "darwin"
main()
"""
NOTES_FORKS = "import os\nos.register_at_fork(before=lambda: open(os.environ['FORKS'], 'w'))"
ENDLESS = "def test_endless():\n    while True:\n        pass\n"


@pytest.fixture
def elsewhere(python, tmp_path):
    env = {**os.environ, "FORKS": str(tmp_path / "forks")}

    def run(root, *arguments):
        command = [sys.executable, "-c", ELSEWHERE, *arguments, "--python", python, "--format", "json"]
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, encoding="utf-8", timeout=120)
        assert done.stdout and not (tmp_path / "forks").exists(), done.stderr
        return json.loads(done.stdout)

    return run


def test_a_bug_and_a_hang_are_found(make_project, elsewhere):
    root = make_project(SHOP | {"conftest.py": NOTES_FORKS, "tests/test_endless.py": ENDLESS})
    report = elsewhere(root, "localize", "--test-timeout", "2")
    assert (report["lines"][0]["path"], report["lines"][0]["line"]) == BUG
    assert "in test_many: count = 6, returns 18" in report["lines"][0]["reasons"]
    assert report["failed"][0]["message"] == "Timeout: still running after 2 s"


def test_a_patch_is_verified_under_the_guard(make_project, elsewhere):
    report = elsewhere(make_project(SHOP | {"conftest.py": NOTES_FORKS}), "fix")
    assert (report["status"], report["sandbox"]) == ("fixed", "guard")
    assert "+        return count * 2" in report["diff"]
