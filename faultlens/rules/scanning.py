"""All that is learnt from one file alone. This is what runs in the workers and goes into the cache."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.project.languages.language import language_of
from faultlens.project.root import Project
from faultlens.project.settings import oldest_python
from faultlens.project.site_packages import installed_packages
from faultlens.results.findings import Span
from faultlens.rules.program.facts import read_facts
from faultlens.rules.program.references import References
from faultlens.rules.registry import BUG_RULES, load_rules
from faultlens.rules.rule import Problem, ProjectRule, Rule, TentativeProblem
from faultlens.rules.source.module import SourceModule
from faultlens.rules.source.stubs import stubs_for
from faultlens.rules.suppression import WHOLE_FILE, Suppressions, read_foreign_suppressions, read_suppressions

# The rule, the place, the message, the fields of the Fix, and the subject of a TentativeProblem.
ProblemRow = tuple[str, Span, str, tuple[str, bool, str] | None, Any]
Crash = tuple[str, str, bool]  # what failed, how, and whether the cause is only the depth of the code

_SAYS_GENERATED = re.compile(
    r"(?im)^#.*(?:automatically generated|generated automatically|auto-?generated|@generated|do not edit)"
)
_LENGTH_OF_A_HEADER = 500


class Scan(NamedTuple):
    """The rules' results for one file, as plain data."""

    problems: list[ProblemRow]
    suppressions: Suppressions
    crashes: list[Crash]
    facts: tuple[Any, ...] | None
    flows: Any


def scan_analysis(origins: Mapping[Rule, str], rules: Sequence[Rule], project: Project) -> Analysis:
    """For files of any language. Workers load the rules from their `origins`, so rules without one are left out."""
    named = tuple((rule.name, origins[rule]) for rule in rules if rule in origins)
    plug_ins = sorted({origin.replace(":", ".").partition(".")[0] for _, origin in named} - {"faultlens"})
    return Analysis(
        _build, (named, project.settings.requires_python, installed_packages(project.root)), tuple(plug_ins)
    )


def _build(file: ParsedFile, options: Any) -> tuple[Any, ...]:
    named, requires_python, installed = options
    if language_of(file.source.path):
        return tuple(_scan_foreign(file, _rules_named(named)))
    module = SourceModule(file.source, file.tree, oldest_python(requires_python), file.scopes, stubs_for(*installed))
    return tuple(scan(module, _rules_named(named)))


@functools.cache
def _rules_named(named: tuple[tuple[str, str], ...]) -> list[Rule]:
    return [rule for name, origin in named for rule in load_rules(origin) if rule.name == name]


def scan(module: SourceModule, rules: Sequence[Rule]) -> Scan:
    crashes: list[Crash] = []

    def attempt(what: str, work: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return work(module, *arguments)
        except (Exception, SystemExit) as error:
            crashes.append(crash_of(what, error))
            return None

    problems = [row for rule in rules for row in attempt(f"The rule {rule.name}", _rows, rule) or ()]
    facts = flows = None
    if project_rules := [rule for rule in rules if isinstance(rule, ProjectRule)]:
        references = References(module)
        with_all_calls = any(rule.needs_all_calls for rule in project_rules)
        facts = attempt("The analysis for the rules that look across modules", read_facts, references, with_all_calls)
        if any(rule.follows_input for rule in project_rules):
            from faultlens.rules.taint.summaries import summarize

            flows = attempt("The analysis for the rules that follow input", summarize, references)
    suppressions = read_suppressions(module)
    if _SAYS_GENERATED.search(module.text, 0, _LENGTH_OF_A_HEADER):  # generators leave in much that never runs
        suppressions[WHOLE_FILE] = suppressions.get(WHOLE_FILE, set()).union(BUG_RULES)
    return Scan(problems, suppressions, crashes, facts and tuple(facts), flows)


def _scan_foreign(parsed_file: ParsedFile, rules: Sequence[Rule]) -> Scan:
    from faultlens.engine.syntax.foreign import parsed
    from faultlens.rules.taint.foreign_summaries import summarize

    file = parsed(parsed_file.source)
    found = Scan([], read_foreign_suppressions(file), [], None, None)
    for rule in rules:
        try:
            found.problems.extend((rule.name, span, message, None, None) for span, message in rule._check_foreign(file))
        except Exception as error:
            found.crashes.append(crash_of(f"The rule {rule.name}", error))
    follows_input = any(isinstance(rule, ProjectRule) and rule.follows_input for rule in rules)
    return found._replace(flows=summarize(file)) if follows_input else found


def crash_of(what: str, error: BaseException) -> Crash:
    return what, describe_error(error), isinstance(error, RecursionError)


def describe_error(error: BaseException) -> str:
    return "the code is nested too deeply" if isinstance(error, RecursionError) else f"{type(error).__name__}: {error}"


def _rows(module: SourceModule, rule: Rule) -> list[ProblemRow]:
    return [problem_row(module, rule, problem) for problem in rule.check(module)]


def problem_row(module: SourceModule, rule: Rule, problem: Problem) -> ProblemRow:
    fix = (str(problem.fix.title), bool(problem.fix.safe), str(problem.fix.reason)) if problem.fix else None
    subject = problem.subject if isinstance(problem, TentativeProblem) else None
    return rule.name, module.span(problem.node), str(problem.message), fix, subject
