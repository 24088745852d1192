"""Lowers the ops on whole tiles that have no instruction to loops over tile slices."""

from collections.abc import Collection

from lamina import ir
from lamina.build.loops import Values, for_each_index, when
from lamina.dialects import arith, arm_sme, memref, vector
from lamina.lowering.sme import lines
from lamina.lowering.sme.elements import is_zero
from lamina.lowering.sme.grids import scaled
from lamina.lowering.sme.lines import Line
from lamina.lowering.sme.to_tiles import clean_up
from lamina.lowering.sme.transfers import has_dense_rows
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass
from lamina.spec import constant, folded

_RULES = RuleSet()


@_RULES.add(arm_sme.TileLoad, arm_sme.TileStore)
def _move_slices(op: arm_sme.TileLoad | arm_sme.TileStore, rw: Rewriter) -> Outcome:
    row, base, layout = arm_sme.slice_of(op.tile_type), op.base, op.layout
    if len(op.indices) != 2:
        raise ir.Refusal(f"it needs 2 indices for {base.type}")

    def step(b: ir.Builder, line: Line, tile: Values) -> Values:
        index = line.offset
        at = [folded(b, arith.AddI(index, op.indices[0])), op.indices[1]]
        mask = lines.read(b, op.mask, line) if op.mask else constant(b, 1, arm_sme.mask_of(row))
        if isinstance(op, arm_sme.TileStore):
            if has_dense_rows(base):
                b.insert(arm_sme.StoreTileSlice(op.tile, index, mask, base, at, layout))
            else:
                slice = b(arm_sme.ExtractTileSlice(op.tile, index, layout))
                b.insert(vector.TransferWrite.build(slice, base, at, None, [True], mask))
            return ()
        if has_dense_rows(base) and (op.padding is None or is_zero(op.padding)):
            return [b(arm_sme.LoadTileSlice(base, mask, tile[0], at, index, layout))]
        padding = op.padding or constant(b, 0, row.element_type)
        slice = b(vector.TransferRead.build(base, at, row, padding, None, [True], mask))
        return [b(arm_sme.InsertTileSlice(slice, tile[0], index, layout))]

    side, blank = row.shape[0], [rw(arm_sme.GetTile(type)) for type in op.result_types]
    return lines.fold_lines(rw, ((0, 0), 1, side, 0), side, [op.mask], step, blank)


@_RULES.add(arm_sme.OuterProduct)
def _multiply_rows(op: arm_sme.OuterProduct, rw: Rewriter) -> Outcome:
    side, lhs = op.tile_type.shape[0], op.lhs
    if op.kind == "sub":
        is_float = isinstance(op.tile_type.element_type, ir.FloatType)
        lhs = rw(arith.NegF(lhs) if is_float else arith.SubI(constant(rw, 0, lhs.type), lhs))

    def step(b: ir.Builder, line: Line, tile: Values) -> Values:
        old = b(arm_sme.ExtractTileSlice(tile[0], line.offset))
        new = vector.multiply_into(b, "add", lines.read(b, lhs, line, [0]), op.rhs, old)
        if op.lhs_mask and op.rhs_mask:
            active = b(arith.AndI(lines.read(b, op.lhs_mask, line, [0]), op.rhs_mask))
            new = b(arith.Select(active, new, old))
        return [b(arm_sme.InsertTileSlice(new, tile[0], line.offset))]

    total = op.acc or rw(arm_sme.Zero(op.tile_type))
    return lines.fold_lines(rw, ((0, 0), 1, side, 0), side, [], step, [total])


def _expose(op: arm_sme.LoadTileSlice | arm_sme.StoreTileSlice) -> None:
    """Access each element that `op` is about to move, with scalar ops that the sanitizer checks."""
    element, b = op.tile_type.element_type, ir.Builder.before(op)

    def touch(b: ir.Builder, lane: ir.Value) -> None:
        at = [*op.indices[:-1], b(arith.AddI(op.indices[-1], lane))]
        zero = None if op.results else constant(b, 0, element)
        b.insert(memref.Store(zero, op.base, at) if zero else memref.Load(op.base, at))

    def visit(b: ir.Builder, lane: Values) -> None:
        if vector.uniform_mask(op.mask):
            touch(b, lane[0])
        else:
            when(b, b(vector.Extract.build(op.mask, lane)), lambda b: touch(b, lane[0]))

    for_each_index(b, [scaled(b, op.tile_type.shape[0])], visit)


def expand_in_loops(root: ir.Op, features: Collection[str], *, sanitize: bool = False) -> None:
    def is_illegal(op: ir.Op) -> bool:
        if not isinstance(op, arm_sme.OuterProduct):
            return isinstance(op, arm_sme.TileLoad | arm_sme.TileStore)
        element = op.tile_type.element_type
        is_float = isinstance(element, ir.FloatType)
        return not is_float or arm_sme.product_feature("mopa", element) not in features

    convert(root, _RULES, is_illegal=is_illegal)
    clean_up(root)
    for op in root.walk() if sanitize else ():
        if isinstance(op, arm_sme.LoadTileSlice | arm_sme.StoreTileSlice) and op.indices:
            _expose(op)


@define_pass("convert-arm-sme-to-scf")
def convert_to_scf(root: ir.Op) -> None:
    """Rewrite loads and stores of SME tiles as loops over their slices.

    Outer products of types other than f32 and f64 become loops too, since SME has only widening
    instructions for them.
    """
    expand_in_loops(root, ("sme", "sme-f64f64"))
