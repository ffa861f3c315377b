"""Simulated debugging: the model steps through the code, and is believed as far as the real run bears it out."""

from collections.abc import Sequence
from dataclasses import dataclass

from faultlens.base.credentials import masked_source
from faultlens.llm.client import Client, Question
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.prompting import as_prose, clipped, count_tokens, fill
from faultlens.localization.simulation.checking import StepChecker
from faultlens.localization.simulation.context import BugContext
from faultlens.localization.simulation.look_ups import look_up
from faultlens.localization.simulation.replies import LookUp, Simulation
from faultlens.project.languages.language import language_name
from faultlens.results.diagnoses import Diagnosis, Step, StepValue

_LOOK_UP_ROUNDS = 2
_TRACED_REGIONS = 3
_LONGEST_FUNCTION = 40


@dataclass
class _Tally:
    """Over all of the answers about one problem: what the model got wrong unaided still counts after a correction."""

    confirmed: int = 0
    mistakes: int = 0

    @property
    def agreement(self) -> float:
        """One half with nothing checked. A mistake weighs double, and merely naming a line that ran earns nothing."""
        return (self.confirmed + 1) / (self.confirmed + 2 * self.mistakes + 2)


def diagnose(client: Client, bug: BugContext, checker: StepChecker | None) -> Diagnosis | None:
    news = []
    if client.options.debug_mode == "real":
        if trace := checker and checker.trace(bug.spans[:_TRACED_REGIONS]):
            news.append(trace)
        else:
            client.warn("No real trace could be taken for --debug-mode real, so the model simulates the run.")
    reply, looked_up = _explore(client, bug, news)
    tally = _Tally()
    diagnosis = _judge(client, bug, checker, reply, tally, saw_values=bool(news)) if reply else None
    if reply and not diagnosis:
        client.warn("The model's diagnosis is dropped, since it names no line that it was shown.")
    if diagnosis and (mistakes := _mistakes(diagnosis.steps)):
        heading = f"## You said: {diagnosis.text}\nBut the real run differs from your steps. Go through them again."
        again = _ask(client, bug, [*news, looked_up, "\n".join([heading, *mistakes])], may_look_up=False)
        if again and (corrected := _judge(client, bug, checker, again, tally, saw_values=True)):
            diagnosis = corrected
    if diagnosis:
        client.trace.note("model", "diagnose", path=diagnosis.path, line=diagnosis.line, trust=diagnosis.trust)
    return diagnosis


def _explore(client: Client, bug: BugContext, news: list[str]) -> tuple[Simulation | None, str]:
    """The last answer, and the results of the look-ups that led to it."""
    requests: list[LookUp] = []
    reply, looked_up = _ask(client, bug, news, may_look_up=True), ""
    for rounds_left in reversed(range(_LOOK_UP_ROUNDS)):
        if reply is None or not reply.look_ups:
            break
        requests += [one for one in reply.look_ups if one not in requests]
        known = len(bug.shown)
        results = look_up(bug, requests, client.room_for_news // (1 + len(news)))
        client.trace.note("model", "look-up", requests=[one.model_dump() for one in reply.look_ups])
        if len(bug.shown) == known:  # with nothing new to show, its answer stands
            break
        looked_up = results
        reply = _ask(client, bug, [*news, looked_up], may_look_up=rounds_left > 0) or reply
    return reply, looked_up


def _ask(client: Client, bug: BugContext, news: list[str], *, may_look_up: bool) -> Simulation | None:
    question = Question(
        purpose="a diagnosis",
        shape=Simulation,
        context=bug.within,
        paths=lambda: {path for path, _ in bug.shown},
        request=fill(
            "localization/simulation/prompts/simulate.txt", has_test=bool(bug.failures), may_look_up=may_look_up
        ),
        news="\n\n".join(filter(None, news)),
        language=language_name(bug.suspects[0].path) if bug.suspects else "Python",
    )
    answer = client.ask(question)
    return answer.value if answer else None


def _judge(
    client: Client, bug: BugContext, checker: StepChecker | None, reply: Simulation, tally: _Tally, *, saw_values: bool
) -> Diagnosis | None:
    kept = {
        number: Step(
            path=step.path,
            line=step.line,
            note=as_prose(step.note),
            values=tuple(StepValue(name=as_prose(one.name), value=masked_source(one.value)) for one in step.values),
        )
        for number, step in enumerate(reply.steps, 1)
        if (step.path, step.line) in bug.shown
    }
    wrong = kept.get(reply.first_wrong_step)
    places = [(reply.faulty_path, reply.faulty_line), *([(wrong.path, wrong.line)] if wrong else [])]
    place = next((place for place in places if place in bug.shown), None)
    if place is None:
        return None
    steps = checker.checked(list(kept.values())) if checker else tuple(kept.values())
    tally.mistakes += len(_mistakes(steps)) + len(reply.steps) - len(kept) + (place != places[0])
    if not saw_values:  # to repeat a value proves nothing
        tally.confirmed += len({(s.path, s.line, one) for s in steps for one in s.values if one.check == "confirmed"})
    return Diagnosis(
        model=client.name,
        tests=tuple(test.id for test in bug.failures),
        path=place[0],
        line=place[1],
        text=as_prose(reply.diagnosis),
        confidence=round(reply.confidence, 3),
        trust=round(reply.confidence * tally.agreement, 3),
        steps=steps,
        first_wrong_step=list(kept).index(reply.first_wrong_step) + 1 if wrong else None,
        saw_values=saw_values,
    )


def _mistakes(steps: Sequence[Step]) -> list[str]:
    said = []
    for step in steps:
        place = f"{step.path}:{step.line}"
        said += [f"{place} never ran in this test."] * (step.ran is False)
        said += [f"{place}: {one.name} is {one.actual}, not {one.value}." for one in step.values if one.actual]
    return said


def as_news(diagnosis: Diagnosis, bug: BugContext, tokens: int) -> str:
    """For the prompt that asks for the patch, with the faulty code if only a look-up had shown it."""
    rows = [f"## Your diagnosis\n{diagnosis.path}:{diagnosis.line}: {diagnosis.text}"]
    for number, step in enumerate(diagnosis.steps, 1):
        values = "".join(f"; {one.name} = {one.actual or one.value}" for one in step.values)
        mark = " (the first wrong step)" * (number == diagnosis.first_wrong_step)
        rows += [f"{step.path}:{step.line} {step.note}{values}{mark}"] * (step.ran is not False)
    excerpt = Excerpt(bug.code, tokens // 2)
    if bug.span_of(diagnosis.path, diagnosis.line) not in bug.spans[:_TRACED_REGIONS]:
        excerpt.add_around(diagnosis.path, [diagnosis.line], _LONGEST_FUNCTION)
    source = excerpt.text()
    return "\n".join(filter(None, [clipped("\n".join(rows), tokens - count_tokens(source)), source]))
