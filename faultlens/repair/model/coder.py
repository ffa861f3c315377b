"""A model that writes a whole module for a task."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from faultlens.base.secrets import mask_secrets
from faultlens.llm.client import Client, Question
from faultlens.llm.code import MaskedCode
from faultlens.llm.prompting import clipped, count_tokens, fill
from faultlens.localization.simulation.context import describe_failure
from faultlens.repair.model.attempts import attempts
from faultlens.repair.model.examples import Retriever, as_news
from faultlens.repair.model.patches import read_module
from faultlens.repair.model.replies import TaskSteps, WholeFile
from faultlens.repair.proposals import Proposal, Rejection, Symptoms

_LONG_TASK = 400  # tokens; a shorter one needs no plan
_SHOWN_FAILURES = 3


@dataclass(kw_only=True)
class Coder:
    """The proposer of `generate`."""

    client: Client
    retriever: Retriever
    code: MaskedCode
    task: str
    tests: str
    path: str
    max_attempts: int
    show: Callable[[str], None]
    attempts: int = 0
    latest: Proposal | None = None
    rejection: Rejection | None = None  # of the latest

    def propose(self, symptoms: Symptoms) -> Iterator[Proposal]:
        source = symptoms.source(self.path)
        assert source is not None

        def context(tokens: int) -> str:
            parts = [self._assignment(tokens * 3 // 5 if source.text else tokens)]
            if source.text:
                parts.append(f"## Your module so far, which is wrong\n{clipped(source.text, tokens // 4)}")
                parts += [describe_failure(test, tokens // 25) for test in symptoms.failures[:_SHOWN_FAILURES]]
            return "\n\n".join(parts)

        if self.attempts < self.max_attempts and self.client.is_available:
            request = fill("repair/prompts/generate.txt", path=self.path)
            question = Question(
                purpose="a module",
                shape=WholeFile,
                context=context,
                subject=f"{self.task}\n{self.tests}",
                request=request,
                news=self._news,
            )
            title = f"Write {self.path}"
            for proposal in attempts(
                self.client,
                lambda _rejection: question,
                lambda reply: read_module(reply.code, source, title),
                symptoms,
                self._numbers(),
                is_tested=True,
            ):
                self.latest, self.rejection = proposal, None
                yield proposal
                self.rejection = symptoms.rejections[-1]

    def _numbers(self) -> Iterator[int]:
        """The attempts are shared by all rounds."""
        while self.attempts < self.max_attempts:
            self.attempts += 1
            self.show(f"Asking the model: attempt {self.attempts} of {self.max_attempts}")
            yield self.attempts - 1

    def _assignment(self, tokens: int) -> str:
        task = clipped(mask_secrets(self.task.strip()), tokens * 3 // 5)
        return f"## Task\n{task}\n\n## Tests\n{clipped(mask_secrets(self.tests), tokens - count_tokens(task) - 10)}"

    @cached_property
    def _news(self) -> str:
        examples = self.retriever.similar(self.task, self.code)
        parts = [as_news(examples, self.client.room_for_news // 2)]
        if count_tokens(self.task) > _LONG_TASK:
            question = Question(
                purpose="a plan",
                shape=TaskSteps,
                context=self._assignment,
                subject=self.task,
                request=fill("repair/prompts/plan.txt"),
            )
            if answer := self.client.ask(question):
                parts.insert(0, "\n- ".join(["## Your plan", *answer.value.steps]))
        return "\n\n".join(filter(None, parts))
