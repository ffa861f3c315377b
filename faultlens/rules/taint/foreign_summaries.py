"""What each foreign function does with the values that enter it, as plain data for the cache."""

import re
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.effects import FORMAT_AT, FORMAT_FIELD
from faultlens.engine.languages.forms import Form, Routine
from faultlens.engine.languages.lowering import ARGUMENTS, routines_of
from faultlens.engine.syntax.foreign import ForeignFile
from faultlens.engine.syntax.nodes import Key
from faultlens.results.findings import Span
from faultlens.rules.taint import foreign_library as library
from faultlens.rules.taint import marks
from faultlens.rules.taint.foreign_library import CallInputs
from faultlens.rules.taint.origins import (
    ANY_ARGUMENT,
    PARAMETER,
    RESULT,
    FunctionSummary,
    Origins,
    input_origin,
    marked,
    merged,
    origin,
    pack,
)

_FORMAT_AT = {**FORMAT_AT, "printf": 0, "fprintf": 1, "format": 0}


def summarize(file: ForeignFile) -> tuple[Any, ...]:
    routines = routines_of(file)
    arrays = {one.parts[0].text for one in routines[0].body.walk() if one.kind == f.DECLARE and one.text == f.ARRAY}
    summaries = {(one.name, one.line): _RoutineReader(file.language.family, one, arrays).summary for one in routines}
    return pack(summaries, lambda _function, callee: callee[:1])


