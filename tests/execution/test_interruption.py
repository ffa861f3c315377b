import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from shop import SHOP

WAITS = """
    import os, pathlib, subprocess, sys, time, pytest
    @pytest.fixture
    def cleans_up():
        yield
        pathlib.Path("cleaned").touch()
    def test_waits(cleans_up):
        sleep = [sys.executable, "-c", "import time; time.sleep(100)"]
        pids = [os.getpid(), subprocess.Popen(sleep).pid, subprocess.Popen(sleep, start_new_session=DETACH).pid]
        pathlib.Path("pids.tmp").write_text(" ".join(map(str, pids)))
        os.rename("pids.tmp", "pids")
        for _ in range(1000):
            time.sleep(0.1)
"""


# Ctrl+C goes to all that share a console, so this runs in one of its own.
PRESSES_CTRL_C = """
import ctypes, os, signal, subprocess, sys, time
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # we may have been started with it ignored
signal.signal(signal.SIGINT, lambda *_: None)
process = subprocess.Popen(sys.argv[1:], stdout=sys.stdout, stderr=sys.stderr)
while not os.path.exists("pids"):
    time.sleep(0.05)
ctypes.windll.kernel32.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)
sys.exit(process.wait())
"""


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["fork", "spawn"] if sys.platform == "linux" else ["spawn"])
@pytest.mark.parametrize("how", ["Ctrl-C", pytest.param("SIGTERM", marks=pytest.mark.posix("no such signal")), "kill"])
def test_no_process_is_left_behind(make_project, tmp_path, monkeypatch, how, launcher):
    can_clean_up = how != "kill"
    root = make_project(SHOP | {"tests/test_price.py": WAITS.replace("DETACH", str(can_clean_up))})
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.setenv("FAULTLENS_LAUNCHER", launcher)
    command = [sys.executable, "-m", "faultlens", "localize", "--python", sys.executable]
    # A background job starts with it ignored.
    options = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    if sys.platform == "win32":
        options = {"creationflags": subprocess.CREATE_NO_WINDOW}
        command = [sys.executable, "-c", PRESSES_CTRL_C, *command] if can_clean_up else command
    process = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
    wait_until((root / "pids").exists)
    if how == "kill":
        process.kill()
    elif sys.platform != "win32":
        process.send_signal(signal.SIGINT if how == "Ctrl-C" else signal.SIGTERM)
    errors = process.communicate(timeout=60)[1]
    wait_until(lambda: not any(map(is_alive, (root / "pids").read_text().split())))
    if can_clean_up:
        assert (process.returncode, errors.strip()) == (130, b"Interrupted.")
        is_wine = sys.platform == "win32" and "WINEPREFIX" in os.environ  # which cannot send Ctrl+Break
        assert (root / "cleaned").exists() or is_wine
        assert not list((tmp_path / "temp").iterdir())
