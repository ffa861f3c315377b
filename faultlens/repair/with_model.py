"""What a model adds to `fix`: a reproducing test, findings of its own, and patches."""

from dataclasses import replace

from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace
from faultlens.execution.confinement import Confinement
from faultlens.execution.runs import Run
from faultlens.execution.watching import Progress
from faultlens.llm.code import MaskedCode
from faultlens.llm.connection import Connection
from faultlens.llm.findings import opinion
from faultlens.localization.pipeline import locate
from faultlens.localization.simulation.context import BugContext
from faultlens.localization.simulation.diagnosis import diagnose
from faultlens.project.discovery import discover
from faultlens.project.snapshot import Snapshot
from faultlens.repair.for_findings import FindingsGoal
from faultlens.repair.loop import RepairState
from faultlens.repair.model.logic_bugs import REPORTED_BUG, find_logic_bugs
from faultlens.repair.model.retrieval.retriever import Retriever
from faultlens.repair.proposals import Proposer
from faultlens.repair.proposers.model import ModelPatches
from faultlens.repair.proposers.rewrites import identity
from faultlens.repair.reproduction import Reproduction, reproduce
from faultlens.repair.scope import RANKED_STATEMENTS, ListedFinding, RepairScope
from faultlens.repair.versions import first_version
from faultlens.results.findings import LOGIC_BUG, Finding
from faultlens.results.repairs import FixResult


class ModelAssistant:
    def __init__(
        self, connection: Connection, scope: RepairScope, report: str | None, trace: Trace, show: Progress
    ) -> None:
        self._client = connection.client(trace)
        self._scope = scope
        project = scope.project
        unlisted = first_version(project.root, sorted({*scope.editable} - {*discover(project).files})).originals
        self._code = MaskedCode(project, unlisted)
        self._patches = ModelPatches(
            client=self._client,
            retriever=Retriever(connection.options),
            project=project,
            unlisted=unlisted,
            report=report,
            show=show,
        )
        self._reproduction: Reproduction | None = None
        self._of_the_panel: dict[Finding, str] = {}  # with their ids

    def reproduce(self, confinement: Confinement, baseline: Run | None) -> Run | None:
        """The run with a new test that fails, if the model can write one."""
        if self._may_run_in(confinement) and (bug := self._about_the_report()):
            self._reproduction = reproduce(self._client, bug, confinement, baseline, self._patches.show)
        return self._reproduction.run if self._reproduction else None

    def proposer(self, confinement: Confinement | None) -> Proposer | None:
        self._patches.confinement = confinement
        return self._patches if confinement is None or self._may_run_in(confinement) else None

    def with_opinions(self, goal: FindingsGoal, state: RepairState) -> FindingsGoal:
        """Where no test runs: a bug report is the only target, and one file is also read for logic bugs."""
        self._patches.show("Asking the model")
        if self._patches.report is not None:
            return self._for_the_report(state) or goal
        if not self._scope.is_one_file:
            return goal
        known = goal.remaining(state)
        bugs = [
            one for path in state.version.originals for one in find_logic_bugs(self._client, self._code, path, known)
        ]
        return replace(goal, opinions=bugs)

    def with_the_panels(self, goal: FindingsGoal, listed: list[ListedFinding]) -> FindingsGoal:
        for one in listed:
            lines = self._code.lines(one.path) if one.path in self._scope.editable else []
            if [one.source_line] == lines[one.line - 1 : one.line] and one.review_id:
                self._of_the_panel[opinion(self._code, LOGIC_BUG, one.path, one.line, one.message)] = one.review_id
            else:
                self._client.warn(f"{one.path}:{one.line} is left out: it has changed, or fix may not edit its file.")
        return replace(goal, opinions=list(self._of_the_panel))

    def tell_the_panel(self, result: FixResult, state: RepairState) -> FixResult:
        """A finding counts as real once its patch has passed the tests and the user has applied it."""
        mended = [name for one, name in self._of_the_panel.items() if identity(one) in state.version.settled]
        if mended and result.applied and result.passed:
            from faultlens.api.review import review_outcome

            try:
                said = review_outcome(result.root, accept=mended)
            except FaultlensError as error:
                said = (f"The panel has not learnt of this fix. {error.cause}",)
            return replace(result, warnings=(*result.warnings, *said))
        return result

    def added_to(self, result: FixResult) -> FixResult:
        if test := self._reproduction:
            own = {one.id for one in test.run.failing}
            if result.changes and own.isdisjoint([*result.failing, *result.flaky]):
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
        )

    def _may_run_in(self, confinement: Confinement) -> bool:
        if confinement.sandbox.kind == "guard" and self._client.options.needs_sandbox:
            self._client.warn("The model's code is not run, since there is no sandbox here. --no-sandbox allows it.")
            return False
        return True

    def _about_the_report(self) -> BugContext | None:
        assert self._patches.report is not None
        ranking = locate(Snapshot(self._scope.project), report=self._patches.report, top=RANKED_STATEMENTS).result
        self._client.warnings += ranking.warnings
        suspects = self._patches.report_suspects = [one for one in ranking.lines if one.path in self._scope.editable]
        return BugContext(code=self._code, report=self._patches.report, suspects=suspects) if suspects else None

    def _for_the_report(self, state: RepairState) -> FindingsGoal | None:
        if (bug := self._about_the_report()) is None:
            return None
        best = bug.suspects[0]
        path, line, message = best.path, best.line, "The bug report points here"
        options = self._client.options
        if options.debug_mode != "off" and (diagnosis := diagnose(self._client, bug, None)):
            self._patches.diagnoses.append(diagnosis)
            if diagnosis.path in state.version.originals:
                path, line, message = diagnosis.path, diagnosis.line, f"The model says: {diagnosis.text}"
        elif options.debug_mode != "off" and not options.dry_run:
            self._client.warn("With no diagnosis and no test, the findings are the target and the report is not.")
            return None
        if not self._client.is_available or not self._code.lines(path):
            return None
        return FindingsGoal(lambda _findings: [], [opinion(self._code, REPORTED_BUG, path, line, message)])