class _RoutineReader:
    """Summarizes a function in one pass. A loop's body is taken once, and a closure where it is written."""

    def __init__(self, family: str, routine: Routine, arrays: set[str]) -> None:
        self.summary = FunctionSummary([], [], [], {}, {})
        self._family, self._routine = family, routine
        self._fields = arrays  # of a fixed size, declared outside functions
        self._arrays = arrays - {one.text for one in routine.parameters}
        self._held = ChainMap({one.text: origin(PARAMETER, n) for n, one in enumerate(routine.parameters)})
        self._lists: set[str | None] = set()  # the variables that hold a list
        self._texts: dict[str, str] = {}  # those that hold a literal
        self._command_line = _command_line_parameter(family, routine)
        for name, declaration in zip(routine.parameters, routine.declarations, strict=False):
            if family == "java" and (found := library.FROM_A_REQUEST.fullmatch(declaration)):
                value = input_origin(marks.REMOTE, name.text, name.span)
                self._store(name, marked(value, marks.PATH if found["segment"] else 0))
        self._run(routine.body)

    def _run(self, form: Form) -> bool:
        """Whether control can pass its end."""
        if form.kind in (f.BLOCK, f.LABEL):
            goes_on = True
            for part in form.parts:
                goes_on = self._run(part) and (goes_on or part.kind == f.LABEL)
            return goes_on
        if form.kind == f.IF:
            self._test(form.parts[0])
            return self._either(form.parts[1:])
        if form.kind in (f.MAYBE, f.CLOSURE):
            return self._either([Form(f.BLOCK, "", form.parts), f.NOTHING])
        if form.kind == f.TRY:
            return self._either(form.parts[:2]) and self._run(form.parts[2])
        if form.kind == f.RETURN and (value := self._all(form.parts)):
            self.summary.returns.append((form.span[:2], value))
        elif form.kind not in (f.RETURN, f.EXIT, f.JUMP):
            self._of(form)
        return form.kind not in (f.RETURN, f.EXIT, f.JUMP)

    def _either(self, branches: Sequence[Form]) -> bool:
        before, ends = self._held, []
        for branch in branches:
            self._held = before.new_child()
            if self._run(branch):
                ends.append(self._held)
        self._held = before
        before.update({name: merged([one.get(name, ()) for one in ends]) for end in ends for name in end.maps[0]})
        return bool(ends)

    def _test(self, condition: Form) -> None:
        """Whatever a condition looks at with a validator counts as valid on both of its sides."""
        self._of(condition)
        self._validate(condition)

    def _validate(self, condition: Form) -> None:
        for form in condition.walk():
            is_compared = form.text in library.COMPARISONS and any(
                one.kind == f.TEXT and one.text for one in form.parts
            )
            if form.kind == f.ITEM:
                self._clean(form.parts[1:], marks.CLEAN)
            elif (form.kind == f.CALL and library.VALIDATOR.search(form.last_name)) or is_compared or form.text == "in":
                self._clean(form.parts, marks.CLEAN)

    def _clean(self, forms: Iterable[Form], harms: int) -> None:
        for form in forms:
            while form.kind == f.CALL and form.last_name in library.CARRIERS:
                form = form.parts[0]
            if place := form.place:
                self._held[place] = marked(self._of(form), harms)

    def _all(self, forms: Iterable[Form]) -> Origins:
        return merged([self._of(one) for one in forms])

    def _of(self, form: Form) -> Origins:
        kind = form.kind
        if kind in (f.NAME, f.MEMBER, f.ITEM):
            return self._read(form)
        if kind == f.CALL:
            return self._call(form)
        if kind == f.JOIN:
            return _joined(form.parts, [self._of(one) for one in form.parts], self._texts)
        if kind == f.SET:
            return self._set(form)
        if kind == f.IF:
            self._test(form.parts[0])
            return self._all(form.parts[1:])
        if kind == f.OPERATION and form.text in ("<<", ">>"):
            return self._stream(form)
        if kind in (f.LIST, f.OPERATION):
            value = self._all(form.parts)
            return value if kind == f.LIST or form.text in ("||", "??", "&") else ()
        if kind == f.DECLARE:
            self._arrays.discard(form.parts[0].text)
            if form.text == f.ARRAY:
                self._arrays.add(form.parts[0].text)
            self._store(form.parts[0], ())
        elif form.parts:
            self._run(form)
        return ()

    def _read(self, form: Form) -> Origins:
        place, owner = form.place, form.parts[0].place if form.parts else form.text
        if place in self._held and place != self._command_line:
            return self._held[place or ""]
        holders = (ARGUMENTS,) if self._family == "shell" else (self._command_line, "process.argv")
        if form.kind != f.MEMBER and owner and owner in holders:
            return self._argument(form)
        for pattern, controller in library.SOURCE_PLACES:
            if place and pattern.fullmatch(place):
                return input_origin(controller, place, form.span)
        if place in library.STANDARD_INPUT:
            return input_origin(marks.USER, place, form.span)
        self._all(form.parts[1:])
        return self._of(form.parts[0]) if form.parts and form.text not in ("length", "pathname") else ()

    def _argument(self, form: Form) -> Origins:
        """For the command line or one item of it, such as `argv[1]` or `$1`."""
        index = form.parts[1].text if form.parts else ""
        shift = {"java": 1, "javascript": -1}.get(self._family, 0)
        position = int(index) + shift if re.fullmatch(r"\d{1,3}", index) else ANY_ARGUMENT
        if self._family == "shell" and self._routine.name:  # there, `$1` is the function's own argument
            return origin(PARAMETER, max(position, 1) - 1)
        text = f"${index or '@'}" if self._family == "shell" else form.place or "the command line"
        return input_origin(marks.USER, text, form.span, position) if position else ()

    def _sink(self, harm: int, needs: int, span: Span, arriving: Origins) -> None:
        if arriving:
            self.summary.sinks.append((harm, needs, span, arriving, None))

    def _set(self, form: Form) -> Origins:
        target, given = form.parts
        value = self._of(given)
        if target.kind == f.MEMBER and target.text in library.MARKUP_PROPERTIES:
            self._sink(marks.MARKUP, 0, form.span, value)
        if given.kind == f.CALL and library.PREDICATE.fullmatch(given.last_name):
            self._validate(given)
        if given.kind == f.LIST:
            self._lists.add(target.place)
        if given.kind == f.TEXT and target.place:
            self._texts[target.place] = given.text
        self._store(target, value)
        return value

    def _store(self, target: Form, value: Origins) -> None:
        if (place := target.place) and (value or place in self._held or target.kind != f.NAME):
            self._held[place] = value

    def _stream(self, form: Form) -> Origins:
        operator, span, parts = form.text, form.span, list[Form]()
        while form.kind == f.OPERATION and form.text == operator and len(form.parts) == 2:
            form, last = form.parts
            parts.insert(0, last)
        if operator == ">>" and form.place in library.STANDARD_INPUT:
            for target in parts:
                self._store(target, self._of(form))
                if self._kind_of(target) == f.ARRAY and not any(one.last_name == "setw" for one in parts):
                    self._sink(marks.OVERFLOW, 0, span, self._of(form))
        elif operator == "<<" and (value := _joined(parts, [self._of(one) for one in parts], self._texts)):
            self._sink(marks.MARKUP, marks.IN_MARKUP, span, value)
            self._store(form, merged([self._of(form), value]))
        return ()

    def _call(self, call: Form) -> Origins:
        name, arguments = call.last_name, call.arguments
        given = self._given(call)
        if given.receiver or any(given.values):
            for harm, needs, arriving in library.sinks_of(call, given, self._family, self._kind_of):
                self._sink(harm, needs, call.span, arriving)
        if name == "assert":
            self._validate(call)
        if (known := self._library(call, given)) is not None:
            return known
        if library.VALIDATOR.search(name) and re.match("(?i)valid|check|ensure|verify", name):  # it throws
            self._clean(arguments, marks.CLEAN)
        passed: dict[Key, Origins] = {position: value for position, value in enumerate(given.values) if value}
        self.summary.calls.append(((name, call.span[0], call.span[2]), call.span[:2], passed))
        return origin(RESULT, len(self.summary.calls) - 1)

    def _given(self, call: Form) -> CallInputs:
        receiver, arguments = self._of(call.parts[0]), call.arguments
        groups = [
            [(item, self._of(item)) for item in (one.parts if one.kind == f.LIST else [one])] for one in arguments
        ]
        values = [merged(value for _, value in group) for group in groups]
        at = None if self._family == "shell" else _FORMAT_AT.get(call.last_name)
        text = merged(values) if at is None else _formatted(arguments[at:], values[at:], self._texts)
        return CallInputs(receiver, values, [item for group in groups for item in group], text)

    def _kind_of(self, form: Form) -> str:
        if form.kind in (f.NAME, f.MEMBER) and form.text in (self._fields if form.kind == f.MEMBER else self._arrays):
            return f.ARRAY
        return f.LIST if (form.place or "") in self._lists else form.kind

    def _fills(self, call: Form, given: CallInputs) -> bool:
        """Whether it is one of the calls that put input into their arguments."""
        name, arguments = call.last_name, call.arguments
        is_typed = call.text == "scanf" or any(one.place in library.STANDARD_INPUT for one in arguments)
        position, sender = library.FILLED_WITH_INPUT.get(name, (None, None))
        value = input_origin(sender or marks.USER, f"{name}(…)", call.span) if sender or is_typed else ()
        if call.text in ("scanf", "fscanf", "sscanf") and arguments:
            targets = [target for target, _ in f.scanned_texts(call)]
            value = given.values[0] if name == "sscanf" else value
        elif call.text == "read" and self._family == "c" and len(arguments) == 3:
            targets, value = [arguments[1]], value or given.values[0]  # a connection that was accepted
        elif position is not None and len(arguments) > 1:
            targets = [arguments[position]]
        else:
            return False
        for target in targets:
            self._store(target, marked(value, 0 if name == "getline" else marks.OVERFLOW))
        return True

    def _library(self, call: Form, given: CallInputs) -> Origins | None:
        """The result of a call that is known, with its effects. None for any other."""
        name, arguments, (receiver, values, _, text) = call.last_name, call.arguments, given
        if self._family == "shell":
            if name == "read" and arguments:
                self._held[arguments[-1].text] = input_origin(marks.USER, "read", call.span)
            return None
        for pattern, controller in library.SOURCE_CALLS:
            if pattern.fullmatch(call.text):
                is_variable = controller == marks.ENVIRONMENT and arguments
                is_web = is_variable and library.SET_BY_A_WEB_SERVER.fullmatch(arguments[0].text)
                return input_origin(marks.REMOTE if is_web else controller, f"{call.text}(…)", call.span)
        if name in library.MEASURES:
            self._clean(call.parts, marks.OVERFLOW)
        elif self._fills(call, given):
            return ()
        elif call.text == "accept" and self._family == "c" and len(arguments) == 3:
            return input_origin(marks.REMOTE, "accept(…)", call.span)
        elif call.text in library.PARSERS:
            return merged(values[:1])
        elif (name in library.COPIERS or name in FORMAT_AT) and len(values) > 1:
            kept, how = (values[0], marks.SPLICED) if name.endswith("cat") else ((), 0)
            value = text if name in FORMAT_AT else marked(values[1], how)
            self._store(arguments[0], merged([kept, marked(value, marks.OVERFLOW)]))
        elif name in library.APPENDERS and call.parts[0] is not f.NOTHING and (receiver or any(values)):
            value = _joined(call.parts, [receiver, *values], self._texts)
            if name != "concat":
                self._store(call.parts[0], value)
            return value
        elif call.text in library.PATH_JOINERS or (name == "resolve" and self._family == "java"):
            return _joined(arguments, values, self._texts, "/")
        elif name == "format" or call.text == "String.valueOf":
            return text
        elif name in library.CARRIERS and (receiver or name not in ("get", "next", "decode")):
            return marked(merged([receiver, *(values if name not in ("get", "split") else ())]), library.CARRIERS[name])
        else:
            return None
        return ()


