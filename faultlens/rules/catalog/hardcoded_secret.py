"""The rule for a secret written into the source."""

import ast
from collections.abc import Iterator

from faultlens.base.secrets import has_issued_key, has_url_password, is_credential
from faultlens.engine.syntax.nodes import FUNCTIONS, last_name, text_of
from faultlens.engine.syntax.scopes import defaults
from faultlens.rules.rule import Example, Problem, Rule
from faultlens.rules.source.module import SourceModule


def check(module: SourceModule) -> Iterator[Problem]:
    for node in module.nodes(ast.Constant):
        value = node.value.decode("latin-1") if type(node.value) is bytes else node.value
        if type(value) is not str or len(value) < 4:
            continue
        if len(value) >= 20 and has_issued_key(value):
            yield Problem(node, "This string holds what looks like a real key or token; read it from the environment")
        elif module.is_test:
            continue
        elif "@" in value and has_url_password(value) and not isinstance(module.parent(node), ast.Expr):
            yield Problem(node, "This URL holds a password; read it from the environment")
        elif " " not in value and is_credential(name := _name_given(module, node), value):
            yield Problem(node, f"`{name}` is a secret written into the source; read it from the environment")


def _name_given(module: SourceModule, node: ast.Constant) -> str:
    """The name of the variable, key, parameter or setting that gets the literal, or is compared with it."""
    parent = module.parent(node)
    holder: ast.AST | None = None
    if isinstance(parent, ast.keyword):
        return parent.arg or ""
    if isinstance(parent, ast.Assign):
        holder = parent.targets[0]
    elif isinstance(parent, ast.AnnAssign) and parent.value is node:
        holder = parent.target
    elif isinstance(parent, ast.Dict) and len(parent.keys) < 1000 and node in parent.values:
        return text_of(parent.keys[parent.values.index(node)]) or ""
    elif isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.Eq | ast.NotEq):
        holder = parent.left if parent.comparators[0] is node else parent.comparators[0]
        if isinstance(holder, ast.Call):
            return (text_of(holder.args[0]) or "") if last_name(holder) == "get" and holder.args else ""
    elif isinstance(parent, ast.Call) and parent.args[1:] == [node]:
        is_fallback = module.named_calls.get(parent) in ("os.getenv", "os.environ.get", "os.environ.setdefault")
        return (text_of(parent.args[0]) or "") if is_fallback else ""
    elif isinstance(parent, FUNCTIONS):
        return next((parameter.arg for parameter, value in defaults(parent) if value is node), "")
    return (text_of(holder.slice) or "") if isinstance(holder, ast.Subscript) else last_name(holder)


RULE = Rule(
    name="hardcoded-secret",
    severity="error",
    summary="A password, key or token is written into the source.",
    explanation="""
        Everyone who can read the repository or its history has the secret. Revoke it, and read the new one from the
        environment or a secret store.

        A string is reported if it has the shape of a well-known provider's key, if it is a URL with a password, or
        if it is given to a name such as `password` or `api_key` and is not a label, a prompt, a path or a
        placeholder. In test files only the providers' shapes count. Reports never show the value.
    """,
    check=check,
    twins=("S105", "S106", "S107"),
    examples=[
        Example("""
            SMTP_PASSWORD = "invented-7Hq4zT"  # flagged
        """),
        Example("""
            import os

            SMTP_PASSWORD = os.environ["SMTP_PASSWORD"]
            PASSWORD_LABEL = "Password"
            FIELD_PASSWORD = "password"
        """),
    ],
)
