"""The cases of the benchmark, each through the real command."""

import sys
import tomllib
from pathlib import Path

import cases
import pytest


def each_case():
    for kind in ("localize", "check", "recording", "safety"):
        found = tomllib.loads(Path(cases.__file__).with_name(f"{kind}_cases.toml").read_text("utf-8"))
        base = found.pop("base")
        for name, case in found.items():
            yield pytest.param(case, base, id=f"{kind}-{name}")


@pytest.mark.parametrize(("case", "base"), list(each_case()))
def test_the_answer_is_right(case, base, tmp_path):
    tool = [sys.executable, "-m", "faultlens"]
    assert cases.problem(case, base, tmp_path / "my projé", Path(sys.executable), tool) is None
