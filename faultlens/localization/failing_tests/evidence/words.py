"""Words that a part of the failing test and a part of the code have in common."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain

from faultlens.engine.syntax.outline import Unit
from faultlens.engine.terms import pieces, stem, words
from faultlens.engine.text_search import Query, TextIndex, relative
from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.failing_tests.queries import function_name, names_of_tests, queries_of
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.features import Feature, Vector

ORDER = 7
_TELLING = 0.25  # the least weight of a word that is worth naming as a reason
_POOR_MATCH = 0.3  # about what one common word scores
_LINES_ABOVE, _LINES_BELOW = 2, 3  # of a statement's surroundings, which hold its comment and the branch that it skips
_DOCSTRING = re.compile(r'""".*?"""', re.DOTALL)
_OF_STATEMENTS = ("statement", "surroundings")


class _CodeWords:
    """An index for each part of the source. Its texts are those of the statements, or else those of the units."""

    def __init__(self, context: RunContext) -> None:
        spectrum, code = context.spectrum, context.spectrum.code
        in_line = cache(lambda path, line: words(code.text(path, line, line)))
        is_suspect = spectrum.is_source if spectrum.is_source.any() else ~spectrum.is_source

        def in_lines(statement: StatementFacts, above: int, below: int) -> list[str]:
            first = max(statement.first_line - above, min(statement.first_line, statement.unit.line))
            lines = range(first, min(statement.end_line + below, statement.unit.end_line) + 1)
            return list(chain.from_iterable(in_line(statement.path, line) for line in lines))

        suspects = [one if wanted else None for one, wanted in zip(spectrum.statements, is_suspect, strict=True)]
        suspected = {one.unit for one in suspects if one}
        units = [unit if unit in suspected else None for unit in spectrum.units]
        texts = (_DOCSTRING.sub("", code.text(u.path, u.line, u.end_line), count=1) if u else "" for u in units)
        self.indexes = {
            "statement": TextIndex(
                in_lines(one, 0, 0) if one and "docstring" not in one.traits else [] for one in suspects
            ),
            "surroundings": TextIndex(in_lines(one, _LINES_ABOVE, _LINES_BELOW) if one else [] for one in suspects),
            "function": TextIndex(map(words, texts)),
            "function_name": TextIndex(words(unit.name.rpartition(".")[2]) if unit else [] for unit in units),
            "file_or_class": TextIndex(words(_owner(unit)) if unit else [] for unit in units),
        }


def features(group: FailureGroup) -> Iterator[Feature]:
    known, test_names = group.context.once(_CodeWords).indexes, group.context.once(names_of_tests)

    def is_telling(word: str, unit: int) -> bool:
        holding = (known[part] for part in ("function_name", "function") if unit in known[part].counts.get(word, ()))
        return any(test_names.rarity(word) * index.rarity(word) > _TELLING for index in holding)

    def reason(row: int) -> str | None:
        subject = "its function" if group.statements[row].unit.is_function else "it"
        for test in group.sample:
            name = function_name(test.id)
            own = [piece for piece in dict.fromkeys(pieces(name)) if stem(piece) in words(name)]
            if shared := [piece for piece in own if is_telling(stem(piece), int(group.spectrum.unit_of[row]))]:
                return f"{subject} shares words with the name {group.context.name_of(test.id)}: {', '.join(shared[:4])}"
        return None

    for name, values in group.average(_matches).items():
        yield Feature(f"words.{name}", values, reason if name == "name_in_function" else None)


def _matches(context: RunContext, test: TestRecord) -> dict[str, Vector]:
    indexes, unit_of = context.once(_CodeWords).indexes, context.spectrum.unit_of
    found = {}
    for of_test, query in queries_of(context, test).items():
        for of_code, index in indexes.items():
            scores = _likeness(index, query)
            found[f"{of_test}_in_{of_code}"] = scores if of_code in _OF_STATEMENTS else scores[unit_of]
    return found


def _likeness(index: TextIndex, query: Query) -> Vector:
    hits = index.find(query)
    return relative(hits.total(hits.bm25(query)), _POOR_MATCH)


def _owner(unit: Unit) -> str:
    return f"{unit.path.rpartition('/')[2].removesuffix('.py')} {unit.name.rpartition('.')[0]}"
