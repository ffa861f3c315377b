"""Turning a rule's examples into a test."""

import tempfile
import textwrap
from pathlib import Path

from faultlens.project.languages.language import language_of
from faultlens.project.root import Project
from faultlens.project.settings import Settings
from faultlens.rules.fixing import fix_project
from faultlens.rules.registry import Registry
from faultlens.rules.rule import FLAG_MARK, Example, Rule
from faultlens.rules.survey import Plan, Survey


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
        project = Project(root, Settings(), None)
        foreign = [path for path in files if language_of(path)]
        context = [path for path in files if path not in foreign]
        plan = Plan(
            project=project, registry=Registry({}, {}), rules=[rule], targets=[*files], context=context, foreign=foreign
        )
        survey = Survey(plan, {})
        return _finding_fault(rule, survey, files) or _fix_fault(plan, example)


def _finding_fault(rule: Rule, survey: Survey, files: dict[str, str]) -> str | None:
    if survey.errors or survey.warnings:
        return " ".join(survey.errors + survey.warnings)
    if survey.unreadable and rule.name != "syntax-error":
        return f"{survey.unreadable[0]} does not parse"
    wanted = {(p, n) for p, text in files.items() for n, line in enumerate(text.split("\n"), 1) if FLAG_MARK in line}
    found = {(finding.path, finding.line) for finding in survey.findings}
    if found != wanted:
        return f"it missed {sorted(wanted - found)} and wrongly reported {sorted(found - wanted)}"
    return None


def _fix_fault(plan: Plan, example: Example) -> str | None:
    repairs = fix_project(plan, {}, lambda findings: findings)
    if repairs.errors or repairs.warnings:
        return " ".join(repairs.errors + repairs.warnings)
    fixed = repairs.survey.source(example.path).text if example.fixed is not None else None
    if example.fixed is not None and fixed != example_text(example.fixed):
        return f"its fixes gave\n\n{fixed}\nfor"
    return None
