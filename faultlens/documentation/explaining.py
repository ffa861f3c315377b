"""Has a model document a project from the bottom up: lines and functions, then files, then the whole."""

import contextlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

from faultlens.base.files import decode_text
from faultlens.llm.client import Client, Question
from faultlens.llm.code import ABOUT_THE_FILE, LineRange, MaskedCode
from faultlens.llm.prompting import as_prose, clipped, fill
from faultlens.llm.replies import Name, Paragraph, Sentence, at_most
from faultlens.llm.windows import dependencies_text, window_text, windows_of
from faultlens.project import git
from faultlens.project.sources import UnusableSource, read_bytes
from faultlens.results.documents import Component, Documentation, Entry

_COMMITS = 15


class FunctionNotes(BaseModel):
    """What one function is meant to do."""

    name: Name
    summary: Sentence
    precondition: Sentence = ""
    postcondition: Sentence = ""


class LineNote(BaseModel):
    """What one line is for."""

    line: int
    note: Sentence


class WindowNotes(BaseModel):
    """The notes on one window of a file."""

    functions: Annotated[list[FunctionNotes], *at_most(20, "maxItems")]
    lines: Annotated[list[LineNote], *at_most(8, "maxItems")] = []


class ComponentNotes(BaseModel):
    """The notes on a file as a whole."""

    responsibility: Sentence
    state: Sentence = ""


class ArchitectureNotes(BaseModel):
    """The notes on the whole project."""

    overview: Paragraph
    data_flow: Paragraph = ""
    invariants: Annotated[list[Sentence], *at_most(5, "maxItems")] = []


def with_explanations(
    facts: Documentation, client: Client, code: MaskedCode, show: Callable[[str], None], announce: Callable[[str], None]
) -> Documentation:
    """One call for each window, one for each file, and with several files one for the whole."""
    windows = {component.path: list(windows_of(code, component.path)) for component in facts.components}
    client.announce(sum(map(len, windows.values())) + len(windows) + int(len(windows) > 1), announce)

    def explain(component: Component) -> Component:
        show(f"Documenting {component.path}")
        for window in windows[component.path]:
            component = _with_window(component, window, client, code)
        return _with_responsibility(component, client, code)

    components = client.scheduler.run_all([partial(explain, one) for one in facts.components])
    result = replace(facts, components=tuple(components))
    if len(components) > 1:
        result = _with_architecture(result, client, code)
    for component in components:
        if notes := _inline(component, result):
            code.save_notes("documentation", component.path, notes)
    return replace(result, usage=client.usage(), warnings=(*result.warnings, *client.warnings))


def _with_window(component: Component, window: LineRange, client: Client, code: MaskedCode) -> Component:
    lines = window.numbers
    entries = {entry.name: entry for entry in component.entries if entry.line in lines}
    analyses = code.load_notes("analyses", window.path) if client.options.reply_cache else {}
    suspected = [f"{line}: {text}" for line, text in analyses.items() if line in lines]
    answer = client.ask(
        Question(
            purpose=f"the documentation of {window.path}:{window.line}",
            shape=WindowNotes,
            context=partial(window_text, code, window),
            request=fill("documentation/prompts/window.txt", window=window, names=list(entries)),
            news="\n".join(["## Reviewers suspect, with their weight", *suspected]) if suspected else "",
            language=component.language,
        )
    )
    if answer is None:
        return component
    explained: dict[Entry, Entry] = {}
    for one in answer.value.functions:
        named = (entry for name, entry in entries.items() if f".{name}".endswith(f".{one.name.partition('(')[0]}"))
        if entry := next((entry for entry in named if entry not in explained), None):
            explained[entry] = replace(
                entry,
                summary=as_prose(one.summary),
                precondition=as_prose(one.precondition),
                postcondition=as_prose(one.postcondition),
            )
    notes = {one.line: as_prose(one.note) for one in answer.value.lines if one.line in lines and one.note.strip()}
    return replace(
        component,
        entries=tuple(explained.get(entry, entry) for entry in component.entries),
        notes=(*component.notes, *sorted(notes.items())),
    )


def _with_responsibility(component: Component, client: Client, code: MaskedCode) -> Component:
    rows = [f"{entry.signature}: {entry.summary or entry.doc[:200]}" for entry in component.entries]
    parts = [f"## {component.path}", component.doc, *(rows or [note for _, note in component.notes])]
    text = "\n".join(filter(None, [*parts, dependencies_text(code, component.path)]))
    answer = client.ask(
        Question(
            purpose=f"the documentation of {component.path}",
            shape=ComponentNotes,
            context=partial(clipped, text),
            request=fill("documentation/prompts/component.txt"),
            language=component.language,
        )
    )
    if answer is None:
        return component
    return replace(component, responsibility=as_prose(answer.value.responsibility), state=as_prose(answer.value.state))


def _with_architecture(result: Documentation, client: Client, code: MaskedCode) -> Documentation:
    files = "\n".join(
        ["## Files", *(f"{one.path}: {one.responsibility or one.doc[:200]}" for one in result.components)]
    )

    def context(tokens: int) -> str:
        parts = (_background(code.project.root, tokens // 3), files, dependencies_text(code))
        return "\n\n".join(clipped(part, tokens // 3) for part in parts if part)

    request = fill("documentation/prompts/architecture.txt")
    answer = client.ask(Question(purpose="the architecture", shape=ArchitectureNotes, context=context, request=request))
    if answer is None:
        return result
    said = answer.value
    invariants = tuple(filter(None, map(as_prose, said.invariants)))
    return replace(result, overview=as_prose(said.overview), data_flow=as_prose(said.data_flow), invariants=invariants)


def _background(root: Path, tokens: int) -> str:
    """What a project says about itself: its README, its dependencies and its latest commits."""
    readme = next(filter(None, (_text_of(root, f"README{suffix}") for suffix in (".md", ".rst", ".txt", ""))), "")
    listed = re.search(r"^dependencies\s*=\s*(\[.*?\])\s*$", _text_of(root, "pyproject.toml"), re.M | re.S)
    parts = [
        ("README", readme, tokens // 2),
        ("Packages that it needs", listed[1] if listed else _text_of(root, "requirements.txt"), tokens // 5),
        ("Latest commits", "\n".join(git.recent_subjects(root, _COMMITS)), tokens // 5),
    ]
    return "\n\n".join(f"## {title}\n{clipped(text.strip(), room)}" for title, text, room in parts if text)


def _text_of(root: Path, name: str) -> str:
    """A link is not followed, since it could lead to any of the user's files."""
    if (root / name).is_file() and not (root / name).is_symlink():
        with contextlib.suppress(UnusableSource):
            return decode_text(read_bytes(root, name)) or ""
    return ""


def _inline(component: Component, whole: Documentation) -> dict[int, str]:
    """The notes that later prompts show between the file's lines."""
    notes = dict(component.notes)
    for entry in component.entries:
        labelled = (("", entry.summary), ("Before: ", entry.precondition), ("After: ", entry.postcondition))
        if text := " ".join(label + said for label, said in labelled if said):
            notes[entry.line] = text
    if about := " ".join(filter(None, [component.responsibility, component.state, *whole.invariants])):
        notes[ABOUT_THE_FILE] = about
    return notes
