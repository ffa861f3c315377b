"""The parts of a failing test whose words may name the faulty code, each as a query."""

import re

from faultlens.engine.terms import words
from faultlens.engine.text_search import Query, TextIndex
from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.failures import RunContext

_MAX_MESSAGE = 1000
_NEXT_TEST = re.compile(r"\n[ \t]*(?:async )?def test")
_FILE_NAME = re.compile(r"\S+\.[a-z]\w*")
_TEST = re.compile("[Tt]ests?")
_PROSE = re.compile(r'(?s:"""(.*?)""")|(?:^|\s)#(.*)')


def queries_of(context: RunContext, test: TestRecord) -> dict[str, Query]:
    """By the name of the part. A word that other tests have too says little about this one, and counts for less."""
    spectrum = context.spectrum
    plain_id, _, parameters = test.id.partition("[")
    function = spectrum.function_of(test)
    body = spectrum.code.text(function.path, function.line, function.end_line) if function else ""
    in_file = context.once(_tests_in_file, function.path if function else "")
    return {
        "name": _by_rarity(function_name(test.id), context.once(names_of_tests)),
        "body": _by_rarity(f"{body} {parameters}", in_file),
        "comments": _plain(" ".join(doc or comment for doc, comment in _PROSE.findall(body))),
        "message": _plain(test.raised[0].message[:_MAX_MESSAGE]),
        "place": _plain(_TEST.sub(" ", plain_id.rpartition("::")[0])),
    }


def function_name(test_id: str) -> str:
    if "::" not in test_id and " " in test_id:  # a command line, in which the names of files say nothing
        return _FILE_NAME.sub(" ", test_id)
    return test_id.partition("[")[0].rpartition("::")[2].removeprefix("test")


def names_of_tests(context: RunContext) -> TextIndex:
    ids = {test.id.partition("[")[0] for test in context.spectrum.code.run.tests}
    return TextIndex(words(function_name(one)) for one in ids)


def _tests_in_file(context: RunContext, path: str) -> TextIndex:
    source = context.spectrum.code.source(path)
    return TextIndex(map(words, _NEXT_TEST.split(source.text) if source else ()))


def _by_rarity(text: str, among: TextIndex) -> Query:
    return {word: among.rarity(word) for word in words(text)}


def _plain(text: str) -> Query:
    return dict.fromkeys(words(text), 1.0)
