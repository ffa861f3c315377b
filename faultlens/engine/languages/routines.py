"""The functions of a foreign file as forms."""

import functools

from faultlens.engine.languages.forms import Routine
from faultlens.engine.languages.lowering import Lowering
from faultlens.engine.languages.parsing import ForeignFile
from faultlens.engine.languages.shell_lowering import ShellLowering


@functools.lru_cache(maxsize=1)
def routines_of(file: ForeignFile) -> list[Routine]:
    """The first is the code outside functions."""
    return (ShellLowering if file.language.family == "shell" else Lowering)(file).routines()
