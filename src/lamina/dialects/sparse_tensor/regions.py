"""Ops whose regions say what to do with stored entries, and with absent ones."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects.sparse_tensor.encoding import encoding_of
from lamina.spec import (
    ANY,
    RANKED_TENSOR,
    Body,
    Flag,
    OpDef,
    Operand,
    Operands,
    OptionalProp,
    Pure,
    RegionExit,
    Result,
    Results,
    Same,
    kinds,
)

_T = Same(ANY)
_PARENTS = ("binary", "unary", "reduce", "select", "foreach", "iterate", "coiterate")


class Yield(RegionExit, Pure, name="sparse_tensor.yield"):
    """Gives the values of a region."""

    values = Operands()
    syntax = "$values attr-dict `:` type($values)"
    parents = tuple(f"sparse_tensor.{name}" for name in _PARENTS)


def _check_formula(
    op: OpDef, name: str, region: ir.Region, inputs: Sequence[ir.Value], output: ir.Type
) -> None:
    if region.first is None:
        return
    types = [value.type for value in inputs]
    op.require(
        [argument.type for argument in region.entry.arguments] == types,
        f"needs its {name} region to take ({ir.Show().list(types)})",
    )
    last = region.entry.last
    op.require(
        isinstance(last, Yield) and last.operand_types == (output,),
        f"needs its {name} region to end in a sparse_tensor.yield of one {output}",
    )


class Unary(Pure, name="sparse_tensor.unary"):
    """A value where the operand is stored, and one where it is not. An empty region gives none."""

    x = Operand()
    output = Result()
    present_region, absent_region = Body("any"), Body("any")
    syntax = (
        "$x attr-dict `:` type($x) `to` type($output) `\\n` "
        "`present` `=` $present_region `\\n` `absent` `=` $absent_region"
    )

    def verify(self) -> None:
        _check_formula(self, "present", self.present_region, [self.x], self.output.type)
        _check_formula(self, "absent", self.absent_region, [], self.output.type)
        if self.absent_region.first is None:
            return
        block = self.absent_region.entry
        value = block.terminator.operands[0]
        self.require(
            (value.op and value.op.name == "arith.constant")
            or value.block not in (block, self.parent),
            "must yield a constant, or a value from outside the kernel, where an entry is absent",
        )


class Binary(Pure, name="sparse_tensor.binary"):
    """A value where both operands are stored, where only `x` is, and where only `y` is.

    An empty region gives no entry, and `identity` gives the operand.
    """

    x, y = Operand(), Operand()
    left_identity, right_identity = Flag(), Flag()
    output = Result()
    overlap_region, left_region, right_region = Body("any"), Body("any"), Body("any")
    syntax = (
        "$x `,` $y `:` attr-dict type($x) `,` type($y) `to` type($output) `\\n` "
        "`overlap` `=` $overlap_region `\\n` "
        "`left` `=` (`identity` $left_identity^):($left_region)? `\\n` "
        "`right` `=` (`identity` $right_identity^):($right_region)?"
    )

    def verify(self) -> None:
        type = self.output.type
        _check_formula(self, "overlap", self.overlap_region, self.operands, type)
        for side, operand, region, is_identity in (
            ("left", self.x, self.left_region, self.left_identity),
            ("right", self.y, self.right_region, self.right_identity),
        ):
            _check_formula(self, side, region, [operand], type)
            self.require(
                not is_identity or operand.type is type,
                f"needs its {side} operand to have the result's type, for '{side} = identity'",
            )


class Reduce(Pure, name="sparse_tensor.reduce"):
    """Combines the stored entries of a reduction, starting from `identity`."""

    x, y, identity = Operand(_T), Operand(_T), Operand(_T)
    output = Result(_T)
    region = Body("one")
    syntax = "$x `,` $y `,` $identity attr-dict `:` type($output) $region"

    def verify(self) -> None:
        _check_formula(self, "one", self.region, [self.x, self.y], self.output.type)


class Select(Pure, name="sparse_tensor.select"):
    """Keeps a stored entry if the region gives true for it."""

    x = Operand(_T)
    output = Result(_T)
    region = Body("one")
    syntax = "$x attr-dict `:` type($x) $region"

    def verify(self) -> None:
        _check_formula(self, "one", self.region, [self.x], ir.I1)


class Foreach(OpDef, name="sparse_tensor.foreach"):
    """Runs its block on the coordinates and value of each stored entry, and the carried values."""

    tensor = Operand(RANKED_TENSOR)
    init_args = Operands()
    level_order = OptionalProp(kinds.AFFINE_MAP, key="order")
    outputs = Results()
    region = Body("one", Yield.name, implicit=True)
    syntax = (
        "`in` $tensor (`init` `(` $init_args^ `)`)? attr-dict `:` type($tensor) "
        "(`,` type($init_args)^)? (`->` type($outputs)^)? `do` $region"
    )

    @classmethod
    def build(cls, tensor: ir.Value, init_args: Sequence[ir.Value] = ()) -> Self:
        """With a block that has its arguments and no ops."""
        types = [init.type for init in init_args]
        return cls(tensor, init_args, None, types, ir.new_body([*_entry_types(tensor), *types]))

    def verify(self) -> None:
        entry, carried = _entry_types(self.tensor), self.operand_types[1:]
        encoding = encoding_of(self.tensor.type)
        levels = encoding.lvl_rank if encoding else len(entry) - 1
        self.require(
            self.level_order is None or self.level_order.dim_count == levels,
            f"needs an order of {levels} levels",
        )
        self.require(
            [argument.type for argument in self.region.entry.arguments] == [*entry, *carried],
            f"needs its region to take ({ir.Show().list([*entry, *carried])})",
        )
        self.require(self.result_types == carried, "needs a result like each carried value")
        self.require(
            self.region.entry.terminator.operand_types == carried,
            "must yield a value like each result",
        )


def _entry_types(tensor: ir.Value) -> list[ir.Type]:
    assert isinstance(tensor.type, ir.TensorType)
    return [*[ir.INDEX] * tensor.type.rank, tensor.type.element_type]
