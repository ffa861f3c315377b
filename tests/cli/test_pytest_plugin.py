import os
import subprocess
import sys

import pytest
from shop import SHOP

PLUGINS = {"-n2": "xdist.plugin", "--cov=shop": "pytest_cov.plugin"}


def run_pytest(root, *arguments, entry=("-m", "pytest")):
    """Without the other plug-ins of this environment, which are slow to load."""
    plugins = ["faultlens", *(PLUGINS[one] for one in arguments if one in PLUGINS)]
    (temporary := root.parent / "tmp").mkdir(exist_ok=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, *entry, *(f"-p{name}" for name in plugins), "-Werror", *arguments],
        cwd=root,
        env=env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TMPDIR": str(temporary)},
        capture_output=True,
        encoding="utf-8",
    )
    assert not done.stderr and not list(temporary.glob("faultlens*"))
    return done


@pytest.mark.parametrize("option", ["-q", "-n2", "--cov=shop"])
@pytest.mark.slow
def test_the_suspects_come_under_the_summary(make_project, option):
    done = run_pytest(make_project(SHOP), "--faultlens", "--faultlens-top=1", option)
    summary, ranking = done.stdout.split("= faultlens =")
    assert done.returncode == 1 and "1 failed, 1 passed" in summary
    assert "1  shop/price.py:5  in total" in ranking and "\n2  " not in ranking
    assert option != "--cov=shop" or "83%" in summary


def test_a_child_process_is_recorded(make_project):
    test = """
        import subprocess, sys
        def run(count): subprocess.run([sys.executable, "-c", f"from shop.price import *; assert total({count}) == 2 * {count}"]).check_returncode()
        def test_few(): run(1)
        def test_many(): run(6)
    """  # noqa: E501
    assert "1  shop/price.py:5" in run_pytest(make_project(SHOP | {"tests/test_price.py": test}), "--faultlens").stdout


def test_off_it_loads_nothing_and_with_no_failure_it_says_nothing(make_project):
    test = """
        import sys
        def test_off():
            assert sys.gettrace() is None
            assert {name for name in sys.modules if "faultlens" in name} == {
                "faultlens", "faultlens.servers", "faultlens.servers.pytest_plugin"
            }
    """
    root = make_project(SHOP | {"tests/test_off.py": test})
    assert run_pytest(root, "tests/test_off.py").returncode == 0
    done = run_pytest(root, "--faultlens", "-k", "few")
    assert done.returncode == 0 and "= faultlens =" not in done.stdout


def test_bad_settings_cost_only_the_ranking(make_project):
    root = make_project(SHOP | {"pyproject.toml": "[tool.faultlens]\nsorce = []"})
    done = run_pytest(root, "--faultlens")
    assert "1 failed, 1 passed" in done.stdout and "No ranking:" in done.stdout and "sorce" in done.stdout


def test_two_runs_in_one_process(make_project):
    twice = "import pytest, sys; [pytest.main(sys.argv[1:]) for _ in 'ab']; assert sys.gettrace() is None"
    assert run_pytest(make_project(SHOP), "--faultlens", entry=("-c", twice)).stdout.count("1  shop/price.py:5") == 2


def test_on_request_it_reuses_tests_and_blames_the_edit(make_project, tmp_path):
    count = f"def test_other():\n    with open({str(tmp_path / 'runs')!r}, 'a') as log: log.write('+')\n"
    right = "def total(count):\n    return count * 2\n"
    root = make_project(SHOP | {"shop/price.py": right, "tests/test_other.py": count})
    assert "3 passed" in run_pytest(root, "--faultlens-incremental").stdout
    done = run_pytest(root, "-q", "--faultlens-incremental")
    assert (done.returncode, "3 reused" in done.stdout) == (0, True)
    make_project({"shop/price.py": right.replace("2", "22")})
    done = run_pytest(root, "--faultlens-incremental", "--faultlens-causes")
    assert (done.returncode, "2 failed" in done.stdout, (tmp_path / "runs").read_text()) == (1, True, "+")
    assert "Undoing your change since the last passing run makes both tests pass" in done.stdout


def test_on_request_it_shows_values_and_otherwise_runs_no_test_twice(make_project, tmp_path):
    counts = f"def pytest_runtest_call():\n    with open({str(tmp_path / 'runs')!r}, 'a') as log: log.write('+')\n"
    root = make_project(SHOP | {"conftest.py": counts})
    assert "count = 6" not in run_pytest(root, "--faultlens").stdout.split("= faultlens =")[1]
    assert (tmp_path / "runs").read_text() == "++"
    assert "count = 6" in run_pytest(root, "--faultlens-causes").stdout.split("= faultlens =")[1]
