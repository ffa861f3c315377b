#!/usr/bin/env python3
"""Compare faultlens with the plain runner on the test suites of real packages. See docs/benchmarks/real-suites.md.

A second run goes on where the first stopped. Suites that are named are always run again.
"""

import argparse
import ast
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import symtable
import sys
import time
import tomllib
import warnings
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path

from plain_runs import PlainRun, offline, run_pytest, run_unittest
from real_bugs import CACHE, base_python, release

MANIFEST = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
CACHES = {"__pycache__", ".pytest_cache", ".hypothesis"}


@dataclass(frozen=True)
class Suite:
    """A published release, and how its tests are run."""

    name: str
    version: str
    python: str
    kind: str
    requires: str = "pytest"
    arguments: str = ""
    runner: str | None = None

    @property
    def home(self) -> Path:
        entry = hashlib.sha256(repr(self).encode()).hexdigest()[:6]  # a changed entry is built anew
        return CACHE / "suites" / f"{self.name}-{entry}"

    @property
    def tree(self) -> Path:
        return self.home / "tree"

    @property
    def interpreter(self) -> Path:
        return self.home / "env" / "bin" / "python"

    @property
    def search_path(self) -> str:
        """PATH with the environment active, since some tests start the package's own command."""
        return f"{self.interpreter.parent}{os.pathsep}{os.environ['PATH']}"

    def run_plainly(self) -> PlainRun:
        arguments = shlex.split(self.arguments)
        if self.runner:
            return run_unittest(self.interpreter, self.tree, self.runner, arguments, PATH=self.search_path)
        return run_pytest(self.interpreter, self.tree, arguments, PATH=self.search_path)

    def testing_options(self) -> list:
        options = ["--python", self.interpreter]
        if self.runner:
            options += ["--runner", self.runner]
        return [*options, "--", *shlex.split(self.arguments)]

    def reset(self) -> None:
        shutil.rmtree(self.tree, ignore_errors=True)
        shutil.copytree(self.home / "pristine", self.tree, symlinks=True)


def digests(root: Path) -> dict[str, str]:
    files = (file for file in root.rglob("*") if file.is_file() and not CACHES.intersection(file.parts))
    return {file.relative_to(root).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def differing(before: dict, after: dict) -> list[str]:
    return sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))


def build(suite: Suite) -> tuple[PlainRun, list[str]]:
    """Install the release and run it plainly, once. Returns that run, and the files that the tests themselves write."""
    saved = suite.home / "plain.json"
    if not saved.exists():
        shutil.rmtree(suite.home, ignore_errors=True)
        shutil.copytree(release(suite.name, suite.version), suite.tree)
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "-p", base_python(suite.python), suite.home / "env"], check=True)
        install = ["pip", "install", "--compile-bytecode", "--exclude-newer", MANIFEST["requirements_as_of"]]
        subprocess.run([*uv, *install, "-p", suite.interpreter, *suite.requires.split(), "-e", suite.tree], check=True)
        before = digests(suite.tree)
        run = suite.run_plainly()
        if "passed" not in run.outcomes.values():
            raise RuntimeError(f"no test passes plainly:\n{run.output[-1500:]}")
        shutil.copytree(suite.tree, suite.home / "pristine", symlinks=True)
        saved.write_text(json.dumps([asdict(run), differing(before, digests(suite.tree))]))
    run, written = json.loads(saved.read_bytes())
    return PlainRun(**run), written


def faultlens(suite: Suite, *arguments: str | Path) -> subprocess.CompletedProcess:
    """Runs a command on a fresh tree, and keeps its output in a file named for the command."""
    suite.reset()
    done = offline([sys.executable, "-m", "faultlens", *arguments], suite.tree, PATH=suite.search_path)
    (suite.home / f"{arguments[0]}.log").write_text(done.stdout)
    return done


