import functools
import importlib.util
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from faultlens.base.secrets import forget_secrets


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FAULTLENS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("FAULTLENS_STATE_DIR", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(autouse=True)
def no_model_of_the_users(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "GEMINI_", "OLLAMA_", "FAULTLENS_MODEL", "FAULTLENS_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(autouse=True)
def no_secrets_of_other_tests():
    forget_secrets()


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


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Makes a real environment that holds pytest and the named packages, linked from ours. Returns its Python."""

    @functools.cache
    def make(base, *packages):
        folder = tmp_path_factory.mktemp("env")
        subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
        (site_packages,) = folder.glob("lib/*/site-packages")
        for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", *packages):
            origin = Path(importlib.util.find_spec(name).origin)
            target = origin.parent if origin.name == "__init__.py" else origin
            for linked in (target, *target.parent.glob(f"{name}-*.dist-info")):
                (site_packages / linked.name).symlink_to(linked)
        return folder / "bin" / "python"

    return make


@pytest.fixture(scope="session")
def python(environment):
    """An environment with pytest and no plug-ins, which starts quickly."""
    return environment(sys.executable)


@functools.cache
def find_python(versions):
    """The first of these versions that is this Python, on PATH or in pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for version in versions:
        if version == "{}.{}".format(*sys.version_info):
            return sys.executable
        for found in (*sorted(pyenv.glob(f"versions/{version}.*/bin/python")), shutil.which(f"python{version}")):
            if found and subprocess.run([found, "-c", "import venv"], capture_output=True).returncode == 0:
                return str(found)
    return None


@pytest.fixture(params=["sys.monitoring", "coverage.py's C tracer", "sys.settrace"])
def tracer(request, environment):
    """The name of a tracer, and a Python in which it is the one that gets used."""
    base = find_python(("3.12", "3.13", "3.14") if request.param == "sys.monitoring" else ("3.11",))
    needs_extension = "coverage" in request.param
    if base is None or (needs_extension and base != sys.executable):
        pytest.skip(f"no Python here uses {request.param}")
    return request.param, environment(base, *["coverage"] * needs_extension)
