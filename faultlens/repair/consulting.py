"""Tries a model's proposals against failing tests, and hands each failure back to it."""

from faultlens.execution.confinement import Confinement
from faultlens.repair.loop import RepairState
from faultlens.repair.proposals import Proposal, Proposer, Rejection, Symptoms
from faultlens.repair.verifier import collector_of
from faultlens.repair.versions import Version

_MAX_FIRST_TESTS = 20
_LEAST_SECONDS, _SLOW_FACTOR = 10.0, 10


def consult(state: RepairState, model: Proposer, confinement: Confinement, symptoms: Symptoms) -> None:
    for proposal in model.propose(symptoms):
        version = state.version.changed(proposal.files())
        rejection = _still_failing(confinement, version, symptoms) or _adopt(state, version, proposal)
        if rejection is None:
            state.note_attempt(proposal, None, state.changes[-1].tests)
            return
        state.note_attempt(proposal, rejection.objection)
        symptoms.rejections.append(rejection)


def _still_failing(confinement: Confinement, version: Version, symptoms: Symptoms) -> Rejection | None:
    """The failing tests alone, which spares most wrong patches a whole run and an endless loop most timeouts."""
    tests = symptoms.failures[:_MAX_FIRST_TESTS]
    if any(collector_of(test) is not None for test in tests):
        return None
    names = list(dict.fromkeys(name for test in tests for name in (*test.polluters, test.id)))
    timeout = max(_LEAST_SECONDS, _SLOW_FACTOR * max(test.seconds for test in tests))
    with confinement.supervising(version.patched) as supervisor:
        now = supervisor.run_again(names, min(timeout, confinement.timeout)).tests
        stopped = next((test for test in now.values() if test.failure and test.failure.killed), None)
        if stopped and timeout < confinement.timeout:  # a test that failed early may be slow once it gets further
            now = {**now, **supervisor.run_again([stopped.id], confinement.timeout).tests}
    if any(test.id in now and now[test.id].outcome == "passed" for test in tests):
        return None
    return Rejection("the failing tests still fail", [test for test in now.values() if test.failure])


def _adopt(state: RepairState, version: Version, proposal: Proposal) -> Rejection | None:
    assert state.run is not None
    verdict = state.verifier.verify(state.version, version, state.run, state.flaky, must_fix=True)
    if verdict.objection is None:
        state.keep(version, verdict.run, [proposal.as_change(state.trace.round, verdict.fixed)])
        return None
    before = {test.id for test in state.run.failing}
    failing = verdict.run.failing if verdict.run else []
    return Rejection(verdict.objection, sorted(failing, key=lambda test: test.id in before))
