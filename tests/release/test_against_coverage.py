"""coverage.py is the oracle for our tracers, on a real package that ships its tests."""

import os
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import coverage
import networkx
from shop import record

from faultlens.execution.runs import block_keys

TESTS = ["networkx/algorithms/tests/test_bridges.py", "networkx/utils/tests/test_heaps.py"]
MEASURED = ["networkx/algorithms/bridges.py", "networkx/algorithms/chains.py", "networkx/utils/heaps.py"]


def test_every_test_has_the_lines_that_coverage_sees(tmp_path, tracer):
    ignored = shutil.ignore_patterns("conftest.py")
    shutil.copytree(Path(networkx.__file__).parent, tmp_path / "networkx", ignore=ignored)
    (tmp_path / "pytest.ini").touch()
    oracle = [sys.executable, "-m", "pytest", "--cov=networkx", "--cov-report=", "--cov-context=test", *TESTS]
    subprocess.run(oracle, cwd=tmp_path, env=os.environ | {"COVERAGE_CORE": "ctrace"}, check=True, capture_output=True)
    data = coverage.CoverageData(str(tmp_path / ".coverage"))
    data.read()
    expected = defaultdict(set)
    for path in MEASURED:
        for line, contexts in data.contexts_by_lineno(str(tmp_path.resolve() / path)).items():
            for context in filter(None, contexts):
                expected[context.rpartition("|")[0]].add((path, line))

    run = record(tmp_path, *TESTS, python=tracer[1])
    places = {test.id: {run.table.place(k) for block in test.blocks for k in block_keys(block)} for test in run.tests}
    assert len(expected) > 10
    assert {name: {place for place in places[name] if place[0] in MEASURED} for name in expected} == expected
