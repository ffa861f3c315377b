"""What a program that calls faultlens may rely on."""

import gc
import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from scripted_model import Scripted
from shop import BUG, SHOP, first_line

import faultlens


def test_every_public_name_loads():
    assert all(getattr(faultlens, name).__name__ == name for name in faultlens.__all__)


@pytest.mark.slow
def test_calls_from_threads_agree_and_leave_no_trace(make_project, python, tmp_path, capfd):
    root = make_project(SHOP | {"shop/cart.py": "import os\nfrom shop.price import total\ntotal('\\d', 2)\n"})

    def recorded(number):
        saved = faultlens.record(root, output=tmp_path / f"{number}.run", python=python)
        return saved, first_line(faultlens.localize(root, runs=[tmp_path / f"{number}.run"]))

    jobs = {
        "record": recorded,
        "localize": lambda _: faultlens.localize(root, python=python).lines,
        "report": lambda _: faultlens.localize(root, report="`total` is wrong", run_tests=False),
        "fix": lambda _: faultlens.fix(root, python=python).diff(),
        "check": lambda _: faultlens.check(root, fix=True, dry_run=True),
        "graph": lambda _: faultlens.call_graph(root).edges,
        "document": lambda _: faultlens.document(root),
        "review": lambda _: replace(faultlens.review(root, model=Scripted(Remarks={"findings": []})), usage=()),
        "doctor": lambda _: faultlens.doctor(root, python=python),
        "rules": lambda _: [rule.name for rule in faultlens.list_rules()],
    }

    def state():
        return os.getcwd(), dict(os.environ), gc.isenabled(), sys.getrecursionlimit(), list(warnings.filters)

    jobs["report"](0)  # importing numpy adds filters
    before = state()
    with ThreadPoolExecutor(2 * len(jobs)) as pool:
        pairs = {name: pool.map(job, (1, 2)) for name, job in jobs.items()}
    results = {name: list(pair) for name, pair in pairs.items()}
    assert {name for name, (one, other) in results.items() if one != other} == set()
    failing = ("tests/test_price.py::test_many",)
    assert results["record"][0] == (faultlens.Recording(ran=2, failing=failing, warnings=()), BUG)
    assert results["fix"][0] and results["check"][0].findings and "call-signature" in results["rules"][0]
    assert state() == before
    assert tuple(capfd.readouterr()) == ("", "")
