"""Words that the failing test, its message and the code have in common."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from faultlens.localization.terms import IDENTIFIER, message_parts, words
from faultlens.localization.case import Case, Evidence, Scene, short_name
from faultlens.localization.failing_tests import read_test
from faultlens.localization.formulas import Vector


class _Documents:
    """Sets of words, and how much of a query each holds. Rare words count for more."""

    def __init__(self, documents: Iterable[Iterable[str]]) -> None:
        self.holders: defaultdict[str, list[int]] = defaultdict(list)
        self.size = 0
        for document in documents:
            for word in set(document):
                self.holders[word].append(self.size)
            self.size += 1
        self.norms = np.full(self.size, 1e-9)
        for word in sorted(self.holders):
            self.norms[self.holders[word]] += self.rarity(word)

    def rarity(self, word: str) -> float:
        return math.log((self.size + 1) / len(self.holders[word])) / math.log(self.size + 2)

    def match(self, query: dict[str, float]) -> Vector:
        scores = np.zeros(self.size)
        for word in sorted(query.keys() & self.holders.keys()):
            scores[self.holders[word]] += query[word] * self.rarity(word)
        return scores


class _Vocabulary:
    def __init__(self, scene: Scene) -> None:
        spectrum = scene.spectrum
        code = spectrum.code
        texts = [code.text(site.path, site.first_line, site.end_line) for site in spectrum.sites]
        self.statements = _Documents(map(words, texts))
        self.names = _Documents(words(unit.name.rpartition(".")[2]) for unit in spectrum.units)
        self.owners = _Documents(
            words(f"{unit.path.rpartition('/')[2]} {unit.name.rpartition('.')[0]}") for unit in spectrum.units
        )
        self.bodies = _Documents(words(code.text(unit.path, unit.line, unit.end_line)) for unit in spectrum.units)
        self.exact = _Documents([_called_as(unit.name)] for unit in spectrum.units)
        self.phrases = _Documents(
            (part for text in site.strings[:20] for part in message_parts(text[:500])) for site in spectrum.sites
        )
        self.literals = _Documents(
            (text.lower() for text in site.strings if 1 < len(text) < 40) for site in spectrum.sites
        )
        names = {test.id.partition("[")[0] for test in code.run.tests}
        self.tests = len(names)
        self.in_test_names = Counter(word for name in names for word in set(words(name.rpartition("::")[2])))


def _called_as(name: str) -> str:
    owner, _, last = name.rpartition(".")
    return owner.rpartition(".")[2] if last in ("__init__", "__new__") else last


def shared_words(case: Case) -> Evidence:
    return Evidence(case.average(_matches))


def _matches(scene: Scene, test_id: str) -> dict[str, Vector]:
    spectrum = scene.spectrum
    vocabulary = scene.once(_Vocabulary)
    test = spectrum.code.tests_by_id[test_id]
    code = scene.once(read_test, test_id)
    assert test.failure
    plain, _, parameters = test_id.partition("[")
    place, _, function = plain.rpartition("::")

    def flat(text: str) -> dict[str, float]:
        return dict.fromkeys(words(text), 1.0)

    name = {
        word: math.log((vocabulary.tests + 2) / (vocabulary.in_test_names[word] + 0.5)) / math.log(vocabulary.tests + 3)
        for word in words(function.removeprefix("test"))
    }
    message_text = " ".join(raised.message[:1000] for raised in test.failure.raised)
    step_text = " ".join(spectrum.code.text(site.path, site.line, site.end_line) for site in code.feeding)
    queries = {
        "name": name,
        "place": flat(place.rpartition("/")[2].replace("test", " ").replace("Test", " ")),
        "body": flat(code.text + " " + parameters),
        "step": flat(step_text + " " + parameters),
        "message": flat(message_text),
    }
    unit_of = spectrum.unit_of
    features = {}
    for key, query in queries.items():
        features[f"w_{key}_statement"] = np.log1p(vocabulary.statements.match(query))
        features[f"w_{key}_statement_n"] = vocabulary.statements.match(query) / (1 + vocabulary.statements.norms) ** 0.5
        features[f"w_{key}_name"] = (vocabulary.names.match(query) / (0.5 + vocabulary.names.norms))[unit_of]
        features[f"w_{key}_owner"] = (vocabulary.owners.match(query) / (0.5 + vocabulary.owners.norms))[unit_of]
        features[f"w_{key}_function"] = np.log1p(vocabulary.bodies.match(query))[unit_of]

    def named(sites):
        return (vocabulary.exact.match({n.lstrip("."): 1.0 for site in sites for n in site.reads}) > 0)[unit_of] * 1.0

    features["named_in_test"] = named(code.statements)
    features["named_in_feeding"] = named(code.feeding)
    features["named_in_step"] = named(code.last_step)
    features["named_at_failure"] = named([code.failed_at] if code.failed_at else [])
    features["phrase"] = np.minimum(
        vocabulary.phrases.match(dict.fromkeys(message_parts(message_text + " " + step_text), 1.0)), 1
    )
    tokens = dict.fromkeys(IDENTIFIER.findall(f"{message_text} {step_text} {parameters}".lower()), 1.0)
    features["literal"] = np.minimum(vocabulary.literals.match(tokens), 1)
    import re

    quoted = (
        dict.fromkeys(
            re.findall(r"['\"](\w+)['\"]|(\w+)\(\)", message_text)
            and [w for pair in re.findall(r"['\"](\w+)['\"]|(\w+)\(\)", message_text) for w in pair if w],
            1.0,
        )
        if test.failure.raised[0].error != "AssertionError"
        else {}
    )
    features["quoted"] = (
        np.array(
            [
                any(w.lstrip(".") in quoted for w in (*site.reads, *site.writes, *site.unit.name.split(".")[-1:]))
                for site in spectrum.sites
            ]
        )
        * 1.0
    )
    return features
