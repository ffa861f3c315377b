#!/usr/bin/env python3
"""On the real bugs, with scripted models: can one that is right win, and what harm does a useless one do?"""

import argparse
import ast
import contextlib
import json
import os
import random
import statistics
from pathlib import Path

from locations import first_hit, top_k, units
from real_bugs import checkout

from faultlens import Backend, Model, Prompt, Reply
from faultlens.base.trace import Trace
from faultlens.execution.options import RunOptions, command_for
from faultlens.execution.recording import record_run
from faultlens.execution.runs import Watch
from faultlens.execution.session import Session
from faultlens.execution.values import values_at
from faultlens.inspection.inspector import Inspector
from faultlens.inspection.origins import origin_of
from faultlens.inspection.questions import RunQuestion
from faultlens.inspection.sessions import OneSession
from faultlens.llm.client import Client
from faultlens.llm.code import MaskedCode
from faultlens.llm.prompting import count_tokens, listed_lines
from faultlens.localization.investigation import Investigation
from faultlens.localization.pipeline import locate
from faultlens.localization.simulation.causes import diagnose_groups
from faultlens.project.root import find_project

CORPUS = json.loads(Path(__file__).with_name("real_bugs.json").read_text())


def reply(place: tuple[str, int], steps: list[dict], confidence: float, look_ups: tuple[dict, ...] = ()) -> Reply:
    verdict = {"diagnosis": "It is here.", "faulty_path": place[0], "faulty_line": place[1], "confidence": confidence}
    return Reply(text=json.dumps({"steps": steps, "look_ups": look_ups, **verdict}))


class Useless:
    """Valid replies about random lines of the prompt. A bold one is always sure."""

    name = "useless"

    def __init__(self, seed: str, *, steps: int, is_bold: bool) -> None:
        self._random, self._steps, self._is_bold = random.Random(seed), steps, is_bold

    def complete(self, prompt: Prompt) -> Reply:
        places = self._random.choices(list(listed_lines(prompt.context)), k=max(self._steps, 1))
        steps = [{"path": path, "line": line} for path, line in places[: self._steps]]
        return reply(places[-1], steps, 1 if self._is_bold else self._random.random())


class Right:
    """Names a faulty line, after asking for it if it was not shown, and gives one true value of the failing test."""

    name = "right"

    def __init__(self, faulty: list[tuple[str, int]], inspector: Inspector) -> None:
        self._faulty, self._inspector = faulty, inspector
        self.was_shown, self.tokens = False, []

    def complete(self, prompt: Prompt) -> Reply:
        self.tokens.append(count_tokens(prompt.system + prompt.context + prompt.request))
        in_context = listed_lines(prompt.context)
        self.was_shown |= any(place in in_context for place in self._faulty)
        shown = in_context | listed_lines(prompt.request)
        if not (place := next((one for one in self._faulty if one in shown), None)):
            path, line = self._faulty[0]
            return reply((path, line), [], 0.1, ({"kind": "lines", "text": f"{path}:{line}-{line + 5}"},))
        nearest = sorted(shown, key=lambda one: (one[0] != place[0], abs(one[1] - place[1])))
        return reply(place, self._true_steps(prompt.subject.partition("\n")[0], nearest[:25]), 0.9)

    def _true_steps(self, test: str, places: list[tuple[str, int]]) -> list[dict]:
        """Up to three lines that ran, and so many as it takes to find a literal that its line leaves alone."""
        steps: list[dict] = []
        for path, line in places:
            statement = self._inspector.code.statement(path, line)
            if statement is None or statement.function is None or statement.line != line:
                continue
            hits = self._inspector.ask(RunQuestion(test=test, at=f"{path}:{line}", limit=1)).hits
            if hits and hits[0].line == line:
                text = "".join(self._inspector.code.lines(path)[line - 1 : statement.end_line])
                kept = [(n, v) for n, v in hits[0].values.items() if n not in text and is_short_literal(v)][:1]
                steps.append({"path": path, "line": line, "values": [{"name": n, "value": v} for n, v in kept]})
                if kept:
                    break
        return steps[:2] + steps[2:][-1:]


def is_short_literal(text: str) -> bool:
    with contextlib.suppress(SyntaxError, ValueError):
        return len(text) < 100 and not isinstance(ast.literal_eval(text), list | dict | set)
    return False


def score(bug: dict) -> dict:
    project = CORPUS["projects"][bug["project"]]
    root, python = checkout(bug, project, "3.12")
    faulty = list(map(tuple, bug["faulty"]))
    command = command_for(find_project(root), root, RunOptions(project["pytest_args"], python, 15))
    with contextlib.chdir(root), Session(command) as session:
        run, origins, visits = record_run(session), {}, {}
        inspector = Inspector(MaskedCode(session.snapshot), None, OneSession(session), run.failing)

        def trace_origin(test):
            return origins.get(test.id) or origins.setdefault(test.id, origin_of(session, test))

        def observe(test, watches: list[Watch]):
            key = (test.id, tuple(watches))
            return visits[key] if key in visits else visits.setdefault(key, values_at(session, test, watches))

        def ranks(backend: Backend | None) -> dict:
            def ask(ranked: Investigation) -> list:
                client = Client(backend, Model(backend, reply_cache=False, concurrency=1), Trace())
                return diagnose_groups(ranked, client, inspector, None, run, session)

            evidence = {"trace_origin": trace_origin, "observe": observe, "ask_model": ask if backend else None}
            result = locate(session.snapshot, run=run, beyond_source=True, **evidence).result
            found = {"checks_out": any(one.checks_out for one in result.diagnoses)}
            for level, suspects in (("statement", result.lines), ("function", result.functions)):
                ranking = units(root, ((one.path, one.line) for one in suspects), level)
                found[level] = first_hit(ranking, units(root, faulty, level))
            return found

        right = Right(faulty, inspector)
        models = {
            "none": None,
            "right": right,
            "random": Useless(bug["id"], steps=4, is_bold=False),
            "random and sure": Useless(bug["id"], steps=0, is_bold=True),
            "random and sure, with two steps": Useless(bug["id"], steps=2, is_bold=True),
        }
        results = {name: ranks(backend) for name, backend in models.items()}
    return {"id": bug["id"], "shown": right.was_shown, "tokens": max(right.tokens, default=0), "models": results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a file of JSON lines, from which a stopped run goes on")
    parser.add_argument("only", nargs="*", help="projects, to share the work between processes (default: all)")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    args.results.touch()
    done = {json.loads(line)["id"] for line in args.results.read_text().splitlines()}
    for bug in CORPUS["bugs"]:
        if bug["id"] not in done and bug["project"] in (args.only or CORPUS["projects"]):
            row = json.dumps(score(bug))
            with args.results.open("a") as results:
                print(row, file=results)
    rows = list(map(json.loads, args.results.read_text().splitlines()))
    shown, tokens = statistics.mean(row["shown"] for row in rows), statistics.median(row["tokens"] for row in rows)
    print(f"n={len(rows)} faulty line in the first prompt={100 * shown:.1f} median tokens={tokens:.0f}")
    for name in rows[0]["models"]:
        own = [row["models"][name] for row in rows]
        levels = (f"{level} {top_k([one[level] for one in own])}" for level in ("statement", "function"))
        print(name, f"checks out={sum(one['checks_out'] for one in own)}", *levels, sep=" | ")


if __name__ == "__main__":
    main()
