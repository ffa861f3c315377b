"""Draws as many answers as the model's uncertainty calls for, and puts them in the order in which to verify them."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from faultlens.llm.backend import Reply
from faultlens.llm.client import Answer, Client, Question
from faultlens.llm.prompting import as_prose, clipped, fill
from faultlens.llm.replies import InvalidReply, Shape
from faultlens.project.sources import Source
from faultlens.repair.model.replies import Opinion

_FURTHER_SAMPLES = 2
_SAMPLES_OF_AN_ATTEMPT = 4


@dataclass(frozen=True)
class Sample:
    """One usable answer of the model."""

    title: str
    files: tuple[tuple[Source, Source], ...]  # before and after
    normal_form: Hashable  # equal for answers that differ only in layout, comments or the way of saying the edit
    text: str  # for the second opinion, and for feedback


@dataclass(frozen=True)
class Samples:
    """The different answers to one question, the most promising first, and how sure the model seems."""

    candidates: list[Sample]
    faults: list[str]  # of the answers that make no candidate, as clauses
    uncertainty: float
    is_uncertain: bool
    second_opinion: str | None


def draw(client: Client, question: Question[Shape], read: Callable[[Shape], Sample], attempt: int) -> Samples | None:
    """`read` raises InvalidReply. `attempt` counts from 0. None if the model gave no answer."""
    base = attempt * _SAMPLES_OF_AN_ATTEMPT
    first = client.ask(question, base)
    if first is None:
        return None
    outcomes = [_read(read, first)]

    def add(count: int) -> None:
        start = base + (1 if first.reply.logprobs else len(outcomes))
        jobs = [partial(client.ask, question, sample) for sample in range(start, start + count)]
        answers = client.scheduler.run_all(jobs)
        # A sample that a spent budget kept from being drawn disagrees with nothing.
        outcomes.extend(_read(read, answer) for answer in answers if answer or client.is_available)

    if not first.reply.logprobs:
        add(1)
    uncertainty = from_logprobs(first.reply) if first.reply.logprobs else _disagreement(outcomes)
    is_uncertain = uncertainty > client.threshold
    if is_uncertain:
        add(_FURTHER_SAMPLES)
        uncertainty = uncertainty if first.reply.logprobs else _disagreement(outcomes)
    candidates = [votes[0] for votes in _merged(outcomes)]
    opinion = _second_opinion(client, question, candidates) if is_uncertain and candidates else None
    if opinion and 0 < opinion.best <= len(candidates):  # it orders them; only the tests can rule one out
        candidates.insert(0, candidates.pop(opinion.best - 1))
    uncertainty = round(uncertainty, 4)
    client.trace.note("model", "draw", uncertainty=uncertainty, samples=len(outcomes), candidates=len(candidates))
    faults = list(dict.fromkeys(outcome for outcome in outcomes if isinstance(outcome, str)))
    said = as_prose(opinion.reason) if opinion else None
    return Samples(candidates, faults, uncertainty, is_uncertain, said)


def from_logprobs(reply: Reply) -> float:
    """1 - exp(mean log-probability) of the code. An explanation can be worded in many ways, all of them sure."""
    text = "".join(token for token, _ in reply.logprobs)
    start = max(text.find('"edits"'), text.find('"code"'), 0)
    position, chosen = 0, []
    for token, logprob in reply.logprobs:
        position += len(token)
        if position > start:
            chosen.append(min(logprob, 0.0) if math.isfinite(logprob) else -20.0)
    return 1 - math.exp(sum(chosen) / max(len(chosen), 1))


def _read(read: Callable[[Shape], Sample], answer: Answer[Shape] | None) -> Sample | str | None:
    try:
        return read(answer.value) if answer else None
    except InvalidReply as fault:
        return str(fault)


def _merged(outcomes: Sequence[Sample | str | None]) -> list[list[Sample]]:
    """Those that say the same, the largest group first."""
    groups: dict[Hashable, list[Sample]] = {}
    for outcome in outcomes:
        if isinstance(outcome, Sample):
            groups.setdefault(outcome.normal_form, []).append(outcome)
    return sorted(groups.values(), key=lambda votes: -len(votes))


def _disagreement(outcomes: Sequence[Sample | str | None]) -> float:
    """A lone answer is unconfirmed, which counts as one half."""
    return 1 - max(map(len, _merged(outcomes)), default=0) / max(len(outcomes), 2)


def _second_opinion(client: Client, question: Question[Shape], candidates: list[Sample]) -> Opinion | None:
    share = client.room_for_news // len(candidates) - 10
    listed = [f"## Candidate {number}\n{clipped(one.text, share)}" for number, one in enumerate(candidates, 1)]
    answer = client.ask(
        Question(
            purpose="a second opinion",
            shape=Opinion,
            context=question.context,
            subject=question.subject,
            request=fill("repair/prompts/opinion.txt"),
            news="\n\n".join(listed),
        )
    )
    return answer.value if answer else None
