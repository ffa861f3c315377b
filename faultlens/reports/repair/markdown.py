"""The whole account: the code, its problems, the fixes, the loop and the final code."""

import ast
from collections.abc import Sequence

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import counted
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import UnusableSource, decode_source
from faultlens.reports.diagnoses import as_markdown
from faultlens.reports.markdown import code, escaped, fenced
from faultlens.reports.repair import wording
from faultlens.results.findings import Finding
from faultlens.results.repairs import Alternative, Change, FixResult

_MAX_ROWS = 50
_MAX_LINES_OF_FINAL_CODE = 400


def render(result: FixResult) -> bytes:
    fixed_tests = dict.fromkeys(name for change in result.changes for name in change.tests)
    rounds = [f"| {r.number} | {r.attempts:,} | {r.problems_before:,} | {r.problems_after:,} |" for r in result.rounds]
    table = "\n".join(["| Round | Candidates | Problems before | Problems after |", "|--:|--:|--:|--:|", *rounds])
    suspects = [f"{code(f'{one.path}:{one.line}')} {escaped('; '.join(one.reasons))}" for one in result.suspects]
    sections = {
        "Code": [_bullets([_described(path, new) for path, (_, new) in result._files.items()])],
        "Findings": [_bullets([*map(_finding, result._found), *(f"{code(name)} fails" for name in fixed_tests)])],
        "Diagnosis": [block for diagnosis in result.diagnoses for block in as_markdown(diagnosis)],
        "Fixes": ["\n".join(map(_change, result.changes)), fenced("diff", wording.readable_diff(result))],
        "Withheld, as likely to be wrong": [_bullets(list(map(_edit, result.withheld)))],
        "What remains": [_bullets([*map(_finding, result.findings), *(f"{code(t)} fails" for t in result.failing)])],
        "Suspects": [_bullets(suspects)],
        "The loop": [wording.effort(result), table if rounds else "", *map(escaped, wording.about_the_model(result))],
        "Final code": [block for path, (_, new) in result._files.items() for block in _final_code(path, new)],
    }
    blocks = [f"# {wording.headline(result)}", f"{wording.evidence(result)} {wording.next_step(result)}".strip()]
    blocks += [f"> **Warning:** {escaped(warning)}" for warning in result.warnings]
    for title, parts in sections.items():
        blocks += [f"## {title}", *parts] if any(parts) else []
    return (mask_secrets("\n\n".join(filter(None, blocks))) + "\n").encode()


def _bullets(rows: Sequence[str]) -> str:
    hidden = [f"and {len(rows) - _MAX_ROWS:,} more"] if len(rows) > _MAX_ROWS else []
    return "\n".join(f"- {row}" for row in [*rows[:_MAX_ROWS], *hidden])


def _prose(text: str) -> str:
    """Messages put code between backticks."""
    parts = text.split("`") if text.count("`") % 2 == 0 else [text]
    return "".join(code(part) if position % 2 else escaped(part) for position, part in enumerate(parts))


def _described(path: str, content: bytes) -> str:
    try:
        source = decode_source(path, content)
        tree = parse(source)
    except (SyntaxError, UnusableSource):
        return f"{code(path)} does not parse."
    names = [code(node.name) for node in tree.body if isinstance(node, FunctionNode | ast.ClassDef)]
    defines = f" and defines {', '.join(names[:_MAX_ROWS])}" if names else ""
    purpose = (ast.get_docstring(tree) or "").partition("\n")[0]
    return f"{code(path)} has {counted(len(source.lines), 'line')}{defines}. {escaped(purpose)}".strip()


def _finding(finding: Finding) -> str:
    return f"{code(f'{finding.path}:{finding.line}')} {finding.severity}, {finding.rule}: {_prose(finding.message)}"


def _change(change: Change) -> str:
    rows = [
        f"- {code(f'{change.path}:{change.line}')} {_prose(change.title)} ({change.proposer}, round {change.round})"
    ]
    rows += [f"  - fixes {code(name)}" for name in change.tests[:_MAX_ROWS]]
    rows += [f"  - {escaped(caution)}" for caution in wording.cautions(change)]
    rows += [f"    - {_edit(one)}" for one in change.alternatives]
    return "\n".join(rows)


def _edit(one: Alternative) -> str:
    difference = f": {escaped(one.difference)}" if one.difference else ""
    return f"{code(f'{one.path}:{one.line}')} {code(one.code or '(removed)')}{difference}"


def _final_code(path: str, content: bytes) -> list[str]:
    lines = wording.readable(path, content).removesuffix("\n").split("\n")
    is_short = len(lines) <= _MAX_LINES_OF_FINAL_CODE
    return [f"### {code(path)}", fenced("python", lines) if is_short else "It is too long to repeat here."]
