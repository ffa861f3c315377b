"""What a rule is made of."""

import ast
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from faultlens.engine.edits import Edit
from faultlens.results.findings import FlowStep, Severity, Span

if TYPE_CHECKING:
    from faultlens.engine.syntax.foreign import ForeignFile
    from faultlens.rules.program.program import Program
    from faultlens.rules.source.module import SourceModule

FLAG_MARK = "  # flagged"
GROUP_NAMES = ("all", "default")


@dataclass(frozen=True, kw_only=True)
class Rewrite:
    """A fix that a rule offers. `edits` is called only to apply it, so checking never pays for libcst."""

    title: str
    safe: bool
    edits: Callable[[], Sequence[Edit]]
    reason: str = ""  # why it is not safe, as a clause


@dataclass(frozen=True)
class JointEdits:
    """A Rewrite's `edits`, where the fixes of one group touch the same code. `make` gets all their nodes at once."""

    make: Callable[["SourceModule", list[Any]], Sequence[Edit]]
    module: "SourceModule"
    group: Hashable
    node: ast.AST

    def __call__(self) -> Sequence[Edit]:
        return self.make(self.module, [self.node])


@dataclass(frozen=True)
class Problem:
    """What a rule reports about one node."""

    node: ast.AST
    message: str
    fix: Rewrite | None = None


@dataclass(frozen=True)
class Example:
    """Code in which the rule must report exactly the lines that end in `  # flagged`."""

    code: str
    fixed: str | None = field(default=None, kw_only=True)  # the code after all of the rule's fixes
    path: str = field(default="example.py", kw_only=True)
    other_files: Mapping[str, str] = field(default_factory=dict, kw_only=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    """One kind of defect: how to find it, how to explain it, and examples that test it."""

    name: str
    severity: Severity
    summary: str
    explanation: str
    check: Callable[["SourceModule"], Iterable[Problem]]
    examples: Sequence[Example]
    default: bool = True
    twins: Sequence[str] = ()  # the codes that ruff and flake8 give it, so that their suppressions apply
    _check_foreign: Callable[["ForeignFile"], Iterable[tuple[Span, str]]] = lambda file: ()  # built-in rules only

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", self.name) or self.name in GROUP_NAMES:
            raise ValueError(f"{self.name!r} cannot name a rule: use lower-case words joined by hyphens")
        if self.severity not in ("error", "warning", "info"):
            raise ValueError(f"the severity of {self.name} must be 'error', 'warning' or 'info'")


@dataclass(frozen=True)
class TentativeProblem(Problem):
    """A problem on which other files have a say. `subject` is plain data for its ProjectRule."""

    subject: Any = None


class ProjectProblem(NamedTuple):
    """What a rule reports from its view of the whole project, where it has no nodes."""

    span: Span
    message: str
    flow: tuple[FlowStep, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class ProjectRule(Rule):
    """A built-in rule that looks beyond one file."""

    check: Callable[["SourceModule"], Iterable[Problem]] = lambda module: ()
    check_project: Callable[["Program", str], Iterable[ProjectProblem]] = lambda program, path: ()
    # These two get the path and subject of a TentativeProblem. A risk is the reason why its fix is unsafe after all.
    is_dismissed: Callable[["Program", str, Any], bool] = lambda program, path, subject: False
    risk_of_fix: Callable[["Program", str, Any], str] = lambda program, path, subject: ""
    follows_input: bool = False
    needs_all_calls: bool = False  # with their arguments' names, and those that fit the function beside them
