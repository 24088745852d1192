"""What affine's ops share: maps applied to operands, their spelling, and the rules for operands."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.analysis.effects import is_pure
from lamina.spec import AffineScope, LoopLike, OpDef, Slice, constant_int
from lamina.text import CustomSyntax, Parser, Printer, Ref


class Application(NamedTuple):
    """A map, with a value for each of its dimensions and then for each of its symbols."""

    map: ir.AffineMap
    operands: tuple[ir.Value, ...] = ()

    @staticmethod
    def of_constant(number: int) -> "Application":
        return Application(ir.AffineMap.of(0, [number]))

    @property
    def dims(self) -> tuple[ir.Value, ...]:
        return self.operands[: self.map.dim_count]

    @property
    def symbols(self) -> tuple[ir.Value, ...]:
        return self.operands[self.map.dim_count :]

    @property
    def constant(self) -> int | None:
        """The number, if that is all that the map gives."""
        only = self.map.results[0] if len(self.map.results) == 1 else None
        return only.value if isinstance(only, ir.AffineConstant) else None

    def with_results(self, results: Sequence[ir.AffineExpr]) -> "Application":
        return Application(self.map.with_results(results), self.operands)

    def operands_text(self, p: Printer) -> str:
        """`(%i, %j)[%n]`."""
        return f"({p.values(self.dims)})" + (f"[{p.values(self.symbols)}]" if self.symbols else "")

    def inline_text(self, p: Printer) -> str:
        """`%i + 1, symbol(%n)`."""

        def name(variable: ir.AffineDim | ir.AffineSymbol) -> str:
            if isinstance(variable, ir.AffineDim):
                return p.value(self.dims[variable.position])
            return f"symbol({p.value(self.symbols[variable.position])})"

        return ", ".join(result.spell(name) for result in self.map.results)


def parse_operands(p: Parser, inputs: ir.AffineMap | ir.IntegerSet) -> tuple[ir.Value, ...]:
    """`(%i, %j)[%n]`."""
    dims, symbols = p.operands("("), p.operands("[") if p.token == "[" else []
    if (len(dims), len(symbols)) != (inputs.dim_count, inputs.symbol_count):
        raise ir.Error(
            f"expected {inputs.dim_count} dimension operands and {inputs.symbol_count} symbol "
            f"operands, found {len(dims)} and {len(symbols)}"
        )
    return tuple(p.resolve_all(dims + symbols, ir.INDEX))


class InlineMap:
    """Reads expressions that are written over values, and gathers them into one map."""

    def __init__(self, p: Parser) -> None:
        self._p = p
        self._variables: dict[tuple[str, int], ir.AffineExpr] = {}
        self._dims: list[Ref] = []
        self._symbols: list[Ref] = []

    def _variable(self) -> ir.AffineExpr:
        p = self._p
        is_symbol = p.accept("symbol")
        p.expect(*"(" * is_symbol)
        ref = p.operand()
        p.expect(*")" * is_symbol)
        if ref[:2] not in self._variables:
            refs, make = (
                (self._symbols, ir.AffineSymbol) if is_symbol else (self._dims, ir.AffineDim)
            )
            self._variables[ref[:2]] = make(len(refs))
            refs.append(ref)
        return self._variables[ref[:2]]

    def expr(self) -> ir.AffineExpr:
        return self._p.affine_expr(self._variable)

    def application(self, results: Sequence[ir.AffineExpr]) -> Application:
        operands = self._p.resolve_all(self._dims + self._symbols, ir.INDEX)
        map = ir.AffineMap.of(len(self._dims), results, len(self._symbols))
        return Application(map, tuple(operands))


class UsesMaps(CustomSyntax):
    """Applies affine maps to some of its operands."""

    @property
    def applications(self) -> Sequence[Application]:
        raise NotImplementedError

    def set_applications(self, applications: Sequence[Application]) -> None:
        """Edits the op in place. Each map must have as many results as the one it replaces."""
        raise NotImplementedError

    def verify(self) -> None:
        for map, operands in self.applications:
            self.require(
                map.input_count == len(operands),
                "needs one operand for each dimension and symbol of its map",
            )


class StrictlyAffine(UsesMaps):
    """Takes only operands that keep its maps affine in the enclosing loops' variables."""

    def verify(self) -> None:
        for application in self.applications:
            for value in application.dims:
                self.require(is_valid_dim(value), "has an operand that is not an affine dimension")
            for value in application.symbols:
                self.require(is_valid_symbol(value), "has an operand that is not an affine symbol")


class AffineLoop(StrictlyAffine, LoopLike):
    """A loop whose induction variables are affine dimensions."""

    @property
    def ranges(self) -> Sequence[tuple[Application, Application, int]]:
        """Each variable goes by a step from the greatest lower bound to the least upper bound."""
        raise NotImplementedError


class PreservesDims(OpDef):
    """The results are affine dimensions if all the operands are."""


def _is_top_level(value: ir.Value) -> bool:
    if value.op is not None and value.op.parent is None:
        return False
    return isinstance(value.block.parent_op, AffineScope)


def _size_sources(op: ir.Op) -> Sequence[ir.Value] | None:
    """The values that a `dim` op's result is taken from, if they are known."""
    shaped, dim = op.operands[0], constant_int(op.operands[1])
    if _is_top_level(shaped):
        return ()
    while shaped.op and shaped.op.name == "memref.cast" and shaped.op.operands[0] is not shaped:
        shaped = shaped.op.operands[0]
    maker, type = shaped.op, shaped.type
    if maker is None or not isinstance(type, ir.ShapedType) or dim not in range(type.rank):
        return None
    if isinstance(maker, Slice):
        sizes = [size for size in maker.sizes if isinstance(size, ir.Value)]
    elif maker.name in ("memref.alloc", "memref.view"):
        sizes = list(maker.operands[2 if maker.name == "memref.view" else 0 :])
    else:
        return None
    return [size for at, size in zip(type.dynamic_dims, sizes, strict=False) if at == dim]


def is_size(op: ir.Op | None) -> bool:
    return op is not None and op.name in ("memref.dim", "tensor.dim") and len(op.operands) == 2


def is_valid_symbol(*values: ir.Value) -> bool:
    """Whether the values are indices that stay the same throughout their affine scope."""
    pending, seen = list(values), set(values)
    while pending:
        value = pending.pop()
        if value.type is not ir.INDEX:
            return False
        if _is_top_level(value):
            continue
        op = value.op
        if op is None:
            return False
        sources = _size_sources(op) if is_size(op) else op.operands if is_pure(op) else None
        if sources is None:
            return False
        pending += set(sources) - seen
        seen.update(sources)
    return True


def is_valid_dim(value: ir.Value) -> bool:
    """Whether the value is affine in symbols and in the variables of affine loops."""
    pending, seen, symbols = [value], {value}, []
    while pending:
        value = pending.pop()
        if isinstance(value.owner, PreservesDims) and not _is_top_level(value):
            pending += set(value.owner.operands) - seen
            seen.update(value.owner.operands)
            continue
        loop = None if value.op else value.block.parent_op
        if not (isinstance(loop, AffineLoop) and value in loop.induction_vars):
            symbols.append(value)
    return is_valid_symbol(*symbols)


def is_only_a_dim(value: ir.Value) -> bool:
    """Whether the value varies with an affine loop, so that no op may use it as a symbol."""
    holder = value.block.parent_op
    in_loop = holder and (isinstance(holder, AffineLoop) or holder.enclosing(AffineLoop))
    return bool(in_loop) and is_valid_dim(value) and not is_valid_symbol(value)
