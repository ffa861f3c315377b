import pytest
from shop import MANY, SHOP, by_name, lines, record, session

from faultlens.execution.launcher.process_group import can_fork
from faultlens.execution.requests import Selection

LEAKY = {
    "shop/state.py": "SEEN = set()\ndef note(word): SEEN.add(word)\n",
    "tests/test_price.py": """
        import pytest
        from shop.state import SEEN, note
        @pytest.mark.parametrize("word", "abcdefg")
        def test_note(word): note(word)
        def test_needs_one(): assert "c" not in SEEN
        def test_needs_two(): assert not {"b", "f"} <= SEEN
    """,
}
CACHED = {
    "tests/test_price.py": """
        import functools
        from shop import price
        total = functools.cache(price.total)
        def test_warms(): total(6)
        def test_many(): assert total(6) == 12
    """
}


def test_the_tests_that_leak_state_are_named(make_project):
    tests = by_name(record(make_project(SHOP | LEAKY)))
    assert tests["test_needs_one"].polluters == ("tests/test_price.py::test_note[c]",)
    assert [name[-3:] for name in tests["test_needs_two"].polluters] == ["[b]", "[f]"]


@pytest.mark.slow
def test_a_test_that_fails_every_other_time_is_flaky_not_polluted(make_project, tmp_path):
    test = f"""
        import pathlib
        def test_before(): pass
        def test_toggle():
            flag = pathlib.Path({str(tmp_path / "flag")!r})
            was_set = flag.exists()
            flag.unlink() if was_set else flag.touch()
            assert was_set
    """
    assert by_name(record(make_project(SHOP | {"tests/test_price.py": test})))["test_toggle"].outcome == "flaky"


@pytest.mark.parametrize("can_fork", [True, False])
def test_a_run_alone_shows_what_a_cache_hid(make_project, monkeypatch, can_fork):
    if not can_fork:
        monkeypatch.setenv("FAULTLENS_LAUNCHER", "spawn")
    run = record(make_project(SHOP | CACHED))
    (failed,) = run.failing
    assert (lines(run, failed.blocks), lines(run, failed.alone)) == (set(), MANY)


@pytest.mark.slow
def test_what_does_not_survive_a_fork_is_run_in_a_fresh_process(make_project):
    test = """
        import os
        from shop.price import total
        OWNER = os.getpid()
        def test_many():
            if os.getpid() != OWNER: raise ConnectionError
            assert total(6) == 12
    """
    run = record(make_project(SHOP | {"tests/test_price.py": test}))
    assert lines(run, run.failing[0].alone) == MANY


@pytest.mark.slow
def test_a_rerun_leaves_the_junit_file_of_the_whole_run(make_project):
    root = make_project(SHOP)
    record(root, "-n2", "--junitxml=out.xml")
    assert (root / "out.xml").read_text().count("<testcase") == 2


@pytest.mark.skipif(not can_fork(), reason="it is about forks")
def test_an_idle_event_loop_does_not_prevent_forking_and_each_fork_can_wake_it(make_project, tracer):
    test = """
        import asyncio, time
        asyncio.set_event_loop(LOOP := asyncio.new_event_loop())
        def test():
            assert asyncio.get_event_loop() is LOOP
            LOOP.run_until_complete(LOOP.run_in_executor(None, time.sleep, 0.01))
            LOOP.close()
    """
    with session(make_project({"pytest.ini": "", "test_a.py": test}), python=tracer[1]) as opened:
        outcomes = [opened.run(Selection(["test_a.py::test"], 10)).tests[0].outcome for _ in range(2)]
        assert (outcomes, opened.is_forking) == (["passed", "passed"], True)
