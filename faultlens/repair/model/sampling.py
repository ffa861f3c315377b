"""Draws as many answers as the model's uncertainty calls for, and puts them in the order in which to verify them."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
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
    added_tests: tuple[tuple[Source, Source], ...] = ()  # test files to which it only adds, before and after


@dataclass(frozen=True)
class Samples:
    """The different answers to one question, the most promising first, and how sure the model seems."""

    candidates: list[Sample]
    faults: list[str]  # of the answers that make no candidate, as clauses
    uncertainty: float | None  # None for a lone answer without log-probabilities
    is_uncertain: bool
    second_opinion: str | None


def draw(
    client: Client, question: Question[Shape], read: Callable[[Shape], Sample], attempt: int, *, is_tested: bool
) -> Iterator[Samples]:
    """`read` raises InvalidReply. `attempt` counts from 0. Nothing comes if the model gave no answer.

    Where tests judge an answer, the first comes alone, and more are drawn only for whoever reads on.
    """
    base = attempt * _SAMPLES_OF_AN_ATTEMPT
    first = client.ask(question, base)
    if first is None:
        return
    outcomes = [_read(read, first)]
    uncertainty = round(from_logprobs(first.reply), 4) if first.reply.logprobs else None
    if is_tested and isinstance(outcomes[0], Sample):
        yield Samples([outcomes[0]], [], uncertainty, uncertainty is not None and uncertainty > client.threshold, None)

    def add(count: int) -> None:
        start = base + len(outcomes)
        jobs = [partial(client.ask, question, sample) for sample in range(start, start + count)]
        answers = client.scheduler.run_all(jobs)
        # A sample that a spent budget kept from being drawn disagrees with nothing.
        outcomes.extend(_read(read, answer) for answer in answers if answer or client.is_available)

    if uncertainty is None:
        add(1)
    is_uncertain = (_disagreement(outcomes) if uncertainty is None else uncertainty) > client.threshold
    if is_uncertain:
        if is_tested and uncertainty is None:  # the second sample may be right, and spare the others
            yield Samples([votes[0] for votes in _merged(outcomes)], [], _disagreement(outcomes), True, None)
        add(_FURTHER_SAMPLES)
    if uncertainty is None:
        uncertainty = round(_disagreement(outcomes), 4)
    candidates = [votes[0] for votes in _merged(outcomes)]
    needs_a_choice = len(candidates) > (2 if is_tested else 0)  # with tests, the first has been tried
    opinion = _second_opinion(client, question, candidates) if is_uncertain and needs_a_choice else None
    if opinion and 0 < opinion.best <= len(candidates):  # it orders them; only the tests can rule one out
        candidates.insert(0, candidates.pop(opinion.best - 1))
    client.trace.note("model", "draw", uncertainty=uncertainty, samples=len(outcomes), candidates=len(candidates))
    faults = list(dict.fromkeys(outcome for outcome in outcomes if isinstance(outcome, str)))
    yield Samples(candidates, faults, uncertainty, is_uncertain, as_prose(opinion.reason) if opinion else None)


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
