"""The command, and the process that it leaves warm."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from shop import SHOP

from faultlens.execution.launcher.process_group import can_fork

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def own_sockets(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    with tempfile.TemporaryDirectory() as short:  # a socket's path must be
        monkeypatch.setenv("TMPDIR", short)
        yield Path(short)


def processes_in(root):
    return [
        one for one in psutil.process_iter(["cwd"]) if one.info["cwd"] and Path(one.info["cwd"]).is_relative_to(root)
    ]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(not can_fork(), reason="it counts on forks")
def test_later_questions_reuse_the_process_until_something_changes(make_project, cli, python, tmp_path):
    log = tmp_path / "collections"
    root = make_project({**SHOP, "conftest.py": f"open({str(log)!r}, 'a').write('+')\n"})

    def ask(*arguments, **options):
        return cli(root / "tests", "inspect", "test_price.py::test_many", "--python", python, *arguments, **options)

    assert ask("--calls", "total", "--compare").stdout.splitlines()[4:] == [
        "1 call, and there 1 call",
        "#1  total",
        "    count    6   ≠  1",
        "    returns  18  ≠  2",
    ]
    found = json.loads(ask("--at", "../shop/price.py:5", "--eval", "count * 2", "--format", "json").stdout)
    assert (found["hits"][0]["values"], log.read_text()) == ({"count * 2": "12"}, "+")
    refused = ask("--calls", "nothing")
    assert (refused.returncode, "No function of the project" in refused.stderr, log.read_text()) == (2, True, "+")
    variable = ask("--at", "price.py:5", "--eval", "__import__('os').environ['SHOP']", env={"SHOP": "open"})
    assert ("= 'open'" in variable.stdout, log.read_text()) == (True, "++")
    assert ask("--no-warm").returncode == 0
    wait_until(lambda: not processes_in(root))


@pytest.mark.posix("Windows keeps no warm process")
def test_ctrl_c_ends_the_test_and_the_warm_process(make_project, python, tmp_path):
    started = tmp_path / "started"
    root = make_project(
        {
            "pytest.ini": "",
            "test_a.py": f"import time\ndef test():\n    open({str(started)!r}, 'w')\n    time.sleep(600)",
        }
    )
    command = [sys.executable, "-m", "faultlens", "inspect", "test_a.py", "--python", python, "--test-timeout", "600"]
    # A background job starts with it ignored.
    with subprocess.Popen(command, cwd=root, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as client:
        wait_until(started.exists)
        client.send_signal(signal.SIGINT)
    assert client.returncode == 130
    wait_until(lambda: not processes_in(root))


@pytest.mark.posix("Windows keeps no warm process")
def test_no_socket_is_made_in_a_folder_that_others_can_enter(make_project, cli, python, own_sockets):
    (folder := own_sockets / f"faultlens-sockets-{os.getuid()}").mkdir()
    folder.chmod(0o777)
    root = make_project(SHOP)
    assert "returns 18" in cli(root, "inspect", "test_many", "--calls", "total", "--python", python).stdout
    assert (list(folder.iterdir()), processes_in(root)) == ([], [])
