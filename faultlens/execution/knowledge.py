"""What the runs of related sessions learn for one another."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from faultlens.execution.probe.faultlens_probe.protocol import Collected
from faultlens.project.snapshot import Edits, Snapshot


@dataclass
class SharedKnowledge:
    """What earlier runs have shown. Sessions that were made from one another share it."""

    ids: dict[str, list[str]] = field(default_factory=dict)  # of each parametrized test, in its first run
    unstable: set[str] = field(default_factory=set)  # those whose ids have changed with no edit
    first_edits: Edits | None = None  # of the first whole run that got as far as its tests
    order_seed: object = None
    libraries: Sequence[str] | None = None  # for a process that waits for its run; None if none may wait
    trials_leave_traces: bool = False  # that a trial server cannot put back

    def learn(self, collected: Collected, snapshot: Snapshot, *, is_whole_run: bool) -> None:
        if collected.may_wait and self.libraries is None:
            self.libraries = collected.libraries
        if is_whole_run and collected.ids:
            self.ids, self.order_seed = collected.parametrized | self.ids, collected.order_seed
            if self.first_edits is None:
                self.first_edits = snapshot.edits
        if snapshot.edits == self.first_edits:
            self.unstable.update(collected.renamed)

    def ids_to_restore(self, snapshot: Snapshot, *, even_if_edited: bool) -> dict[str, list[str]]:
        """A test whose parameters an edit has changed is another test, and must not pass under the old one's id."""
        if even_if_edited or snapshot.edits == self.first_edits:
            return self.ids
        return {name: self.ids[name] for name in self.unstable}
