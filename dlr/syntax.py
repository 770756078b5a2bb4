"""Reading the small expressions that users write. They are parsed, and never evaluated."""

from __future__ import annotations

import ast
import warnings
from typing import Any

from dlr.errors import InputError, first_line

MAX_LENGTH = 100_000  # characters; a long `groups` or `in` list fits, and parsing stays instant
MAX_DEPTH = 40


def parse(text: str, what: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise InputError(f"{what} is longer than the limit of {MAX_LENGTH:,} characters")
    too_deep = InputError(f"{what} is nested deeper than the limit of {MAX_DEPTH}")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip(), mode="eval").body
    except (RecursionError, MemoryError):
        raise too_deep from None
    except (SyntaxError, ValueError) as error:
        cause = getattr(error, "msg", None) or first_line(error)
        raise InputError(f"{what} can't be read: {cause}") from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return tree


def dotted_name(node: ast.expr) -> str | None:
    """`age` or `user.city`; None for anything else."""
    if isinstance(node, ast.Attribute) and (parent := dotted_name(node.value)):
        return f"{parent}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def literal(node: ast.expr, what: str) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise InputError(f"{what}: {shortened(ast.unparse(node))} is not a plain value") from None


def shortened(text: str, most: int = 80) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
