"""Has a model turn a bug report into a test, and believes it only if the test fails in the project's own code."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

from faultlens.base.errors import FaultlensError
from faultlens.execution.runs import Run, TestRecord
from faultlens.llm.client import Client, Question
from faultlens.llm.prompting import clipped, fill
from faultlens.localization.simulation.context import BugContext, describe_failure
from faultlens.project.snapshot import Snapshot
from faultlens.repair.coverage import lines_run
from faultlens.repair.model.patches import as_file, forbidden
from faultlens.repair.model.replies import WholeFile
from faultlens.repair.sandboxed_tests import SandboxedTests

_ATTEMPTS = 3
_OF_A_BROKEN_TEST = ("NameError", "ImportError", "ModuleNotFoundError", "SyntaxError", "UnboundLocalError")


@dataclass(frozen=True)
class Reproduction:
    """A model's test that fails on the reported bug."""

    path: str
    content: bytes
    ids: frozenset[str]  # of the tests in it
    run: Run  # of all tests, this one among them


def reproduce(
    client: Client,
    bug: BugContext,
    start: Snapshot,
    tests: SandboxedTests,
    baseline: Run | None,
    show: Callable[[str], None],
) -> Reproduction | None:
    """The test's place is never the model's choice."""
    path, news, objection = _place(bug, baseline), "", "it gave no usable answer"
    request = fill("repair/prompts/reproduce.txt", path=path)
    for attempt in range(_ATTEMPTS):
        show("Asking the model for a test that reproduces the report")
        question = Question(
            purpose="a test", shape=WholeFile, context=bug.within, subject=bug.subject, request=request, news=news
        )
        if (answer := client.ask(question, attempt)) is None:
            break
        text, own = as_file(answer.value.code), list[TestRecord]()
        if what := forbidden("", text):
            objection = f"it {what}"
        else:
            try:
                run = tests.record(start.with_edits({path: text.encode()}))
                own = [test for test in run.tests if test.id == path or (test.place and test.place[0] == path)]
                if not (objection := _objection(run, own, baseline, bug)):
                    client.trace.note("model", "reproduce", path=path, code=text)
                    return Reproduction(path, text.encode(), frozenset(test.id for test in own), run)
            except FaultlensError as error:
                objection = error.cause.removesuffix(".")
        client.trace.note("model", "reproduce", error=objection, path=path, code=text)
        room = client.room_for_news
        failures = [describe_failure(test, room // 4) for test in own if test.failure][:1]
        news = "\n".join([f"## Your last test was rejected: {objection}", clipped(text, room // 2), *failures])
    if not client.options.dry_run:
        client.warn(f"The model wrote no test that reproduces the report: {objection}.")
    return None


def _objection(run: Run, own: list[TestRecord], baseline: Run | None, bug: BugContext) -> str:
    failing = [(test, test.failure) for test in own if test.outcome == "failed" and test.failure]
    if not own:
        return "pytest, with the arguments that it was given, finds no test in it"
    if not failing:
        return "it does not fail on the code as it is"
    for test, failure in failing:
        frames = failure.raised[0].frames
        is_raised_in_source = frames and frames[-1].path in bug.code.source_paths
        if not is_raised_in_source and (failure.phase != "call" or failure.raised[0].error in _OF_A_BROKEN_TEST):
            return f"the test itself is broken ({failure.summary})"
        if not is_raised_in_source and lines_run(run, test.blocks).keys().isdisjoint(bug.code.source_paths):
            return "it runs none of the project's code"
    now = {test.id: test.outcome for test in run.tests}
    if baseline is None:
        return ""
    passed = (test.id for test in baseline.tests if test.outcome == "passed")
    return next((f"{name} no longer passes beside it" for name in passed if now.get(name) != "passed"), "")


def _place(bug: BugContext, baseline: Run | None) -> str:
    """Beside the tests of the first suspect's module, or else where most tests are, and named as those are."""
    root = bug.code.project.root
    files = list(map(PurePosixPath, baseline.test_files)) if baseline else []
    crowds = Counter(file.parent for file in files)
    stem = PurePosixPath(bug.suspects[0].path).stem
    plain = PurePosixPath("tests/test_.py" if (root / "tests").is_dir() else "test_.py")
    like = max(files, key=lambda file: (stem in file.stem.split("_"), crowds[file.parent]), default=plain)
    pattern = "reported_bug{}_test.py" if like.name.endswith("_test.py") else "test_reported_bug{}.py"
    paths = (like.with_name(pattern.format(f"_{number}" if number > 1 else "")) for number in count(1))
    return str(next(path for path in paths if not os.path.lexists(root / path)))
