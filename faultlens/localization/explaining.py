"""Gets a run of the tests from a session, and all that further runs can tell about its failures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from faultlens.execution.recording import record_run, refuse_broken_run, with_data_use
from faultlens.execution.runs import Run, TestRecord, Visit, Watch
from faultlens.execution.session import Session
from faultlens.execution.standby import Standby
from faultlens.execution.values import values_at
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.investigation import Investigation
from faultlens.project.changes import Changes
from faultlens.results.causes import Cause, ExperimentLog
from faultlens.results.origins import Origin

if TYPE_CHECKING:
    from faultlens.execution.incremental.increment import Increment


@dataclass(frozen=True)
class IncrementalOptions:
    """How a run makes use of the one before it."""

    failing_first: bool = False
    runs_all: bool = False  # nothing is reused this time, and the run is still kept for the next
    stops_at_causes: bool = False  # once each failure has a cause, no further evidence is gathered
    standby: Standby | None = None
    on_outcomes: Callable[[Run], None] = lambda run: None  # called as soon as the tests have run once


@dataclass
class LiveRun:
    """A run whose session is still open."""

    session: Session
    run: Run
    increment: "Increment | None" = None
    stops_at_causes: bool = False
    causes: list[Cause] = field(default_factory=list)
    log: ExperimentLog | None = None

    @classmethod
    def record(cls, session: Session, incremental: IncrementalOptions | None) -> "LiveRun":
        if incremental is None:
            return cls(session, record_run(session))
        from faultlens.execution.incremental.increment import Increment
        from faultlens.execution.incremental.recording import record_increment

        increment = Increment(session.command, session.snapshot, session.table)
        if incremental.runs_all:
            increment.reuse_nothing("all were asked for")
        session.standby = incremental.standby
        run = record_increment(
            session, increment, failing_first=incremental.failing_first, on_outcomes=incremental.on_outcomes
        )
        return cls(session, run, increment, incremental.stops_at_causes)

    def experiment(self, since: str | None, options: ExperimentOptions, *, may_run_all: bool = True) -> None:
        """Find the causes. Where they show that leaving tests out has made others fail, all tests run again."""
        if not self.run.failing:
            return
        from faultlens.localization.causes.finding import find_causes

        increment, names_a_base = self.increment, since is not None or options.bisect
        passing = increment.before_the_failures(self.run) if increment and not names_a_base else None
        self.causes, self.log = find_causes(self.session, self.run, since, options, passing)
        if (
            may_run_all
            and increment
            and passing
            and self.log
            and (surprise := increment.surprise_among(self.log.not_cured))
        ):
            from faultlens.execution.incremental.recording import record_increment

            increment.reuse_nothing(surprise)
            self.run, self.causes, self.log = record_increment(self.session, increment), [], None
            refuse_broken_run(self.run)
            self.experiment(since, options)

    @property
    def _needs_evidence(self) -> bool:
        return not self.stops_at_causes or sum(len(cause.tests) for cause in self.causes) < len(self.run.failing)

    def _finished_run(self) -> Run:
        """An incremental run leaves the look at data files until it is known to be needed."""
        if self.increment is not None and self._needs_evidence:
            self.run = with_data_use(self.session, self.run)
        return self.run

    def changes_in_doubt(self, changes: Changes | None, since: str | None) -> Changes | None:
        """Changes that the experiments have cleared for every failure are no evidence any more."""
        return Changes(since) if self.log and len(self.log.cleared) == len(self.run.failing) else changes

    def evidence(self, *, traces_origins: bool) -> dict[str, Any]:
        """The arguments of `locate` that come from this run."""
        run = self._finished_run()
        return {
            "run": run,
            "causes": self.causes,
            "trace_origin": self._trace_origin if self._needs_evidence and traces_origins else None,
            "observe": self._observe if self._needs_evidence else None,
        }

    def _trace_origin(self, test: TestRecord) -> Origin:
        from faultlens.inspection.origins import origin_of

        self.session.progress(f"Following the wrong value in {test.id}")
        return origin_of(self.session, test)

    def _observe(self, test: TestRecord, watches: Sequence[Watch]) -> list[Visit]:
        self.session.progress(f"Looking at the values in {test.id}")
        return values_at(self.session, test, watches)

    def added_to(self, found: Investigation) -> Investigation:
        result = replace(found.result, experiments=self.log)
        if self.increment is not None:
            dependencies = self.increment.changed_dependencies(self.run)
            result = replace(result, dependencies=dependencies, why_none_reused=self.increment.why_all)
        return replace(found, result=result)
