"""Gives each buffer that kernels use a device copy, and moves data only when it must.

An allocation that the host never touches ends up only on the device. A buffer that cannot have a
device copy stays as it is, and the runtime copies it at each launch.
"""

from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.analysis.aliasing import own_access, viewed
from lamina.dialects import func, gpu, linalg, memref
from lamina.rewrite import replace
from lamina.schedule.auto.gpu.coherence import Event, Plan, Side, Transfer
from lamina.schedule.auto.gpu.usage import Usage, can_stay_on_device, families
from lamina.spec import FREE, WRITE, CallLike
from lamina.transforms.linalg.padding import typed_sizes
from lamina.transforms.memory.reasons import explained

_REASONS = {
    Side.HOST: "the host needs what a kernel wrote",
    Side.DEVICE: "a kernel needs what the host holds",
}


def _because(op: ir.Op, reason: str) -> ir.Builder:
    return ir.Builder(op.block, op, explained(op.loc, reason))


def _rebased(b: ir.Builder, value: ir.Value, device_copy: ir.Value) -> ir.Value:
    """Rebuild the chain of views that leads to `value`, on top of `device_copy`."""
    chain = [value]
    while source := viewed(chain[-1]):
        chain.append(source)
    mapping = {chain.pop(): device_copy}
    for view in reversed(chain):
        assert view.op is not None
        b.clone(view.op, mapping)
    return mapping[value]


def _substitute(op: ir.Op, old: ir.Value, new: ir.Value) -> None:
    for inner in op.walk() if isinstance(op, linalg.Structured) else [op]:
        if old in inner.operands:
            ir.edit.set_operands(
                inner, [new if value is old else value for value in inner.operands]
            )


