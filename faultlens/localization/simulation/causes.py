"""Simulated debugging of each likely cause."""

from dataclasses import replace
from functools import partial

from faultlens.execution.runs import Run
from faultlens.execution.session import Session
from faultlens.execution.values import values_at
from faultlens.inspection.inspector import Inspector
from faultlens.llm.client import Client
from faultlens.localization.investigation import Investigation
from faultlens.localization.simulation.checking import StepChecker
from faultlens.localization.simulation.context import BugContext
from faultlens.localization.simulation.diagnosis import Debugging
from faultlens.results.diagnoses import Diagnosis
from faultlens.results.localizations import Group

_MAX_GROUPS = 3


def diagnose_groups(
    found: Investigation,
    client: Client,
    inspector: Inspector,
    report: str | None,
    run: Run | None,
    session: Session | None,
) -> list[Diagnosis]:
    result, code = found.result, inspector.code
    tests = {test.id: test for test in run.failing} if run else {}

    def ask_about(group: Group) -> Diagnosis | None:
        best = group.lines[0]
        visits = [one for one in found.visits if one.test in group.tests]
        seen = next((one for one in visits if (one.watch.path, one.watch.line) == (best.path, best.line)), None)
        # The test in which values were watched is the one that runs most of the suspects.
        failures = [tests[name] for name in dict.fromkeys([*(one.test for one in visits[:1]), *group.tests])]
        # The real values must not be given away: the model is to predict them.
        suspects = [
            replace(one, reasons=tuple(r for r in one.reasons if r not in found.value_reasons)) for one in group.lines
        ]
        bug = BugContext(
            code=code, failures=failures, report=report, suspects=suspects, real_calls=seen.calls if seen else ()
        )
        look = partial(values_at, session) if session else None
        checker = StepChecker(code, run, failures[0], look) if run and failures else None
        diagnosis = Debugging(client, bug, inspector, checker).diagnose()
        return diagnosis and replace(diagnosis, tests=group.tests)

    groups = result.groups or (Group(tests=(), functions=result.functions, lines=result.lines),)
    asked = [group for group in groups if group.lines and client.options.debug_mode != "off"]
    if len(asked) > _MAX_GROUPS:
        client.warn(f"The model is asked about the first {_MAX_GROUPS} of {len(asked)} likely causes.")
    return list(filter(None, client.scheduler.run_all([partial(ask_about, group) for group in asked[:_MAX_GROUPS]])))
