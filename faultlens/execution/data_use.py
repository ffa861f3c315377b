"""Runs a few failing tests once more, if they may depend on data files, to see which keys of those files they use."""

from collections.abc import Iterator, Set
from dataclasses import replace
from itertools import accumulate
from typing import Any

from faultlens.base.secrets import SECRET_HINT, mask_secrets
from faultlens.engine.data_files import DataFile, read_data_file
from faultlens.execution.events import read_failure
from faultlens.execution.file_table import ProjectPaths
from faultlens.execution.requests import PlainObserver, Selection
from faultlens.execution.reruns import most_varied_first
from faultlens.execution.runs import HeldKey, Run, TestRecord
from faultlens.execution.session import Session
from faultlens.project.snapshot import Snapshot

_OBSERVER = PlainObserver("data_use", SECRET_HINT)
_MAX_TESTS, _MAX_SECONDS = 8, 5.0  # the seconds are for all of them together
_MAX_FILES, _MAX_CHARACTERS, _MAX_KEYS = 40, 2_000_000, 50


def data_files_of(run: Run, tests: list[TestRecord], snapshot: Snapshot) -> dict[str, DataFile]:
    """The files that these tests opened, and then those opened on import, as far as the limits allow."""
    paths = [frame.path for test in tests for failure in test.failures for frame in failure.templates]
    paths += [opened.path for test in tests for opened in reversed(test.opened)]
    paths += [opened.path for opened in run.opened_on_import]
    files: dict[str, DataFile] = {}
    room = _MAX_CHARACTERS
    for path in list(dict.fromkeys(paths))[:_MAX_FILES]:
        if room > 0 and (file := read_data_file(snapshot, path)):
            files[path] = file
            room -= len(file.text)
    return files


def observe_data_use(session: Session, snapshot: Snapshot, hash_seed: int | None, run: Run) -> Run:
    """The run with `held_keys` and `caught` for some of its failing tests."""
    worthy = [test for test in most_varied_first(run.failing) if _is_worth_a_run(test, run)][:_MAX_TESTS]
    spent = accumulate(test.seconds for test in worthy)
    chosen = [test for test, seconds in zip(worthy, spent, strict=True) if seconds < _MAX_SECONDS]
    if not chosen or not (files := data_files_of(run, chosen, snapshot)):
        return run
    session.progress("Looking at how the failing tests use data files")
    keys = {key for file in files.values() for key in file.keys}
    selection = Selection([test.id for test in chosen], timeout=10 + 5 * max(test.seconds for test in chosen))
    tests = dict(run.by_id)
    for again in session.run(selection, snapshot, [_OBSERVER], hash_seed=hash_seed).failing:
        test, seen = tests.get(again.id), again.observed.get(_OBSERVER.name)
        if seen and test and test.failure and again.failure and again.failure.signature == test.failure.signature:
            caught = seen["caught"] and read_failure(seen["caught"], ProjectPaths(session.root, run.table))
            has_error = caught or not test.failure.is_wrong_value
            held = sorted(_held_keys(seen, keys, has_error=bool(has_error)), key=lambda one: not one.at_error)
            tests[test.id] = replace(test, held_keys=tuple(held[:_MAX_KEYS]), caught=caught)
    return replace(run, tests=tuple(tests.values()))


def _is_worth_a_run(test: TestRecord, run: Run) -> bool:
    is_repeatable = bool(test.alone) and not (test.failure and test.failure.killed) and test.seconds < _MAX_SECONDS
    return is_repeatable and bool(test.opened or run.opened_on_import)


def _held_keys(seen: dict[str, Any], keys: Set[str], *, has_error: bool) -> Iterator[HeldKey]:
    """Only keys are kept, since any other text may be private. Those that most functions held come first."""
    at_error = seen["at_error"] if has_error else {}
    holders = {key: holding for key, holding in seen["holders"].items() if key in keys}
    for key in sorted(keys & {*holders, *at_error}, key=lambda key: (-len(holders.get(key, ())), key)):
        function, variable = at_error.get(key) or next(iter(holders[key].items()))
        if mask_secrets(key) == key:
            yield HeldKey(key, variable, function, len(holders.get(key, ())), key in at_error)
