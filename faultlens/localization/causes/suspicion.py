"""A quick guess from coverage at which lines matter to a failing test. It only orders the experiments."""

import math

import numpy as np

from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.localization.failing_tests.recorded_code import failing_blocks, keys_of


class LineSuspicion:
    """Scores the lines that one failing test ran: by the Ochiai formula, and higher on its traceback."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._passing = np.zeros(run.table.last_key + 1, np.intp)
        self._failing = np.zeros_like(self._passing)
        for test in run.tests:
            if test.outcome == "passed":
                self._passing[keys_of(test.blocks)] += 1
            elif test.outcome == "failed":
                self._failing[keys_of(failing_blocks(test, run.by_id))] += 1
        self.import_lines = run.table.lines_by_file(set(block_keys(b"".join(run.import_time))))

    def of(self, test: TestRecord) -> dict[str, dict[int, float]]:
        """By path and line, each above 0."""
        scores: dict[str, dict[int, float]] = {}
        for key in filter(None, np.unique(keys_of(failing_blocks(test, self._run.by_id))).tolist()):
            path, line = self._run.table.place(key)
            failing, passing = int(self._failing[key]), int(self._passing[key])
            scores.setdefault(path, {})[line] = failing / math.sqrt(len(self._run.failing) * (failing + passing))
        for frame in (frame for raised in test.raised for frame in raised.frames):
            in_file = scores.setdefault(frame.path, {})
            in_file[frame.line] = in_file.get(frame.line, 0.0) + 0.5
        return scores
