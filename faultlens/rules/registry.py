"""The rules that exist, built in or installed, and choosing among them."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.project.settings import Settings
from faultlens.results.findings import LOGIC_BUG
from faultlens.rules import catalog
from faultlens.rules.rule import GROUP_NAMES, Rule
from faultlens.rules.suppression import canonical_name

ENTRY_POINT_GROUP = "faultlens.rules"
SYNTAX_ERROR = "syntax-error"
# The findings of these are evidence for `localize`, whose weights were fitted with them.
EVIDENCE_RULES = (
    "call-signature",
    "loop-variable-capture",
    "missing-await",
    "missing-import-name",
    "missing-module-attribute",
    "undefined-name",
    "unreachable-code",
)
# These report code that fails or misbehaves when it runs.
BUG_RULES = (
    *EVIDENCE_RULES,
    *"""
    broken-special-method changed-while-looping constant-condition discarded-result equality-assumes-type
    exhausted-iterator format-mismatch incompatible-override maybe-none maybe-unbound missing-attribute none-used
    not-an-exception pattern-captures-name repeated-code replaced-before-use swapped-arguments unbound-on-one-path
    wrong-type
    """.split(),  # noqa: SIM905
)
# It runs nothing: it lets a model's findings be suppressed and reported as a rule's are.
LOGIC_BUG_RULE = Rule(
    name=LOGIC_BUG,
    severity="warning",
    summary="A model takes this for a bug.",
    explanation="It comes from `faultlens review`, and nothing has checked it.",
    check=lambda module: (),
    examples=(),
)


@dataclass(frozen=True)
class Registry:
    """Rules by name, with where each came from."""

    rules: dict[str, Rule]
    origins: dict[Rule, str]  # `module:attribute`, from which a worker process can load the rule again
    errors: tuple[str, ...] = ()  # one for each plug-in that could not be used

    def named(self, spelling: str, where: str) -> Rule:
        name = canonical_name(spelling)
        if name in self.rules or name == LOGIC_BUG:
            return self.rules.get(name, LOGIC_BUG_RULE)
        twin = next((rule.name for rule in self.rules.values() if spelling.strip().upper() in rule.twins), None)
        advice = f"Did you mean {twin!r}?" if twin else suggestion(name, self.rules)
        raise FaultlensError(" ".join([f"{where} names {spelling!r}, which is not a rule.", *self.errors]), advice)

    def expand(self, spellings: Iterable[str], where: str) -> set[str]:
        """The names of the rules meant, where `all` and `default` stand for several."""
        names: set[str] = set()
        for spelling in spellings:
            if (group := canonical_name(spelling)) in GROUP_NAMES:
                names.update(name for name, rule in self.rules.items() if rule.default or group == "all")
            else:
                names.add(self.named(spelling, where).name)
        return names

    def choose(self, settings: Settings, select: Iterable[str] | None, ignore: Iterable[str]) -> list[Rule]:
        """`select` replaces the settings' selection, and a rule that it names overrules their `ignore`."""
        names = self.expand(settings.select, "select in [tool.faultlens]")
        off = self.expand(settings.ignore, "ignore in [tool.faultlens]")
        if select is not None:
            spellings = _split(select)
            if not spellings:
                raise FaultlensError("--select names no rule.", "Give names from `faultlens rule`, `default` or `all`.")
            names = self.expand(spellings, "--select")
            off -= set(map(canonical_name, spellings))
        off |= self.expand(_split(ignore), "--ignore")
        if not names - off:
            raise FaultlensError("Every selected rule is also ignored.", "Change --select, --ignore or the settings.")
        return [rule for name, rule in self.rules.items() if name in (names | {SYNTAX_ERROR}) - off]


def _split(spellings: Iterable[str]) -> list[str]:
    listed = [spellings] if isinstance(spellings, str) else spellings
    return [name for entry in listed for name in entry.replace(",", " ").split()]


def load_rules(origin: str) -> list[Rule]:
    found = pkgutil.resolve_name(origin)
    rules = list(found) if isinstance(found, list | tuple) else [found]
    if not all(isinstance(rule, Rule) for rule in rules):
        raise TypeError("it is neither a Rule nor a list of them")
    return rules


@functools.cache
def built_in_rules() -> Registry:
    modules = [f"{catalog.__name__}.{module.name}" for module in pkgutil.iter_modules(catalog.__path__)]
    origins: dict[Rule, str] = {importlib.import_module(module).RULE: f"{module}:RULE" for module in modules}
    return Registry({rule.name: rule for rule in origins}, origins)


def installed_rules() -> Registry:
    from importlib.metadata import entry_points

    rules, origins, errors = dict(built_in_rules().rules), dict(built_in_rules().origins), []
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.value):
        try:
            for rule in load_rules(entry.value):
                if rules.setdefault(rule.name, rule) is not rule:
                    raise ValueError(f"another rule is called {rule.name}")
                origins[rule] = entry.value
        except (Exception, SystemExit) as error:
            errors.append(
                f"The plug-in {entry.value} cannot be used ({type(error).__name__}: {error}). Repair or uninstall it."
            )
    return Registry(dict(sorted(rules.items())), origins, tuple(errors))
