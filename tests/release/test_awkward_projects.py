"""The cases of the benchmark, each through the real command."""

import sys
import tomllib
from pathlib import Path

import cases
import pytest

CASES = tomllib.loads(Path(cases.__file__).with_name("localize_cases.toml").read_text("utf-8"))
BASE = CASES.pop("base")


@pytest.mark.parametrize("name", CASES)
def test_the_bug_is_on_top(name, tmp_path):
    tool = [sys.executable, "-m", "faultlens"]
    assert cases.problem(CASES[name], BASE, tmp_path / "my projé", Path(sys.executable), tool) is None
