"""Decides whether a generated module counts as verified, and says why not."""

import ast
from collections.abc import Iterable

from faultlens.api.generate_setup import Tests
from faultlens.base.credentials import masked_source
from faultlens.execution.confinement import Confinement
from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.repair.loop import Work
from faultlens.repair.proposers.coder import Coder
from faultlens.results.repairs import Generation


def conclude(work: Work, coder: Coder, tests: Tests, tests_path: str, confinement: Confinement) -> Generation:
    run = work.run
    assert run is not None
    warnings = [*work.warnings, *coder.retriever.warnings, *coder.client.warnings, *run.warnings]
    passed = sum(test.outcome == "passed" for test in run.tests)
    skipped = [test for test in run.tests if test.outcome == "skipped"]
    dodged = [test for test in skipped if _lines_run(run, [test], coder.path)]
    failing = [test.id for test in run.tests if test.outcome in ("failed", "flaky") or test in dodged]
    is_verified = passed > 0 and not failing
    if is_verified and tests.is_plain and not _an_assert_ran(run, tests_path, confinement.inventory.added[tests_path]):
        is_verified = False
        warnings.append(f"No assert statement of {tests.source.path} ran. Call the function that holds them.")
    if skipped:
        warnings.append(f"A skipped test verifies nothing: {len(skipped):,} of {len(run.tests):,} were skipped.")
    if not is_verified and coder.objection:
        warnings.append(f"The last draft was rejected: {coder.objection}.")
    if any(masked_source(text) != text for text in (coder.task, coder.tests)):
        warnings.append("The task or the tests hold what looks like a secret. The model did not see it.")
    is_kept = bool(passed and work.changes)
    best = work.version.source(coder.path) if is_kept else coder.latest and coder.latest.patched()
    judged = work.changes[-1] if is_kept else coder.latest
    shown = tests_path if (confinement.project.root / tests_path).exists() else tests.source.path
    return Generation(
        status="verified" if is_verified else "unverified",
        path=coder.path,
        code=best.text if best and is_verified else None,
        draft=best.text if best and not is_verified else None,
        written=False,
        attempts=coder.attempts,
        candidates=work.attempts,
        passed=passed,
        failing=tuple(name.replace(tests_path, shown, 1) for name in failing),
        uncertainty=judged.uncertainty if judged else None,
        uncertain=judged.uncertain if judged else False,
        sandbox=confinement.sandbox.kind,
        usage=coder.client.line.usage(),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _an_assert_ran(run: Run, path: str, content: bytes) -> bool:
    ran = _lines_run(run, run.tests, path)
    asserts = (node for node in ast.walk(ast.parse(content)) if isinstance(node, ast.Assert))
    return any(node.lineno in ran for node in asserts)


def _lines_run(run: Run, tests: Iterable[TestRecord], path: str) -> set[int]:
    keys = {key for test in tests for block in test.blocks for key in block_keys(block) if key}
    return {line for file, line in map(run.table.place, keys) if file == path}
