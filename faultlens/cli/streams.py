"""Sets up standard output and error, so that what we print is legible in any encoding and console."""

import codecs
import io
import sys

_ERROR_HANDLER = "faultlens-ascii"
# Those that stand in columns keep their width.
_IN_ASCII = {
    **dict(zip("│├└─→←≠·“”", '||`-><!-""', strict=True)),
    "…": "...",
    "⏎": ";",
    "✓": "(right)",
    "✗": "(wrong)",
}
_SHOWS_COLOUR = 4  # a console's mode: ENABLE_VIRTUAL_TERMINAL_PROCESSING


def set_up_streams() -> None:
    codecs.register_error(_ERROR_HANDLER, _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_ERROR_HANDLER)
            _enable_colour(stream)


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Our own marks get a look-alike. Other characters are the user's, and are escaped so that none is lost."""
    assert isinstance(error, UnicodeEncodeError)
    marks = (_IN_ASCII.get(character, character) for character in error.object[error.start : error.end])
    return "".join(marks).encode("ascii", "backslashreplace").decode(), error.end


def _enable_colour(stream: io.TextIOWrapper) -> None:
    """The older console of Windows prints escape codes as text until it is asked not to."""
    if sys.platform == "win32" and stream.isatty():
        import ctypes
        import msvcrt

        console, mode = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno())), ctypes.c_ulong()
        if ctypes.windll.kernel32.GetConsoleMode(console, ctypes.byref(mode)):
            ctypes.windll.kernel32.SetConsoleMode(console, mode.value | _SHOWS_COLOUR)
