"""The package as a user gets it: in a clean environment, outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import find_python
from shop import commit

CHECKOUT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


@pytest.fixture
def source(tmp_path):
    """What git would hold if the work were committed now."""
    listed = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=CHECKOUT)
    for path in map(os.fsdecode, listed.split(b"\0")[:-1]):
        if (CHECKOUT / path).exists():
            (tmp_path / "source" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / path, tmp_path / "source" / path)
    commit(tmp_path / "source")
    return tmp_path / "source"


def as_wheel(source):
    uv("build", "--wheel", "--out-dir", source.parent, source)
    (wheel,) = source.parent.glob("*.whl")
    files = {file.relative_to(source).as_posix() for file in (source / "faultlens").rglob("*") if file.is_file()}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == files
    return wheel


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("address", [as_wheel, lambda source: f"git+{source.as_uri()}"], ids=["wheel", "git"])
def test_it_installs_and_does_the_main_job(source, tmp_path, version, address):
    uv("venv", "--python", find_python((version,)) or version, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", address(source), "pytest")
    project = shutil.copytree(source / "fixtures/bookshop", tmp_path / "shop")
    shutil.rmtree(source)
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "PYTHONPATH"))}

    def run(program, *arguments):
        command, variables = [tmp_path / "env/bin" / program, *arguments], env | {"VIRTUAL_ENV": str(tmp_path / "env")}
        done = subprocess.run(command, cwd=project, env=variables, capture_output=True, encoding="utf-8")
        return done.returncode, done.stdout + done.stderr

    for status, output in (run("faultlens", "localize"), run("pytest", "--faultlens")):
        assert status == 1 and "1  bookshop/discounts.py:12" in output, output
    assert "<html" in run("faultlens", "localize", "--format", "html")[1]
    assert "faultlens[mcp]" in run("faultlens", "mcp")[1]
