#!/usr/bin/env python3
"""How often an origin holds the fault, on what origins_faults.py has prepared. See docs/benchmarks/origins.md."""

import argparse
import dataclasses
import json
import statistics
from pathlib import Path

import psutil
from locations import units
from origins_faults import APPLICATIONS, FAULTS, session_in
from real_bugs import checkout
from saved_bugs import CORPUS, VERSION

from faultlens.execution.requests import Selection
from faultlens.inspection.origin_steps import FlowNode
from faultlens.inspection.origins import TracedOrigin, origin_of
from faultlens.reports.localization.origin import origin_lines


def cpu_seconds() -> float:
    """Of this process and those below it, with the forks that they have waited for."""
    own = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (own, *own.children(recursive=True)))


def trace(name: str, fault: dict) -> dict:
    """Only the file of the failing test is collected, and only that test runs."""
    if "edit" in fault:
        project = APPLICATIONS[fault["project"]]
        root, python = checkout({"project": fault["project"], "edits": []}, project, VERSION)
        path, number, line = fault["edit"]
        lines = (root / path).read_text("utf-8").split("\n")
        (root / path).write_text("\n".join([*lines[: number - 1], line, *lines[number:]]), "utf-8")
    else:
        bug = next(bug for bug in CORPUS["bugs"] if bug["id"] == name)
        root, python = checkout(bug, CORPUS["projects"][bug["project"]], VERSION)
    arguments = ["-o", "addopts=", "-o", "filterwarnings=", fault["test"].partition("::")[0]]
    with session_in(root, python, arguments, is_sandboxed="edit" in fault) as session:
        test = session.run(Selection([fault["test"]])).by_id[fault["test"]]
        before = cpu_seconds()
        origin = origin_of(session, test)
        seconds = cpu_seconds() - before
    statements = {tuple(place[:2]) for place in fault["chances"]} | {
        node.place for node in getattr(origin, "nodes", ())
    }
    faulty = set(units(root, map(tuple, fault["faulty"]), "statement"))
    found = [place for place in statements if place[0] in {path for path, _ in faulty}]
    at_fault = [place for place in found if faulty.intersection(units(root, [place], "statement"))]
    return {"origin": dataclasses.asdict(origin), "seconds": seconds, "at_fault": at_fault}


def load(file: Path, *, again: bool) -> tuple[dict, TracedOrigin]:
    """Each trace is kept, so that the choice of steps can be tried without running anything."""
    fault, kept = json.loads(file.read_text()), file.with_suffix(".trace")
    if again or not kept.exists():
        kept.write_text(json.dumps(trace(file.stem, fault)))
    fault |= json.loads(kept.read_text())
    fault["at_fault"] = set(map(tuple, fault["at_fault"]))
    fault["chances"] = {(path, line): chance for path, line, chance in fault["chances"]}
    nodes = tuple(FlowNode(**node) for node in fault["origin"].get("nodes", ()))
    return fault, TracedOrigin(**fault["origin"] | {"nodes": nodes, "steps": (), "chain": ()})


def score(fault: dict, traced: TracedOrigin) -> dict:
    def holds(origin: TracedOrigin) -> bool:
        return any((step.path, step.line) in fault["at_fault"] for step in origin.steps)

    guided, alone = (traced.guided_by(chances) if traced.nodes else traced for chances in (fault["chances"], {}))
    ranked = sorted(fault["chances"], key=fault["chances"].get, reverse=True)
    return {
        "origin": guided,
        "in the steps": holds(guided),
        "without the ranking": holds(alone),
        "in the ranking's first ten": bool(fault["at_fault"].intersection(ranked[:10])),
        "deleted statement": fault.get("edit", [""])[-1].strip() == "pass",
        "deleted, and in the steps": fault.get("edit", [""])[-1].strip() == "pass" and holds(guided),
        "reached": any(node.place in fault["at_fault"] for node in traced.nodes),
        "conclusive": guided.is_conclusive,
        "conclusive and right": any((step.path, step.line) in fault["at_fault"] for step in guided.chain),
        "cut short or empty": guided.limit is not None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", help="as given to origins_faults.py")
    parser.add_argument("only", nargs="*", help="the starts of the names of faults (default: all)")
    parser.add_argument("--again", action="store_true", help="trace again, after a change to the probe")
    parser.add_argument("--show", action="store_true", help="print each origin")
    args = parser.parse_intermixed_args()
    results, seconds = {}, []
    for file in sorted((FAULTS / args.set).glob("*.json")):
        if file.stem.startswith(tuple(args.only) or ""):
            fault, traced = load(file, again=args.again)
            result = results[file.stem] = score(fault, traced)
            origin = result.pop("origin")
            seconds.append(fault["seconds"])
            if args.show:
                print(file.stem, fault["faulty"], fault.get("edit", "")[2:], [key for key in result if result[key]])
                print(*origin_lines(origin), sep="\n", end="\n\n", flush=True)
    projects = sorted({name.partition("-")[0] for name in results}) if args.set != "real" else []
    for project in [*projects, ""]:
        own = [result for name, result in results.items() if name.startswith(project)]
        print(project or "all", f"n={len(own)}", {key: sum(result[key] for result in own) for key in own[0]})
    print(f"CPU seconds to trace: median {statistics.median(seconds):.2f}, most {max(seconds):.2f}")


if __name__ == "__main__":
    main()
