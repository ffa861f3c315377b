"""Java."""

from faultlens.project.languages.catalog import Language

LANGUAGE = Language(
    name="Java",
    family="java",
    suffixes=(".java",),
    grammar="tree_sitter_java",
    query="""
        (method_declaration name: (_) @name) @function
        (constructor_declaration name: (_) @name) @function
        (class_declaration name: (_) @name) @class
        (interface_declaration name: (_) @name) @class
        (enum_declaration name: (_) @name) @class
        (record_declaration name: (_) @name) @class
        (method_invocation object: (_) @receiver name: (_) @callee)
        (method_invocation !object name: (_) @callee)
        (object_creation_expression type: (_) @created)
        (local_variable_declaration type: (_) @type declarator: (variable_declarator name: (_) @variable))
        (field_declaration type: (_) @type declarator: (variable_declarator name: (_) @variable))
        (formal_parameter type: (_) @type name: (_) @variable)
        (enhanced_for_statement type: (_) @type name: (_) @variable)
        (resource type: (_) @type name: (_) @variable)
        (import_declaration) @import
    """,
)
