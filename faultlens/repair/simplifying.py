"""Rewrites what an edit has left redundant, such as `1 * f(x)`, in the way that a person would write it."""

import ast
from dataclasses import replace
from typing import Any

from faultlens.engine.edits import apply_edits
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal, edits_between


def simplified(proposal: Proposal, original: ParsedSource) -> Proposal | None:
    """None if there is nothing to simplify. The result must be tried again, since `1 * x` also copies a list."""
    before = {ast.dump(node) for node in ast.walk(original.tree) if _shorter(node)}
    text = ParsedSource(proposal.patched())
    for node in ast.walk(text.tree):
        if (kept := _shorter(node)) and ast.dump(node) not in before:
            edit = text.put(node, text.of(kept))
            edits = edits_between(proposal.source.text, apply_edits(text.source, [edit]).text)
            return replace(proposal, edits=edits) if edits else None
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
    return None


def _reverses(index: Any) -> bool:
    return isinstance(index, ast.Slice) and ast.unparse(index) == "::-1"
