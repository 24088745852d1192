"""The ops that transform linalg's ops."""

from typing import Self

from lamina import ir
from lamina.dialects.transform.base import (
    INTEGERS,
    SIGNATURE,
    Consuming,
    InPlace,
    Replacing,
    Size,
    TransformOp,
    join_sizes,
    numbers,
    parse_scalable_sizes,
    parse_sizes,
    print_sizes,
    switch,
)
from lamina.dialects.transform.types import OPS, PARAMS
from lamina.spec import (
    Flag,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    Prop,
    Result,
    Results,
    kinds,
)
from lamina.text import CustomSyntax, Parser, Printer, Ref

_SIZES = OPS | PARAMS
_ATTRIBUTES = kinds.array_of(kinds.ANY)
_ALWAYS_GATHERS = "a tensor.extract of any rank is always vectorized"
_ALWAYS_ALL = "it always makes each op that its results stand for"


class _Sized(Consuming):
    """Has one main list of sizes, which `custom<sizes>` spells."""

    parse_sizes = staticmethod(parse_sizes)
    parse_scalable = staticmethod(parse_scalable_sizes)

    @property
    def sizes(self) -> list[Size]:
        raise NotImplementedError

    def print_sizes(self, p: Printer) -> None:
        print_sizes(p, self.sizes)

    print_scalable = print_sizes

    def verify(self) -> None:
        amounts = [size.amount for size in self.sizes]
        self.require(all(n >= 0 for n in amounts if isinstance(n, int)), "has a negative size")

    @property
    def loop_count(self) -> int:
        return sum(size.amount != 0 for size in self.sizes)


class TileUsingFor(_Sized, name="transform.structured.tile_using_for"):
    dynamic_sizes = Operands(_SIZES)
    static_sizes, interchange, scalable_sizes = numbers(), numbers(), numbers(kinds.BOOL_ARRAY)
    tiled_linalg_op = Result(OPS, hint="tiled_linalg_op")
    loops = Results(OPS, hint="loops")
    syntax = (
        "$target `tile_sizes` custom<scalable>($dynamic_sizes, $static_sizes, $scalable_sizes)"
        f" (`interchange` `=` $interchange^)? {SIGNATURE}"
    )

    @property
    def sizes(self) -> list[Size]:
        return join_sizes(self.dynamic_sizes, self.static_sizes, self.scalable_sizes)

    def verify(self) -> None:
        self.require(len(self.loops) == self.loop_count, f"makes {self.loop_count} loops")


class TileUsingForall(_Sized, name="transform.structured.tile_using_forall"):
    num_threads, tile_sizes = Operands(_SIZES), Operands(_SIZES)
    packed_num_threads, packed_tile_sizes = OptionalOperand(_SIZES), OptionalOperand(_SIZES)
    static_num_threads, static_tile_sizes = numbers(), numbers()
    mapping = OptionalProp(_ATTRIBUTES)
    tiled_op, forall_op = Result(OPS, hint="tiled_op"), Result(OPS, hint="forall_op")
    syntax = (
        "$target oilist("
        "`num_threads` custom<packed>($packed_num_threads, $num_threads, $static_num_threads)"
        " | `tile_sizes` custom<packed>($packed_tile_sizes, $tile_sizes, $static_tile_sizes))"
        f" (`(` `mapping` `=` $mapping^ `)`)? {SIGNATURE}"
    )

    @property
    def sizes(self) -> list[Size]:
        static = self.static_num_threads + self.static_tile_sizes
        return join_sizes(self.num_threads + self.tile_sizes, static)

    @classmethod
    def parse_packed(cls, p: Parser) -> tuple[Ref | None, list[Ref], list[int] | None]:
        """A list of sizes, or `*(%sizes)` for one handle that has them all."""
        if not p.accept("*"):
            return None, *parse_sizes(p)
        p.expect("(")
        packed = p.operand()
        p.expect(")")
        return packed, [], None

    def print_packed(self, p: Printer) -> None:
        if packed := self.packed_num_threads or self.packed_tile_sizes:
            p.write(f"*({p.value(packed)})")
        else:
            self.print_sizes(p)

    def verify(self) -> None:
        lists = self.static_num_threads, self.static_tile_sizes
        given = [*filter(None, (*lists, self.packed_num_threads, self.packed_tile_sizes))]
        self.require(len(given) == 1, "needs either num_threads or tile_sizes")


class Fuse(_Sized, name="transform.structured.fuse"):
    """Tiles the target, and computes its producers tile by tile too."""

    tile_sizes, tile_interchange = Operands(_SIZES), Operands(_SIZES)
    static_tile_sizes, static_tile_interchange = numbers(), numbers()
    apply_cleanup, use_forall = Flag(), Flag()
    transformed, loops = Result(OPS), Results(OPS)
    parse_order = staticmethod(parse_sizes)
    syntax = (
        "$target oilist(`tile_sizes` custom<sizes>($tile_sizes, $static_tile_sizes)"
        f" | `interchange` custom<order>($tile_interchange, $static_tile_interchange)) {SIGNATURE}"
    )

    @property
    def sizes(self) -> list[Size]:
        return join_sizes(self.tile_sizes, self.static_tile_sizes)

    @property
    def loop_order(self) -> list[Size]:
        return join_sizes(self.tile_interchange, self.static_tile_interchange)

    def print_order(self, p: Printer) -> None:
        print_sizes(p, self.loop_order)

    def verify(self) -> None:
        count = 1 if self.use_forall else self.loop_count
        self.require(len(self.loops) == count, f"makes {count} loops")


