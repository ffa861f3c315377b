"""faultlens finds where a bug is, and says why. The names in `__all__` are its whole public API.

pytest marks this package, as that of a plug-in, and warns if it was imported before: PYTEST_DONT_REWRITE
"""

TYPE_CHECKING = False  # as in `typing`, whose import would slow every command down

if TYPE_CHECKING:
    from faultlens.api.check import CheckResult, check, list_rules
    from faultlens.api.doctor import doctor
    from faultlens.api.document import document
    from faultlens.api.fix import fix
    from faultlens.api.generate import generate
    from faultlens.api.graph import CallGraph, Definition, Edge, Reference, call_graph
    from faultlens.api.inspect import InspectSession
    from faultlens.api.localize import localize
    from faultlens.api.record import Recording, record
    from faultlens.api.review import Review, review, review_outcome
    from faultlens.base.errors import FaultlensError
    from faultlens.execution.checkup import Checkup
    from faultlens.llm.backend import Backend, BackendError, Prompt, Reply
    from faultlens.llm.options import Model
    from faultlens.results.causes import Cause, ChangedDependency, ExperimentLog, GuiltyHunk, Place
    from faultlens.results.diagnoses import Diagnosis, ModelUsage, Step, StepValue
    from faultlens.results.documents import Component, Documentation, Entry
    from faultlens.results.findings import Finding, Fix, FlowStep, InTests, PanelView
    from faultlens.results.inspections import Call, Hit, Inspection
    from faultlens.results.localizations import FailedTest, Group, Localization
    from faultlens.results.origins import OriginStep
    from faultlens.results.repairs import Alternative, Change, FixResult, Generation, Round
    from faultlens.results.suspects import Suspect, SuspectFile
    from faultlens.rules.harness import verify_rule
    from faultlens.rules.rule import Example, Problem, Rewrite, Rule
    from faultlens.rules.source.module import SourceModule

__all__ = [
    "Alternative",
    "Backend",
    "BackendError",
    "Call",
    "CallGraph",
    "Cause",
    "Change",
    "ChangedDependency",
    "CheckResult",
    "Checkup",
    "Component",
    "Definition",
    "Diagnosis",
    "Documentation",
    "Edge",
    "Entry",
    "Example",
    "ExperimentLog",
    "FailedTest",
    "FaultlensError",
    "Finding",
    "Fix",
    "FixResult",
    "FlowStep",
    "Generation",
    "Group",
    "GuiltyHunk",
    "Hit",
    "InTests",
    "InspectSession",
    "Inspection",
    "Localization",
    "Model",
    "ModelUsage",
    "OriginStep",
    "PanelView",
    "Place",
    "Problem",
    "Prompt",
    "Recording",
    "Reference",
    "Reply",
    "Review",
    "Rewrite",
    "Round",
    "Rule",
    "SourceModule",
    "Step",
    "StepValue",
    "Suspect",
    "SuspectFile",
    "call_graph",
    "check",
    "doctor",
    "document",
    "fix",
    "generate",
    "list_rules",
    "localize",
    "record",
    "review",
    "review_outcome",
    "verify_rule",
]

# Every command and worker process imports this package, so each name is loaded only when it is used.
_HOMES = {
    "api.check": ("CheckResult", "check", "list_rules"),
    "api.doctor": ("doctor",),
    "execution.checkup": ("Checkup",),
    "api.document": ("document",),
    "api.fix": ("fix",),
    "api.generate": ("generate",),
    "api.graph": ("CallGraph", "Definition", "Edge", "Reference", "call_graph"),
    "api.inspect": ("InspectSession",),
    "results.inspections": ("Call", "Hit", "Inspection"),
    "api.localize": ("localize",),
    "api.record": ("Recording", "record"),
    "api.review": ("Review", "review", "review_outcome"),
    "results.causes": ("Cause", "ChangedDependency", "ExperimentLog", "GuiltyHunk", "Place"),
    "results.origins": ("OriginStep",),
    "results.diagnoses": ("Diagnosis", "ModelUsage", "Step", "StepValue"),
    "results.documents": ("Component", "Documentation", "Entry"),
    "base.errors": ("FaultlensError",),
    "results.findings": ("Finding", "Fix", "FlowStep", "InTests", "PanelView"),
    "results.repairs": ("Alternative", "Change", "FixResult", "Generation", "Round"),
    "results.suspects": ("Suspect", "SuspectFile"),
    "llm.backend": ("Backend", "BackendError", "Prompt", "Reply"),
    "llm.options": ("Model",),
    "results.localizations": ("FailedTest", "Group", "Localization"),
    "rules.harness": ("verify_rule",),
    "rules.source.module": ("SourceModule",),
    "rules.rule": ("Example", "Problem", "Rewrite", "Rule"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
