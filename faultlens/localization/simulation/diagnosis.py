"""Asks the model for the cause of one problem, and believes it as far as the real run bears it out."""

import re
from collections.abc import Sequence

from faultlens.base.secrets import mask_secrets
from faultlens.inspection.inspector import Inspector
from faultlens.llm.client import Client, Question
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.prompting import as_prose, clipped, count_tokens, fill
from faultlens.localization.simulation.checking import StepChecker
from faultlens.localization.simulation.context import BugContext
from faultlens.localization.simulation.look_ups import LookUps
from faultlens.localization.simulation.replies import Simulation
from faultlens.project.languages.language import language_name
from faultlens.results.diagnoses import Diagnosis, Step, StepValue

_LOOK_UP_ROUNDS = 4  # for one problem
_SURE = 0.75  # below this confidence, a first reading leaves doubt
_TRACED_REGIONS = 3
_LONGEST_FUNCTION = 40
_MAX_OFFERED_PATHS = 50


class Debugging:
    """The exchange with the model about one problem: a first reading, and a walk through the code if doubt is left."""

    def __init__(self, client: Client, bug: BugContext, inspector: Inspector, checker: StepChecker | None) -> None:
        """`checker` is None where no test has run."""
        self._client, self._bug, self._checker = client, bug, checker
        self._look_ups = LookUps(inspector, bug, client.room_for_news // 3)
        self._may_run = inspector.can_run and bool(bug.failures)
        self._rounds_left = _LOOK_UP_ROUNDS
        self._real_values = self._objection = ""  # what the model is shown beside the code
        self._told: set[str] = set()  # the identifiers in real values that it has been shown
        # Over all answers: what it got wrong unaided still counts after a correction.
        self._confirmed: set[tuple[str, int, StepValue]] = set()
        self._mistakes = 0
        self.diagnosis: Diagnosis | None = None  # the latest

    def diagnose(self) -> Diagnosis | None:
        client = self._client
        if client.options.debug_mode == "real":
            self._real_values = self._checker.trace(self._bug.spans[:_TRACED_REGIONS]) if self._checker else ""
            self._told.update(re.findall(r"\w+", self._real_values))
            if not self._real_values:
                client.warn("No real trace could be taken for --debug-mode real, so the model simulates the run.")
        if (reply := self._explore(steps_through=False)) is None:
            return None
        first = self._judge(reply)
        if first is None or first.confidence < _SURE or _mistakes(first.steps):
            self._objection = self._doubt_about(first)
            again = self._explore(steps_through=True)
            first = (self._judge(again) if again else None) or first
        if first is None:
            client.warn("The model's diagnosis is dropped, since it gives no reason, or no line that it was shown.")
        return self._settle(first)

    def diagnose_again(self, rejection: str) -> Diagnosis | None:
        """After a patch has failed. None if the model has nothing new to say."""
        earlier = f"## You said: {self.diagnosis.text}\n" if self.diagnosis else ""
        self._objection = f"{earlier}{rejection}\nThe cause may lie elsewhere, or in more than one place."
        reply = self._explore(steps_through=True)
        return self._settle(self._judge(reply) if reply else None)

    def as_news(self, tokens: int) -> str:
        """For the prompt that asks for the patch: the diagnosis, the faulty code, and all that was looked up."""
        parts = []
        if diagnosis := self.diagnosis:
            parts.append(clipped(_retold(diagnosis), tokens // 4))
            bug, excerpt = self._bug, Excerpt(self._bug.code, tokens // 4)
            if bug.span_of(diagnosis.path, diagnosis.line) not in bug.spans[:_TRACED_REGIONS]:
                excerpt.add_around(diagnosis.path, [diagnosis.line], _LONGEST_FUNCTION)
            parts.append(excerpt.text())
        parts.append(self._look_ups.text(tokens - count_tokens("".join(parts))))
        return "\n\n".join(filter(None, parts))

    def _settle(self, diagnosis: Diagnosis | None) -> Diagnosis | None:
        if diagnosis is not None:
            self.diagnosis = diagnosis
            self._client.trace.note(
                "model", "diagnose", path=diagnosis.path, line=diagnosis.line, trust=diagnosis.trust
            )
        return diagnosis

    def _doubt_about(self, diagnosis: Diagnosis | None) -> str:
        if diagnosis is None:
            return "## Your answer gave no reason, or no line of the listings."
        if not (mistakes := _mistakes(diagnosis.steps)):
            return f"## You said, and were not sure: {diagnosis.text}"
        self._told.update(value.name for step in diagnosis.steps for value in step.values if value.actual)
        return "\n".join([f"## You said: {diagnosis.text}", "But the real run differs from your steps.", *mistakes])

    def _explore(self, *, steps_through: bool) -> Simulation | None:
        """The model's answer once it asks for nothing more. What it writes beside a request only fills the fields."""
        may_look_up = self._rounds_left > 0
        while (reply := self._ask(steps_through, may_look_up)) and reply.look_ups and may_look_up:
            self._client.trace.note("model", "look-up", requests=[one.model_dump() for one in reply.look_ups])
            self._rounds_left -= 1
            may_look_up = self._look_ups.answer(reply.look_ups) and self._rounds_left > 0
        return reply

    def _ask(self, steps_through: bool, may_look_up: bool) -> Simulation | None:
        bug, template = self._bug, "localization/simulation/prompts/simulate.txt"
        room = self._client.room_for_news
        told = [clipped(text, room // 3) for text in (self._real_values, self._objection) if text]
        looked_up = self._look_ups.text(room - count_tokens("\n\n".join(told)) - 2)
        choices = {"steps_through": steps_through, "may_look_up": may_look_up, "may_run": self._may_run}
        is_small = len(bug.code.paths) <= _MAX_OFFERED_PATHS
        question = Question(
            purpose="a diagnosis",
            shape=Simulation,
            context=bug.within,
            subject=bug.subject,
            paths=[path for path in bug.code.paths if any(bug.code.lines(path))] if is_small else (),
            request=fill(template, has_test=bool(bug.failures), **choices),
            news="\n\n".join(filter(None, [looked_up, *told])),
            language=language_name(bug.suspects[0].path) if bug.suspects else "Python",
        )
        answer = self._client.ask(question)
        return answer.value if answer else None

    def _judge(self, reply: Simulation) -> Diagnosis | None:
        """Only lines that the model was shown count. If the one that it blames is not, its first wrong step is."""
        is_waiting = reply.look_ups and reply.confidence < _SURE  # for answers, though it may ask for no more
        if is_waiting or not reply.confidence or not re.search(r"\w", reply.diagnosis):
            return None
        shown, told = self._bug.shown, self._told | self._look_ups.real_names
        kept = {
            number: Step(
                path=step.path,
                line=step.line,
                note=as_prose(step.note),
                values=tuple(StepValue(name=as_prose(one.name), value=mask_secrets(one.value)) for one in step.values),
            )
            for number, step in enumerate(reply.steps, 1)
            if (step.path, step.line) in shown
        }
        path, line, wrong = reply.faulty_path, reply.faulty_line, kept.get(reply.first_wrong_step)
        mistakes = len(reply.steps) - len(kept)
        if (path, line) not in shown:
            if wrong is None:
                return None
            path, line, mistakes = wrong.path, wrong.line, mistakes + 1
        steps = self._checker.checked(list(kept.values())) if self._checker else tuple(kept.values())
        mistakes += len(_mistakes(steps))
        self._mistakes += mistakes
        confirmed = {(step.path, step.line, one) for step in steps for one in step.values if one.check == "confirmed"}
        self._confirmed |= {one for one in confirmed if one[2].name not in told}  # to repeat a value proves nothing
        # One half with nothing checked. A mistake weighs double, and merely naming a line that ran earns nothing.
        agreement = (len(self._confirmed) + 1) / (len(self._confirmed) + 2 * self._mistakes + 2)
        ran = {(step.path, step.line) for step in steps if step.ran}
        is_borne_out = bool(confirmed) or (len(ran) > 1 and (path, line) in ran)
        return Diagnosis(
            model=self._client.name,
            tests=tuple(test.id for test in self._bug.failures),
            path=path,
            line=line,
            text=as_prose(reply.diagnosis),
            confidence=round(reply.confidence, 3),
            trust=round(reply.confidence * agreement, 3),
            steps=steps,
            first_wrong_step=list(kept).index(reply.first_wrong_step) + 1 if wrong else None,
            saw_values=bool(told),
            checks_out=is_borne_out and not mistakes and reply.confidence >= _SURE,
        )


def _mistakes(steps: Sequence[Step]) -> list[str]:
    said = []
    for step in steps:
        place = f"{step.path}:{step.line}"
        if step.ran is False:
            said.append(f"{place} never ran in this test.")
        said += [f"{place}: {one.name} is {one.actual}, not {one.value}." for one in step.values if one.actual]
    return said


def _retold(diagnosis: Diagnosis) -> str:
    rows = [f"## Your diagnosis\n{diagnosis.path}:{diagnosis.line}: {diagnosis.text}"]
    for number, step in enumerate(diagnosis.steps, 1):
        if step.ran is not False:
            values = "".join(f"; {one.name} = {one.actual or one.value}" for one in step.values)
            mark = " (the first wrong step)" if number == diagnosis.first_wrong_step else ""
            rows.append(f"{step.path}:{step.line} {step.note}{values}{mark}")
    return "\n".join(rows)
