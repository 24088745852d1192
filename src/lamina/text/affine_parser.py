"""Affine expressions, maps and sets."""

from collections.abc import Callable

from lamina import ir
from lamina.ir.affine_expr import AffineOperator, combine
from lamina.text.lexer import Lexer
from lamina.text.limits import MAX_TERM_DEPTH

_PRODUCT_OPERATORS: dict[str, AffineOperator] = {
    "*": "*",
    "floordiv": "floordiv",
    "ceildiv": "ceildiv",
    "mod": "mod",
}


class AffineParser(Lexer):
    def affine_expr(self, variable: Callable[[], ir.AffineExpr]) -> ir.AffineExpr:
        """An expression. `variable` reads each dimension or symbol."""
        operators = 0

        def apply(
            operator: AffineOperator, lhs: ir.AffineExpr, rhs: ir.AffineExpr
        ) -> ir.AffineExpr:
            nonlocal operators
            operators += 1
            if operators > MAX_TERM_DEPTH:
                raise self.error(
                    f"this affine expression is past the limit of {MAX_TERM_DEPTH} operators"
                )
            return combine(operator, lhs, rhs)

        def total() -> ir.AffineExpr:
            expr = product()
            while sign := self.accept_any(("+", "-")):
                expr = apply("+", expr, product() if sign == "+" else -product())
            return expr

        def product() -> ir.AffineExpr:
            expr = factor()
            while operator := _PRODUCT_OPERATORS.get(self.token):
                offset = self.offset
                self.advance()
                rhs = factor()
                if rhs.dims and (expr.dims or operator != "*"):
                    message = f"this '{operator}' is not affine: it needs a constant or a symbol"
                    raise self.error(message, offset)
                expr = apply(operator, expr, rhs)
            return expr

        def factor() -> ir.AffineExpr:
            if self.accept("-"):
                return -self.nested(factor)
            if self.accept("("):
                expr = self.nested(total)
                self.expect(")")
                return expr
            return ir.AffineConstant(self.integer()) if self.at_number else variable()

        return total()

    def affine_map_or_set(self) -> ir.AffineMap | ir.IntegerSet:
        """What stands between the angle brackets of `affine_map` or `affine_set`."""
        variables: dict[str, ir.AffineExpr] = {}

        def declare(opener: str, make: Callable[[int], ir.AffineExpr]) -> int:
            names = self.delimited(opener, lambda: (self.offset, self.keyword()))
            for position, (offset, name) in enumerate(names):
                if name in variables:
                    raise self.error(f"'{name}' is declared twice", offset)
                variables[name] = make(position)
            return len(names)

        def variable() -> ir.AffineExpr:
            if self.token in variables:
                return variables[self.advance()]
            if self.at_keyword:
                raise self.error(f"'{self.token}' is not a declared dimension or symbol")
            raise self.error("expected an affine expression")

        def constraint() -> tuple[ir.AffineExpr, bool]:
            lhs = self.affine_expr(variable)
            relation = self.accept_any((">", "<", "="))
            if not relation or not self.accept("="):
                raise self.error("expected '>=', '<=' or '==' in this constraint")
            rhs = self.affine_expr(variable)
            return rhs - lhs if relation == "<" else lhs - rhs, relation == "="

        dims = declare("(", ir.AffineDim)
        symbols = declare("[", ir.AffineSymbol) if self.token == "[" else 0
        if self.accept("->"):
            return ir.AffineMap.of(
                dims, self.delimited("(", lambda: self.affine_expr(variable)), symbols
            )
        if not self.accept(":"):
            raise self.expected("'->' or ':'")
        constraints = self.delimited("(", constraint) or [(ir.AffineConstant(0), True)]
        return ir.IntegerSet(dims, symbols, *zip(*constraints, strict=True))
