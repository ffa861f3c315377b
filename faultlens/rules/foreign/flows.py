"""What each foreign function does with the values that enter it, as plain data for the cache."""

import re
from collections import ChainMap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.foreign_mentions import FORMAT_AT
from faultlens.engine.languages.forms import Form, Routine
from faultlens.engine.languages.parsing import ForeignFile
from faultlens.engine.languages.routines import routines_of
from faultlens.engine.languages.shell_lowering import ARGUMENTS
from faultlens.results.findings import Span
from faultlens.rules.foreign import vocabulary as words
from faultlens.rules.foreign.sinks import Given, sinks_of
from faultlens.rules.foreign.text import formatted, joined, scanned_texts
from faultlens.rules.taint import vocabulary as marks
from faultlens.rules.taint.origins import PARAMETER, RESULT, SOURCE, Origins, marked, merged, origin

COMMAND_LINE = -1  # as the position of an argument: any
_FORMAT_AT = {**FORMAT_AT, "printf": 0, "fprintf": 1, "format": 0}


class Flows(NamedTuple):
    calls: list[tuple[str, Span, list[Origins]]]
    sinks: list[tuple[int, int, Span, Origins]]  # the harm, the marks without which it is none, and what arrives
    returns: list[tuple[Span, Origins]]


def summarize(file: ForeignFile) -> dict[tuple[str, int], tuple[Any, ...]]:
    """By each function's name and line."""
    routines = routines_of(file)
    arrays = {one.parts[0].text for one in routines[0].body.walk() if one.kind == f.DECLARE and one.text == f.ARRAY}
    return {(one.name, one.line): tuple(_Reader(file.language.family, one, arrays).flows) for one in routines}


