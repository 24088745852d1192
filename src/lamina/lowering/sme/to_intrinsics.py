"""Lowers ops on allocated tiles to LLVM's intrinsics, which name a tile by its number."""

from collections.abc import Callable, Mapping

from lamina import ir
from lamina.build.loops import for_each_index
from lamina.dialects import arith, arm_sme, func, llvm, memref
from lamina.dialects.arm_sme import intrinsic
from lamina.lowering.llvm.descriptors import element_address
from lamina.lowering.llvm.types import LLVMTypes
from lamina.lowering.loops.scf_to_cf import convert_scf_to_cf
from lamina.lowering.sme.allocation import allocate_tiles, insert_copies, tiles_among
from lamina.lowering.sme.grids import scaled
from lamina.lowering.sme.transfers import has_dense_rows
from lamina.rewrite import Converter, define_pass, replace
from lamina.spec import Branch, constant, folded

_BYTES = arm_sme.slice_of(arm_sme.tile_of(ir.I8))
_ROW_BYTES = _BYTES.shape[0]
#: The mask of `zero` has a bit for each tile of 64-bit elements.
_ZEROED_TILES = 8
_SIZE_LETTERS = {1: "b", 2: "h", 4: "w", 8: "d", 16: "q"}
_WAYS = {"horizontal": "horiz", "vertical": "vert"}


def _all_lanes(b: ir.Builder, type: ir.VectorType) -> ir.Value:
    return constant(b, 1, arm_sme.mask_of(type))


def _slice_index(b: ir.Builder, index: ir.Value, slice: ir.VectorType) -> ir.Value:
    """Return a slice index as an i32 that is not a constant, which LLVM 22 handles badly.

    Slice indices wrap around, so adding the number of slices selects the same one.
    """
    return b(arith.IndexCast(b(arith.AddI(index, scaled(b, slice.shape[0]))), ir.I32))


