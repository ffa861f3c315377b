"""C."""

from faultlens.project.languages.catalog import Language

LANGUAGE = Language(
    name="C",
    family="c",
    suffixes=(".c", ".h"),
    grammar="tree_sitter_c",
    query="""
        (function_definition declarator: (_) @name) @function
        (struct_specifier name: (type_identifier) @name body: (_)) @class
        (call_expression function: (identifier) @callee)
        (preproc_include path: (string_literal) @import)
    """,
)
