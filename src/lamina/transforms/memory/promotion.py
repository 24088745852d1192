"""The `sroa` and `mem2reg` passes, which turn the elements of stack buffers into SSA values."""

from collections.abc import Iterable
from typing import Annotated

from lamina import ir
from lamina.analysis.dominance import reverse_postorder
from lamina.dialects import affine, llvm, memref, scf, ub
from lamina.dialects._structured import CountedLoop, Yielding
from lamina.rewrite import Inert, define_pass, replace
from lamina.spec import Branch, RegionBranch, RegionExit, constant, constant_int
from lamina.transforms.cleanup.regions import drop_redundant_arguments, erase_dead_values

#: A larger buffer is not split into its elements.
_MAX_ELEMENTS = 16
_LOADS = memref.Load, affine.Load, llvm.Load
_STORES = memref.Store, affine.Store, llvm.Store


def _element_type(op: ir.Op) -> ir.Type | None:
    if isinstance(op, llvm.Alloca):
        return op.element_type if constant_int(op.operands[0]) == 1 else None
    is_slot = isinstance(op, memref.Alloca) and op.type.is_static and op.type.element_count == 1
    return ir.element_type(op.results[0].type) if is_slot else None


def _position(op: ir.Op) -> tuple[int, ...] | None:
    if isinstance(op, affine.Load | affine.Store):
        indices = affine.Indices()
        found = [getattr(expr, "value", None) for expr in indices.results(op.subscripts)]
    else:
        found = [*map(constant_int, getattr(op, "indices", ()))]
    return None if None in found else tuple(n or 0 for n in found)


def _is_plain_access(op: ir.Op, slot: ir.Value) -> bool:
    is_store = isinstance(op, _STORES) and op.operands[0] is not slot
    is_special = getattr(op, "volatile", False)
    return (is_store or isinstance(op, _LOADS)) and not is_special and _position(op) is not None


class _Slot:
    """A stack allocation of one element, which is a candidate for promotion to SSA values."""

    def __init__(self, alloca: ir.Op, type: ir.Type) -> None:
        self._alloca, self._type, self._users = alloca, type, {*alloca.results[0].users}
        #: Maps each op whose regions contain an access of the slot to whether any is a store.
        self._holders: dict[ir.Op, bool] = {}
        for user in self._users:
            holder = user
            while holder.parent_region is not alloca.parent_region and holder.parent_op:
                holder = holder.parent_op
                self._holders[holder] = self._holders.get(holder, False) or isinstance(
                    user, _STORES
                )

    @property
    def is_promotable(self) -> bool:
        slot = self._alloca.results[0]
        if not all(
            _is_plain_access(op, slot) and not any(_position(op) or ()) for op in self._users
        ):
            return False
        if any((op.results or op.operands)[0].type is not self._type for op in self._users):
            return False
        for op in self._holders:
            if not isinstance(op, Yielding) or any(len(x.blocks) > 1 for x in op.regions):
                return False
        region = self._alloca.parent_region
        ends = (
            (block.terminator for block in region.blocks)
            if region and not region.has_one_block
            else ()
        )
        return all(isinstance(end, Branch) or not end.successors for end in ends)

    def _first_value(self) -> ir.Value:
        region = self._alloca.parent_region
        assert region is not None
        b = ir.Builder.at_start(region.entry, self._alloca.loc)
        if isinstance(self._alloca, llvm.Alloca):
            return b(llvm.Undef(self._type))
        is_number = isinstance(self._type, ir.IntegralType | ir.FloatType) and not getattr(
            self._type, "sign", ""
        )
        return constant(b, 0, self._type) if is_number else b(ub.Poison(result=self._type))

    def _through(self, block: ir.Block, current: ir.Value) -> ir.Value:
        """Replace the accesses of a block, and return what the slot holds at its end."""
        for op in block.ops:
            if op in self._users:
                current = op.operands[0] if isinstance(op, _STORES) else current
                replace(op, [current] * len(op.results))
            elif self._holders.get(op):
                current = self._carried_by(op, current)
            elif op in self._holders:
                for region in op.regions:
                    for inner in region.blocks:
                        self._through(inner, current)
        return current

    def _carried_by(self, op: ir.Op, current: ir.Value) -> ir.Value:
        is_loop = isinstance(op, CountedLoop | scf.While)
        assert isinstance(op, RegionBranch)
        op = op.with_extra_values([self._type], [current] * is_loop)
        for block in (region.entry for region in op.regions):
            last, end = (
                self._through(block, block.arguments[-1] if is_loop else current),
                block.terminator,
            )
            assert isinstance(end, RegionExit)
            end.set_forwarded([*end.forwarded, last])
        return op.results[-1]

    def promote(self) -> None:
        """Replace the slot's loads and stores with SSA values, and erase the slot.

        Every block but the entry gets a new argument. The caller drops the redundant ones.
        """
        region, first = self._alloca.parent_region, self._first_value()
        assert region is not None
        starts = {
            block: ir.add_argument(block, self._type)
            for block in region.blocks
            if not block.is_entry
        }
        for block in region.blocks:
            last, end = self._through(block, starts.get(block, first)), block.last
            for number in range(len(end.successors) if isinstance(end, Branch) else 0):
                assert isinstance(end, Branch)
                end.set_successor_operands(number, [*end.flow(number).sources, last])
        ir.edit.erase(self._alloca)


