"""Turning a rule's examples into a test."""

import tempfile
import textwrap
from pathlib import Path

from faultlens.project.languages.language import language_of
from faultlens.project.root import Project
from faultlens.project.settings import Settings
from faultlens.project.snapshot import Snapshot
from faultlens.rules.fixing import apply_fixes
from faultlens.rules.linter import Linter, LintRun
from faultlens.rules.registry import built_in_rules
from faultlens.rules.rule import FLAG_MARK, Example, Rule


def verify_rule(rule: Rule) -> None:
    """Raise AssertionError unless the rule does what its examples say.

    It must report exactly the marked lines. Its fixes must compile, come to an end, and give `fixed`.
    """
    marked = [FLAG_MARK in example.code for example in rule.examples]
    if not any(marked) or all(marked):
        raise AssertionError(f"{rule.name} needs an example with a line marked{FLAG_MARK}, and one with none")
    for number, example in enumerate(rule.examples, 1):
        if fault := example_fault(rule, example):
            raise AssertionError(f"{rule.name}, example {number}: {fault}\n\n{example_text(example.code)}")


def example_text(code: str) -> str:
    return textwrap.dedent(code).lstrip("\n")


def example_fault(rule: Rule, example: Example) -> str | None:
    files = {path: example_text(code) for path, code in {**example.other_files, example.path: example.code}.items()}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text.replace(FLAG_MARK, "").encode())
        foreign = [path for path in files if language_of(path)]
        context = [path for path in files if path not in foreign]
        linter = Linter(registry=built_in_rules(), rules=[rule], files=[*files], context=context, foreign=foreign)
        run = linter.run(Snapshot(Project(root, Settings(), None)))
        return _finding_fault(rule, run, files) or _fix_fault(run, example)


def _finding_fault(rule: Rule, run: LintRun, files: dict[str, str]) -> str | None:
    if run.errors or run.warnings:
        return " ".join(run.errors + run.warnings)
    if run.failures and rule.name != "syntax-error":
        return f"{min(run.failures)} does not parse"
    wanted = {(p, n) for p, text in files.items() for n, line in enumerate(text.split("\n"), 1) if FLAG_MARK in line}
    found = {(finding.path, finding.line) for finding in run.findings}
    if found != wanted:
        return f"it missed {sorted(wanted - found)} and wrongly reported {sorted(found - wanted)}"
    return None


def _fix_fault(run: LintRun, example: Example) -> str | None:
    fixes = apply_fixes(run, lambda findings: findings)
    if fixes.errors or fixes.warnings:
        return " ".join(fixes.errors + fixes.warnings)
    if example.fixed is None:
        return None
    fixed = fixes.run.snapshot.source(example.path).text
    if fixed != example_text(example.fixed):
        return f"its fixes gave\n\n{fixed}\nfor"
    return None
