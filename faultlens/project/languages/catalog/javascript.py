"""JavaScript."""

from faultlens.project.languages.catalog import Language

LANGUAGE = Language(
    name="JavaScript",
    family="javascript",
    suffixes=(".js", ".mjs", ".cjs", ".jsx"),
    grammar="tree_sitter_javascript",
    is_a_script=True,
    query="""
        (function_declaration name: (_) @name) @function
        (generator_function_declaration name: (_) @name) @function
        (method_definition name: (_) @name) @function
        (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)] @function)
        (pair key: (property_identifier) @name value: [(arrow_function) (function_expression)] @function)
        (assignment_expression
            left: (member_expression property: (_) @name) right: [(arrow_function) (function_expression)] @function)
        (class_declaration name: (_) @name) @class
        (call_expression function: (identifier) @callee)
        (call_expression function: (member_expression object: (_) @receiver property: (_) @callee))
        (new_expression constructor: (identifier) @created)
        (variable_declarator name: (identifier) @variable value: (new_expression constructor: (identifier) @type))
        (import_statement source: (_) @import)
        (call_expression function: (identifier) @_ arguments: (arguments (string) @import) (#eq? @_ "require"))
    """,
)
