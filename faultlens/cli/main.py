"""The `faultlens` command: sets the process up, and turns errors into messages and exit statuses.

A question to a warm process takes less time than importing click, so this module imports next to nothing.
"""

import gc
import os
import signal
import sys

from faultlens.base.errors import FaultlensError
from faultlens.base.signals import STOP_SIGNALS
from faultlens.cli.exit_statuses import EXIT_CLEAN, EXIT_ERROR, EXIT_INTERRUPTED
from faultlens.cli.streams import set_up_streams


def main() -> None:
    set_up_streams()
    for number in STOP_SIGNALS:  # a cancelled CI job or a closed terminal is cleaned up after, as Ctrl-C is
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    gc.set_threshold(100_000)  # most of what a command builds lives to its end, so frequent collections only cost
    # numpy would start a thread for each core, and each would spin. This is not in `os.environ`, which the tests get.
    os.putenv("OPENBLAS_NUM_THREADS", "1")
    try:
        status = _run()
        sys.stdout.flush()
    except KeyboardInterrupt:
        _say("Interrupted.")
        status = EXIT_INTERRUPTED
    except FaultlensError as error:
        _say(f"error: {error}")
        status = EXIT_ERROR
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
        status = EXIT_ERROR
    except OSError as error:
        _say(f"error: {error}\nCheck the disk's free space and the permissions, then run again.")
        status = EXIT_ERROR
    gc.freeze()  # spares the last collection at exit
    sys.exit(status)


def _run() -> int:
    if sys.argv[1:2] == ["inspect"]:
        from faultlens.cli.warm_client import warm_answer

        if (answer := warm_answer(sys.argv[2:])) is not None:
            sys.stdout.write(answer)
            return EXIT_CLEAN
    from faultlens.cli.group import run_subcommand

    return run_subcommand()


def _say(message: str) -> None:
    from faultlens.cli.console import say

    say(message)
