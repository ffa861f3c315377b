"""Words that the failing test, its message and the code have in common."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from faultlens.engine.terms import pieces, stem, words
from faultlens.localization.case import Case, Evidence, Scene, short_name
from faultlens.localization.formulas import Vector

_MAX_MESSAGE = 1000
_TELLING = 0.25  # the least weight of a word that is worth naming as a reason
_NEXT_TEST = re.compile(r"\n[ \t]*(?:async )?def test")
_TEST = re.compile("[Tt]ests?")

Query = Mapping[str, float]


class _Documents:
    """Sets of words, and how much of a query each holds. Rare words count for more."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.holders: defaultdict[str, list[int]] = defaultdict(list)
        self.size = 0
        for text in texts:
            for word in set(words(text)):
                self.holders[word].append(self.size)
            self.size += 1

    def rarity(self, word: str) -> float:
        """From 0 for a word that is everywhere to about 1."""
        return math.log((self.size + 2) / (len(self.holders.get(word, ())) + 0.5)) / math.log(self.size + 3)

    def query(self, text: str) -> Query:
        return {word: self.rarity(word) for word in words(text)}

    def match(self, query: Query) -> Vector:
        scores = np.zeros(self.size)
        for word in sorted(query.keys() & self.holders.keys()):
            scores[self.holders[word]] += query[word] * self.rarity(word)
        return scores


class _Vocabulary:
    def __init__(self, scene: Scene) -> None:
        spectrum = scene.spectrum
        code, units = spectrum.code, spectrum.units
        self.statements = _Documents(code.text(site.path, site.first_line, site.end_line) for site in spectrum.sites)
        self.functions = _Documents(code.text(unit.path, unit.line, unit.end_line) for unit in units)
        self.names = _Documents(unit.name.rpartition(".")[2] for unit in units)
        self.owners = _Documents(f"{unit.path.rpartition('/')[2]} {unit.name.rpartition('.')[0]}" for unit in units)
        self.test_names = _Documents(map(_function_name, {test.id.partition("[")[0] for test in code.run.tests}))
        self.name_weights, self.owner_weights = (
            0.5 + documents.match(dict.fromkeys(documents.holders, 1.0)) for documents in (self.names, self.owners)
        )


def shared_words(case: Case) -> Evidence:
    spectrum = case.spectrum
    vocabulary = case.scene.once(_Vocabulary)

    def reason(site: int) -> str | None:
        unit = int(spectrum.unit_of[site])
        for test in case.witnesses:
            weights = vocabulary.test_names.query(_function_name(test.id))
            shared = [
                piece
                for piece in dict.fromkeys(pieces(_function_name(test.id)))
                if any(
                    weights.get(stem(piece), 0) * documents.rarity(stem(piece)) > _TELLING
                    for documents in (vocabulary.names, vocabulary.functions)
                    if unit in documents.holders.get(stem(piece), ())
                )
            ]
            if shared:
                return f"its code shares words with the name {short_name(test.id)}: {', '.join(shared[:4])}"
        return None

    return Evidence(case.average(_matches), reason)


def _function_name(test_id: str) -> str:
    return test_id.partition("[")[0].rpartition("::")[2].removeprefix("test")


def _tests_in_file(scene: Scene, path: str) -> _Documents:
    source = scene.spectrum.code.source(path)
    return _Documents(_NEXT_TEST.split(source.text) if source else ())


def _matches(scene: Scene, test_id: str) -> dict[str, Vector]:
    spectrum, vocabulary = scene.spectrum, scene.once(_Vocabulary)
    code, unit_of = spectrum.code, spectrum.unit_of
    test = code.tests_by_id[test_id]
    plain_id, _, parameters = test_id.partition("[")
    function = spectrum.function_of(test)
    body = f"{code.text(function.path, function.line, function.end_line) if function else ''} {parameters}"
    message = " ".join(raised.message[:_MAX_MESSAGE] for raised in test.failure.raised) if test.failure else ""
    place = _TEST.sub(" ", plain_id.rpartition("::")[0].rpartition("/")[2])

    name_words = vocabulary.test_names.query(_function_name(test_id))
    own_words = scene.once(_tests_in_file, function.path if function else "").query(body)  # not its neighbours' too
    body_words, message_words, place_words = (dict.fromkeys(words(text), 1.0) for text in (body, message, place))
    return {
        "test_name_in_function": np.log1p(vocabulary.functions.match(name_words))[unit_of],
        "test_body_in_function_name": (vocabulary.names.match(body_words) / vocabulary.name_weights)[unit_of],
        "own_words_in_function": np.log1p(vocabulary.functions.match(own_words))[unit_of],
        "own_words_in_statement": np.log1p(vocabulary.statements.match(own_words)),
        "message_in_statement": np.log1p(vocabulary.statements.match(message_words)),
        "test_file_in_file_or_class": (vocabulary.owners.match(place_words) / vocabulary.owner_weights)[unit_of],
    }
