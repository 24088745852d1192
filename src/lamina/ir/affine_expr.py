"""Affine expressions. The operators simplify as MLIR's do, since that shows in printed text."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Literal

from lamina.ir.base import Interned

AffineOperator = Literal["+", "*", "floordiv", "ceildiv", "mod"]
_INT64 = range(-(2**63), 2**63)
_APPLY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}


class AffineExpr(Interned):
    """Integer arithmetic over dimensions and symbols."""

    def __add__(self, other: "AffineExpr | int") -> "AffineExpr":
        return combine("+", self, other)

    def __mul__(self, other: "AffineExpr | int") -> "AffineExpr":
        return combine("*", self, other)

    def __floordiv__(self, other: "AffineExpr | int") -> "AffineExpr":
        return combine("floordiv", self, other)

    def ceildiv(self, other: "AffineExpr | int") -> "AffineExpr":
        return combine("ceildiv", self, other)

    def __mod__(self, other: "AffineExpr | int") -> "AffineExpr":
        return combine("mod", self, other)

    def __neg__(self) -> "AffineExpr":
        return self * -1

    def __sub__(self, other: "AffineExpr | int") -> "AffineExpr":
        return self + -other

    def __rsub__(self, other: int) -> "AffineExpr":
        return -self + other

    __radd__ = __add__
    __rmul__ = __mul__

    def walk(self) -> Iterator["AffineExpr"]:
        pending: list[AffineExpr] = [self]
        while pending:
            expr = pending.pop()
            yield expr
            if isinstance(expr, AffineBinary):
                pending += expr.rhs, expr.lhs

    @cached_property
    def node_count(self) -> int:
        return (
            1 + self.lhs.node_count + self.rhs.node_count if isinstance(self, AffineBinary) else 1
        )

    @cached_property
    def dims(self) -> frozenset[int]:
        """The positions of the dimensions that the expression mentions."""
        if isinstance(self, AffineBinary):
            return self.lhs.dims | self.rhs.dims
        return frozenset([self.position] if isinstance(self, AffineDim) else [])

    @cached_property
    def symbols(self) -> frozenset[int]:
        if isinstance(self, AffineBinary):
            return self.lhs.symbols | self.rhs.symbols
        return frozenset([self.position] if isinstance(self, AffineSymbol) else [])

    def substitute(
        self,
        dims: Sequence["AffineExpr | int"] = (),
        symbols: Sequence["AffineExpr | int"] = (),
    ) -> "AffineExpr":
        """Replaces dimensions and symbols by position. Those past the sequences' ends stay."""
        if isinstance(self, AffineBinary):
            lhs, rhs = self.lhs.substitute(dims, symbols), self.rhs.substitute(dims, symbols)
            return combine(self.operator, lhs, rhs)
        if isinstance(self, AffineDim) and self.position < len(dims):
            return as_expr(dims[self.position])
        if isinstance(self, AffineSymbol) and self.position < len(symbols):
            return as_expr(symbols[self.position])
        return self

    def evaluate(self, dims: Sequence[int], symbols: Sequence[int] = ()) -> int:
        """The value at a point. Raises ZeroDivisionError where it has none."""
        if isinstance(self, AffineBinary):
            apply = _APPLY[self.operator]
            return apply(self.lhs.evaluate(dims, symbols), self.rhs.evaluate(dims, symbols))
        if isinstance(self, AffineConstant):
            return self.value
        assert isinstance(self, AffineDim | AffineSymbol)
        return (dims if isinstance(self, AffineDim) else symbols)[self.position]

    @cached_property
    def known_divisor(self) -> int:
        """The largest number known to divide every value of the expression."""
        if isinstance(self, AffineConstant):
            return abs(self.value)
        if not isinstance(self, AffineBinary):
            return 1
        lhs, rhs = self.lhs.known_divisor, self.rhs.known_divisor
        if self.operator == "*":
            return lhs * rhs
        if self.operator in ("+", "mod"):
            return math.gcd(lhs, rhs)
        return lhs // rhs if isinstance(self.rhs, AffineConstant) and rhs and not lhs % rhs else 1

    def spell(self, name: Callable[["AffineDim | AffineSymbol"], str] = repr) -> str:
        """The MLIR spelling, with `name` for the dimensions and symbols."""
        return _spell(self, name, tight=False)

    def __repr__(self) -> str:
        return self.spell()


class AffineDim(AffineExpr):
    position: int

    def __repr__(self) -> str:
        return f"d{self.position}"


class AffineSymbol(AffineExpr):
    position: int

    def __repr__(self) -> str:
        return f"s{self.position}"


class AffineConstant(AffineExpr):
    value: int


class AffineBinary(AffineExpr):
    """Build these with the operators or `combine`, which simplify."""

    operator: AffineOperator
    lhs: AffineExpr
    rhs: AffineExpr


def as_expr(value: AffineExpr | int) -> AffineExpr:
    return AffineConstant(value) if isinstance(value, int) else value


def affine_dims(count: int, first: int = 0) -> tuple[AffineExpr, ...]:
    return tuple(map(AffineDim, range(first, first + count)))


def affine_symbols(count: int, first: int = 0) -> tuple[AffineExpr, ...]:
    return tuple(map(AffineSymbol, range(first, first + count)))


def combine(
    operator: AffineOperator, left: AffineExpr | int, right: AffineExpr | int
) -> AffineExpr:
    lhs, rhs = as_expr(left), as_expr(right)
    if simpler := _simplify(operator, lhs, rhs):
        return simpler
    if (
        operator in ("+", "*")
        and isinstance(lhs, AffineDim | AffineSymbol)
        and isinstance(rhs, AffineDim | AffineSymbol)
        and (not rhs.dims, rhs.position) < (not lhs.dims, lhs.position)
    ):
        lhs, rhs = rhs, lhs
    return AffineBinary(operator, lhs, rhs)


