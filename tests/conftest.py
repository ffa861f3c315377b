import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FAULTLENS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def make_project(tmp_path):
    """Writes files (text is dedented, bytes are kept) into a folder with an awkward name, and returns it."""
    root = tmp_path.resolve() / "my projé"

    def write(files):
        root.mkdir(exist_ok=True)
        for path, content in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
            (root / path).write_bytes(data)
        return root

    return write


@pytest.fixture
def cli():
    """Runs the real command in a folder."""

    def run(folder, *args, stdin="", env=None):
        done = subprocess.run(
            [sys.executable, "-m", "faultlens", *map(str, args)],
            cwd=folder,
            input=stdin,
            env={**os.environ, **(env or {})},
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
        assert "Traceback (most recent call last)" not in done.stderr or "faultlens/cli" not in done.stderr, done.stderr
        return done

    return run