def _command_line_parameter(family: str, routine: Routine) -> str | None:
    """`argv` in the `main` of C, and `args` in that of Java."""
    position = 1 if family == "c" else 0
    is_main = routine.name.rpartition(".")[2] == "main" and family != "javascript"
    return routine.parameters[position].text if is_main and len(routine.parameters) > position else None


def _joined(parts: Sequence[Form], values: Sequence[Origins], known: Mapping[str, str], between: str = "") -> Origins:
    """`known` are the variables that hold a literal."""
    if not any(values):
        return ()
    texts = [one.text if one.kind == f.TEXT else known.get(one.place or "", "?") for one in parts]
    around = marks.of_surroundings("".join(texts))
    found = []
    for number, (part, value) in enumerate(zip(parts, values, strict=True)):
        is_under = number > 0 and parts[number - 1].kind == f.TEXT and f"{texts[number - 1]}{between}".endswith("/")
        is_spliced = number > 0 and part.kind != f.TEXT
        how = (marks.SPLICED if is_spliced else 0) | (marks.UNDER_A_FOLDER if is_under else 0)
        found.append(marked(value, around | how))
    return merged(found)


def _formatted(parts: Sequence[Form], values: Sequence[Origins], known: Mapping[str, str]) -> Origins:
    """The first part is the format."""
    if not parts or parts[0].kind != f.TEXT:
        return merged(values[:1])
    fields, texts = FORMAT_FIELD.findall(parts[0].text), FORMAT_FIELD.split(parts[0].text)
    if any("*" in field for field in fields):
        return ()
    pieces: list[tuple[Form, Origins]] = []
    for text, field, part, value in zip(texts, fields, parts[1:], values[1:], strict=False):
        kept = marked(value, marks.OVERFLOW if "." in field else 0) if field.endswith(("s", "}")) else ()
        if text:
            pieces.append((Form(f.TEXT, text), ()))
        pieces.append((part, kept))
    pieces.append((Form(f.TEXT, texts[-1]), ()))
    return _joined([part for part, _ in pieces], [value for _, value in pieces], known)
