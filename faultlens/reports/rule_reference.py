"""The rules' own texts and examples as Markdown, for `faultlens rule` and the manual."""

import inspect
from collections.abc import Collection

from faultlens.project.languages.language import language_of
from faultlens.rules.harness import example_text
from faultlens.rules.rule import FLAG_MARK, Example, Rule

_INTRODUCTION = """\
# Rules

This page is generated from the rules by `faultlens rule --all > docs/rules.md`. [check.md](check.md) explains how to
select and suppress them. A `# noqa` comment applies to a rule through the codes listed here.
"""


def rule_list(rules: Collection[Rule]) -> str:
    width = max(len(rule.name) for rule in rules)
    return "".join(
        f"{rule.name:<{width}}  {rule.severity:<7}  {'on ' if rule.default else 'off'}  {rule.summary}\n"
        for rule in rules
    )


def reference(rules: Collection[Rule]) -> str:
    rows = [
        f"| [`{rule.name}`](#{rule.name}) | {rule.severity} | {_yes(rule.default)} | {_yes(_has_fix(rule))} |"
        f" {rule.summary} |"
        for rule in rules
    ]
    table = "\n".join(["| Rule | Severity | Default | Fix | Reports |", "|---|---|---|---|---|", *rows])
    return "\n".join([_INTRODUCTION, table + "\n", *map(rule_page, rules)])


def rule_page(rule: Rule) -> str:
    facts = f"Severity: {rule.severity}. {'On by default' if rule.default else 'Off unless selected'}."
    if rule.twins:
        facts += f" `# noqa` codes: {', '.join(rule.twins)}."
    parts = [f"## {rule.name}", rule.summary, facts, inspect.cleandoc(rule.explanation).strip()]
    for example in rule.examples:
        parts += ["Reported:" if FLAG_MARK in example.code else "Not reported:", *_files(example)]
        if example.fixed is not None:
            parts += ["After the fix:", _fenced(example.fixed)]
    return "\n\n".join(parts) + "\n"


def _files(example: Example) -> list[str]:
    if not example.other_files:
        return [_fenced(example.code, path=example.path)]
    return [_fenced(code, f"# {path}\n") for path, code in {**example.other_files, example.path: example.code}.items()]


def _fenced(code: str, heading: str = "", path: str = ".py") -> str:
    language, text = language_of(path), example_text(code).rstrip()
    if language:
        text = text.replace(FLAG_MARK, FLAG_MARK.replace("#", language.comment))
    return f"```{language.name.lower() if language else 'python'}\n{heading}{text}\n```"


def _has_fix(rule: Rule) -> bool:
    return any(example.fixed is not None for example in rule.examples)


def _yes(condition: bool) -> str:
    return "yes" if condition else "no"