class FuseIntoContainingOp(TransformOp, name="transform.structured.fuse_into_containing_op"):
    producer_op, containing_op = Operand(OPS), Operand(OPS)
    fused_op = Result(OPS, hint="fused_op")
    new_containing_op = Result(OPS, hint="new_containing_op")
    syntax = f"$producer_op `into` $containing_op {SIGNATURE}"
    consumes = ("producer_op",)


class TileReductionUsingFor(Consuming, name="transform.structured.tile_reduction_using_for"):
    reduction_dims, tile_sizes = numbers(INTEGERS), numbers(INTEGERS)
    fill_op = Results(OPS)
    split_op, combining_op, for_op = Result(OPS), Result(OPS), Result(OPS)
    syntax = (
        "$target (`reduction_dims` `=` $reduction_dims^)? `by` `tile_sizes` `=` $tile_sizes"
        f" {SIGNATURE}"
    )


class Pad(_Sized, name="transform.structured.pad"):
    pad_to_multiple_of = Operands(_SIZES)
    static_pad_to_multiple_of = numbers()
    padding_values = Prop(_ATTRIBUTES, (), stored=False)
    padding_dimensions, nofold_flags = numbers(INTEGERS), numbers(INTEGERS)
    copy_back_op = Prop(kinds.STRING, "bufferization.materialize_in_destination", stored=False)
    use_prescribed_tensor_shapes = Flag()
    padded, pad, copy = Result(OPS), Result(OPS), Result(OPS)
    syntax = (
        "$target"
        " (`pad_to_multiple_of` custom<sizes>($pad_to_multiple_of, $static_pad_to_multiple_of)^)?"
        f" (`use_prescribed_tensor_shapes` $use_prescribed_tensor_shapes^)? {SIGNATURE}"
    )

    @property
    def sizes(self) -> list[Size]:
        return join_sizes(self.pad_to_multiple_of, self.static_pad_to_multiple_of)


class Pack(_Sized, name="transform.structured.pack"):
    packed_sizes = Operands(OPS)
    static_packed_sizes = numbers()
    packed_op = Result(OPS)
    syntax = (
        f"$target `packed_sizes` `=` custom<sizes>($packed_sizes, $static_packed_sizes) {SIGNATURE}"
    )

    @property
    def sizes(self) -> list[Size]:
        return join_sizes(self.packed_sizes, self.static_packed_sizes)


class PackTranspose(Consuming, name="transform.structured.pack_transpose"):
    target_linalg_op = Operand(OPS)
    outer_perm, inner_perm = numbers(), numbers()
    packed_op, pack_op, un_pack_op = Result(OPS), Result(OPS), Result(OPS)
    syntax = (
        "$target `with_compute_op` `(` $target_linalg_op `)` (`outer_perm` `=` $outer_perm^)?"
        f" (`inner_perm` `=` $inner_perm^)? {SIGNATURE}"
    )
    consumes = ("target", "target_linalg_op")


class LowerPack(Consuming, name="transform.structured.lower_pack"):
    pad_like_with_insert_slice = switch(True, "lowerPadLikeWithInsertSlice")
    inert = {"lowerPadLikeWithInsertSlice": _ALWAYS_ALL}
    pad_op, expand_shape_op, transpose_op = Result(OPS), Result(OPS), Result(OPS)


class LowerUnPack(Consuming, name="transform.structured.lower_unpack"):
    unpad_like_with_extract_slice = switch(True, "lowerUnpadLikeWithExtractSlice")
    inert = {"lowerUnpadLikeWithExtractSlice": _ALWAYS_ALL}
    empty_op, transpose_op = Result(OPS), Result(OPS)
    collapse_shape_op, extract_slice_op = Result(OPS), Result(OPS)


class Vectorize(_Sized, name="transform.structured.vectorize"):
    vector_sizes = Operands(_SIZES)
    static_vector_sizes, scalable_sizes = numbers(), numbers(kinds.BOOL_ARRAY)
    vectorize_nd_extract, assume_dynamic_dims_match_vec_sizes = Flag(), Flag()
    create_named_contraction = Flag()
    inert = {"vectorize_nd_extract": _ALWAYS_GATHERS}
    syntax = (
        "$target"
        " (`vector_sizes` custom<scalable>($vector_sizes, $static_vector_sizes, $scalable_sizes)^)?"
        " attr-dict `:` type($target) (`,` type($vector_sizes)^)?"
    )

    @property
    def sizes(self) -> list[Size]:
        return join_sizes(self.vector_sizes, self.static_vector_sizes, self.scalable_sizes)


