"""Single key presses, read from a thread."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator

_SECONDS_BETWEEN_LOOKS = 0.03


@contextlib.contextmanager
def listening(on_key: Callable[[str], None]) -> Iterator[None]:
    """Keys are not shown and need no Enter. Where the input is a pipe, each of its characters is a key."""
    with _without_line_editing():
        threading.Thread(target=_read, args=(on_key,), daemon=True).start()
        yield


def _read(on_key: Callable[[str], None]) -> None:
    with contextlib.suppress(OSError):
        while key := _next_key():
            on_key(key)


def _next_key() -> str:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        # A read that waits would swallow Ctrl+C at a console, and on a pipe hold up the loading of libraries.
        while not (msvcrt.kbhit() if os.isatty(0) else _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0]):
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        if os.isatty(0):
            return msvcrt.getwch()
    return os.read(0, 1).decode("latin-1")  # `sys.stdin` has a lock, which a waiting thread would hold at exit


@contextlib.contextmanager
def _without_line_editing() -> Iterator[None]:
    if sys.platform == "win32" or not os.isatty(0):
        yield
        return
    import termios
    import tty

    usual = termios.tcgetattr(0)
    try:
        tty.setcbreak(0)
        yield
    finally:
        with contextlib.suppress(termios.error):  # the terminal has been closed
            termios.tcsetattr(0, termios.TCSADRAIN, usual)
