"""What the rules know about importing the standard library."""

import functools
import os
import sys

# Importing one of these loads no submodule of another standard package, which other code might count on.
SELF_CONTAINED = frozenset(
    """
    abc array base64 binascii bisect builtins cmath codecs collections copy csv datetime enum errno fnmatch functools
    gc heapq io itertools json keyword math numbers operator os os.path re stat string struct sys textwrap time types
    unicodedata warnings weakref
    """.split()  # noqa: SIM905
)
# Importing one of these works on every system and supported Python, and changes nothing but what is loaded.
WITHOUT_EFFECT = SELF_CONTAINED.union(
    """
    argparse ast asyncio atexit calendar collections.abc configparser contextlib contextvars dataclasses decimal
    difflib dis filecmp fileinput fractions getopt gettext glob hashlib hmac html importlib inspect ipaddress
    linecache locale logging mimetypes optparse pathlib pickle pkgutil platform pprint queue random secrets shlex
    shutil signal socket statistics subprocess sysconfig tempfile timeit tokenize traceback typing unittest urllib uuid
    """.split()  # noqa: SIM905
)
LOAD_THEIR_SUBMODULES = frozenset({"asyncio", "json", "re"})
STANDARD_FOLDER = os.path.dirname(os.__file__)


def is_standard(name: str) -> bool:
    return name.partition(".")[0] in sys.stdlib_module_names


@functools.cache
def is_standard_submodule(name: str) -> bool:
    """Such as `logging.handlers`. Files are looked for, as an import might run a project's module of that name."""
    place = os.path.join(STANDARD_FOLDER, *name.split("."))
    return "." in name and (os.path.isdir(place) or os.path.isfile(place + ".py"))