def _simplify(operator: AffineOperator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    divides = operator not in ("+", "*")
    if divides and not (isinstance(rhs, AffineConstant) and _is_valid_divisor(operator, rhs.value)):
        return None
    if isinstance(lhs, AffineConstant) and isinstance(rhs, AffineConstant):
        value = _APPLY[operator](lhs.value, rhs.value)
        return AffineConstant(value) if value in _INT64 else None
    if divides:
        assert isinstance(rhs, AffineConstant)
        if operator == "mod":
            return _simplify_mod(lhs, rhs.value)
        return _simplify_division(operator, lhs, rhs.value)
    # Constants go to the right, then symbols.
    if isinstance(lhs, AffineConstant) or (rhs.dims and not lhs.dims):
        return combine(operator, rhs, lhs)
    return _simplify_sum(lhs, rhs) if operator == "+" else _simplify_product(lhs, rhs)


def _is_valid_divisor(operator: AffineOperator, divisor: int) -> bool:
    return divisor > 0 if operator == "mod" else divisor != 0


def _with_constant(expr: AffineExpr, operator: AffineOperator) -> tuple[AffineExpr, int] | None:
    """(x, c) where the expression is `x operator c`."""
    if isinstance(expr, AffineBinary) and expr.operator == operator:
        return (expr.lhs, expr.rhs.value) if isinstance(expr.rhs, AffineConstant) else None
    return None


def _wrap(value: int) -> int:
    return (value + 2**63) % 2**64 - 2**63


def _simplify_sum(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    shifted = _with_constant(lhs, "+")
    if isinstance(rhs, AffineConstant):
        if rhs.value == 0:
            return lhs
        if shifted:
            return shifted[0] + _wrap(shifted[1] + rhs.value)
    left_term, left_factor = _with_constant(lhs, "*") or (lhs, 1)
    right_term, right_factor = _with_constant(rhs, "*") or (rhs, 1)
    if left_term is right_term:
        return left_term * _wrap(left_factor + right_factor)
    if shifted:
        return shifted[0] + rhs + shifted[1]
    if not isinstance(right_term, AffineBinary) or right_term is rhs:
        return None
    # x - (x floordiv q) * q is x mod q, for a symbol q or a constant one.
    if right_factor == -1 and right_term.operator == "*":
        exact = right_term.lhs is AffineBinary("floordiv", lhs, right_term.rhs)
        return lhs % right_term.rhs if exact else None
    if right_term.operator != "floordiv":
        return None
    if right_factor < 0 and _with_constant(right_term, "floordiv") == (lhs, -right_factor):
        return lhs % -right_factor
    if isinstance(lhs, AffineBinary) and lhs.operator == "+":
        tail = _simplify("+", lhs.rhs, rhs)
        return tail and lhs.lhs + tail
    return None


def _simplify_product(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    if rhs.dims:
        return None
    scaled = _with_constant(lhs, "*")
    if isinstance(rhs, AffineConstant):
        if rhs.value in (0, 1):
            return lhs if rhs.value else rhs
        if scaled:
            return scaled[0] * _wrap(scaled[1] * rhs.value)
    return scaled[0] * rhs * scaled[1] if scaled else None


def _simplify_division(
    operator: AffineOperator, lhs: AffineExpr, divisor: int
) -> AffineExpr | None:
    if divisor == 1:
        return lhs
    if (scaled := _with_constant(lhs, "*")) and scaled[1] % divisor == 0:
        return scaled[0] * (scaled[1] // divisor)
    if operator == "floordiv" and isinstance(lhs, AffineBinary) and lhs.operator == "+":
        exact = lhs.lhs.known_divisor % divisor == 0 or lhs.rhs.known_divisor % divisor == 0
        return lhs.lhs // divisor + lhs.rhs // divisor if exact else None
    return None


def _simplify_mod(lhs: AffineExpr, modulus: int) -> AffineExpr | None:
    if lhs.known_divisor % modulus == 0:
        return AffineConstant(0)
    if isinstance(lhs, AffineBinary) and lhs.operator == "+":
        for multiple, rest in ((lhs.lhs, lhs.rhs), (lhs.rhs, lhs.lhs)):
            if multiple.known_divisor % modulus == 0:
                return rest % modulus
    inner = _with_constant(lhs, "mod")
    return inner[0] % modulus if inner and inner[1] > 0 and inner[1] % modulus == 0 else None


def _spell(expr: AffineExpr, name: Callable[[AffineDim | AffineSymbol], str], tight: bool) -> str:
    if isinstance(expr, AffineConstant):
        return str(expr.value)
    if not isinstance(expr, AffineBinary):
        assert isinstance(expr, AffineDim | AffineSymbol)
        return name(expr)
    lhs, rhs = _spell(expr.lhs, name, tight=expr.operator != "+"), expr.rhs
    if expr.operator == "*" and rhs is AffineConstant(-1):
        text = f"-{lhs}"
    elif expr.operator != "+":
        text = f"{lhs} {expr.operator} {_spell(rhs, name, tight=True)}"
    elif (scaled := _with_constant(rhs, "*")) and scaled[1] < 0:
        term, factor = scaled
        is_sum = isinstance(term, AffineBinary) and term.operator == "+"
        text = f"{lhs} - {_spell(term, name, tight=is_sum or factor < -1)}"
        text += f" * {-factor}" if factor < -1 else ""
    elif isinstance(rhs, AffineConstant) and rhs.value < 0:
        text = f"{lhs} - {-rhs.value}"
    else:
        text = f"{lhs} + {_spell(rhs, name, tight=False)}"
    return f"({text})" if tight else text
