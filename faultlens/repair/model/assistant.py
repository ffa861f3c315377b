"""What a model adds to `fix`: a reproducing test, findings of its own, and patches."""

from collections.abc import Container, Hashable
from dataclasses import replace
from functools import partial

from faultlens.base.trace import Trace
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import Progress
from faultlens.execution.runs import Run
from faultlens.inspection.inspector import Inspector
from faultlens.llm.connection import Connection
from faultlens.llm.findings import opinion
from faultlens.localization.pipeline import locate
from faultlens.localization.simulation.context import BugContext
from faultlens.localization.simulation.diagnosis import Debugging
from faultlens.project.root import StrPath
from faultlens.project.snapshot import Snapshot
from faultlens.repair.for_findings import FindingsGoal, ListedFinding
from faultlens.repair.model.examples import Retriever
from faultlens.repair.model.logic_bugs import REPORTED_BUG, find_logic_bugs
from faultlens.repair.model.proposer import ModelPatches, code_for_the_model
from faultlens.repair.model.reproduction import Reproduction, reproduce
from faultlens.repair.proposals import RANKED_STATEMENTS, Proposer, identity
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.scope import RepairScope
from faultlens.results.findings import LOGIC_BUG, Finding
from faultlens.results.repairs import FixResult


class ModelAssistant:
    """A model's part in one run of `fix`."""

    def __init__(
        self,
        connection: Connection,
        scope: RepairScope,
        report: str | None,
        python: StrPath | None,
        trace: Trace,
        show: Progress,
    ) -> None:
        self._client = connection.client(trace)
        self._scope, self._report, self._show = scope, report, show
        self._code = code_for_the_model(scope, scope.start)
        self._python = partial(find_interpreter, scope.start.root, python)
        self._patches = ModelPatches(self._client, Retriever(connection.options), report, show, self._python)
        self._reproduction: Reproduction | None = None
        self._review_ids: dict[Hashable, str] = {}  # by the findings' identities

    def reproduce(self, tests: SandboxedTests, baseline: Run | None) -> tuple[Snapshot, Run] | None:
        """The project with a new test that fails, and its run, if the model can write one."""
        if self._may_run(tests) and (bug := self._about_the_report()):
            self._reproduction = reproduce(self._client, bug, self._scope.start, tests, baseline, self._show)
        test = self._reproduction
        return (self._scope.start.with_edits({test.path: test.content}), test.run) if test else None

    def proposer(self, tests: SandboxedTests | None) -> Proposer | None:
        self._patches.tests = tests
        return self._patches.propose if tests is None or self._may_run(tests) else None

    def with_opinions(self, goal: FindingsGoal) -> FindingsGoal:
        """Where no test runs: a bug report is the only target, and one file is also read for logic bugs."""
        self._show("Asking the model")
        if self._report is not None:
            reported = self._reported_bug()
            return FindingsGoal(self._scope, lambda _findings: [], [reported]) if reported else goal
        if self._scope.is_one_file:
            known, paths = goal.remaining(self._scope.start), self._scope.originals
            goal.opinions = [one for path in paths for one in find_logic_bugs(self._client, self._code, path, known)]
        return goal

    def opinions_of_a_review(self, listed: list[ListedFinding]) -> list[Finding]:
        found = []
        for one in listed:
            lines = self._code.lines(one.path) if one.path in self._scope.originals else []
            if [one.source_line] == lines[one.line - 1 : one.line] and one.review_id:
                found.append(opinion(self._code, LOGIC_BUG, one.path, one.line, one.message))
                self._review_ids[identity(found[-1])] = one.review_id
            else:
                self._client.warn(f"{one.path}:{one.line} is left out: it has changed, or fix may not edit its file.")
        return found

    def added_to(self, result: FixResult, settled: Container[Hashable]) -> FixResult:
        if test := self._reproduction:
            if result.changes and test.ids.isdisjoint([*result.failing, *result.flaky]):
                files = {**result._files, test.path: (None, test.content)}
                result = replace(result, reproducing_test=test.path, _files=files)
            else:
                self._client.warn(
                    f"The model wrote {test.path}, which fails on your code. No patch makes it pass, so it is left "
                    "out; --trace keeps it."
                )
        warnings = [*result.warnings, *self._patches.retriever.warnings, *self._client.warnings]
        return replace(
            result,
            diagnoses=tuple(self._patches.diagnoses),
            usage=self._client.usage(),
            warnings=tuple(dict.fromkeys(warnings)),
            _mended_opinions=tuple(name for key, name in self._review_ids.items() if key in settled),
        )

    def _may_run(self, tests: SandboxedTests) -> bool:
        if tests.lack_of_a_sandbox and self._client.options.needs_sandbox:
            self._client.warn("The model's code is not run, since there is no sandbox here. --no-sandbox allows it.")
            return False
        return True

    def _about_the_report(self) -> BugContext | None:
        ranking = locate(self._scope.start, report=self._report, top=RANKED_STATEMENTS).result
        self._client.warnings += ranking.warnings
        suspects = self._patches.report_suspects = [one for one in ranking.lines if one.path in self._scope.originals]
        return BugContext(code=self._code, report=self._report, suspects=suspects) if suspects else None

    def _reported_bug(self) -> Finding | None:
        if (bug := self._about_the_report()) is None:
            return None
        path, line, message = bug.suspects[0].path, bug.suspects[0].line, "The bug report points here"
        options = self._client.options
        debugging = Debugging(self._client, bug, Inspector(self._code, self._python), None)
        if options.debug_mode != "off" and (diagnosis := debugging.diagnose()):
            self._patches.report_debugging = debugging
            self._patches.diagnoses.append(diagnosis)
            if diagnosis.path in self._scope.originals:
                path, line, message = diagnosis.path, diagnosis.line, f"The model says: {diagnosis.text}"
        elif options.debug_mode != "off" and not options.dry_run:
            self._client.warn("With no diagnosis and no test, the findings are the target and the report is not.")
            return None
        if not self._client.is_available or not self._code.lines(path):
            return None
        return opinion(self._code, REPORTED_BUG, path, line, message)
