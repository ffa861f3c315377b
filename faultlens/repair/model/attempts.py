"""The exchange with a model that writes code: draw answers, offer each once, and report what became of them."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

from faultlens.llm.client import Client, Question
from faultlens.llm.prompting import clipped
from faultlens.llm.replies import Shape
from faultlens.localization.simulation.context import describe_failure
from faultlens.repair.model.sampling import Sample, Samples, draw
from faultlens.repair.proposals import Proposal, Rejection, Symptoms, edits_between

_RETOLD = 2  # of the rejected answers, the latest
_SHARE = 6  # each takes at most this part of the room for news


def attempts(
    client: Client,
    question_after: Callable[[str | None], Question[Shape]],
    read: Callable[[Shape], Sample],
    symptoms: Symptoms,
    numbers: Iterable[int],
    *,
    is_tested: bool,
) -> Iterator[Proposal]:
    """Whoever reads on has rejected the last proposal, and has said why in the symptoms.

    `question_after` is given what became of the attempt before, if that was tried and rejected.
    """
    rejected: dict[Hashable, str] = {}
    feedback: list[str] = []
    last_rejection = None
    for number in numbers:
        question, last_rejection = question_after(last_rejection), None
        news = "\n\n".join(filter(None, [*feedback[-_RETOLD:], question.news]))
        for drawn in draw(client, replace(question, news=news), read, number, is_tested=is_tested):
            for fault in drawn.faults[:1]:
                client.trace.note("model", "drop", error=fault)
                feedback.append(f"## Your attempt {number + 1} could not be used\n{fault}.")
                client.warn(f"An answer of the model was dropped, as {fault}.")
            for candidate in drawn.candidates:
                if (form := candidate.normal_form) not in rejected:
                    yield _proposal(candidate, drawn)
                    rejected[form] = _retold(candidate, symptoms.rejections[-1], client.room_for_news // _SHARE)
                doubt = "" if drawn.uncertainty is None else f" (uncertainty {drawn.uncertainty:.2f})"
                feedback = [one for one in feedback if not one.endswith(rejected[form])]
                feedback.append(f"## Your attempt {number + 1}{doubt} was rejected. Try another way\n{rejected[form]}")
                last_rejection = f"## Your patch was rejected\n{rejected[form]}"
        if not client.is_available:
            return


def _proposal(sample: Sample, drawn: Samples) -> Proposal:
    (old, new), *others = sample.files
    edits = edits_between(old.text, new.text)
    return Proposal(
        proposer="model",
        title=sample.title,
        source=old,
        edits=edits,
        line=old.text.count("\n", 0, edits[0].start) + 1,
        removes_code=not others and not any(edit.text.strip() for edit in edits),
        elsewhere=tuple(patched for _, patched in others),
        added_tests=sample.added_tests,
        uncertainty=drawn.uncertainty,
        uncertain=drawn.is_uncertain,
        second_opinion=drawn.second_opinion,
    )


def _retold(candidate: Sample, rejection: Rejection, tokens: int) -> str:
    failures = [describe_failure(test, tokens // 4) for test in rejection.failures[:2]]
    return "\n".join([clipped(candidate.text, tokens // 2), f"With it: {rejection.objection}.", *failures])
