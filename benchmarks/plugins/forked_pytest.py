"""Run pytest many times in forks of one process, so that its start is paid for once. See mine_runs.py.

Each line of the input asks for one run, and each line of the output gives its exit status.
The argument names the module under test, which every fork must import afresh.
"""

import contextlib
import gc
import importlib
import json
import os
import resource
import signal
import sys
import traceback

COMMON = ["asyncio", "decimal", "doctest", "logging", "pdb", "pickle", "unittest.mock"]


def import_runner():
    config = importlib.import_module("_pytest.config")
    for name in ["pytest", *(f"_pytest.{plugin}" for plugin in config.default_plugins), *COMMON]:
        importlib.import_module(name)


def run(request):
    os.setpgid(0, 0)
    resource.setrlimit(resource.RLIMIT_CPU, (request["cpu_seconds"],) * 2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(request["output"], os.O_WRONLY | os.O_CREAT), 1)
    os.dup2(1, 2)
    os.environ["PLAIN_OUTCOMES"] = request["outcomes"]
    sys.argv = ["pytest", *request["arguments"]]
    status = 3
    try:
        status = importlib.import_module("pytest").main(request["arguments"])
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        os._exit(status)


def end_group(leader):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def main():
    sys.path.insert(0, os.getcwd())  # as `python -m pytest` does
    import_runner()
    if sys.argv[1] in sys.modules:  # pytest itself uses the module under test
        for name in list(sys.modules):
            if name.partition(".")[0] in (sys.argv[1], "pytest", "_pytest"):
                del sys.modules[name]
    gc.freeze()
    gc.set_threshold(50_000)
    for line in sys.stdin:
        request = json.loads(line)
        if not (child := os.fork()):
            run(request)
        signal.signal(signal.SIGALRM, lambda *_, child=child: end_group(child))
        signal.alarm(request["wall_seconds"])
        _, status = os.waitpid(child, 0)
        signal.alarm(0)
        end_group(child)  # whatever the tests left running
        print(os.waitstatus_to_exitcode(status), flush=True)


if __name__ == "__main__":
    main()
