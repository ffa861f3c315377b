"""Chooses the examples for a prompt."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from faultlens.base.credentials import masked_source
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.options import Model
from faultlens.llm.prompting import clipped
from faultlens.repair.model.retrieval.bm25 import best_by_words
from faultlens.repair.model.retrieval.examples import SolvedExample, own_functions, past_fixes, read_examples

if TYPE_CHECKING:
    from faultlens.repair.model.retrieval.embeddings import Encoder

_COUNT = 2
_MAX_EMBEDDED = 3000  # of more examples, words choose those that are embedded


class Retriever:
    def __init__(self, options: Model) -> None:
        """Raises FaultlensError for what is wrong with the options, so make it before any work is done."""
        self._method = options.retrieval
        self.warnings: list[str] = []
        self._given = None if options.examples is None else read_examples(Path(options.examples))
        if self._method == "embeddings":
            from faultlens.repair.model.retrieval.embeddings import require_packages

            require_packages()

    def similar(self, query: str, code: MaskedCode, suspect: Sequence[LineRange] = ()) -> list[SolvedExample]:
        """Code under suspicion is no example to follow."""
        if self._method == "none":
            return []
        examples = self._given or [*own_functions(code), *past_fixes(code.project.root)]
        texts = [f"{one.about}\n{one.code}" for one in examples]
        if self._method == "embeddings" and texts and self._encoder:
            pool = best_by_words(texts, query)[:_MAX_EMBEDDED] if len(texts) > _MAX_EMBEDDED else range(len(texts))
            order = [pool[position] for position in self._encoder.best([texts[one] for one in pool], query)]
        else:
            order = best_by_words(texts, query)
        ranked = (examples[position] for position in order)
        avoided = {(span.path, line) for span in suspect for line in range(span.line, span.end_line + 1)}
        return [one for one in ranked if (one.path, one.line) not in avoided][:_COUNT]

    @cached_property
    def _encoder(self) -> "Encoder | None":
        from faultlens.repair.model.retrieval.embeddings import FOLDER_VARIABLE, MODEL, Encoder

        try:
            return Encoder()
        except Exception as error:  # each of three libraries has its own errors for a file that cannot be had
            self.warnings.append(
                f"{MODEL} could not be loaded ({type(error).__name__}), so examples are chosen by their words. "
                f"{FOLDER_VARIABLE} can name a folder that holds it."
            )
            return None


def as_news(examples: Sequence[SolvedExample], tokens: int) -> str:
    texts = (masked_source(f"## A similar example, for reference\n{one.about}\n{one.code}") for one in examples)
    return "\n\n".join(clipped(text, tokens // len(examples)) for text in texts)
