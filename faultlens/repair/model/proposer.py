"""A model's patches, for failing tests and for findings that no rewrite removes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from faultlens.execution.interpreter import Interpreter
from faultlens.inspection.inspector import Inspector
from faultlens.inspection.sessions import OneSession
from faultlens.llm.client import Client, Question
from faultlens.llm.code import MaskedCode
from faultlens.llm.prompting import fill
from faultlens.localization.simulation.checking import StepChecker
from faultlens.localization.simulation.context import BugContext
from faultlens.localization.simulation.diagnosis import Debugging
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource
from faultlens.repair.model.attempts import attempts
from faultlens.repair.model.examples import Retriever, as_news
from faultlens.repair.model.logic_bugs import REPORTED_BUG
from faultlens.repair.model.patches import read_patch
from faultlens.repair.model.replies import Patch
from faultlens.repair.proposals import Proposal, Symptoms, edited_lines, identity
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.scope import RepairScope
from faultlens.results.diagnoses import Diagnosis
from faultlens.results.findings import LOGIC_BUG, Finding
from faultlens.results.suspects import Suspect

_ATTEMPTS = 3  # in one round
_MAX_FINDINGS = 8  # in one prompt
_UNSEEN_BY_THE_MODEL = ("hardcoded-secret",)  # its line is masked


def code_for_the_model(scope: RepairScope, snapshot: Snapshot, *, with_notes: bool = False) -> MaskedCode:
    """With the targets that discovery passes over, such as a script with no suffix."""
    paths = {*snapshot.files(), *snapshot.discovery.foreign, *scope.originals, *filter(snapshot.exists, snapshot.edits)}
    return MaskedCode(snapshot, paths, with_notes=with_notes)


@dataclass
class ModelPatches:
    """The proposer that asks a model."""

    client: Client
    retriever: Retriever
    report: str | None
    show: Callable[[str], None]
    python: Callable[[], Interpreter]
    tests: SandboxedTests | None = None
    report_suspects: Sequence[Suspect] = ()  # where no test runs
    report_debugging: Debugging | None = None
    diagnoses: list[Diagnosis] = field(default_factory=list)

    def propose(self, symptoms: Symptoms) -> Iterator[Proposal]:
        if not self.client.is_available:
            return
        self.show("Asking the model")
        code = code_for_the_model(symptoms.scope, symptoms.snapshot, with_notes=self.client.options.reply_cache)
        if symptoms.failures:
            yield from self._for_tests(code, symptoms)
        elif findings := [one for one in symptoms.findings if one.rule not in _UNSEEN_BY_THE_MODEL]:
            yield from self._for_findings(code, symptoms, findings[:_MAX_FINDINGS])

    def _for_tests(self, code: MaskedCode, symptoms: Symptoms) -> Iterator[Proposal]:
        assert self.tests is not None and symptoms.run is not None
        checker = StepChecker(
            code, symptoms.run, symptoms.failures[0], partial(self.tests.values_at, symptoms.snapshot)
        )
        real_calls = checker.calls_to(symptoms.suspects[0].path, symptoms.suspects[0].line) if symptoms.suspects else ()
        bug = BugContext(
            code=code, failures=symptoms.failures, report=self.report, suspects=symptoms.suspects, real_calls=real_calls
        )
        debugging = None
        if self.client.options.debug_mode != "off":
            inspector = Inspector(code, self.python, OneSession(self.tests.copy), symptoms.failures)
            debugging = Debugging(self.client, bug, inspector, checker)
            self.diagnoses += filter(None, [debugging.diagnose()])
        return self._patches(bug, symptoms, debugging, "tests")

    def _for_findings(self, code: MaskedCode, symptoms: Symptoms, findings: list[Finding]) -> Iterator[Proposal]:
        if findings[0].rule == REPORTED_BUG:
            bug = BugContext(code=code, report=self.report, suspects=self.report_suspects)
            proposals = self._patches(bug, symptoms, self.report_debugging, "report")
        else:
            proposals = self._patches(BugContext(code=code, findings=findings), symptoms, None, "findings")
        for proposal in proposals:
            answered = (one for one in findings if _answers(proposal, one, findings, code))
            yield replace(proposal, settles=tuple(map(identity, answered)))

    def _patches(
        self, bug: BugContext, symptoms: Symptoms, debugging: Debugging | None, target: str
    ) -> Iterator[Proposal]:
        room, code, spans = self.client.room_for_news, bug.code, bug.spans
        query = [test.failure.summary for test in bug.failures[:1] if test.failure]
        query += [bug.report or "", *(one.message for one in bug.findings)]
        source = [line for span in spans[:1] for line in code.lines(span.path)[span.line - 1 : span.end_line]]
        examples = self.retriever.similar("\n".join([*query, *source]), code, spans)

        def question_after(rejection: str | None) -> Question[Patch]:
            if debugging and rejection and bug.failures:
                earlier = debugging.diagnosis
                if revised := debugging.diagnose_again(rejection):
                    self.diagnoses = [*(one for one in self.diagnoses if one is not earlier), revised]
            news = [
                debugging.as_news(room // 2) if debugging else "",
                as_news(examples, room // 6),
                _withheld(symptoms),
            ]
            return Question(
                purpose="a patch",
                shape=Patch,
                context=bug.within,
                subject=bug.subject,
                request=fill("repair/prompts/patch.txt", target=target),
                news="\n\n".join(filter(None, news)),
            )

        test_file = partial(_test_file, symptoms) if bug.failures else lambda _path: None
        read = partial(read_patch, editable=symptoms.source, test_file=test_file)
        return attempts(self.client, question_after, read, symptoms, range(_ATTEMPTS), is_tested=bool(bug.failures))


def _withheld(symptoms: Symptoms) -> str:
    edits = [f"- {one.path}:{one.line} {one.title}: {one.code}" for one in symptoms.withheld]
    return "\n".join([fill("repair/prompts/withheld.txt").strip(), *edits]) if edits else ""


def _test_file(symptoms: Symptoms, path: str) -> Source | None:
    is_one = symptoms.run is not None and path in symptoms.run.test_files and path not in symptoms.snapshot.edits
    root = symptoms.snapshot.root
    try:
        return symptoms.snapshot.source(path) if is_one and (root / path).resolve() == root / path else None
    except UnusableSource:
        return None


def _answers(proposal: Proposal, finding: Finding, findings: Sequence[Finding], code: MaskedCode) -> bool:
    """Nothing can check a model's finding again, so an edit answers it unless it may be meant for another finding."""
    if finding.rule != LOGIC_BUG or finding.path != proposal.source.path:
        return finding.rule == REPORTED_BUG
    statement = code.statement(finding.path, finding.line)
    edited = edited_lines(proposal.source.text, proposal.edits)

    def is_edited(line: int, end_line: int) -> bool:
        return any(line <= one <= end_line for one in edited)

    if statement is None or is_edited(statement.line, statement.end_line):
        return statement is not None or len(findings) == 1
    if not (unit := statement.unit).is_function:
        return len(findings) == 1
    is_alone = sum(unit.line <= one.line <= unit.end_line for one in findings) == 1
    return is_alone and is_edited(unit.line, unit.end_line + 1)