class _Storage:
    """Reads and writes tiles of any type, in ZA or in memory, as rows of bytes."""

    def __init__(self, function: func.Func) -> None:
        self._function = function
        self._slots: dict[tuple[int, int], ir.Value] = {}

    def _address(self, b: ir.Builder, type: ir.Type, tile: int, row: ir.Value) -> ir.Value:
        if (key := (tile, arm_sme.tile_count(type))) not in self._slots:
            entry = ir.Builder.at_start(self._function.body.entry, b.loc)
            size = entry(arith.MulI(scaled(entry, _ROW_BYTES // key[1]), scaled(entry, _ROW_BYTES)))
            size = entry(arith.IndexCast(size, ir.I64))
            self._slots[key] = entry(llvm.Alloca(size, ir.I8, llvm.PTR, _ROW_BYTES))
        offset = b(arith.IndexCast(b(arith.MulI(row, scaled(b, _ROW_BYTES))), ir.I64))
        return b(llvm.GEP.build(self._slots[key], ir.I8, [offset]))

    @staticmethod
    def _row_of_za(b: ir.Builder, type: ir.Type, tile: int, row: ir.Value) -> ir.Value:
        """Return the index in ZA of a tile's row. The tiles of one type have interleaved rows."""
        first = b(arith.MulI(row, constant(b, arm_sme.tile_count(type))))
        return _slice_index(b, folded(b, arith.AddI(first, constant(b, tile))), _BYTES)

    def read(self, b: ir.Builder, type: ir.Type, tile: int, row: ir.Value) -> ir.Value:
        if tile >= arm_sme.FIRST_SPILLED_ID:
            return b(llvm.Load(self._address(b, type, tile, row), _BYTES, _ROW_BYTES))
        index = self._row_of_za(b, type, tile, row)
        return b(intrinsic("read.horiz")(constant(b, 0, _BYTES), _all_lanes(b, _BYTES), 0, index))

    def write(self, b: ir.Builder, type: ir.Type, tile: int, row: ir.Value, new: ir.Value) -> None:
        if tile >= arm_sme.FIRST_SPILLED_ID:
            b.insert(llvm.Store(new, self._address(b, type, tile, row), _ROW_BYTES))
        else:
            index = self._row_of_za(b, type, tile, row)
            b.insert(intrinsic("write.horiz")(0, index, _all_lanes(b, _BYTES), new))

    def fill(
        self,
        b: ir.Builder,
        type: ir.VectorType,
        tile: int,
        source: Callable[[ir.Builder, ir.Value], ir.Value],
    ) -> None:
        rows = [scaled(b, type.shape[0])]
        for_each_index(b, rows, lambda b, at: self.write(b, type, tile, at[0], source(b, at[0])))

    def swap(self, b: ir.Builder, op: arm_sme.TileOp, spilled: int) -> None:
        """Swap the rows that `op` touches between a spilled tile and tile 0."""
        type = op.tile_type

        def swap_row(b: ir.Builder, row: ir.Value) -> None:
            first, second = (self.read(b, type, tile, row) for tile in (0, spilled))
            self.write(b, type, 0, row, second)
            self.write(b, type, spilled, row, first)

        rows = scaled(b, type.shape[0])
        if isinstance(op, arm_sme.SliceOp) and op.layout == "horizontal":
            # The instructions wrap the index too.
            swap_row(b, b(arith.RemUI(op.slice_index, rows)))
        else:
            for_each_index(b, [rows], lambda b, at: swap_row(b, at[0]))

    def zero(self, b: ir.Builder, type: ir.VectorType, tile: int) -> None:
        step = arm_sme.tile_count(type)
        if tile < arm_sme.FIRST_SPILLED_ID and step <= _ZEROED_TILES:
            b.insert(intrinsic("zero")(sum(1 << bit for bit in range(tile, _ZEROED_TILES, step))))
        else:
            self.fill(b, type, tile, lambda b, _: constant(b, 0, _BYTES))


def _multiply(b: ir.Builder, op: arm_sme.OuterProduct | arm_sme.WideningProduct, tile: int) -> None:
    factors = op.lhs.type
    assert isinstance(factors, ir.VectorType)
    if isinstance(op, arm_sme.OuterProduct) and not isinstance(factors.element_type, ir.FloatType):
        raise op.error("has no instruction for integers; -convert-arm-sme-to-scf expands it")
    masks = [mask or _all_lanes(b, factors) for mask in (op.lhs_mask, op.rhs_mask)]
    b.insert(intrinsic(op.intrinsic_name())(tile, *masks, op.lhs, op.rhs))


def _move_slice(rw: Converter, op: arm_sme.SliceOp, tile: int) -> None:
    way, row = _WAYS[op.layout], arm_sme.slice_of(op.tile_type)
    index = _slice_index(rw, op.slice_index, row)
    if isinstance(op, arm_sme.LoadTileSlice | arm_sme.StoreTileSlice):
        if len(op.indices) != memref.type_of(op.base).rank or not has_dense_rows(op.base):
            raise op.error("needs a memref whose last stride is 1, and an index for each dimension")
        name = f"{'ld' if op.results else 'st'}1{_SIZE_LETTERS[arm_sme.tile_count(row)]}.{way}"
        rw.insert(intrinsic(name)(op.mask, element_address(rw, op.base, op.indices), tile, index))
    elif arm_sme.tile_count(row) == _ROW_BYTES:
        raise op.error("cannot move 128-bit elements, which LLVM has no vectors of")
    elif isinstance(op, arm_sme.InsertTileSlice):
        rw.insert(intrinsic(f"write.{way}")(tile, index, _all_lanes(rw, row), op.value))
    else:
        read = intrinsic(f"read.{way}")(constant(rw, 0, row), _all_lanes(rw, row), tile, index)
        ir.replace_uses(op.results[0], rw(read))


def _emit(op: arm_sme.TileOp, numbers: Mapping[ir.Value, int], storage: _Storage) -> None:
    rw, type, tile = Converter.before(op), op.tile_type, numbers[op.tile_value]
    rw.types = LLVMTypes()
    if isinstance(op, arm_sme.TileLoad | arm_sme.TileStore):
        raise op.error("must first be lowered by -convert-arm-sme-to-scf")
    if isinstance(op, arm_sme.CopyTile):
        source = numbers[op.tile]
        storage.fill(rw, type, tile, lambda b, row: storage.read(b, type, source, row))
    if isinstance(op, arm_sme.Zero) or (isinstance(op, arm_sme.Product) and op.acc is None):
        storage.zero(rw, type, tile)
    if isinstance(op, arm_sme.SliceOp | arm_sme.OuterProduct | arm_sme.WideningProduct):
        if is_spilled := tile >= arm_sme.FIRST_SPILLED_ID:
            storage.swap(rw, op, tile)
        if isinstance(op, arm_sme.SliceOp):
            _move_slice(rw, op, 0 if is_spilled else tile)
        else:
            _multiply(rw, op, 0 if is_spilled else tile)
        if is_spilled:
            storage.swap(rw, op, tile)


def _erase_tile_values(function: func.Func, ops: list[arm_sme.TileOp]) -> None:
    for op in ops:
        ir.edit.set_operands(op, ())
    for branch in function.collect(Branch):
        for index in range(len(branch.successors)):
            if tiles := tiles_among(values := branch.flow(index).sources):
                branch.set_successor_operands(index, [v for v in values if v not in tiles])
    for op in ops:
        ir.edit.erase(op)
    for block in function.body.blocks:
        if tiles := tiles_among(block.arguments):
            ir.edit.erase_arguments(block, tiles)


@define_pass("convert-arm-sme-to-llvm", on=func.Func)
def convert_to_intrinsics(function: func.Func, *, dump_tile_live_ranges: bool = False) -> None:
    """Allocate SME tiles, and rewrite arm_sme ops as intrinsics.

    A value for which no tile is left is kept in memory, with a warning.
    `dump-tile-live-ranges` lists on standard error where each tile is in use.
    """
    for query in function.collect(arm_sme.StreamingVL):
        b, halvings = ir.Builder.before(query), arm_sme.TypeSize.cases.index(query.type_size)
        doubles = b(arith.IndexCast(b(intrinsic("cntsd")()), ir.INDEX))
        replace(query, folded(b, arith.MulI(doubles, constant(b, 8 >> halvings))))
    if not any(function.collect(arm_sme.TileOp)):
        return
    convert_scf_to_cf(function)
    numbers, storage = allocate_tiles(function, dump=dump_tile_live_ranges), _Storage(function)
    ops = [*function.collect(arm_sme.TileOp)]
    for op in ops:
        _emit(op, numbers, storage)
    _erase_tile_values(function, ops)
    convert_scf_to_cf(function)


@define_pass("test-arm-sme-tile-allocation", on=func.Func)
def number_tiles(
    function: func.Func, *, dump_tile_live_ranges: bool = False, preprocess_only: bool = False
) -> None:
    """Give each op on an SME tile its `tile_id`, which from 16 up is a place in memory.

    `preprocess-only` stops once the copies are inserted that let tied values share a tile.
    """
    if any(function.collect(arm_sme.TileOp)):
        convert_scf_to_cf(function)
        if preprocess_only:
            insert_copies(function)
        else:
            allocate_tiles(function, dump=dump_tile_live_ranges)
