"""What a failed check has in common with a data file: a value that it got, or the text that it expected."""

import re
from collections import Counter
from collections.abc import Iterator

from faultlens.engine.data_files import DataFile
from faultlens.engine.terms import IDENTIFIER, words
from faultlens.execution.runs import TestRecord
from faultlens.localization.other_suspects.clues import (
    Clue,
    DataContext,
    at_lines,
    is_test_data,
    misspellings,
    quoted_in,
    whole_file,
)

_TOKEN = re.compile(r"\w+(?:[.@/-]\w+)*")
_COMMON_VALUES = frozenset({"0", "1", "true", "false", "none", "null"})
_EXPRESSION = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")
_MARKUP = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}|</?\w+")
_USED_NAME = re.compile(r"(?:\{\{-?\s*|\.|\b(?:in|if) +)([^\W\d]\w{3,})\b(?!\()")
_QUERY = re.compile(r"^\s*(?:select|with|update|delete)\b", re.IGNORECASE | re.MULTILINE)
_CONDITION = re.compile(r"[<>=]|\b(?:where|having|between|like)\b", re.IGNORECASE)
_MAX_WORDS, _MAX_DIFFERENCES = 30, 4


def clues(context: DataContext) -> Iterator[Clue]:
    queries: set[DataFile] = set()
    for test in context.tests:
        if test.failure is None or not test.failure.is_wrong_value or test.caught:
            continue
        comparison, expected = _comparison(test), _expected_text(context, test)
        for file in context.files_of(test):
            if is_test_data(file.path):
                yield from _expected_output(context, test, file)
            elif file.kind == "template":
                yield from _template_text(context, test, file, expected)
                yield from _unknown_names(context, file)
            elif file.kind == "sql":
                if file not in queries:
                    queries.add(file)
                    yield from _query(context, test, file)
            else:
                yield from _values_got(context, test, file, comparison, expected)


def _comparison(test: TestRecord) -> str:
    """The message without pytest's account of where the two sides came from, which shows whole objects."""
    lines = test.raised[0].message.split("\n")
    return "\n".join(line for line in lines if not re.match(r"\s*\+\s+(?:where|and) ", line))


def _expected_text(context: DataContext, test: TestRecord) -> str:
    if context.code.run.ran_program:
        return test.raised[0].message.removeprefix("expected").partition(", but ")[0]
    check = context.check_of(test)
    return f"{context.group.text(check) if check else ''} {test.id.partition('[')[2]!r}"


def _tokens(text: str) -> set[str]:
    return {re.sub(r"(?<=\d)\.0+$", "", token) for token in _TOKEN.findall(text.replace("\\n", " "))}


def _values_got(
    context: DataContext, test: TestRecord, file: DataFile, comparison: str, expected: str
) -> Iterator[Clue]:
    shown, written = _tokens(comparison), _tokens(f"{context.text_of(test)} {expected}")
    got, wanted = shown - written, shown & _tokens(expected)
    if not 0 < len(got) <= _MAX_DIFFERENCES:  # a whole page shows many values, and most of them are right
        return
    values = [(entry, _tokens(entry.value)) for entry in file.entries if any(word in entry.value for word in shown)]
    holding = [
        (entry, own)
        for entry, own in values
        if own <= shown and own & got and entry.value.lower() not in _COMMON_VALUES
    ]
    # Where the file has the expected value too, the code has more likely picked the wrong entry.
    has_both = any(
        own and own <= wanted and other.key == entry.key for entry, _ in holding[:1] for other, own in values
    )
    reasons = {
        entry.line: f"has the value {entry.value!r}, which shows in the failed check of {context.name_of(test)}"
        for entry, _ in holding
    }
    yield from at_lines(file, "output.like" if has_both else "output.value", reasons)
    for entry, own in holding[:_MAX_WORDS]:
        for word in sorted(own & got):
            if not has_both and (right := misspellings(word, wanted)) and right[0].casefold() != word.casefold():
                reason = f"has {word!r}, where {context.name_of(test)} expects {right[0]!r}"
                yield from at_lines(file, "spelling.output", {entry.line: reason})


