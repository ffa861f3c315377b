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
from collections import defaultdict
from pathlib import Path

_GRAPH = [sys.executable, "-m", "faultlens", "graph", "--format", "json"]
_PYAN = [sys.executable, "-m", "pyan", "**/*.py", "--root", ".", "--dot", "--no-defines"]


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
    parser.add_argument("--runs", type=int, default=3, help="the median of this many is printed")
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

        samples: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
        for _ in range(args.runs):  # in turns, so that a busy spell of the machine meets every case
            shutil.rmtree(cache, ignore_errors=True)
            samples["ten copies"].append(_run(_GRAPH, ten, cache))
            shutil.rmtree(cache, ignore_errors=True)
            samples["cold"].append(_run(_GRAPH, one, cache))
            samples["warm"].append(_run(_GRAPH, one, cache))
            edited.write_bytes(edited.read_bytes() + b"\n")
            samples["after an edit"].append(_run(_GRAPH, one, cache))
            if not args.no_pyan:
                samples["pyan3"].append(_run(_PYAN, one, cache))
    medians = {label: list(map(statistics.median, zip(*runs, strict=True))) for label, runs in samples.items()}
    cold_wall, cold_cpu, _ = medians["cold"]
    for label, (wall, cpu, memory) in medians.items():
        ratios = f"wall/cold={wall / cold_wall:.1f} cpu/cold={cpu / cold_cpu:.1f}"
        print(f"{label:15} wall={wall:.2f}s cpu={cpu:.2f}s memory={memory:.0f}MB {ratios}")


if __name__ == "__main__":
    main()
