"""Has a model document a project from the bottom up: lines and functions, then files, then the whole."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from faultlens.documentation.background import background_of
from faultlens.documentation.replies import ArchitectureNotes, ComponentNotes, WindowNotes
from faultlens.engine.code_graph import CodeGraph
from faultlens.llm.client import Client, Question
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.notes import ABOUT_THE_FILE, load_notes, save_notes
from faultlens.llm.prompting import as_prose, clipped, fill
from faultlens.llm.windows import dependencies_text, window_text, windows_of
from faultlens.results.documents import Component, Documentation, Entry


def calls_needed(code: MaskedCode, components: Sequence[Component]) -> int:
    return sum(len(list(windows_of(code, one.path))) + 1 for one in components) + (len(components) > 1)


def with_explanations(
    facts: Documentation, client: Client, code: MaskedCode, atlas: CodeGraph, show: Callable[[str], None]
) -> Documentation:
    def explain(component: Component) -> Component:
        show(f"Documenting {component.path}")
        for window in windows_of(code, component.path):
            component = _with_window(component, window, client, code, atlas)
        return _with_responsibility(component, client, atlas)

    components = client.scheduler.run_all([partial(explain, one) for one in facts.components])
    result = replace(facts, components=tuple(components))
    if len(components) > 1:
        result = _with_architecture(result, client, code, atlas)
    for component in components:
        if notes := _inline(component, result):
            save_notes("documentation", code.lines(component.path), notes)
    return result


def _with_window(
    component: Component, window: LineRange, client: Client, code: MaskedCode, atlas: CodeGraph
) -> Component:
    lines = range(window.line, window.end_line + 1)
    entries = {entry.name: entry for entry in component.entries if entry.line in lines}
    analyses = load_notes("analyses", code.lines(window.path)) if client.options.reply_cache else {}
    suspected = [f"{line}: {text}" for line, text in analyses.items() if line in lines]
    answer = client.ask(
        Question(
            purpose=f"the documentation of {window.path}:{window.line}",
            shape=WindowNotes,
            context=partial(window_text, code, atlas, window),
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
            texts = {name: as_prose(getattr(one, name)) for name in ("summary", "precondition", "postcondition")}
            explained[entry] = replace(entry, **texts)  # type: ignore[arg-type]
    notes = {one.line: as_prose(one.note) for one in answer.value.lines if one.line in lines and one.note.strip()}
    return replace(
        component,
        entries=tuple(explained.get(entry, entry) for entry in component.entries),
        notes=(*component.notes, *sorted(notes.items())),
    )


def _with_responsibility(component: Component, client: Client, atlas: CodeGraph) -> Component:
    rows = [f"{entry.signature}: {entry.summary or entry.doc[:200]}" for entry in component.entries]
    parts = [f"## {component.path}", component.doc, *rows, *(note for _, note in component.notes if not rows)]
    text = "\n".join(filter(None, [*parts, dependencies_text(atlas, component.path)]))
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


def _with_architecture(result: Documentation, client: Client, code: MaskedCode, atlas: CodeGraph) -> Documentation:
    files = "\n".join(
        ["## Files", *(f"{one.path}: {one.responsibility or one.doc[:200]}" for one in result.components)]
    )

    def context(tokens: int) -> str:
        parts = (background_of(code.project.root, tokens // 3), files, dependencies_text(atlas))
        return "\n\n".join(clipped(part, tokens // 3) for part in parts if part)

    request = fill("documentation/prompts/architecture.txt")
    answer = client.ask(Question(purpose="the architecture", shape=ArchitectureNotes, context=context, request=request))
    if answer is None:
        return result
    said = answer.value
    invariants = tuple(filter(None, map(as_prose, said.invariants)))
    return replace(result, overview=as_prose(said.overview), data_flow=as_prose(said.data_flow), invariants=invariants)


def _inline(component: Component, whole: Documentation) -> dict[int, str]:
    notes = dict(component.notes)
    for entry in component.entries:
        labelled = (("", entry.summary), ("Before: ", entry.precondition), ("After: ", entry.postcondition))
        if text := " ".join(label + said for label, said in labelled if said):
            notes[entry.line] = text
    if about := " ".join(filter(None, [component.responsibility, component.state, *whole.invariants])):
        notes[ABOUT_THE_FILE] = about
    return notes
