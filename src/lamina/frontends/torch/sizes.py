"""PyTorch's symbolic sizes, as scalars that the program computes from those of its inputs."""

import operator
from collections import ChainMap
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
import torch

from lamina import ir
from lamina.build import functions as f
from lamina.build.control import check
from lamina.build.scope import unsupported
from lamina.build.tensors import Operand, Tensor, as_tensor, equal, not_equal

Symbolic = torch.SymInt | torch.SymBool | torch.SymFloat


def _folded(combine: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *operands: reduce(combine, operands)


def _real(x: Operand) -> Tensor:
    return as_tensor(x, ir.F64)


def _whole(rounding: Callable[[Tensor], Tensor]) -> Callable[[Operand], Tensor]:
    return lambda x: rounding(_real(x)).to(ir.INDEX)


def modulo(x: Any, y: Any) -> Any:
    return x - x // y * y


#: How to evaluate a SymPy expression, by the name of its class.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "Add": _folded(operator.add),
    "Mul": _folded(operator.mul),
    "Max": _folded(f.larger),
    "Min": _folded(f.smaller),
    "And": _folded(operator.and_),
    "Or": _folded(operator.or_),
    "Not": lambda x: ~as_tensor(x),
    "Abs": lambda x: f.absolute(as_tensor(x)),
    "Equality": equal,
    "Unequality": not_equal,
    "LessThan": operator.le,
    "StrictLessThan": operator.lt,
    "GreaterThan": operator.ge,
    "StrictGreaterThan": operator.gt,
    "Where": f.where,
    "Identity": lambda x: x,
    "ToFloat": _real,
    "ModularIndexing": lambda x, divisor, modulus: modulo(x // divisor, modulus),
    "CeilDiv": lambda x, y: -(-x // y),
    "BitwiseFn_bitwise_and": operator.and_,
    "BitwiseFn_bitwise_or": operator.or_,
    "TruncToFloat": lambda x: f.trunc(_real(x)),
    "TruncToInt": _whole(f.trunc),
    "RoundToInt": _whole(f.round_even),
    **dict.fromkeys(["FloorToInt", "floor"], _whole(f.floor)),
    **dict.fromkeys(["CeilToInt", "ceiling"], _whole(f.ceil)),
    **dict.fromkeys(["FloorDiv", "CleanDiv"], operator.floordiv),
    **dict.fromkeys(["Mod", "PythonMod"], modulo),
    **dict.fromkeys(["Pow", "PowByNatural", "FloatPow"], f.power),
    **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], lambda x, y: _real(x) / _real(y)),
    **{
        f"OpaqueUnaryFn_{name}": lambda x, name=name: getattr(f, name)(_real(x))
        for name in ("sqrt", "exp", "log", "log2", "sin", "cos", "tan", "tanh", "atan")
    },
}


def expression_of(value: Any) -> Any:
    """The SymPy expression of a symbolic value, or else the value."""
    return value.node.expr if isinstance(value, Symbolic) else value


class Sizes:
    """Evaluates symbolic sizes as scalars, with a cache so that equal expressions share one."""

    def __init__(self, outer: "Sizes | None" = None) -> None:
        """Start a scope, nested in `outer` so that a region's values are not used after it."""
        self._values: ChainMap[Any, Any] = outer._values.new_child() if outer else ChainMap()

    def knows(self, value: Any) -> bool:
        expr = expression_of(value)
        if not isinstance(expr, sympy.Basic) or expr in self._values:
            return True
        return not expr.is_Symbol and all(map(self.knows, expr.args))

    def bind(self, value: Any, actual: Operand) -> None:
        """Record an expression's value. If it is linear in one unknown symbol, solve for that."""
        expr = expression_of(value)
        if self.knows(expr):
            return
        self._values[expr] = actual
        unknown = [symbol for symbol in expr.free_symbols if not self.knows(symbol)]
        if len(unknown) == 1 and expr.is_integer and expr.is_polynomial():
            factor, rest = expr.coeff(unknown[0], 1), expr.coeff(unknown[0], 0)
            if factor.is_Integer and factor * unknown[0] + rest == expr:
                symbol = self._values[unknown[0]] = (actual - self(rest)) // int(factor)
                if factor != 1:
                    again = symbol * int(factor) + self(rest)
                    check(equal(actual, again), f"a size must be of the form {expr}", "sizes")

    def __call__(self, value: Any) -> Any:
        expr = expression_of(value)
        if not isinstance(expr, sympy.Basic):
            return expr
        if isinstance(expr, sympy.logic.boolalg.BooleanAtom):
            return bool(expr)
        if expr.is_number:
            return int(expr) if expr.is_Integer else float(expr)
        if expr not in self._values:
            self._values[expr] = self._evaluate(expr)
        return self._values[expr]

    def _evaluate(self, expr: Any) -> Any:
        if isinstance(expr, sympy.Piecewise):
            *cases, (result, _) = ([self(part) for part in pair.args] for pair in expr.args)
            for value, condition in reversed(cases):
                result = f.where(condition, value, result)
            return result
        if (operation := OPERATIONS.get(type(expr).__name__)) is None:
            raise unsupported(f"the size {expr} cannot be computed from those of the inputs")
        return operation(*map(self, expr.args))
