"""The harms that input can do, and the marks that it gathers on its way, in any language. Each is one bit."""

import re

# Harms. As the mark of a value, each means "cleaned for this harm".
COMMAND, SQL, PATH = 1, 2, 4
CLEAN = COMMAND | SQL | PATH
OVERFLOW, MARKUP = 128, 256  # looked for only outside Python
LAUNCH = 1024  # no harm, but a sink all the same: the command line of another program

# What was done with a value.
SPLICED = 8  # put after other text
UNDER_A_FOLDER = 16  # put after a fixed folder
IN_SQL_TEXT = 32  # put into text that reads as SQL
AS_A_SETTING = 64  # kept in an object, or used as a folder
IN_MARKUP = 512  # put into text with HTML tags
ONLY_REMOTE = 2048  # no value has it, but a sink may need it: the input must be remote

# Who controls a source.
REMOTE, USER, OPTION, ENVIRONMENT = "remote", "user", "option", "environment"

SHELL = re.compile(r"(?:.*/)?(?:(?:ba|z|da)?sh|cmd(?:\.exe)?)")
_SQL_TEXT = re.compile(
    r"(?is)^\W*(?:select\s|insert\s+(?:or|into)\b|update\s.*\bset\b|update\s*$|delete\s+from\b|(?:drop|create|alter)\s+table)"
    r"|\b(?:where|order\s+by)\s"
)
_HTML = re.compile(r"<(?:/?(?:html|body|title|h[1-6]|p|div|span|a|b|i|li|td|th|pre|input|img|script|option)\b)")


def of_surroundings(text: str) -> int:
    """The marks of a value that is put into this literal text."""
    return (IN_SQL_TEXT if _SQL_TEXT.search(text) else 0) | (IN_MARKUP if _HTML.search(text) else 0)


def is_harmful(harm: int, controller: str, marks: int) -> bool:
    if harm in (OVERFLOW, MARKUP):
        return harm == OVERFLOW or controller == REMOTE
    if controller == ENVIRONMENT:  # naming a whole command or file, like $EDITOR, is what such variables are for
        return harm != PATH and marks & (SPLICED | AS_A_SETTING) == SPLICED
    if harm == PATH and controller != REMOTE:  # whoever runs a tool may point its options at any file
        return controller == USER and bool(marks & UNDER_A_FOLDER)
    return True
