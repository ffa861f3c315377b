"""Joins the runs of several CI shards into one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from faultlens.base.errors import FaultlensError
from faultlens.execution.runs import Block, FileTable, RecordedFile, Run, TestRecord, each_once

# Where shards share a test (a matrix of Pythons), a failure in any of them counts.
_PRECEDENCE = {"skipped": 0, "passed": 1, "flaky": 2, "failed": 3}


def merge_runs(runs: Sequence[Run]) -> Run:
    if len(runs) == 1:
        return runs[0]
    table = _common_table(runs)
    runs = [run if run.table == table else _renumbered(run, table) for run in runs]
    tests: dict[str, TestRecord] = {}
    for test in (test for run in runs for test in run.tests):
        known = tests.setdefault(test.id, test)
        if _PRECEDENCE[test.outcome] > _PRECEDENCE[known.outcome]:
            tests[test.id] = test
        elif test.outcome == known.outcome:  # on another Python it may run other lines
            tests[test.id] = replace(known, blocks=tuple(dict.fromkeys((*known.blocks, *test.blocks))))
    failures = [run.runner_failure for run in runs if run.runner_failure]
    return Run(
        table=table,
        tests=tuple(tests.values()),
        import_time=tuple(dict.fromkeys(block for run in runs for block in run.import_time)),
        test_files=tuple(sorted({path for run in runs for path in run.test_files})),
        test_patterns=runs[0].test_patterns,
        opened_on_import=each_once(opened for run in runs for opened in run.opened_on_import),
        runner_failure=max(failures, key=lambda failure: failure.broke_off, default=None),
        python=", ".join(sorted({run.python for run in runs})),
        tracer=", ".join(sorted({run.tracer for run in runs})),
        seconds=sum(run.seconds for run in runs),
        warnings=tuple(dict.fromkeys(warning for run in runs for warning in run.warnings)),
    )


def _common_table(runs: Sequence[Run]) -> FileTable:
    files: dict[str, RecordedFile] = {}
    for file in (file for run in runs for file in run.table.files):
        if files.setdefault(file.path, file) != file:
            raise FaultlensError(
                f"The run files were recorded on different versions of {file.path}.",
                "Merge only the shards of one commit.",
            )
    return FileTable(tuple(files[path] for path in sorted(files)))


def _renumbered(run: Run, table: FileTable) -> Run:
    new_keys = np.zeros(run.table.last_key + 1, np.uint32)
    for file in run.table.files:
        start = run.table.offsets[file.path] + 1
        new_keys[start : start + file.line_count] = np.arange(file.line_count) + table.offsets[file.path] + 1
    converted: dict[Block, Block] = {}

    def convert(blocks: tuple[Block, ...]) -> tuple[Block, ...]:
        for block in blocks:
            if block not in converted:
                converted[block] = new_keys[np.frombuffer(block, np.uint32)].tobytes()
        return tuple(converted[block] for block in blocks)

    tests = tuple(
        replace(test, blocks=convert(test.blocks), passed_parts=convert(test.passed_parts), alone=convert(test.alone))
        for test in run.tests
    )
    return replace(run, table=table, tests=tests, import_time=convert(run.import_time))
