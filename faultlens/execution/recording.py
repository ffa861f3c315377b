"""Records a whole run, however often its tests hang or crash."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets
from faultlens.execution.reruns import examine_failures
from faultlens.execution.results import Results
from faultlens.execution.runs import HANG, Block, FileTable, Run, TestRecord, block_keys, make_block
from faultlens.execution.startup import last_lines, startup_failure
from faultlens.execution.supervisor import Supervisor

_MAX_UNCOLLECTABLE = 3
_HANGS_BEFORE_IMPATIENCE = 2


def record_run(supervisor: Supervisor) -> Run:
    started = time.monotonic()
    warnings = list(supervisor.warnings)
    parts = _run_until_collected(supervisor, warnings)
    main = parts[-1]
    collected = main.execution.fact("collected")
    if not collected.get("ids") and not any(part.tests for part in parts):
        parts = [Results(main.execution, [[startup_failure(main, supervisor)]], main.import_time)]
    parts += _resume(supervisor, main, warnings)
    tests = {name: test for part in parts for name, test in part.tests.items()}
    if not tests:
        raise FaultlensError(
            f"{supervisor.runner.name} collected tests but ran none.", "Leave out options such as --collect-only."
        )
    sequences = [[test.id for test in sequence] for part in parts for sequence in part.sequences]
    examined = examine_failures(supervisor, tests, sequences)
    import_time = [*(block for part in parts for block in part.import_time), *examined.import_time]
    warnings += examined.warnings
    return assemble_run(supervisor.table, main, (tests | examined.tests).values(), import_time, warnings, started)


def assemble_run(
    table: FileTable,
    main: Results,
    tests: Iterable[TestRecord],
    import_time: list[Block],
    warnings: list[str],
    started: float,
) -> Run:
    collected = main.execution.fact("collected")
    order = {name: position for position, name in enumerate(collected.get("ids", ()))}
    return Run(
        table=table,
        tests=tuple(sorted(tests, key=lambda test: (order.get(test.id, -1), test.id))),
        import_time=(make_block(sorted(set(block_keys(b"".join(import_time))))),),
        test_files=tuple(sorted(collected.get("test_files", ()))),
        python=main.execution.fact("hello").get("python", ""),
        tracer=collected.get("tracer") or "",
        seconds=round(time.monotonic() - started, 2),
        warnings=(*warnings, *_copy_warnings(main)),
    )


def _run_until_collected(supervisor: Supervisor, warnings: list[str]) -> list[Results]:
    """Start again without each file whose import hangs or crashes."""
    parts: list[Results] = []
    while True:
        parts.append(supervisor.run_all())
        deaths = [worker.running for worker in parts[-1].execution.workers if worker.running]
        fatal = {death["id"] for death in deaths if death["collecting"]} - set(supervisor.uncollectable)
        if not fatal or "conftest.py" in fatal:
            return parts
        supervisor.uncollectable += sorted(fatal)
        if len(parts) == _MAX_UNCOLLECTABLE:
            warnings.append(f"No test ran, since {len(parts)} test files in a row hung or crashed on import.")
            return parts


def _resume(supervisor: Supervisor, main: Results, warnings: list[str]) -> list[Results]:
    parts, latest = [], main
    done = dict(main.tests)
    ids = main.execution.fact("collected").get("ids", ())
    while remaining := [name for name in ids if name not in done]:
        stopped = latest.execution.fact("stopped")
        if stopped or not any(test.failure and not test.is_collector for test in latest.tests.values()):
            if done:
                reason = mask_secrets(stopped.get("reason") or last_lines(latest.output, 3))
                warnings.append(f"{len(remaining)} of {len(ids)} tests did not run. {reason}")
            break
        supervisor.progress(f"Resuming after a hang or crash: {len(remaining)} tests to go")
        timeout = _patience(supervisor.timeout, list(done.values()))
        latest = supervisor.run_again(remaining, timeout)
        parts.append(latest)
        if not set(latest.tests).intersection(remaining):
            warnings.append(f"{len(remaining)} tests did not run, since they were not found a second time.")
            break
        done |= latest.tests
    return parts


def _patience(timeout: float, tests: list[TestRecord]) -> float:
    """One endless loop can hang hundreds of tests. Once that is plain, wait only as long as any test has needed."""
    hangs = Counter(test.failure.signature[:2] for test in tests if test.failure and test.failure.signature[0] == HANG)
    if not hangs or max(hangs.values()) < _HANGS_BEFORE_IMPATIENCE:
        return timeout
    slowest = max((test.seconds for test in tests if test.outcome == "passed"), default=0.0)
    return min(timeout, round(max(5.0, 5 * slowest)))


def _copy_warnings(results: Results) -> list[str]:
    by_folder: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for worker in results.execution.workers:
        for copy in worker.copies:
            by_folder[copy["folder"]][copy["path"]] = copy["identical"]
    warnings = []
    for folder, files in sorted(by_folder.items()):
        different = sorted(path for path, identical in files.items() if not identical)
        effect = (
            f"It differs from the checkout in {', '.join(different[:5])}, so those files cannot be ranked."
            if different
            else "Its files are identical to the checkout's, which are ranked in their place."
        )
        warnings.append(
            f"The tests import an installed copy of the project from {folder}. {effect} "
            "To test the checkout itself, run `pip install -e .`."
        )
    return warnings
