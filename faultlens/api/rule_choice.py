"""Which rules run on which files, for each command that uses the linter."""

from collections.abc import Iterable, Sequence

from faultlens.base.errors import FaultlensError
from faultlens.engine.cache.building import collector_paused
from faultlens.project.discovery import discover
from faultlens.project.root import Project
from faultlens.results.findings import Finding
from faultlens.rules.registry import BUG_RULES, SYNTAX_ERROR, Registry, built_in_rules, installed_rules
from faultlens.rules.rule import Rule
from faultlens.rules.suppression import canonical_name
from faultlens.rules.survey import Plan, Survey
from faultlens.rules.targets import Targets, pattern_matcher


def plan_for(targets: Targets, select: Iterable[str] | None, ignore: Iterable[str]) -> Plan:
    project, registry = targets.project, installed_rules()
    return Plan(
        project=project,
        registry=registry,
        rules=chosen_rules(registry, project, select, ignore),
        targets=targets.files,
        context=targets.context,
        foreign=targets.foreign,
        ignored=ignored_by_file(registry, project, targets.files),
    )


def bug_findings(project: Project, paths: Sequence[str]) -> list[Finding]:
    """The bug rules' findings in these files. Only they are scanned; the rest of the project is just indexed."""
    registry = built_in_rules()
    settings = project.settings
    off = {name for name in BUG_RULES if _is_listed(name, settings.ignore)}
    ignored: dict[str, set[str]] = {}
    for pattern, spellings in settings.per_file_ignores:
        try:
            matches = pattern_matcher([pattern], "per-file-ignores")
        except FaultlensError:  # `check` reports it
            continue
        for path in filter(matches, paths):
            ignored.setdefault(path, set()).update(name for name in BUG_RULES if _is_listed(name, spellings))
    plan = Plan(
        project=project,
        registry=registry,
        rules=[registry.rules[name] for name in BUG_RULES if name not in off],
        targets=sorted(set(paths)),
        context=sorted({*discover(project).files, *paths}),
        ignored=ignored,
        scans_context=False,
    )
    with collector_paused():
        return Survey(plan, {}).findings if paths else []


def _is_listed(name: str, spellings: Iterable[str]) -> bool:
    return any(canonical_name(spelling) in (name, "all", "default") for spelling in spellings)


def chosen_rules(
    registry: Registry, project: Project, select: Iterable[str] | None, ignore: Iterable[str]
) -> list[Rule]:
    """What the caller selects replaces the settings' selection, and a rule that it names overrules their `ignore`."""
    settings = project.settings
    names = registry.expand(settings.select, "select in [tool.faultlens]")
    off = registry.expand(settings.ignore, "ignore in [tool.faultlens]")
    if select is not None:
        spellings = _split(select)
        if not spellings:
            raise FaultlensError("--select names no rule.", "Give names from `faultlens rule`, `default` or `all`.")
        names = registry.expand(spellings, "--select")
        off -= set(map(canonical_name, spellings))
    off |= registry.expand(_split(ignore), "--ignore")
    if not names - off:
        raise FaultlensError("Every selected rule is also ignored.", "Change --select, --ignore or the settings.")
    return [rule for name, rule in registry.rules.items() if name in (names | {SYNTAX_ERROR}) - off]


def _split(spellings: Iterable[str]) -> list[str]:
    listed = [spellings] if isinstance(spellings, str) else spellings
    return [name for entry in listed for name in entry.replace(",", " ").split()]


def ignored_by_file(registry: Registry, project: Project, paths: Sequence[str]) -> dict[str, set[str]]:
    ignored: dict[str, set[str]] = {}
    for pattern, spellings in project.settings.per_file_ignores:
        names = registry.expand(spellings, "per-file-ignores in [tool.faultlens]")
        for path in filter(pattern_matcher([pattern], "per-file-ignores"), paths):
            ignored.setdefault(path, set()).update(names)
    return ignored
