"""Changed files as a unified diff."""

import os
import re

_GIT_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_NEEDS_QUOTING = re.compile(rb'["\\\x00-\x1f\x7f]')


def unified_diff(path: str, old: bytes | None, new: bytes) -> bytes:
    """A patch that `git apply` takes. It is bytes because each file keeps its own encoding."""
    import difflib

    before, after = (_diff_name(side + os.fsencode(path)) for side in (b"a/", b"b/"))
    before, old = (b"/dev/null", b"") if old is None else (before, old)
    lines = difflib.diff_bytes(difflib.unified_diff, _GIT_LINE.findall(old), _GIT_LINE.findall(new), before, after)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def _diff_name(name: bytes) -> bytes:
    if _NEEDS_QUOTING.search(name):
        return b'"' + _NEEDS_QUOTING.sub(lambda found: b"\\%03o" % found[0][0], name) + b'"'
    return name + b"\t" if b" " in name else name
