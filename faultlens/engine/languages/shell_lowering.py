"""Turns the tree of a shell script into forms."""

from tree_sitter import Node

from faultlens.engine.languages import forms as f
from faultlens.engine.languages.forms import NOTHING, Form
from faultlens.engine.languages.lowering import Lowering

ARGUMENTS = "@"  # `$1` is its item 1
WRITE, READ = ">", "<"  # redirections are calls of these
_LITERALS = ("word", "number", "string_content", "raw_string", "regex")
_REPEATED = ("while_statement", "case_item", "elif_clause", "else_clause", "c_style_for_statement")


class ShellLowering(Lowering):
    def parameters(self, function: Node) -> tuple[Form, ...]:
        return ()

    def lowered(self, node: Node) -> Form:
        kind, children = node.type, node.named_children
        if kind in _LITERALS:
            return self.form(f.TEXT, node, self.file.text(node).strip("'"))
        if kind in ("string", "concatenation", "command_name"):
            pieces = self.all(children)
            return pieces[0] if len(pieces) == 1 else self.form(f.JOIN, node, "", *pieces)
        if kind in ("simple_expansion", "expansion"):
            return self._expansion(node)
        if kind == "command":
            return self._command(node)
        if kind in ("variable_assignment", "for_statement"):
            target = self.form(f.NAME, node, self.file.text(children[0]))
            assignment = self.form(f.SET, node, "", target, self.field(node, "value"))
            return Form(f.BLOCK, "", (assignment, Form(f.MAYBE, "", (self.field(node, "body"),))))
        if kind == "file_redirect":
            name = WRITE if ">" in self.file.text(node)[:3] else READ
            return self.form(f.CALL, node, name, NOTHING, self.field(node, "destination"))
        if kind == "case_statement" or (kind == "binary_expression" and "=~" in self.file.text(node)):
            check = self.form(f.CALL, node, "matches", NOTHING, self.of(children[0]))
            return Form(f.BLOCK, "", (Form(f.IF, "", (check, NOTHING, NOTHING)), *self.all(children[1:])))
        if kind == "unary_expression" and children:
            return self.of(children[-1])
        if kind in ("if_statement", "list", "subshell", *_REPEATED):
            return self.form(f.BLOCK, node, "", *self.all(children[:1]), Form(f.MAYBE, "", self.all(children[1:])))
        return self.form(f.OPERATION if kind.endswith("substitution") else f.BLOCK, node, "", *self.all(children))

    def _expansion(self, node: Node) -> Form:
        names = (one for one in node.named_children if one.type.endswith("variable_name"))
        name = self.file.text(next(names, None))
        if self.file.text(node).startswith("${#") or self.file.text(node).endswith("@Q}"):
            return NOTHING
        if name.isdecimal() and name != "0":
            return self.form(f.ITEM, node, "", self.form(f.NAME, node, ARGUMENTS), Form(f.CONSTANT, name))
        return self.form(f.NAME, node, ARGUMENTS if name == "*" else name)

    def _command(self, node: Node) -> Form:
        """The word that names the command stands where a receiver would."""
        word = self.field(node, "name")
        name = word.text if word.kind == f.TEXT else ""
        call = self.form(f.CALL, node, name, word, *self.all(node.children_by_field_name("argument")))
        return Form(f.BLOCK, "", (call, *self.all(node.children_by_field_name("redirect"))))
