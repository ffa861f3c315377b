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

ON_WINDOWS = sys.platform == "win32"
collect_ignore = [] if sys.platform == "linux" else ["benchmarks"]  # bugs are mined in bubblewrap


def pytest_runtest_setup(item):
    for mark in item.iter_markers("posix") if ON_WINDOWS else ():
        pytest.skip(mark.args[0])
    for mark in item.iter_markers("not_under_wine") if ON_WINDOWS and "WINEPREFIX" in os.environ else ():
        pytest.skip(mark.args[0])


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
def without_the_plug_ins_of_pytest_lsp(monkeypatch):
    """Only its client is used. They would slow down each pytest that a test starts, and warn there."""
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:asyncio -p no:pytest-lsp")


@pytest.fixture(autouse=True)
def pipes_in_utf_8(monkeypatch):
    if ON_WINDOWS:
        monkeypatch.setenv("PYTHONIOENCODING", "utf-8")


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


def _link_or_copy(original, place):
    if not ON_WINDOWS:
        place.symlink_to(original)
    elif original.is_dir():
        shutil.copytree(original, place)
    else:
        shutil.copy2(original, place)


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    """Makes a real environment that holds pytest and the named packages, linked from ours. Returns its Python."""

    @functools.cache
    def make(base, *packages):
        folder = tmp_path_factory.mktemp("env")
        subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
        (site_packages,) = folder.glob("Lib/site-packages" if ON_WINDOWS else "lib/*/site-packages")
        needed = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", *["colorama"] * ON_WINDOWS)
        for name in (*needed, *packages):
            origin = Path(importlib.util.find_spec(name).origin)
            target = origin.parent if origin.name == "__init__.py" else origin
            for linked in (target, *target.parent.glob(f"{name}-*.dist-info")):
                _link_or_copy(linked, site_packages / linked.name)
        return folder / ("Scripts/python.exe" if ON_WINDOWS else "bin/python")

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
        in_pyenv = [] if ON_WINDOWS else sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
        for found in (*in_pyenv, shutil.which(f"python{version}")):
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
