"""Analyzes how a function uses its buffers, to decide which of them can live on the device.

A root is a buffer that is not a view of another.
"""

from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.analysis.aliasing import Aliasing, buffers, flows_of, is_element, own_access, viewed
from lamina.dialects import func, gpu, memref
from lamina.schedule.auto.gpu.selection import device_ops, overlaps, used_buffers
from lamina.spec import READ, WRITE, CallLike, OpDef, SymbolResolver


def _has_plain_layout(value: ir.Value) -> bool:
    type = value.type
    return isinstance(type, ir.MemRefType) and type.layout is None and type.memory_space is None


class Usage:
    def __init__(self, function: func.Func) -> None:
        self.function, self.aliasing = function, Aliasing(function)
        self._may_alias, self._symbols = self.aliasing.snapshot(), SymbolResolver()
        base = self.aliasing.base
        #: The device ops that can use device copies. An op whose operands may alias through
        #: different roots is left out, and works on the original buffers.
        self.kernels: dict[ir.Op, None] = {
            op: None
            for op in device_ops(function)
            if all(base(first) is base(second) for first, second in overlaps(op, self.aliasing))
            if not any(self.are_tangled(base(x), base(y)) for x in op.outputs for y in op.outputs)
        }
        #: For each root: the ops that use it or its views, other than by making views.
        self.uses: dict[ir.Value, list[tuple[ir.Op, ir.Value]]] = {}
        #: The ops that might touch any buffer that they can reach.
        self.unknown: list[ir.Op] = []
        self._writers: dict[ir.Value, set[ir.Op]] = {}
        self.order: dict[ir.Op, int] = {}
        inside: set[ir.Op] = set()
        for number, op in enumerate(function.walk()[1:]):
            self.order[op] = number
            if op in self.kernels:
                inside.update(op.walk()[1:])
            if op not in inside:
                self._record(op)

    def _record(self, op: ir.Op) -> None:
        is_kernel = op in self.kernels
        if not isinstance(op, OpDef) or op.effects() is None:
            self.unknown.append(op)
        for value in dict.fromkeys(used_buffers(op) if is_kernel else buffers(op.operands)):
            is_viewed = bool(op.results) and viewed(op.results[0]) is value
            if not is_viewed and not isinstance(op, memref.Dim | memref.Rank):
                self.uses.setdefault(self.aliasing.base(value), []).append((op, value))

    def is_constant(self, root: ir.Value) -> bool:
        if isinstance(root.op, memref.GetGlobal):
            found = self._symbols.lookup(root.op, root.op.symbol)
            return isinstance(found, memref.Global) and found.constant
        is_argument = root.owner is self.function.body.entry
        return (
            is_argument
            and self.function.argument_attr(root.index, "bufferization.writable") is ir.FALSE
        )

    def are_tangled(self, root: ir.Value, other: ir.Value | None) -> bool:
        """Whether two different roots may alias, and neither is constant.

        None for `other` stands for any memory that unknown code can reach.
        """
        is_fixed = self.is_constant(root) or (other is not None and self.is_constant(other))
        return root is not other and self._may_alias(root, other) and not is_fixed

    def writers(self, root: ir.Value) -> set[ir.Op]:
        """The ops that may change the root's elements."""
        if root not in self._writers:
            self._writers[root] = set(self.unknown).union(
                op
                for other, uses in self.uses.items()
                if other is root or self.are_tangled(root, other)
                for op, value in uses
                if WRITE in own_access(op, value)
            )
        return self._writers[root]

    def passes_on(self, op: ir.Op, value: ir.Value) -> bool:
        positions = (index for index, operand in enumerate(op.operands) if operand is value)
        return any(self.aliasing.passes_on(op.operand_uses[index]) for index in positions)

    def can_follow(self, root: ir.Value) -> bool:
        """Whether the root can have a device copy, which requires that all accesses are known."""
        is_host_memory = _has_plain_layout(root) and not isinstance(root.op, gpu.Alloc)
        return is_host_memory and all(
            op in self.kernels
            or isinstance(op, CallLike | func.Return)
            or self.passes_on(op, value)
            or (own_access(op, value) and not is_element(value, op))
            for op, value in self.uses.get(root, ())
        )


def families(usage: Usage) -> Iterator[list[ir.Value]]:
    """Yield the families: groups of roots connected through loops, branches and selects."""
    links: dict[ir.Value, list[ir.Value]] = {}
    for op in usage.order:
        for flow in flows_of(op):
            for source, target in zip(flow.sources, flow.targets, strict=False):
                if ir.is_memref(target.type):
                    links.setdefault(source := usage.aliasing.base(source), []).append(target)
                    links.setdefault(target, []).append(source)
    while links:
        family = [next(iter(links))]
        for root in family:  # The list is also the worklist.
            family += dict.fromkeys(links.pop(root, ()))
        yield list(dict.fromkeys(family))


def can_stay_on_device(usage: Usage, family: Sequence[ir.Value]) -> bool:
    """Whether the family's loops and branches can carry device copies that the host only reads."""
    origins = [root for root in family if not usage.aliasing.sources(root)]
    is_local = {root: isinstance(root.op, memref.Alloc) for root in origins}
    may_return = all(is_local[root] or usage.is_constant(root) for root in origins)

    def allows(root: ir.Value, op: ir.Op, value: ir.Value) -> bool:
        if op in usage.kernels or usage.passes_on(op, value):
            return True
        if root in origins:
            return not isinstance(op, CallLike) or not is_local[root]
        is_read = may_return if isinstance(op, func.Return) else own_access(op, value) == READ
        is_plain = _has_plain_layout(root) and not is_element(value, op)
        return is_read and is_plain and op not in usage.writers(root)

    uses = [(root, *use) for root in family for use in usage.uses.get(root, ())]
    return (
        any(op in usage.kernels for _, op, _ in uses)
        and all(usage.can_follow(root) for root in origins)
        and all(value.block.region.has_one_block for value in family)
        and all(allows(*use) for use in uses)
    )
