"""Refuses the sums that would hang `calculate`.

That tool is `eval`. `9**9**9` holds the interpreter lock for hours, so no timeout on a thread can end it.
Only powers grow faster than their text, so each is sized before it is worked out.
"""

import ast
from collections.abc import Mapping
from typing import Any

from pairbench.records.episode import InvalidCall

MAX_LENGTH = 2_000
MAX_BITS = 20_000

_ALLOWED = set("0123456789+-*/(). ")


def check_calculation(tool: str, arguments: Mapping[str, Any]) -> None:
    expression = arguments.get("expression")
    if tool != "calculate" or not isinstance(expression, str) or not _ALLOWED.issuperset(expression):
        return
    if len(expression) > MAX_LENGTH or ("**" in expression and _explodes(expression)):
        raise InvalidCall("Error: the expression is too large to calculate", "OverflowError")


def _explodes(expression: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(expression.strip(), mode="eval")))
    except SyntaxError:
        return False
    except (RecursionError, MemoryError):
        return True
    # Inner powers come first, so each operand is known to be cheap by the time that it is worked out.
    for node in reversed(nodes):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            try:
                base, exponent = _value(node.left), _value(node.right)
            except (ArithmeticError, TypeError, AttributeError):
                continue
            except RecursionError:
                return True
            if (
                isinstance(base, int)
                and isinstance(exponent, int)
                and (base.bit_length() - 1) * exponent > MAX_BITS
            ):
                return True
    return False


def _value(node: ast.expr) -> Any:
    return eval(compile(ast.Expression(node), "<calculate>", "eval"), {"__builtins__": {}})
