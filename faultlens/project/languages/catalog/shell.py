"""Shell scripts."""

from faultlens.project.languages.catalog import Language

LANGUAGE = Language(
    name="shell",
    family="shell",
    suffixes=(".sh", ".bash"),
    grammar="tree_sitter_bash",
    comment="#",
    is_a_script=True,
    query="""
        (function_definition name: (_) @name) @function
        (command name: (command_name (word) @callee))
        (command name: (command_name) @_ . argument: (_) @import (#any-of? @_ "source" "."))
    """,
)
