import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from shop import SHOP

WAITS = """
    import os, pathlib, subprocess, sys, time
    def test_waits():
        sleep = [sys.executable, "-c", "import time; time.sleep(100)"]
        pids = [os.getpid(), subprocess.Popen(sleep).pid, subprocess.Popen(sleep, start_new_session=DETACH).pid]
        pathlib.Path("pids.tmp").write_text(" ".join(map(str, pids)))
        os.rename("pids.tmp", "pids")
        time.sleep(100)
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.slow
def test_no_process_is_left_behind(make_project, tmp_path, monkeypatch, sent):
    can_clean_up = sent != signal.SIGKILL
    root = make_project(SHOP | {"tests/test_price.py": WAITS.replace("DETACH", str(can_clean_up))})
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    process = subprocess.Popen(
        [sys.executable, "-m", "faultlens", "localize", "--python", sys.executable],
        cwd=root,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job starts with it ignored
    )
    wait_until((root / "pids").exists)
    process.send_signal(sent)
    errors = process.communicate(timeout=60)[1]
    wait_until(lambda: not any(map(is_alive, (root / "pids").read_text().split())))
    if can_clean_up:
        assert (process.returncode, errors.strip()) == (130, b"Interrupted.")
        assert not list((tmp_path / "temp").iterdir())
