"""How many of the calls that a package's tests really make does the call graph hold?

The tests run under a profiler that notes each distinct pair of caller and callee. Generators and coroutines are left
out as callees, because a profiler sees who resumes them and not who called them. The file is also the pytest plug-in.
"""

import argparse
import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_seen: dict[tuple[int, int], tuple[object, object]] = {}


def _profile(frame, event, _argument):
    if event == "call" and frame.f_back:
        caller, callee = frame.f_back.f_code, frame.f_code
        _seen[id(caller), id(callee)] = (caller, callee)


def pytest_load_initial_conftests():
    threading.setprofile(_profile)
    sys.setprofile(_profile)


def pytest_runtest_setup():
    sys.setprofile(_profile)  # a RecursionError in a test switches it off


def pytest_unconfigure():
    sys.setprofile(None)
    calls = {
        tuple(part for code in (caller, callee) for part in (os.path.realpath(code.co_filename), code.co_qualname))
        for caller, callee in list(_seen.values())
        if callee.co_flags & inspect.CO_OPTIMIZED and not callee.co_flags & _RESUMABLE
    }
    Path(os.environ["REAL_CALLS_FILE"]).write_text(json.dumps(sorted(calls)))


def record(project: Path, python: str, package: Path, pytest_args: list[str]) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        plugin, output = Path(scratch, "real_calls_plugin.py"), Path(scratch, "calls.json")
        plugin.write_bytes(Path(__file__).read_bytes())
        env = {**os.environ, "REAL_CALLS_FILE": str(output), "PYTHONPATH": f"{scratch}{os.pathsep}{package.parent}"}
        command = [python, "-m", "pytest", "-q", "-p", plugin.stem, "-p", "no:cacheprovider", *pytest_args]
        done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)
        print(done.stdout.strip().rpartition("\n")[2], file=sys.stderr)
        return json.loads(output.read_text())


def score(project: Path, package: Path, calls: list[list[str]], show_missing: bool) -> str:
    import faultlens  # late, since this file is also the plug-in in the project's environment

    modules = {
        str(file): ".".join(file.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        for file in package.rglob("*.py")
    }

    def name(file: str, qualified: str) -> str:
        return re.sub(r"\.<(locals|module|genexpr|\w+comp)>", "", f"{modules[file]}.{qualified}")

    real = {
        (name(a, caller), name(b, callee))
        for a, caller, b, callee in calls
        if a in modules and b in modules and not callee.endswith("comp>")
    }
    every, certain = set(), set()
    for edge in faultlens.call_graph(project).edges:
        pair = tuple(re.sub(r"<lambda\d+>", "<lambda>", end) for end in edge[:2])
        every.add(pair)
        if not edge.guessed:
            certain.add(pair)
    if show_missing:
        print(*(f"{caller} -> {callee}" for caller, callee in sorted(real - every)), sep="\n")
    callers, callees = {caller for caller, _ in real}, {callee for _, callee in real}

    def confirmed(edges: set[tuple[str, ...]]) -> str:
        """Of the edges whose two ends both ran, the share that was seen."""
        testable = {edge for edge in edges if edge[0] in callers and edge[1] in callees}
        return f"{100 * len(testable & real) / max(len(testable), 1):.0f}%/{len(testable)}"

    return (
        f"{package.name}: real={len(real)} held={100 * len(real & every) / len(real):.1f}% "
        f"without_guesses={100 * len(real & certain) / len(real):.1f}% "
        f"confirmed_unguessed={confirmed(certain)} confirmed_guessed={confirmed(every - certain)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("package", help="the package's folder, relative to the project")
    parser.add_argument("--python", required=True, help="runs the project's tests; 3.11 or newer")
    parser.add_argument("--calls", type=Path, help="keeps the recorded calls, so that the tests run only once")
    parser.add_argument("--missing", action="store_true", help="list the calls that the graph lacks")
    args, pytest_args = parser.parse_known_args()
    project = args.project.resolve()
    if args.calls and args.calls.exists():
        calls = json.loads(args.calls.read_text())
    else:
        calls = record(project, args.python, project / args.package, pytest_args)
        if args.calls:
            args.calls.write_text(json.dumps(calls))
    print(score(project, project / args.package, calls, args.missing))


if __name__ == "__main__":
    main()
