"""Finds the tests whose outcome depends on the hash seed, which decides the order of a set of strings.

Tests run under one fixed seed, while a plain run takes a new one each time. Another seed needs another start of the
runner, so it is tried only for tests that ran a line which may show a set's order.
"""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from faultlens.engine.set_order import lines_that_show_set_order
from faultlens.execution.environment import DEFAULT_HASH_SEED
from faultlens.execution.requests import KeyRange, Selection
from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.execution.session import Session
from faultlens.project.snapshot import Snapshot

_OTHER_SEEDS = (1, 2)
_MAX_SECONDS = 0.5  # of tests, for each seed
_CLEARING_TESTS = 3  # a line that so many passing tests run is part of the project's daily work
_SIDES = re.compile(r" [=!]= ")


def try_other_seeds(session: Session, snapshot: Snapshot, run: Run) -> Run:
    """Of the failing tests or, where none fails, the passing ones. A test that fails under any seed is failing."""
    if "PYTHONHASHSEED" in os.environ or run.runner_failure is not None:
        return run
    asked = [test for test in run.failing or run.tests if _can_run_alone(test) and test.id not in run.execution.reused]
    suspects = _showing_set_order(
        asked, run, snapshot, session.reuse.changed if session.reuse and run.execution.reused else None
    )
    tests, warnings = dict(run.by_id), list(run.warnings)
    for seed in _OTHER_SEEDS:
        if not suspects:
            break
        session.progress(f"Running {len(suspects)} tests under another hash seed")
        ids = [test.id for test in suspects]
        other = session.run(Selection(ids), snapshot, observers=(), hash_seed=seed).by_id
        changed = [t.id for t in suspects if t.id in other and other[t.id].outcome not in (t.outcome, "skipped")]
        if not changed:
            continue
        # The test may only miss those that ran before it, see what they have left, or end by chance.
        control = session.run(Selection(ids), snapshot, observers=(), hash_seed=DEFAULT_HASH_SEED).by_id
        again = session.run(Selection(ids), snapshot, hash_seed=seed).by_id
        for name in changed:
            outcomes = [one[name].outcome if name in one else None for one in (control, again)]
            if outcomes == [tests[name].outcome, other[name].outcome]:
                fails, passes = (seed, DEFAULT_HASH_SEED) if other[name].failure else (DEFAULT_HASH_SEED, seed)
                warnings.append(
                    f"{name} depends on the hash seed, and so on the order of a set: "
                    f"it fails with PYTHONHASHSEED={fails} and passes with {passes}."
                )
                if again[name].failure:
                    tests[name] = replace(again[name], hash_seed=seed)
        suspects = [test for test in suspects if test.id not in changed]
    return replace(run, tests=tuple(tests.values()), warnings=tuple(warnings))


def _can_run_alone(test: TestRecord) -> bool:
    if test.failure is None:
        return test.outcome == "passed"
    return bool(test.alone) and not test.failure.killed


def _showing_set_order(
    tests: list[TestRecord], run: Run, snapshot: Snapshot, changed: Sequence[KeyRange] | None
) -> list[TestRecord]:
    """The quickest of those that ran such a line themselves, in their first order.

    Where all tests pass and only some lines have `changed` since an earlier run, that run has tried the others.
    """
    ran = set(block_keys(b"".join({block for test in tests for block in (*test.blocks, *test.alone)})))
    if run.failing and not any(map(_differs_in_order_only, tests)):
        ran -= _cleared(ran, run)
    if changed is not None and not run.failing:
        ran &= {key for first, last in changed for key in range(first, last + 1)}
    showing: set[int] = set()
    for path, lines in run.table.lines_by_file(ran).items():
        showing.update(run.table.offsets[path] + line for line in lines_that_show_set_order(snapshot, path, lines))
    if not showing:
        return []
    chosen, seconds = set(), 0.0
    for test in sorted(tests, key=lambda test: test.seconds):
        if seconds < _MAX_SECONDS and not showing.isdisjoint(block_keys(b"".join((*test.blocks, *test.alone)))):
            chosen.add(test.id)
            seconds += test.seconds
    return [test for test in tests if test.id in chosen]


def _differs_in_order_only(test: TestRecord) -> bool:
    """Whether the two sides of its failed comparison have the same words."""
    sides = _SIDES.split(test.raised[0].message.partition("\n")[0].removeprefix("assert ").rpartition("differ: ")[2])
    return len(sides) == 2 and sorted(re.findall(r"\w+", sides[0])) == sorted(re.findall(r"\w+", sides[1]))


def _cleared(keys: set[int], run: Run) -> set[int]:
    """Those of the lines that several passing tests run. A framework lists sets in nearly every test."""
    runs: Counter[int] = Counter()
    remaining = set(keys)
    for test in run.tests:
        if test.outcome == "passed":
            shared = remaining.intersection(block_keys(b"".join(test.blocks)))
            runs.update(shared)
            remaining -= {key for key in shared if runs[key] >= _CLEARING_TESTS}
    return keys - remaining
