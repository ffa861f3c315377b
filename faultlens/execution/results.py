"""What one execution of tests has left behind."""

import os
from dataclasses import dataclass

from faultlens.execution.project_paths import ProjectPaths
from faultlens.execution.runs import Block, TestRecord
from faultlens.execution.watching import Execution

_MAX_LOG_BYTES = 20_000


@dataclass(frozen=True)
class Results:
    execution: Execution
    sequences: list[list[TestRecord]]  # what each process ran, in order
    import_time: list[Block]

    @property
    def tests(self) -> dict[str, TestRecord]:
        return {test.id: test for sequence in self.sequences for test in sequence}

    @property
    def output(self) -> str:
        """The end of what the runner printed."""
        with (self.execution.folder / "log").open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _MAX_LOG_BYTES))
            return log.read().decode("utf-8", "replace")


def read_results(execution: Execution, paths: ProjectPaths) -> Results:
    sequences, import_time = [], []
    for worker in execution.workers:
        paths.copy_folders.update(copy["folder"] for copy in worker.copies if copy["identical"])
        records, other_lines = worker.records(paths, execution.status)
        sequences.append(records)
        import_time += other_lines
    return Results(execution, sequences, import_time)
