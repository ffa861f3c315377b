"""Has the model step through the code, and believes it as far as the real run bears it out."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

from faultlens.base.secrets import mask_secrets
from faultlens.llm.client import Client, Question
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.prompting import as_prose, clipped, count_tokens, fill
from faultlens.llm.replies import Confidence, FilePath, Paragraph, Sentence, at_most
from faultlens.localization.simulation.checking import StepChecker
from faultlens.localization.simulation.context import BugContext
from faultlens.localization.simulation.look_ups import LookUp, look_up
from faultlens.project.languages.language import language_name
from faultlens.results.diagnoses import Diagnosis, Step, StepValue

_LOOK_UP_ROUNDS = 2
_TRACED_REGIONS = 3
_LONGEST_FUNCTION = 40


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else repr(value)


class PredictedValue(BaseModel):
    """A variable, and what the model predicts that it holds."""

    name: Annotated[str, *at_most(60, "maxLength")]
    value: Annotated[str, BeforeValidator(_as_text), *at_most(120, "maxLength")]


class SimulatedStep(BaseModel):
    """A line that the model says is run."""

    path: FilePath
    line: int
    values: Annotated[list[PredictedValue], *at_most(4, "maxItems")] = []
    note: Sentence = ""


class Simulation(BaseModel):
    """The model's steps through the code, and its conclusion."""

    steps: Annotated[list[SimulatedStep], *at_most(12, "maxItems")]
    first_wrong_step: int = 0
    diagnosis: Paragraph
    faulty_path: FilePath
    faulty_line: int
    confidence: Confidence
    look_ups: Annotated[list[LookUp], *at_most(3, "maxItems")] = []


def diagnose(client: Client, bug: BugContext, checker: StepChecker | None) -> Diagnosis | None:
    """`checker` is None where no test has run."""
    return _Debugging(client, bug, checker).run()


class _Debugging:
    """The exchange with the model about one problem."""

    def __init__(self, client: Client, bug: BugContext, checker: StepChecker | None) -> None:
        self._client, self._bug, self._checker = client, bug, checker
        self._real_values = self._looked_up = self._correction = ""  # what the model is shown beside the code
        self._confirmed = self._mistakes = 0  # over all answers: what it got wrong unaided counts after a correction

    def run(self) -> Diagnosis | None:
        client = self._client
        if client.options.debug_mode == "real":
            self._real_values = self._checker.trace(self._bug.spans[:_TRACED_REGIONS]) if self._checker else ""
            if not self._real_values:
                client.warn("No real trace could be taken for --debug-mode real, so the model simulates the run.")
        if (reply := self._explore()) is None:
            return None
        if (diagnosis := self._judge(reply)) is None:
            client.warn("The model's diagnosis is dropped, since it names no line that it was shown.")
            return None
        if mistakes := _mistakes(diagnosis.steps):
            heading = f"## You said: {diagnosis.text}\nBut the real run differs from your steps. Go through them again."
            self._correction = "\n".join([heading, *mistakes])
            if again := self._ask(may_look_up=False):
                diagnosis = self._judge(again) or diagnosis
        client.trace.note("model", "diagnose", path=diagnosis.path, line=diagnosis.line, trust=diagnosis.trust)
        return diagnosis

    def _explore(self) -> Simulation | None:
        """The model's answer once it has been shown what it asked for."""
        requests: list[LookUp] = []
        reply = self._ask(may_look_up=True)
        for rounds_left in reversed(range(_LOOK_UP_ROUNDS)):
            if reply is None or not reply.look_ups:
                break
            requests += [one for one in reply.look_ups if one not in requests]
            known, room = len(self._bug.shown), self._client.room_for_news
            results = look_up(self._bug, requests, room // 2 if self._real_values else room)
            self._client.trace.note("model", "look-up", requests=[one.model_dump() for one in reply.look_ups])
            if len(self._bug.shown) == known:  # with nothing new to show, its answer stands
                break
            self._looked_up = results
            reply = self._ask(may_look_up=rounds_left > 0) or reply
        return reply

    def _ask(self, *, may_look_up: bool) -> Simulation | None:
        bug, template = self._bug, "localization/simulation/prompts/simulate.txt"
        question = Question(
            purpose="a diagnosis",
            shape=Simulation,
            context=bug.within,
            subject=bug.subject,
            paths=lambda: {path for path, _ in bug.shown},
            request=fill(template, has_test=bool(bug.failures), may_look_up=may_look_up),
            news="\n\n".join(filter(None, [self._real_values, self._looked_up, self._correction])),
            language=language_name(bug.suspects[0].path) if bug.suspects else "Python",
        )
        answer = self._client.ask(question)
        return answer.value if answer else None

    def _judge(self, reply: Simulation) -> Diagnosis | None:
        """Only lines that the model was shown count. If the one that it blames is not, its first wrong step is."""
        shown, saw_values = self._bug.shown, bool(self._real_values or self._correction)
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
        if (path, line) not in shown:
            if wrong is None:
                return None
            path, line = wrong.path, wrong.line
            self._mistakes += 1
        steps = self._checker.checked(list(kept.values())) if self._checker else tuple(kept.values())
        self._mistakes += len(_mistakes(steps)) + len(reply.steps) - len(kept)
        if not saw_values:  # to repeat a value proves nothing
            self._confirmed += len({(s.path, s.line, v) for s in steps for v in s.values if v.check == "confirmed"})
        # One half with nothing checked. A mistake weighs double, and merely naming a line that ran earns nothing.
        agreement = (self._confirmed + 1) / (self._confirmed + 2 * self._mistakes + 2)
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
            saw_values=saw_values,
        )


def _mistakes(steps: Sequence[Step]) -> list[str]:
    said = []
    for step in steps:
        place = f"{step.path}:{step.line}"
        if step.ran is False:
            said.append(f"{place} never ran in this test.")
        said += [f"{place}: {one.name} is {one.actual}, not {one.value}." for one in step.values if one.actual]
    return said


def as_news(diagnosis: Diagnosis, bug: BugContext, tokens: int) -> str:
    """For the prompt that asks for the patch, with the faulty code if only a look-up had shown it."""
    rows = [f"## Your diagnosis\n{diagnosis.path}:{diagnosis.line}: {diagnosis.text}"]
    for number, step in enumerate(diagnosis.steps, 1):
        if step.ran is not False:
            values = "".join(f"; {one.name} = {one.actual or one.value}" for one in step.values)
            mark = " (the first wrong step)" if number == diagnosis.first_wrong_step else ""
            rows.append(f"{step.path}:{step.line} {step.note}{values}{mark}")
    excerpt = Excerpt(bug.code, tokens // 2)
    if bug.span_of(diagnosis.path, diagnosis.line) not in bug.spans[:_TRACED_REGIONS]:
        excerpt.add_around(diagnosis.path, [diagnosis.line], _LONGEST_FUNCTION)
    source = excerpt.text()
    return "\n".join(filter(None, [clipped("\n".join(rows), tokens - count_tokens(source)), source]))
