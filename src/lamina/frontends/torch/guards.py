"""The conditions on sizes that tracing assumed, which an exported program keeps as Python text."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

from lamina.build.control import check
from lamina.build.scope import unsupported
from lamina.build.tensors import equal, not_equal
from lamina.frontends.torch.sizes import OPERATIONS, modulo

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: OPERATIONS["FloatTrueDiv"],
    ast.FloorDiv: operator.floordiv,
    ast.Mod: modulo,
    ast.Pow: OPERATIONS["Pow"],
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.And: operator.and_,
    ast.Or: operator.or_,
    ast.USub: operator.neg,
    ast.Not: OPERATIONS["Not"],
    ast.Eq: equal,
    ast.NotEq: not_equal,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS = {
    **dict.fromkeys(["max", "sym_max"], "Max"),
    **dict.fromkeys(["min", "sym_min"], "Min"),
    **dict.fromkeys(["float", "sym_float"], "ToFloat"),
    **dict.fromkeys(["int", "sym_int", "trunc"], "TruncToInt"),
    **dict.fromkeys(["sqrt", "_sym_sqrt"], "OpaqueUnaryFn_sqrt"),
    "abs": "Abs",
    "floor": "FloorToInt",
    "ceil": "CeilToInt",
    "round": "RoundToInt",
}
#: Guards that mention these are skipped, since each input is made contiguous before a call.
_OF_LAYOUTS = ".stride()", ".storage_offset()", "._base"


def _path(node: ast.expr) -> list[str] | None:
    """Return the keys in a path such as `L['x'][0].y`, or None for any other expression."""
    match node:
        case ast.Name(id="L"):
            return []
        case ast.Subscript(value, ast.Constant(key)) | ast.Attribute(value, key):
            return None if (path := _path(value)) is None else [*path, str(key)]
    return None


def _evaluate(node: ast.expr, inputs: Mapping[str, Any]) -> Any:
    def value(inner: ast.expr) -> Any:
        return _evaluate(inner, inputs)

    # The first key may be the name of `**kwargs`, which no input's name has.
    for keys in (path, path[1:]) if (path := _path(node)) else ():
        if (name := "_".join(keys)) in inputs:
            return inputs[name]
    match node:
        case ast.Constant(number):
            return number
        case ast.Subscript(ast.Call(ast.Attribute(tensor, "size")), ast.Constant(int(dim))):
            return value(tensor).shape[dim]
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
            type(op) in _OPERATORS
        ):
            return _OPERATORS[type(op)](value(left), value(right))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](value(operand))
        case ast.BoolOp(op, operands):
            return reduce(_OPERATORS[type(op)], map(value, operands))
        case ast.IfExp(condition, then, otherwise):
            return OPERATIONS["Where"](value(condition), value(then), value(otherwise))
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), operands) if name in _FUNCTIONS:
            return OPERATIONS[_FUNCTIONS[name]](*map(value, operands))
    raise unsupported(
        f"the model assumes a condition on {ast.unparse(node)}, which Lamina cannot check"
    )


def check_guard(code: str, inputs: Mapping[str, Any]) -> None:
    """Emit a run-time check of a guard. `inputs` is keyed by paths, joined with underscores."""
    if not any(word in code for word in _OF_LAYOUTS):
        holds = _evaluate(ast.parse(code, mode="eval").body, inputs)
        check(holds, f"the model was exported for sizes with {code}", "sizes")