class _Reader:
    """One pass in order. A loop's body is taken once, and a closure where it is written."""

    def __init__(self, family: str, routine: Routine, arrays: set[str]) -> None:
        self.flows = Flows([], [], [])
        self._family, self._routine = family, routine
        self._fields = arrays
        self._arrays = arrays - {one.text for one in routine.parameters}
        self._held = ChainMap({one.text: origin(PARAMETER, n) for n, one in enumerate(routine.parameters)})
        self._lists: set[str | None] = set()
        self._texts: dict[str, str] = {}
        is_main = routine.name.rpartition(".")[2] == "main" and len(routine.parameters) > (family == "c")
        self._command_line = routine.parameters[family == "c"].text if is_main and family != "javascript" else None
        for name, declaration in zip(
            routine.parameters, routine.declarations if family == "java" else (), strict=False
        ):
            if found := words.FROM_A_REQUEST.fullmatch(declaration):
                self._store(
                    name, marked(self._source(name, marks.REMOTE, name.text), marks.PATH * bool(found["segment"]))
                )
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
            self.flows.returns.append((form.span, value))
        elif form.kind not in (f.RETURN, f.EXIT, f.JUMP):
            self._of(form)
        return form.kind not in (f.RETURN, f.EXIT, f.JUMP)

    def _either(self, branches: Sequence[Form]) -> bool:
        before, ends = self._held, []
        for branch in branches:
            self._held = before.new_child()
            ends += [self._held] if self._run(branch) else []
        self._held = before
        before.update({name: merged([one.get(name, ()) for one in ends]) for end in ends for name in end.maps[0]})
        return bool(ends)

    def _test(self, condition: Form) -> None:
        """Whatever a condition looks at with a validator counts as valid on both of its sides."""
        self._of(condition)
        self._validate(condition)

    def _validate(self, condition: Form) -> None:
        for form in condition.walk():
            is_compared = form.text in words.COMPARISONS and any(one.kind == f.TEXT and one.text for one in form.parts)
            if form.kind == f.ITEM:
                self._clean(form.parts[1:], marks.CLEAN)
            elif (form.kind == f.CALL and words.VALIDATOR.search(form.last_name)) or is_compared or form.text == "in":
                self._clean(form.parts, marks.CLEAN)

    def _clean(self, forms: Iterable[Form], harms: int) -> None:
        for form in forms:
            while form.kind == f.CALL and form.last_name in words.CARRIERS:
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
            return joined(form.parts, [self._of(one) for one in form.parts], self._texts)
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
            (self._arrays.add if form.text == f.ARRAY else self._arrays.discard)(form.parts[0].text)
            self._store(form.parts[0], ())
        elif form.parts:
            self._run(form)
        return ()

    def _read(self, form: Form) -> Origins:
        place, owner = form.place, form.parts[0].place if form.parts else form.text
        is_given = self._family == "shell" and owner == ARGUMENTS
        if place in self._held and place != self._command_line:
            return self._held[place or ""]
        if form.kind != f.MEMBER and (is_given or (owner and owner in (self._command_line, "process.argv"))):
            index = form.parts[1].text if form.parts else ""
            shift = {"java": 1, "javascript": -1}.get(self._family, 0)
            position = int(index) + shift if re.fullmatch(r"\d{1,3}", index) else COMMAND_LINE
            if is_given and self._routine.name:
                return origin(PARAMETER, max(position, 1) - 1)
            return (
                self._source(form, marks.USER, f"${index or '@'}" if is_given else place, position) if position else ()
            )
        for pattern, controller in words.SOURCE_PLACES:
            if place and pattern.fullmatch(place):
                return self._source(form, controller, place)
        if place in words.STANDARD_INPUT:
            return self._source(form, marks.USER, place)
        self._all(form.parts[1:])
        return self._of(form.parts[0]) if form.parts and form.text not in ("length", "pathname") else ()

    def _source(self, form: Form, controller: str, text: str | None, position: int | None = None) -> Origins:
        return origin(SOURCE, (controller, (text or "the command line")[:60], *form.span[:2], position))

    def _set(self, form: Form) -> Origins:
        target, given = form.parts
        value = self._of(given)
        if target.kind == f.MEMBER and target.text in words.MARKUP_PROPERTIES and value:
            self.flows.sinks.append((marks.MARKUP, 0, form.span, value))
        if given.kind == f.CALL and words.PREDICATE.fullmatch(given.last_name):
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
        if operator == ">>":
            for target in parts if form.place in words.STANDARD_INPUT else ():
                self._store(target, self._of(form))
                if self._kind_of(target) == f.ARRAY and not any(one.last_name == "setw" for one in parts):
                    self.flows.sinks.append((marks.OVERFLOW, 0, span, self._of(form)))
        elif value := joined(parts, [self._of(one) for one in parts], self._texts):
            self.flows.sinks.append((marks.MARKUP, marks.IN_MARKUP, span, value))
            self._store(form, merged([self._of(form), value]))
        return ()

    def _call(self, call: Form) -> Origins:
        name, arguments = call.last_name, call.arguments
        given = self._given(call)
        if given.receiver or any(given.values):
            sinks = sinks_of(call, given, self._family, self._kind_of)
            self.flows.sinks.extend((harm, needs, call.span, arriving) for harm, needs, arriving in sinks if arriving)
        if name == "assert":
            self._validate(call)
        if (known := self._library(call, given)) is not None:
            return known
        if words.VALIDATOR.search(name) and re.match("(?i)valid|check|ensure|verify", name):  # it throws
            self._clean(arguments, marks.CLEAN)
        self.flows.calls.append((name, call.span, given.values))
        return origin(RESULT, len(self.flows.calls) - 1)

    def _given(self, call: Form) -> Given:
        receiver, arguments = self._of(call.parts[0]), call.arguments
        groups = [
            [(item, self._of(item)) for item in (one.parts if one.kind == f.LIST else [one])] for one in arguments
        ]
        values = [merged(value for _, value in group) for group in groups]
        at = None if self._family == "shell" else _FORMAT_AT.get(call.last_name)
        text = merged(values) if at is None else formatted(arguments[at:], values[at:], self._texts)
        return Given(receiver, values, [item for group in groups for item in group], text)

    def _kind_of(self, form: Form) -> str:
        if form.kind in (f.NAME, f.MEMBER) and form.text in (self._fields if form.kind == f.MEMBER else self._arrays):
            return f.ARRAY
        return f.LIST if (form.place or "") in self._lists else form.kind

    def _fills(self, call: Form, given: Given) -> bool:
        """Whether it is one of the calls that put input into their arguments."""
        name, arguments = call.last_name, call.arguments
        is_typed = call.text == "scanf" or any(one.place in words.STANDARD_INPUT for one in arguments)
        position, sender = words.FILLED_WITH_INPUT.get(name, (None, None))
        value = self._source(call, sender or marks.USER, f"{name}(…)") if sender or is_typed else ()
        if call.text in ("scanf", "fscanf", "sscanf") and arguments:
            targets = [target for target, _ in scanned_texts(call)]
            value = given.values[0] if name == "sscanf" else value
        elif call.text == "read" and self._family == "c" and len(arguments) == 3:
            targets, value = [arguments[1]], value or given.values[0]  # a connection that was accepted
        elif position is not None and len(arguments) > 1:
            targets = [arguments[position]]
        else:
            return False
        for target in targets:
            self._store(target, marked(value, marks.OVERFLOW * (name != "getline")))
        return True

    def _library(self, call: Form, given: Given) -> Origins | None:
        """The result of a call that is known, with its effects. None for any other."""
        name, arguments, (receiver, values, _, text) = call.last_name, call.arguments, given
        if self._family == "shell":
            for one in arguments[-1:] if name == "read" else ():
                self._held[one.text] = self._source(call, marks.USER, "read")
            return None
        for pattern, controller in words.SOURCE_CALLS:
            if pattern.fullmatch(call.text):
                is_web = (
                    controller == marks.ENVIRONMENT
                    and arguments
                    and words.SET_BY_A_WEB_SERVER.fullmatch(arguments[0].text)
                )
                return self._source(call, marks.REMOTE if is_web else controller, f"{call.text}(…)")
        if name in words.MEASURES:
            self._clean(call.parts, marks.OVERFLOW)
        elif self._fills(call, given):
            return ()
        elif call.text == "accept" and self._family == "c" and len(arguments) == 3:
            return self._source(call, marks.REMOTE, "accept(…)")
        elif call.text in words.PARSERS:
            return merged(values[:1])
        elif (name in words.COPIERS or name in FORMAT_AT) and len(values) > 1:
            value = text if name in FORMAT_AT else marked(values[1], marks.SPLICED * name.endswith("cat"))
            kept = values[0] if name.endswith("cat") else ()
            self._store(arguments[0], merged([kept, marked(value, marks.OVERFLOW)]))
        elif name in words.APPENDERS and call.parts[0] is not f.NOTHING and (receiver or any(values)):
            value = joined(call.parts, [receiver, *values], self._texts)
            if name != "concat":
                self._store(call.parts[0], value)
            return value
        elif call.text in words.PATH_JOINERS or (name == "resolve" and self._family == "java"):
            return joined(arguments, values, self._texts, "/")
        elif name == "format" or call.text == "String.valueOf":
            return text
        elif name in words.CARRIERS and (receiver or name not in ("get", "next", "decode")):
            return marked(merged([receiver, *(values if name not in ("get", "split") else ())]), words.CARRIERS[name])
        else:
            return None
        return ()