def changed_outcomes(plain: dict[str, str], other: dict[str, str]) -> list[str]:
    return [f"{test}: {plain.get(test)} plainly, now {other.get(test)}" for test in differing(plain, other)]


def unittest_name(test: str) -> str:
    """The module's last name, the class and the method, from unittest's id or from faultlens's."""
    return ".".join(re.split(r"(?:/__init__)?\.py::|::|[/.]", test)[-3:])


def unmasked(test: str, known: dict[str, str]) -> str:
    """A run file masks a password in a test's id. This gives the one plain id that fits, if there is one."""
    if "[masked]" not in test:
        return test
    pattern = re.compile(".+".join(map(re.escape, test.split("[masked]"))))
    fitting = list(filter(pattern.fullmatch, known))
    return fitting[0] if len(fitting) == 1 else test


def recording_differences(suite: Suite, plain: PlainRun) -> list[str]:
    file = suite.home / "recorded.run"
    file.unlink(missing_ok=True)
    done = faultlens(suite, "record", "-o", file, *suite.testing_options())
    found = []
    if done.returncode != verdict(plain):
        found.append(f"exit {plain.status} plainly, now {done.returncode}: {done.stdout[-300:]!r}")
    if file.exists():
        with zipfile.ZipFile(file) as archive:
            tests = json.loads(archive.read("run.json"))["tests"]
        expected, recorded = plain.outcomes, {unmasked(test["id"], plain.outcomes): test["outcome"] for test in tests}
        if suite.runner:
            expected, recorded = ({unittest_name(k): v for k, v in one.items()} for one in (expected, recorded))
        found += changed_outcomes(expected, recorded)
    else:
        found.append("no run was saved")
    return found


def verdict(plain: PlainRun) -> int:
    """The status that faultlens owes: 2 where the runner is not content, though no test failed."""
    if plain.status == 0:
        return 0
    return 1 if "failed" in plain.outcomes.values() else 2


def importable_names(file: Path) -> set[str]:
    table = symtable.symtable(file.read_text("utf-8", "replace"), file.name, "exec")
    return {symbol.get_name() for symbol in table.get_symbols() if symbol.is_assigned() or symbol.is_imported()}


def uses(file: Path, module: str, name: str) -> bool:
    """Whether a file may take `name` from a module whose last name is `module`. When in doubt, it does."""
    text = file.read_text("utf-8", "replace")
    if not re.search(rf"\b{name}\b", text):
        return False
    aliases = [module, *re.findall(rf"\b{module} as (\w+)", text)]
    if re.search(rf"""\b({"|".join(aliases)})(\.|:|, *["']){name}\b""", text):
        return True
    try:
        imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.ImportFrom)]
    except (SyntaxError, ValueError):
        return False
    return any(
        (node.module or file.parents[node.level - 1].name).rpartition(".")[2] == module
        and any(alias.name in (name, "*") for alias in node.names)
        for node in imports
    )


def lost_names(before: Path, after: Path, changed: list[str]) -> list[str]:
    """Names that a file no longer offers, and that another file still uses."""
    readers = [file for file in after.rglob("*") if file.suffix in (".py", ".pyi", ".toml", ".cfg", ".ini")]
    found = []
    for path in changed:
        module = Path(path).parent.name if Path(path).stem == "__init__" else Path(path).stem
        for name in sorted(importable_names(before / path) - importable_names(after / path)):
            users = [file for file in readers if file != after / path and uses(file, module, name)]
            found += [f"{path} lost {name}, which {file.relative_to(after)} uses" for file in users]
    return found


def safe_fix_differences(suite: Suite, plain: PlainRun) -> tuple[int, list[str]]:
    """How many files `check --fix` changed, and what that broke."""
    done = faultlens(suite, "check", "--select", "all", "--fix", "--exit-zero", "--format", "concise")
    if done.returncode:
        return 0, [f"exit {done.returncode}: {done.stdout[-300:]!r}"]
    changed = differing(digests(suite.home / "pristine"), digests(suite.tree))
    if not changed:
        return 0, []
    found = lost_names(suite.home / "pristine", suite.tree, changed)
    return len(changed), found + changed_outcomes(plain.outcomes, suite.run_plainly().outcomes)


