"""Making masks, and applying one to an op."""

from typing import Self

from lamina import ir
from lamina.dialects.vector.base import MASK, Maskable, type_of
from lamina.spec import (
    VECTOR,
    Body,
    Folded,
    Operand,
    Operands,
    OptionalOperand,
    Prop,
    Pure,
    RecursiveEffects,
    RegionExit,
    Result,
    Results,
    constant_int,
    constant_of,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer

_BOOLEANS = VECTOR.of(ir.I1)


class ConstantMask(Pure, name="vector.constant_mask"):
    """True in the block of these sizes that starts at the origin."""

    mask_dim_sizes, result = Prop(kinds.I64_ARRAY), Result(_BOOLEANS)
    syntax = "$mask_dim_sizes attr-dict `:` type($result)"

    def verify(self) -> None:
        type, sizes = type_of(self.result), self.mask_dim_sizes
        self.require(len(sizes) == max(type.rank, 1), "needs one size for each dimension")
        dims = zip(sizes, type.shape or (1,), type.scalable or (False,), strict=True)
        for size, extent, is_scalable in dims:
            self.require(0 <= size <= extent, f"cannot set {size} of {extent} elements")
            valid = not is_scalable or size in (0, extent)
            self.require(valid, "must set all or none of a scalable dimension")
        self.require(all(sizes) or not any(sizes), "needs all its sizes to be 0 if one is")

    def fold(self) -> Folded:
        uniform = uniform_mask(self.result)
        return None if uniform is None else ir.DenseAttr.splat(type_of(self.result), uniform)


class CreateMask(Pure, name="vector.create_mask"):
    """True where each index is below its bound."""

    bounds, result = Operands(ir.INDEX), Result(_BOOLEANS)
    syntax = "$bounds attr-dict `:` type($result)"

    def verify(self) -> None:
        matches = len(self.bounds) == max(type_of(self.result).rank, 1)
        self.require(matches, "needs one bound for each dimension")


def uniform_mask(mask: ir.Value) -> bool | None:
    """What every element of a mask is, if that is known and the same."""
    op, type = mask.op, type_of(mask)
    if isinstance(op, ConstantMask):
        sizes = op.mask_dim_sizes
        return True if sizes == (type.shape or (1,)) else None if any(sizes) else False
    if isinstance(op, CreateMask):
        bounds = list(map(constant_int, op.bounds))
        if any(bound is not None and bound <= 0 for bound in bounds):
            return False
        pairs = zip(bounds, type.shape or (1,), strict=True)
        is_full = not type.is_scalable and all(bound and bound >= size for bound, size in pairs)
        return True if is_full else None
    constant = constant_of(mask)
    return any(constant.data) if isinstance(constant, ir.DenseAttr) and constant.is_splat else None


class Yield(RegionExit, Pure, name="vector.yield"):
    """Gives the results of a `vector.mask`."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"


class Mask(RecursiveEffects, CustomSyntax, name="vector.mask"):
    """Runs one op only on the lanes where the mask is true. `passthru` fills the others."""

    mask, passthru, outputs = Operand(MASK), OptionalOperand(), Results()
    body = Body(terminator="vector.yield")

    @classmethod
    def build(cls, mask: ir.Value, op: Maskable, passthru: ir.Value | None = None) -> Self:
        """Wraps an op that is not yet inserted."""
        body = ir.new_body()
        b = ir.Builder.at_end(body.entry)
        b.insert(Yield(b.insert(op).results))
        return cls(mask, passthru, op.result_types, body)

    @property
    def masked(self) -> Maskable | None:
        first = self.body.entry.first
        return first if isinstance(first, Maskable) else None

    def verify_regions(self) -> None:
        block, op = self.body.entry, self.masked
        self.require(not block.arguments, "takes no block arguments")
        self.require(len(block.ops) <= 2, "can mask only one op")
        self.require(isinstance(block.last, Yield), "must end in 'vector.yield'")
        yielded = block.terminator
        self.require(yielded.operand_types == self.result_types, "must yield its result types")
        if block.first is yielded:
            return
        if op is None:
            raise self.error("holds an op that cannot be masked")
        self.require(yielded.operands == op.results, "must yield the results of the masked op")
        self.require(self.mask.type is op.mask_type, f"needs a mask of type {op.mask_type}")
        if self.passthru:
            self.require(op.takes_passthru, f"takes no passthru for '{op.name}'")
            matches = (self.passthru.type,) == self.result_types
            self.require(matches, "needs a passthru of its result's type")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        refs, body, attrs = p.operands(), p.region(), p.attr_dict()
        p.expect(":")
        mask_type, results = p.type(), p.optional_result_types()
        if body.is_empty:
            ir.edit.place_block(ir.Block(), body)
        block = body.entry
        if not isinstance(block.last, Yield):
            yielded = block.last.results if block.last and block.last is block.first else ()
            ir.Builder.at_end(block, p.loc(p.op_offset)).insert(Yield(yielded))
        operands = p.resolve_all(refs, [mask_type, *results[:1]][: max(len(refs), 1)])
        return cls.create(operands, results, attrs, [body])

    def print(self, p: Printer) -> None:
        p.write(f" {p.values(self.operands)} {{ ")
        p.bare_op(self.body.entry.ops[0])
        results = f" -> {p.types(self.results)}" if self.results else ""
        p.write(f" }}{p.attr_dict(self)} : {p.show(self.mask.type)}{results}")