class _Placer:
    def __init__(self, function: func.Func) -> None:
        self._usage = usage = Usage(function)
        #: The residents: buffers that loops and branches carry, and that will be on the device.
        #: Each maps to its family (see `families`).
        self._residents: dict[ir.Value, Sequence[ir.Value]] = {}
        self._in_families: set[ir.Value] = set()
        for family in families(usage):
            if can_stay_on_device(usage, family):
                self._in_families.update(family)
                self._residents |= {root: family for root in family if usage.aliasing.sources(root)}
        #: For each root that gets a device copy, the uses that move to the device.
        self._moved = {
            root: moved
            for root, uses in usage.uses.items()
            if root not in self._residents and usage.can_follow(root)
            if (moved := [use for use in uses if self._is_on_device(root, *use)])
        }
        #: The roots that other buffers may alias.
        self._exposed = {
            root: None
            for root, uses in usage.uses.items()
            if not usage.is_constant(root)
            if not isinstance(root.op, memref.AllocLike)
            or usage.are_tangled(root, None)
            or any(usage.passes_on(*use) for use in uses)
        }

    def _is_on_device(self, root: ir.Value, op: ir.Op, value: ir.Value) -> bool:
        return op in self._usage.kernels or (
            root in self._in_families and self._usage.passes_on(op, value)
        )

    def _is_reachable(self, root: ir.Value) -> bool:
        """Whether code outside the function may access a root.

        The allocations of a family do not count, since only copies of them escape.
        """
        is_own = root in self._in_families and isinstance(root.op, memref.Alloc)
        return not is_own and self._usage.are_tangled(root, None)

    def _event(self, op: ir.Op, value: ir.Value, side: Side) -> Event:
        access = own_access(op, value)
        return Event(op, side, bool(access & (WRITE | FREE)) or isinstance(op, CallLike))

    def _events(self, root: ir.Value) -> list[Event]:
        usage, events = self._usage, list[Event]()
        for op, value in usage.uses[root]:
            side = Side.DEVICE if self._is_on_device(root, op, value) else Side.HOST
            event = self._event(op, value, side)
            events.append(event._replace(replaces=_replaces(op, value)))
        for other in self._exposed if root in self._exposed else ():
            if usage.are_tangled(root, other):
                side = Side.DEVICE if root in self._residents.get(other, ()) else Side.HOST
                events += (self._event(op, value, side) for op, value in usage.uses[other])
        if self._is_reachable(root):
            events += (Event(op, Side.HOST, True) for op in usage.unknown)
        if usage.is_constant(root):
            events = [event._replace(writes=False) for event in events]
        return sorted(events, key=lambda event: usage.order[event.op])

    def _plan(self, root: ir.Value) -> Iterator[tuple[ir.Op, list[Transfer]]]:
        """Yield the first device user and the transfers of each block that needs a device copy."""
        usage, region = self._usage, root.block.region
        born = usage.order[root.op] if root.op else -1
        events = self._events(root)
        for block in dict.fromkeys(_block_in(region, op) for op, _ in self._moved[root]):
            own = [
                event
                for event in events
                if block.ancestor_of(event.op)
                and (block is not root.block or usage.order[event.op] > born)
                if not (root.op and root.op.contains(event.op))
            ]
            is_blank = isinstance(root.op, memref.AllocLike) and block is root.block
            is_seen_later = self._is_reachable(root) or not region.has_one_block
            is_seen_later |= not isinstance(root.op, memref.AllocLike)
            plan = Plan()
            plan.follow(
                block,
                own,
                Side.BOTH if is_blank else Side.HOST,
                Side.HOST if is_seen_later else Side.NEITHER,
            )
            first = block.ancestor_of(next(e.op for e in own if e.side == Side.DEVICE))
            assert first is not None
            yield first, plan.transfers

    def place(self) -> None:
        plans = [(root, *plan) for root in self._moved for plan in self._plan(root)]
        readers = [
            (root, op, value)
            for root in self._residents
            for op, value in self._usage.uses.get(root, ())
            if not self._is_on_device(root, op, value)
        ]
        device_copies: dict[tuple[ir.Value, ir.Block], ir.Value] = {}
        for root, first, _ in plans:
            b = ir.Builder.before(first)
            alloc = gpu.Alloc.build(typed_sizes(b, root), ir.element_type(root.type))
            device_copies[root, first.block] = _because(first, "kernels use it on the GPU")(alloc)
        # An upload may need what the download of an overlapping buffer brings.
        for side in Side.HOST, Side.DEVICE:
            for root, first, transfers in plans:
                device_copy = device_copies[root, first.block]
                target, source = (root, device_copy) if side == Side.HOST else (device_copy, root)
                for op in (transfer.before for transfer in transfers if transfer.to == side):
                    _because(op, _REASONS[side]).insert(gpu.Memcpy(target=target, source=source))
        for root, uses in self._moved.items():
            for op, value in uses:
                device_copy = device_copies[root, _block_in(root.block.region, op)]
                _substitute(op, value, _rebased(ir.Builder.before(op), value, device_copy))
        self._download_for(readers)

    def _download_for(self, readers: Sequence[tuple[ir.Value, ir.Op, ir.Value]]) -> None:
        """Make the host's readers of a resident buffer read a downloaded copy instead.

        Each download is hoisted out of the enclosing ops that do not write to the buffer.
        """
        copies: dict[tuple[ir.Value, ir.Op], ir.Value] = {}
        changing = {
            root: {outer for op in self._usage.writers(root) for outer in op.ancestors()}
            for root in {root for root, _, _ in readers}
        }
        for root, op, value in readers:
            start, busy = op, changing[root]
            while start.block is not root.block and start.parent_op and start.parent_op not in busy:
                start = start.parent_op
            if (root, start) not in copies:
                b = _because(start, _REASONS[Side.HOST])
                copy = b(memref.Alloc.build(typed_sizes(b, root), ir.element_type(root.type)))
                b.insert(gpu.Memcpy(target=copy, source=root))
                copies[root, start] = copy
            _substitute(op, value, _rebased(ir.Builder.before(op), value, copies[root, start]))


def _block_in(region: ir.Region, op: ir.Op) -> ir.Block:
    return next(outer.block for outer in (op, *op.ancestors()) if outer.parent_region is region)


def _replaces(op: ir.Op, value: ir.Value) -> bool:
    """Whether the op frees or overwrites the value's whole root buffer without reading it."""
    if isinstance(op, memref.Dealloc):
        return True
    if not isinstance(op, linalg.Structured) or value in op.body.captured_values():
        return False
    whole = value
    while isinstance(whole.op, memref.Cast | memref.ExpandShape | memref.CollapseShape):
        whole = whole.op.source
    positions = [index for index, operand in enumerate(op.operands) if operand is value]
    return viewed(whole) is None and all(
        index in op.destination_span and op.overwrites(index) for index in positions
    )


def _share_globals(function: func.Func) -> None:
    """Keep one `memref.get_global` for each global, so that it is uploaded only once."""
    first: dict[str, ir.Value] = {}
    for op in function.collect(memref.GetGlobal):
        if op.enclosing(gpu.Launch):
            continue
        if op.symbol in first:
            replace(op, first[op.symbol])
        else:
            first[op.symbol] = op.result
            if op is not function.body.entry.first:
                ir.edit.move(op, function.body.entry, function.body.entry.first)


def place_buffers(function: func.Func) -> None:
    _share_globals(function)
    _Placer(function).place()
