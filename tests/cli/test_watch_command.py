"""`faultlens watch`, driven by saves and keys."""

import contextlib
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from shop import SHOP

RIGHT = "def total(count):\n    return count * 2\n"
PASSING = SHOP | {"shop/price.py": RIGHT, "tests/test_other.py": "def test_other():\n    pass\n"}


class Watched:
    def __init__(self, process):
        self.process, self._lines = process, queue.SimpleQueue()
        self.reader = threading.Thread(target=lambda: list(map(self._lines.put, process.stdout)))
        self.reader.start()

    def until(self, start="Watching."):
        lines = [self._lines.get(timeout=60)]
        while not lines[-1].startswith(start):
            lines.append(self._lines.get(timeout=60))
        return "".join(lines)

    def is_quiet(self):
        time.sleep(1.5)
        return not "".join(self._lines.get() for _ in range(self._lines.qsize())).strip()

    def press(self, key):
        self.process.stdin.write(key)
        self.process.stdin.flush()


@pytest.fixture
def watch(python):
    @contextlib.contextmanager
    def start(root, *arguments, **variables):
        command = [sys.executable, "-m", "faultlens", "watch", "--python", python, *arguments]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen(command, cwd=root, env=os.environ | variables, **pipes) as process:
            watched = Watched(process)
            try:
                yield watched
                children = psutil.Process(process.pid).children(recursive=True)
                watched.press("q")
                assert process.wait(30) == 0
                assert psutil.wait_procs(children, 10)[1] == []
            finally:
                process.kill()
                watched.reader.join()

    return start


def wait_for(file):
    deadline = time.monotonic() + 60
    while not file.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_save_shows_the_cause_and_keys_open_and_mend_it(make_project, watch, tmp_path):
    root = make_project(PASSING)
    (browser := tmp_path / "browser.py").write_text(f"open({str(tmp_path / 'opened')!r}, 'w')")
    with watch(root, BROWSER=f"{Path(sys.executable).as_posix()} {browser.as_posix()} %s") as screen:
        assert "3 tests pass" in screen.until()
        make_project({"shop/price.py": RIGHT.replace("*", "+")})
        shown = screen.until()
        assert shown.index("2 failures. Looking for the cause") < shown.index("Undoing your change since the last")
        assert "1 reused" in shown
        screen.press("o")
        report = screen.until("The report is ").split("The report is ")[1].strip()
        wait_for(tmp_path / "opened")
        with open(report, encoding="utf-8") as page:
            assert "count + 2" in page.read()
        screen.press("f")
        assert "Nothing was written: y writes the patch" in screen.until()
        screen.press("y")
        assert "3 tests pass" in screen.until()
        assert (root / "shop/price.py").read_text() == RIGHT
        screen.press("a")
        assert "All tests ran, since all were asked for." in screen.until()


def test_a_save_cancels_the_run_that_it_outdates(make_project, watch, tmp_path):
    root = make_project(PASSING)
    with watch(root, "--test-timeout", "600") as screen:
        screen.until()
        waits = f"def total(count):\n    open({str(tmp_path / 'began')!r}, 'w')\n    __import__('time').sleep(600)\n"
        make_project({"shop/price.py": waits})
        wait_for(tmp_path / "began")
        make_project({"shop/price.py": RIGHT.replace("count * 2", "count + count")})
        assert "3 tests pass" in screen.until()


def test_failing_tests_run_first_in_a_process_that_was_waiting(make_project, watch, tmp_path):
    notes = f"""
        import os
        def note(name):
            with open({str(tmp_path / "order")!r}, "a") as log:
                print(name, os.getpid(), os.environ.get("PYTEST_PLUGINS"), file=log)
    """
    tests = "from notes import note\ndef test_a():\n    note('a')\ndef test_b():\n    note('b')\n    assert 0\n"
    root = make_project({"pytest.ini": "", "notes.py": notes, "test_a.py": tests + "def test_c():\n    pass\n"})
    with watch(root, "--no-experiments") as screen:
        screen.until()
        time.sleep(1)  # on Windows, an environment's python.exe starts the real one
        waiting = [str(process.pid) for process in psutil.Process(screen.process.pid).children(recursive=True)]
        (tmp_path / "order").unlink()
        make_project({"notes.py": notes.replace('"a"', '"a+"')})
        screen.until()
    first, second = map(str.split, (tmp_path / "order").read_text().splitlines()[:2])
    assert first[1] in waiting and (first, second) == (["b", first[1], "None"], ["a", first[1], "None"])


@pytest.mark.slow
def test_a_project_that_is_a_plug_in_is_not_kept_waiting_with_old_code(make_project, watch, python, tmp_path):
    root = make_project(PASSING | {"pytest.ini": "[pytest]\naddopts = -p shop.price\n"})
    with watch(root, "--no-experiments") as screen:
        screen.until()
        time.sleep(1)
        make_project(
            {"tests/test_other.py": "from shop.price import total\ndef test_other():\n    assert total(1) == 2\n"}
        )
        assert "3 tests pass" in screen.until()
        time.sleep(1)
        make_project({"shop/price.py": RIGHT.replace("2", "22")})
        assert "3 of 3 tests fail" in screen.until()


@pytest.mark.slow
def test_what_the_tests_write_does_not_start_them_for_ever(make_project, watch):
    test = "import uuid\ndef test_a():\n    open(f'{uuid.uuid4()}.out', 'w').close()\n    assert 0\n"
    with watch(make_project({"pytest.ini": "", "test_a.py": test}), "--no-experiments") as screen:
        screen.until()
        screen.until()
        assert screen.is_quiet()


def test_an_error_is_shown_and_the_next_save_is_still_seen(make_project, watch):
    with watch(make_project({"pytest.ini": ""})) as screen:
        assert "error: pytest found no tests" in screen.until()
        make_project({"test_a.py": "def test_a():\n    pass\n"})
        assert "1 test passes" in screen.until()