class VectorizeChildren(
    Replacing, name="transform.structured.vectorize_children_and_apply_patterns"
):
    fold_type_extensions_into_contract, vectorize_padding = Flag(), Flag()
    vectorize_nd_extract, flatten_1d_depthwise_conv = Flag(), Flag()
    inert = {"vectorize_nd_extract": _ALWAYS_GATHERS}
    disable_multi_reduction_to_contract_patterns = Flag()
    disable_transfer_permutation_map_lowering_patterns = Flag()


class Interchange(Replacing, name="transform.structured.interchange"):
    iterator_interchange = numbers()
    syntax = f"$target (`iterator_interchange` `=` $iterator_interchange^)? {SIGNATURE}"


class Generalize(Replacing, name="transform.structured.generalize"):
    pass


class Specialize(Replacing, name="transform.structured.specialize"):
    pass


class HoistPad(Replacing, name="transform.structured.hoist_pad"):
    num_loops, transpose = Prop(kinds.I64), Prop(kinds.I64_ARRAY, ())
    syntax = f"$target `by` $num_loops `loops` (`,` `transpose` `by` $transpose^)? {SIGNATURE}"


class Promote(Replacing, name="transform.structured.promote"):
    """Copies the operands that are subviews into dense buffers."""

    operands_to_promote = Prop(INTEGERS, ())
    use_full_tile_buffers = Prop(kinds.array_of(kinds.BOOL), ())
    use_full_tiles_by_default, use_original_subview_size, use_alloca = Flag(), Flag(), Flag()
    memory_space, alignment = OptionalProp(kinds.ANY), OptionalProp(kinds.ALIGNMENT)


class Split(Consuming, CustomSyntax, name="transform.structured.split"):
    """Cuts a loop's range in two, or with `multiway` into chunks of several sizes."""

    dimension, dynamic_chunk_sizes = Prop(kinds.I64), OptionalOperand(_SIZES)
    static_chunk_sizes, multiway, split_list = Prop(kinds.I64), Flag(), Result(OPS)
    syntax = None

    @classmethod
    def parse(cls, p: Parser) -> Self:
        refs = [p.operand()]
        p.expect("after")
        refs += [p.operand()] if p.at_operand else []
        size = ir.DYNAMIC if refs[1:] else p.integer()
        attrs = {**p.attr_dict(), "static_chunk_sizes": kinds.I64.encode(size)}
        p.expect(":")
        operands = p.resolve_all(refs, p.types())
        return cls.create(operands, [operands[0].type], attrs)

    def print(self, p: Printer) -> None:
        size = p.value(self.operands[1]) if self.operands[1:] else self.static_chunk_sizes
        attrs = p.attr_dict(self, ["static_chunk_sizes"])
        p.write(f" {p.value(self.target)} after {size} {attrs} : {p.types(self.operands)}")

    def verify(self) -> None:
        is_given = self.static_chunk_sizes >= 0
        self.require(
            is_given != bool(self.dynamic_chunk_sizes), "needs one size that is not negative"
        )


class SplitReduction(Consuming, name="transform.structured.split_reduction"):
    split_factor, insert_split_dimension = Prop(kinds.I64, 0), Prop(kinds.I64, 0)
    inner_parallel, use_scaling_algorithm, use_alloc = Flag(), Flag(), Flag()
    init_or_alloc_op, fill_op = Result(OPS, hint="init_or_alloc_op"), Result(OPS, hint="fill_op")
    split_linalg_op = Result(OPS, hint="split_linalg_op")
    combining_linalg_op = Result(OPS, hint="combining_linalg_op")


class Scalarize(Replacing, name="transform.structured.scalarize"):
    """Tiles the loops of dynamic extent by one."""


class Decompose(Replacing, name="transform.structured.decompose"):
    """Drops the window dimensions of size one from a convolution or a pooling."""


class DecomposeInterface(Replacing, name="transform.structured.decompose_interface"):
    pass


class ConvertToLoops(Replacing, name="transform.structured.convert_to_loops"):
    pass


class RewriteInDestinationPassingStyle(
    Replacing, name="transform.structured.rewrite_in_destination_passing_style"
):
    pass


class HoistTransfers(Replacing, name="transform.structured.hoist_redundant_vector_transfers"):
    verify_non_zero_trip = Flag()


class HoistBroadcasts(Replacing, name="transform.structured.hoist_redundant_vector_broadcasts"):
    pass


class EliminateLinalgEmptyTensors(InPlace, name="transform.structured.eliminate_empty_tensors"):
    pass


class RegisterTile(InPlace, name="transform.lamina.register_tile"):
    """Gives a contraction the kernel of Lamina's automatic schedule, with a tile of this size."""

    rows, vectors = Prop(kinds.I64), Prop(kinds.I64)
    syntax = "$target `rows` $rows `vectors` $vectors attr-dict `:` type($target)"
