"""The languages besides Python: one module each, which defines a `LANGUAGE`."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Language:
    """A language: its files, its grammar, and a tree-sitter `query` with these captures.

    - `@function` or `@class`, with `@name`: a definition
    - `@callee`, with `@receiver` if there is one: a call; `@created` is the class in a call of a constructor
    - `@variable`, with `@type`: what a name holds
    - `@import`: text that names another file
    - `@namespace`: a name through which the file's functions may be called
    """

    name: str
    family: str  # languages of one family call each other's functions
    suffixes: tuple[str, ...]
    grammar: str  # the module of the grammar's wheel
    query: str
    comment: str = "//"
    is_a_script: bool = False  # it is started by its file's name, and has no `main`