def _template_text(context: DataContext, test: TestRecord, file: DataFile, expected: str) -> Iterator[Clue]:
    name = context.name_of(test)
    wanted = set(IDENTIFIER.findall(" ".join(quoted_in(expected)).replace("\\n", " ")))
    fixed = {number: set(IDENTIFIER.findall(_MARKUP.sub(" ", line))) for number, line in enumerate(file.lines, 1)}
    all_fixed = {word for found in fixed.values() for word in found}
    elsewhere = " ".join([*(other.text for other in context.files), *context.literals])
    own_words = Counter(IDENTIFIER.findall(context.text_of(test)))
    for word in sorted(wanted)[:_MAX_WORDS]:
        if word not in elsewhere and own_words[word] <= 1:  # else the text may come from the data, or from the test
            for slip in misspellings(word, all_fixed - wanted):
                reason = f"has {slip!r}, where {name} expects {word!r}"
                yield from at_lines(file, "spelling.output", {n: reason for n in fixed if slip in fixed[n]})
    most = max(len(found & wanted) for found in fixed.values())
    reasons = {}
    for number, found in fixed.items():
        if most and len(found & wanted) == most:
            text = ", ".join(map(repr, sorted(found & wanted)[:3]))
            is_only_a_label = not _EXPRESSION.search(file.lines[number - 1]) and "{{" in "".join(
                file.lines[number : number + 1]
            )
            if is_only_a_label:
                reasons[number + 1] = f"follows the text {text}, which the failed check of {name} has too"
            else:
                reasons[number] = f"has the text {text}, which the failed check of {name} has too"
    yield from at_lines(file, "output.like", reasons)


def _unknown_names(context: DataContext, file: DataFile) -> Iterator[Clue]:
    """A template shows nothing for a name that does not exist."""
    in_files = Counter(word for other in context.files for word in IDENTIFIER.findall(other.text))
    uses = [
        (number, name)
        for number, line in enumerate(file.lines, 1)
        for expression in _EXPRESSION.findall(line)
        for name in _USED_NAME.findall(re.sub(r"""'[^']*'|"[^"]*\"""", "", expression))
        if in_files[name] == 1 and not context.vocabulary[name]
    ]
    known = {word for one in context.source_statements for word in IDENTIFIER.findall(context.group.text(one))}
    for number, name in uses[:_MAX_WORDS]:
        for right in misspellings(name, known | in_files.keys()):
            reason = f"uses {name}, a name that the loaded Python files lack, and that is much like {right}"
            yield from at_lines(file, "spelling.unknown_name", {number: reason})


def _query(context: DataContext, test: TestRecord, file: DataFile) -> Iterator[Clue]:
    """A query is logic that no record of lines shows. Only conditions, and words, can tell its lines apart."""
    if not _QUERY.search(file.text):
        return
    own = set(words(test.id.rpartition("::")[2]))
    code = {n: re.sub(r"(?i)--.*|\b(?:from|join|order|group)\s+\w+", "", line) for n, line in enumerate(file.lines, 1)}
    shared = {n: sorted({word for word in IDENTIFIER.findall(code[n]) if own.intersection(words(word))}) for n in code}
    best = max(code, key=lambda line: (bool(_CONDITION.search(code[line])), len(shared[line])))
    if shared[best]:
        reason = (
            f"is part of a query, and shares words with the name {context.name_of(test)}: {', '.join(shared[best][:4])}"
        )
        yield from at_lines(file, "output.query", {best: reason})
    elif _CONDITION.search(code[best]):
        yield from at_lines(
            file, "output.query", {best: "is the first condition of a query, any line of which may be wrong"}
        )
    else:
        yield Clue(whole_file(file), "output.query", "is a query, whose result the failed check may depend on")


def _expected_output(context: DataContext, test: TestRecord, file: DataFile) -> Iterator[Clue]:
    opener = next((one.by for one in test.opened if one.path == file.path), None)
    if opener is None or opener.path in context.code.source_paths:
        return
    for text in re.findall(r"(?m)^\s*[-+] (\S.{3,})$", _comparison(test))[:2]:
        reason = (
            f"has text in which the two sides differ in {context.name_of(test)}; what it expects may be out of date"
        )
        yield from at_lines(
            file, "test.expected_output", {n: reason for n, line in enumerate(file.lines, 1) if text in line}
        )
