"""Many short runs of a release's tests, with no network but loopback.

They can write only to the release, its environment and a temporary folder of their own.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from plain_runs import PLUGINS, PlainRun

# Some suites delete folders with fixed names in the system's temporary folder, whoever made them.
CONFINED = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
CONFINED += ["--unshare-net", "--unshare-pid", "--die-with-parent"]  # so that no fork outlives the miner
QUICK = ["-q", "--tb=line", "--assert=plain", "-p", "no:cacheprovider", "-p", "plain_outcomes"]

Runner = Callable[[list[str], int], PlainRun]


def start_server(python: Path, root: Path, module: str, private: str) -> subprocess.Popen:
    writable = [word for folder in (root, python.parents[1], private) for word in ("--bind", folder, folder)]
    command = [*CONFINED, *writable, python, PLUGINS / "forked_pytest.py", module]
    variables = {"PYTHONPATH": str(PLUGINS), "TMPDIR": private, "HOME": private}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=root, env=os.environ | variables, stdin=pipe, stdout=pipe, bufsize=0)


@contextmanager
def runner(python: Path, root: Path, module: str) -> Iterator[Runner]:
    """A function that runs pytest with these arguments, within that many seconds of CPU time."""
    with tempfile.TemporaryDirectory() as private, start_server(python, root, module, private) as server:

        def run_tests(arguments: list[str], cpu_seconds: int) -> PlainRun:
            with tempfile.TemporaryDirectory(dir=private) as scratch:
                outcomes, output = Path(scratch, "outcomes.json"), Path(scratch, "output")
                # The limit on the clock is for tests that wait for ever, and leaves room for a busy machine.
                limits = {"cpu_seconds": cpu_seconds, "wall_seconds": 5 * cpu_seconds}
                request = {"arguments": [*QUICK, *arguments], "outcomes": str(outcomes), "output": str(output)}
                try:
                    server.stdin.write(json.dumps(request | limits).encode() + b"\n")
                    status = int(server.stdout.readline())
                except (BrokenPipeError, ValueError):
                    return PlainRun(3, {}, {}, "pytest did not start")
                said = json.loads(outcomes.read_bytes()) if outcomes.exists() else {"outcomes": {}, "errors": {}}
                return PlainRun(status, said["outcomes"], said["errors"], output.read_text("utf-8", "replace"))

        yield run_tests
