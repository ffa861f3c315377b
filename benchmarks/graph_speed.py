"""Time and memory of `faultlens graph` on a package: cold, warm, after an edit, on ten copies, and beside pyan3."""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

_GRAPH = [sys.executable, "-m", "faultlens", "graph", "--format", "json"]


def _resident_megabytes(pid: int) -> float:
    """Of a process and all below it. Needs Linux."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = [
            int(n) for task in Path(f"/proc/{pid}/task").iterdir() for n in (task / "children").read_text().split()
        ]
    except OSError:
        return 0
    return pages * resource.getpagesize() / 1e6 + sum(map(_resident_megabytes, children))


def _run(command: list[str], folder: Path, cache: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes, workers included."""
    start, peak = time.perf_counter(), 0.0
    env = {**os.environ, "FAULTLENS_CACHE_DIR": str(cache)}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL) as process:
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _resident_megabytes(process.pid))
            time.sleep(0.02)
    if ended[1]:
        sys.exit(f"{' '.join(command)} failed.")
    usage = ended[2]
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="a package's folder, such as django/django")
    parser.add_argument("--runs", type=int, default=3, help="of the short cases, whose median is printed")
    parser.add_argument("--no-pyan", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        one, ten, cache = (Path(scratch, name) for name in ("one", "ten", "cache"))
        for folder in (one, *(ten / f"copy{number}" for number in range(10))):
            for file in args.package.rglob("*.py"):
                copy = folder / file.relative_to(args.package.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
        edited = max(one.rglob("*.py"), key=lambda file: file.stat().st_size)

        def measure(label: str, command: list[str], folder: Path, prepare: Callable[[], object], runs: int) -> float:
            samples = []
            for _ in range(runs):
                prepare()
                samples.append(_run(command, folder, cache))
            wall, cpu, memory = map(statistics.median, zip(*samples, strict=True))
            print(f"{label:15} wall={wall:.2f}s cpu={cpu:.2f}s memory={memory:.0f}MB", flush=True)
            return wall

        def forget() -> None:
            shutil.rmtree(cache, ignore_errors=True)

        cold = measure("cold", _GRAPH, one, forget, args.runs)
        measure("warm", _GRAPH, one, lambda: None, args.runs)
        measure("after an edit", _GRAPH, one, lambda: edited.write_bytes(edited.read_bytes() + b"\n"), args.runs)
        print(f"ten copies / one = {measure('ten copies', _GRAPH, ten, forget, 1) / cold:.1f}")
        if not args.no_pyan:
            pyan = [sys.executable, "-m", "pyan", "**/*.py", "--root", ".", "--dot", "--no-defines"]
            print(f"pyan3 / cold = {measure('pyan3', pyan, one, lambda: None, 1) / cold:.1f}")


if __name__ == "__main__":
    main()
