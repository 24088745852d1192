"""What the threads of a block, or the lanes of a subgroup, do together."""

from lamina import ir
from lamina.dialects.gpu.attributes import BroadcastKind, ReductionKind, ShuffleMode
from lamina.dialects.vector.attributes import combine, combining_op
from lamina.spec import (
    ANY,
    FLOAT,
    INTEGER,
    VECTOR,
    Body,
    Flag,
    Isolated,
    NoEffects,
    OpDef,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    Prop,
    Pure,
    Result,
    Same,
    Terminator,
    kinds,
)
from lamina.text import EnumAttr, Parser, Printer

_NUMBER = INTEGER | FLOAT
_ROW = VECTOR.of(_NUMBER).of_rank(1).where("a 1-D vector", lambda type: not type.is_scalable)
N, V, T = Same(_NUMBER), Same(_NUMBER | _ROW), Same(ANY)
_TYPES = "attr-dict `:` functional-type(operands, results)"


class Collective(OpDef):
    """Its result depends on which threads reach it, so it must not move past a branch."""

    #: The class of the `mode` attribute, which MLIR writes after two spaces.
    modes: type[EnumAttr] = ReductionKind

    @classmethod
    def parse_mode(cls, p: Parser) -> ir.Attribute | None:
        return None if p.at_operand else p.attribute_of_kind(cls.modes.kind())

    def print_mode(self, p: Printer) -> None:
        (key,) = (key for key, f in self.schema.props.items() if f.name in ("mode", "kind"))
        mode = self.attrs.get(key)
        p.write(f" {mode.value}" if isinstance(mode, EnumAttr) else "")


class Barrier(Collective, name="gpu.barrier"):
    """Waits for all threads of the block, whose earlier writes can then be read."""

    syntax = "attr-dict"


class Yield(Terminator, Pure, name="gpu.yield"):
    """Gives the result of a `gpu.all_reduce`'s body."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"


def _require_kind(op: OpDef, kind: str) -> None:
    type = op.results[0].type
    op.require(combining_op(kind, type), f"cannot reduce values of the type {type} with '{kind}'")


class AllReduce(Collective, Isolated, name="gpu.all_reduce"):
    """Gives each thread of the block the reduction of their values, by a kind or by the body."""

    value = Operand(N)
    kind, uniform = OptionalProp(ReductionKind.kind(), key="op"), Flag()
    result, body = Result(N), Body("any")
    syntax = f"custom<mode>($kind) $value (`uniform` $uniform^)? $body {_TYPES}"

    def combine(self, b: ir.Builder, lhs: ir.Value, rhs: ir.Value) -> ir.Value:
        if self.kind:
            return combine(b, self.kind, lhs, rhs)
        if len(self.body.blocks) == 1:
            return b.clone_body(self.body.entry, [lhs, rhs])[0]
        from lamina.dialects import cf, scf

        body, entry = ir.clone(self).body, ir.Block()
        first = body.entry
        region = b.insert(scf.ExecuteRegion(outputs=[lhs.type], body=ir.take_region(body)))
        ir.edit.place_block(entry, region.body, first)
        ir.Builder.at_end(entry, b.loc).insert(cf.Br(first, [lhs, rhs]))
        for last in (block.terminator for block in region.body.blocks):
            if isinstance(last, Yield):
                ir.Builder.before(last).insert(scf.Yield(last.values))
                ir.edit.erase(last)
        return region.results[0]

    def verify_regions(self) -> None:
        self.require(bool(self.kind) == self.body.is_empty, "needs either a kind or a body")
        if self.kind:
            _require_kind(self, self.kind)
            return
        type = self.value.type
        takes_two = self.body.entry.argument_types == (type, type)
        self.require(takes_two, f"needs two block arguments of the type {type}")
        yields = [block.last for block in self.body.blocks if isinstance(block.last, Yield)]
        gives_one = yields and all(last.operand_types == (type,) for last in yields)
        self.require(gives_one, f"needs a gpu.yield of one {type}")


class SubgroupReduce(Collective, name="gpu.subgroup_reduce"):
    """The reduction over the lanes that get here, or over each cluster of them."""

    value = Operand(V)
    kind, uniform = Prop(ReductionKind.kind(), key="op"), Flag()
    cluster_size = OptionalProp(kinds.I32_POWER_OF_TWO)
    cluster_stride = Prop(kinds.I32_POWER_OF_TWO, 1)
    result = Result(V)
    syntax = (
        "custom<mode>($kind) $value (`uniform` $uniform^)?"
        " (`cluster` `(` `size` `=` $cluster_size^ (`,` `stride` `=` $cluster_stride^)? `)`)? "
        + _TYPES
    )

    def verify(self) -> None:
        _require_kind(self, self.kind)
        self.require(self.cluster_size or self.cluster_stride == 1, "needs a size with a stride")


class Shuffle(Collective, NoEffects, name="gpu.shuffle"):
    """The value of another of the first `width` lanes, and whether there is such a lane."""

    value, offset, width = Operand(V), Operand(ir.I32), Operand(ir.I32)
    modes, mode = ShuffleMode, Prop(ShuffleMode.kind())
    result, valid = Result(V, hint="shuffleResult"), Result(ir.I1, hint="valid")
    syntax = "custom<mode>($mode) $value `,` $offset `,` $width attr-dict `:` type($value)"


class Rotate(Collective, NoEffects, name="gpu.rotate"):
    """The value of the lane `offset` further on, round each group of `width` lanes."""

    value = Operand(V)
    offset = Prop(kinds.I32.where("at least 0", lambda n: n >= 0))
    width = Prop(kinds.I32_POWER_OF_TWO)
    result, valid = Result(V, hint="rotateResult"), Result(ir.I1, hint="valid")
    syntax = "$value `,` $offset `,` $width attr-dict `:` type($value)"

    def verify(self) -> None:
        self.require(self.offset < self.width, "needs an offset that is less than its width")


class SubgroupBroadcast(Collective, NoEffects, name="gpu.subgroup_broadcast"):
    """The value of the given lane, or of the first that gets here."""

    value, lane = Operand(T), OptionalOperand(ir.I32)
    modes, mode = BroadcastKind, Prop(BroadcastKind.kind(), key="broadcast_type")
    result = Result(T)
    syntax = "$value `,` custom<mode>($mode) ($lane^)? attr-dict `:` type($result)"

    def verify(self) -> None:
        has_lane = self.lane is not None
        self.require(has_lane == (self.mode == "specific_lane"), "takes a lane with specific_lane")