def _simplify_arguments(region: ir.Region) -> None:
    count = -1
    while count != (count := sum(len(block.arguments) for block in region.blocks)):
        for block in reverse_postorder(region)[1:]:
            drop_redundant_arguments(block)
        erase_dead_values(region)


@define_pass("mem2reg")
def promote_slots(
    root: ir.Op,
    *,
    region_simplify: Annotated[bool, Inert("unneeded block arguments are always dropped")] = True,
) -> None:
    """Replace each stack buffer of one element that is only loaded and stored by SSA values."""
    regions = dict[ir.Region | None, None]()
    is_changed = True
    while is_changed:  # Promoting a slot that held another's address may make the other promotable.
        is_changed = False
        for op in root.walk():
            type = None if op.is_erased else _element_type(op)
            if type is not None and (slot := _Slot(op, type)).is_promotable:
                regions[op.parent_region], is_changed = None, True
                slot.promote()
    for region in regions:
        if region and region.blocks and not region.has_one_block:
            _simplify_arguments(region)


def _split(alloca: memref.Alloca) -> None:
    type, buffer = alloca.type, alloca.results[0]
    users = [*dict.fromkeys(buffer.users)]
    positions = [_position(op) if _is_plain_access(op, buffer) else None for op in users]
    if any(
        at is None or not all(map(range.__contains__, map(range, type.shape), at))
        for at in positions
    ):
        return
    b, single = (
        ir.Builder.before(alloca),
        ir.MemRefType((), type.element_type, None, type.memory_space),
    )
    slots = {at: b(memref.Alloca(memref=single)) for at in dict.fromkeys(positions)}
    for op, at in zip(users, positions, strict=True):
        replace(
            op,
            memref.Load(slots[at], [])
            if op.results
            else memref.Store(op.operands[0], slots[at], []),
        )
    ir.edit.erase(alloca)


@define_pass("sroa")
def split_aggregates(root: ir.Op) -> None:
    """Split each small stack buffer that is accessed only at constant indices into its elements."""
    for op in root.collect(memref.Alloca):
        if op.type.is_static and 1 < op.type.element_count <= _MAX_ELEMENTS:
            _split(op)


def promote_chosen(slots: Iterable[ir.Op]) -> None:
    """Promote stack slots that a pass created for its own use, which may hold any type.

    Raise `ir.Refusal` if a slot cannot be promoted.
    """
    for op in slots:
        type, region = _element_type(op), op.block.region
        if type is None or not (slot := _Slot(op, type)).is_promotable:
            raise ir.Refusal("a variable is used other than by loads and stores", op.loc)
        slot.promote()
        if not region.has_one_block:
            _simplify_arguments(region)
