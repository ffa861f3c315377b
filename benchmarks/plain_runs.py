"""Running a package's tests with no faultlens, and with no network but loopback."""

import json
import os
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

# With a /proc of its own as well, the sandbox of `fix` could not start inside it.
OFFLINE = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
PLUGINS = Path(__file__).resolve().with_name("plugins")


@dataclass(frozen=True)
class PlainRun:
    """What the runner said: its exit status, each test's outcome, and the message of each failure."""

    status: int
    outcomes: dict[str, str]
    errors: dict[str, str]
    output: str


def offline(command: list, root: Path, cpu_seconds: int = 600, **variables: str) -> subprocess.CompletedProcess:
    """The limit is on CPU time, so that a busy machine does not change the result."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    return subprocess.run(
        [*OFFLINE, *command],
        cwd=root,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=1800,
        preexec_fn=limit,
    )


def run_pytest(python: Path, root: Path, arguments: list[str], cpu_seconds: int = 600, **variables: str) -> PlainRun:
    command = [python, "-m", "pytest", "-q", "--tb=line", "-p", "plain_outcomes", *arguments]
    return run_plainly(command, root, cpu_seconds, PYTHONPATH=str(PLUGINS), **variables)


def run_unittest(python: Path, root: Path, runner: str, arguments: list[str], **variables: str) -> PlainRun:
    return run_plainly([python, PLUGINS / "plain_unittest.py", runner, *arguments], root, **variables)


def run_plainly(command: list, root: Path, cpu_seconds: int = 600, **variables: str) -> PlainRun:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "outcomes.json")
        done = offline(command, root, cpu_seconds, PLAIN_OUTCOMES=str(file), **variables)
        said = json.loads(file.read_bytes()) if file.exists() else {"outcomes": {}, "errors": {}}
    return PlainRun(done.returncode, said["outcomes"], said["errors"], done.stdout)
