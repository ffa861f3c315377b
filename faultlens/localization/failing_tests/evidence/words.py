"""Words that the failing test, its message and the code have in common."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from faultlens.engine.terms import pieces, stem, words
from faultlens.engine.text_search import Query, TextIndex
from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.features import Feature, Vector

ORDER = 7
_MAX_MESSAGE = 1000
_TELLING = 0.25  # the least weight of a word that is worth naming as a reason
_NEXT_TEST = re.compile(r"\n[ \t]*(?:async )?def test")
_FILE_NAME = re.compile(r"\S+\.[a-z]\w*")
_TEST = re.compile("[Tt]ests?")


class _CodeWords:
    """The words of each statement, of each function, of its name and of its owner's, and of each test's name."""

    def __init__(self, context: RunContext) -> None:
        code, units = context.spectrum.code, context.spectrum.units
        self.statements = _index(code.text(s.path, s.first_line, s.end_line) for s in context.spectrum.statements)
        self.functions = _index(code.text(unit.path, unit.line, unit.end_line) for unit in units)
        self.names = _index(unit.name.rpartition(".")[2] for unit in units)
        self.owners = _index(f"{unit.path.rpartition('/')[2]} {unit.name.rpartition('.')[0]}" for unit in units)
        self.test_names = _index(map(_function_name, {test.id.partition("[")[0] for test in code.run.tests}))
        self.name_sizes, self.owner_sizes = (
            0.5 + index.overlap(dict.fromkeys(index.counts, 1.0)) for index in (self.names, self.owners)
        )


def features(group: FailureGroup) -> Iterator[Feature]:
    known = group.context.once(_CodeWords)

    def is_telling(word: str, unit: int) -> bool:
        holding = (index for index in (known.names, known.functions) if unit in index.counts.get(word, ()))
        return any(known.test_names.rarity(word) * index.rarity(word) > _TELLING for index in holding)

    def reason(row: int) -> str | None:
        subject = "its function" if group.statements[row].unit.is_function else "it"
        for test in group.sample:
            name = _function_name(test.id)
            own = [piece for piece in dict.fromkeys(pieces(name)) if stem(piece) in words(name)]
            if shared := [piece for piece in own if is_telling(stem(piece), int(group.spectrum.unit_of[row]))]:
                return f"{subject} shares words with the name {group.context.name_of(test.id)}: {', '.join(shared[:4])}"
        return None

    for name, values in group.average(_matches).items():
        yield Feature(f"words.{name}", values, reason if name.startswith("test_") else None)


def _matches(context: RunContext, test: TestRecord) -> dict[str, Vector]:
    spectrum, known = context.spectrum, context.once(_CodeWords)
    plain_id, _, parameters = test.id.partition("[")
    function = spectrum.function_of(test)
    body = f"{spectrum.code.text(function.path, function.line, function.end_line) if function else ''} {parameters}"
    message = " ".join(raised.message[:_MAX_MESSAGE] for raised in test.failure.raised) if test.failure else ""
    place = _TEST.sub(" ", plain_id.rpartition("::")[0].rpartition("/")[2])

    name_words = _by_rarity(_function_name(test.id), known.test_names)
    own_words = _by_rarity(body, context.once(_tests_in_file, function.path if function else ""))
    body_words, message_words, place_words = (dict.fromkeys(words(text), 1.0) for text in (body, message, place))
    unit_of = spectrum.unit_of
    return {
        "test_name_in_function": np.log1p(known.functions.overlap(name_words))[unit_of],
        "test_body_in_function_name": (known.names.overlap(body_words) / known.name_sizes)[unit_of],
        "own_words_in_function": np.log1p(known.functions.overlap(own_words))[unit_of],
        "own_words_in_statement": np.log1p(known.statements.overlap(own_words)),
        "message_in_statement": np.log1p(known.statements.overlap(message_words)),
        "test_file_in_file_or_class": (known.owners.overlap(place_words) / known.owner_sizes)[unit_of],
    }


def _index(texts: Iterable[str]) -> TextIndex:
    return TextIndex(map(words, texts))


def _by_rarity(text: str, among: TextIndex) -> Query:
    """A word that other tests have too says little about this one."""
    return {word: among.rarity(word) for word in words(text)}


def _function_name(test_id: str) -> str:
    if "::" not in test_id and " " in test_id:  # a command line, in which the names of files say nothing
        return _FILE_NAME.sub(" ", test_id)
    return test_id.partition("[")[0].rpartition("::")[2].removeprefix("test")


def _tests_in_file(context: RunContext, path: str) -> TextIndex:
    source = context.spectrum.code.source(path)
    return _index(_NEXT_TEST.split(source.text) if source else ())
