"""A tiny project with one bug, and ways to record it."""

import subprocess
import sys
from dataclasses import replace

from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.recording import record_run
from faultlens.execution.runners import Runner
from faultlens.execution.runs import block_keys
from faultlens.execution.session import Session
from faultlens.project.root import find_project

PRICE = """
def total(count):
    if count > 100:
        return count * 4
    if count > 5:
        return count * 3
    return count * 2
"""
BUG = ("shop/price.py", 5)
REMARK = {"line": 5, "code": "count * 3", "message": "No.", "confidence": 1, "kind": "logic", "severity": "error"}
FEW, MANY = {2, 4, 6}, {2, 4, 5}  # the lines of total(1) and of total(6)

SHOP = {
    "pytest.ini": "",
    "shop/__init__.py": "",
    "shop/price.py": PRICE,
    "tests/test_price.py": """
        from shop.price import total
        def test_few(): assert total(1) == 2
        def test_many(): assert total(6) == 12
    """,
}


def session(root, *pytest_args, python=sys.executable, timeout=30, runner="pytest"):
    command = command_for(find_project(root), root, RunOptions((), python, timeout, "pytest"))
    return Session(replace(command, runner=Runner(runner, pytest_args)))


def record(root, *pytest_args, **options):
    with session(root, *pytest_args, **options) as opened:
        return record_run(opened)


def by_name(run):
    return {test.id.rpartition("::")[2]: test for test in run.tests}


def lines(run, blocks, path="shop/price.py"):
    places = (run.table.place(key) for block in blocks for key in block_keys(block))
    return {line for file, line in places if file == path}


def first_line(result):
    return result.lines[0].path, result.lines[0].line


def git(root, *args):
    settings = [
        "user.name=test",
        "user.email=test@example.invalid",
        "commit.gpgsign=false",
        "protocol.file.allow=always",
    ]
    subprocess.run(["git", *(part for one in settings for part in ("-c", one)), *args], cwd=root, check=True)


def commit(root):
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "change")