def repair_differences(suite: Suite, plain: PlainRun, written: list[str]) -> tuple[list, list[str]]:
    """The tests that `fix --apply` sets aside, and what it does to the project. Failing tests are left out."""
    left_out, file = [f"--deselect={test}" for test in plain.errors], suite.home / "fix.json"
    done = faultlens(suite, "fix", "--apply", "-o", file, *suite.testing_options(), *left_out)
    changed = differing(digests(suite.home / "pristine"), digests(suite.tree))
    found = [f"changed {path}" for path in changed if path not in written]
    if done.returncode:
        return [], [*found, f"exit {done.returncode}: {done.stdout[-300:]!r}"]
    report, expected = json.loads(file.read_bytes()), list(plain.outcomes.values()).count("passed")
    if report["passed"] + len(report["set_aside"]) != expected:
        found.append(f"{expected} tests pass plainly, now {report['passed']}")
    if report["sandbox"] != "bubblewrap":
        found.append(f"the sandbox was {report['sandbox']}")
    return report["set_aside"], found


def compare(suite: Suite) -> dict:
    plain, written = build(suite)
    start = time.monotonic()
    fixed_files, broken = safe_fix_differences(suite, plain)
    set_aside, harmed = repair_differences(suite, plain, written)
    return describe(suite, plain) | {
        "differences": {"record": recording_differences(suite, plain), "check": broken, "fix": harmed},
        "fixed_files": fixed_files,
        "set_aside": len(set_aside),
        "seconds": round(time.monotonic() - start),
    }


def describe(suite: Suite, plain: PlainRun) -> dict:
    failed = list(plain.outcomes.values()).count("failed")
    return {"name": suite.name, "tests": len(plain.outcomes), "failed": failed, "status": plain.status}


def show(result: dict) -> None:
    is_alike = not any(result["differences"].values())
    counts = "{tests} tests, {failed} fail plainly, {fixed_files} files fixed, {set_aside} set aside, {seconds} s"
    print(f"{result['name']}: {counts.format(**result)}: {'alike' if is_alike else 'DIFFERENT'}", flush=True)
    for step, found in result["differences"].items():
        for difference in found[:3]:
            print(f"  {step} ({len(found)}): {difference}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="package names (default: all)")
    parser.add_argument("--results", type=Path, default=CACHE / "suites" / "results.json", help="default: %(default)s")
    parser.add_argument("--again", action="store_true", help="forget the results so far")
    parser.add_argument("--build", action="store_true", help="only install the packages and run them plainly")
    args = parser.parse_args()
    if unknown := set(args.only) - MANIFEST["suites"].keys():
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    warnings.simplefilter("ignore")  # about the packages' source, which is parsed here
    suites = [Suite(name, **MANIFEST["suites"][name]) for name in args.only or MANIFEST["suites"]]
    if args.build:
        for suite in suites:
            print(json.dumps(describe(suite, build(suite)[0])), flush=True)
        return 0

    results = json.loads(args.results.read_bytes()) if args.results.exists() and not args.again else {}
    for suite in suites:
        if args.only or suite.name not in results:
            results[suite.name] = compare(suite)
            args.results.write_text(json.dumps(results, indent=1))
        show(results[suite.name])
    chosen = [results[suite.name] for suite in suites]
    alike = {step: sum(not one["differences"][step] for one in chosen) for step in ("record", "check", "fix")}
    tests, files = (sum(one[key] for one in chosen) for key in ("tests", "fixed_files"))
    print(f"{len(chosen)} suites, {tests} tests, {files} files fixed; suites with no difference: {alike}")
    return 0 if min(alike.values()) == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
