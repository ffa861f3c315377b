"""Rewrites what an edit has left redundant, such as `1 * f(x)`, in the way that a person would write it."""

import ast
from dataclasses import replace
from itertools import pairwise
from typing import Any

from faultlens.engine.edits import Edit, apply_edits
from faultlens.repair.mutations.statements import block_of
from faultlens.repair.parsed_source import BIT_OR, ParsedSource
from faultlens.repair.proposals import Proposal, edits_between


def simplified(proposal: Proposal, original: ParsedSource) -> Proposal | None:
    """None if there is nothing to simplify. The result must be tried again, since `1 * x` also copies a list."""
    before = {ast.dump(node) for node in ast.walk(original.tree) if _plainer(original, node)}
    text = ParsedSource(proposal.patched())
    for node in ast.walk(text.tree):
        if (edit := _plainer(text, node)) and ast.dump(node) not in before:
            edits = edits_between(proposal.source.text, apply_edits(text.source, [edit]).text)
            removes = proposal.removes_code or not edit.text
            return replace(proposal, edits=edits, removes_code=removes) if edits else None
    return None


def _plainer(text: ParsedSource, node: Any) -> Edit | None:
    if kept := _shorter(node):
        return text.put(node, text.of(kept))
    match node:
        case ast.AugAssign(_, ast.Add() | ast.Sub(), ast.Constant(0)) | ast.AugAssign(_, ast.Mult(), ast.Constant(1)):
            if len(block_of(text, node)) > 1 and text.has_own_lines(node) and node.lineno == node.end_lineno:
                return Edit(text.line_start(node.lineno), text.line_start(node.lineno + 1), "")
        case ast.BoolOp(_, [_, _, _, *_] as values):
            repeats = ((one, other) for one, other in pairwise(values) if ast.dump(one) == ast.dump(other))
            return next((Edit(text.end(one), text.end(other), "") for one, other in repeats), None)
        case ast.Compare(ast.BinOp(_, ast.Mod(), ast.Constant(2)) as rest, [ast.NotEq()], [ast.Constant(1)]):
            return text.put(node, f"{text.operand(rest, BIT_OR)} == 0")
    return None


def _shorter(node: ast.AST) -> ast.expr | None:
    """The part that means the same as the whole."""
    match node:
        case ast.BinOp(kept, ast.Mult() | ast.Pow(), ast.Constant(1)) | ast.BinOp(ast.Constant(1), ast.Mult(), kept):
            return kept
        case ast.BinOp(kept, ast.Add() | ast.Sub(), ast.Constant(0)) | ast.BinOp(ast.Constant(0), ast.Add(), kept):
            return kept
        case ast.BinOp(ast.BinOp(kept, ast.Add(), one), ast.Sub(), other) if ast.dump(one) == ast.dump(other):
            return kept
        case ast.BinOp(ast.BinOp(kept, ast.Sub(), one), ast.Add(), other) if ast.dump(one) == ast.dump(other):
            return kept
        case ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), kept)) | ast.UnaryOp(
            ast.USub(), ast.UnaryOp(ast.USub(), kept)
        ):
            return kept
        case ast.BoolOp(_, [kept, other]) | ast.IfExp(_, kept, other) if ast.dump(kept) == ast.dump(other):
            return kept
        case ast.Subscript(ast.Subscript(kept, one), other) if _reverses(one) and _reverses(other):
            return kept
        case ast.Call(ast.Attribute(ast.Call(ast.Attribute(_, first), given, []) as kept, second), again, []):
            is_repeated = first == second and list(map(ast.dump, given)) == list(map(ast.dump, again))
            return kept if is_repeated else None
    return None


def _reverses(index: Any) -> bool:
    return isinstance(index, ast.Slice) and ast.unparse(index) == "::-1"
