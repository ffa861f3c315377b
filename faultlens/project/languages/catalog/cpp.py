"""C++."""

from faultlens.project.languages.catalog import Language, c

LANGUAGE = Language(
    name="C++",
    family="c",
    suffixes=(".cpp", ".cc", ".cxx", ".hpp", ".hh", ".hxx"),
    grammar="tree_sitter_cpp",
    query=c.LANGUAGE.query
    + """
        (class_specifier name: (type_identifier) @name body: (_)) @class
        (call_expression function: (field_expression argument: (_) @receiver field: (field_identifier) @callee))
        (call_expression function: (qualified_identifier scope: (_) @receiver name: (identifier) @callee))
        (call_expression function: (qualified_identifier name:
            (qualified_identifier scope: (_) @receiver name: (identifier) @callee)))
        (call_expression function: (qualified_identifier name: (qualified_identifier name:
            (qualified_identifier scope: (_) @receiver name: (identifier) @callee))))
        (namespace_definition name: (_) @namespace)
        (call_expression function: (template_function name: (identifier) @callee))
        (new_expression type: (type_identifier) @created)
        (declaration type: (type_identifier) @created declarator: (init_declarator value: (argument_list)))
        (declaration type: (_) @type declarator: (_) @variable)
        (field_declaration type: (_) @type declarator: (_) @variable)
        (parameter_declaration type: (_) @type declarator: (_) @variable)
    """,
)
