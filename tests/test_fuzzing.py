import pytest
from fuzzing import TARGETS, fuzz


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.posix("the fuzzer needs a CPU timer")
def test_no_mutated_input_crashes_a_parser(name, tmp_path):
    count, faults = fuzz(name, 0, tmp_path, lambda count: count < (15 if name == "reports" else 100))
    assert count and not faults
