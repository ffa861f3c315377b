import builtins
import time

from faultlens.execution.probe.faultlens_probe.alternatives import HOOK, TRUE, AlternativesWatcher


def test_a_costly_expression_is_given_up_and_the_others_go_on():
    calls = []

    def is_costly():
        calls.append(started := time.process_time())
        while time.process_time() - started < 0.3:
            pass
        return True

    watcher = AlternativesWatcher([(False, ["is_costly()", "turn < 3"])], most_in_a_test=10, most=10)
    for turn in range(5):  # noqa: B007 (an expression reads it)
        getattr(builtins, HOOK)(0)(True)
    ((_, result, were_true, were_false, raised),) = watcher.stop()
    assert len(calls) == 1
    assert (result, were_true, were_false, raised) == (TRUE, 0b11, 0b10, 0b01)
