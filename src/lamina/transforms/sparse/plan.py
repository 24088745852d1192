"""Chooses the order of a kernel's loops, by an estimate of what each order costs.

Any order gives the right result, since an operand can be converted and a level can be searched.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from itertools import dropwhile
from typing import NamedTuple

from lamina import ir
from lamina.dialects.sparse_tensor import Encoding, Format
from lamina.ir.affine_linear import ONE, linear_form
from lamina.transforms.sparse.body import is_lane_type
from lamina.transforms.sparse.kernel import Kernel, Operand, Subscripts, affords_dense_level
from lamina.transforms.sparse.storage import is_canonical, is_sorted
from lamina.transforms.sparse.transposing import has_dense_rows

#: The assumed number of entries under each parent in an operand's last sparse level.
_ROW = 10
#: The maximum size of a block of the result that is kept in registers, one for each element.
_MAX_HELD = 8
#: Costs are relative to one evaluation of the kernel's body.
_SORTING_COST, _LANE_COST, _STRIDE_COST, _REGISTER_COST = 12, 1 / 6, 0.5, 0.1


class Output(Enum):
    """How a kernel writes its result. Each value is the text that `lamina explain` prints."""

    DENSE = "the result is dense"
    IN_ORDER = "entries are appended in order"
    WORKSPACE = "each row is gathered in a workspace"
    COUNTED = "entries are placed by counting those of each row"
    SORTED = "entries are collected and then sorted"


_WRITE_COSTS = {Output.SORTED: _SORTING_COST, Output.COUNTED: 4, Output.WORKSPACE: 2}


class Driver(NamedTuple):
    """A sparse level that drives a loop: its stored coordinates select the iterations to run."""

    operand: int
    #: The coefficient of the loop in the level's subscript.
    stride: int
    #: The depth of the loop that determines the level's parent position, or -1 if none does.
    ready: int
    is_last: bool


class _Reading(NamedTuple):
    encoding: Encoding
    drivers: Mapping[int, Driver]
    #: The number of sparse levels that drive no loop, and so must be searched.
    searches: int


def _is_linear(expr: ir.AffineExpr) -> bool:
    return all(term is ONE or isinstance(term, ir.AffineDim) for term in linear_form(expr))


def _drivers(
    operand: int, encoding: Encoding, subscripts: Subscripts, depths: Mapping[int, int]
) -> dict[int, Driver]:
    """Map each loop to the sparse level that drives it. Other levels must be searched."""
    found, ready = {}, -1
    sparse = [index for index, level in enumerate(encoding.levels) if not level.is_dense]
    for index, expr in enumerate(subscripts):
        loop = max(expr.dims, key=depths.__getitem__, default=None)
        if loop is None or depths[loop] <= ready:
            continue
        stride = linear_form(expr).get(ir.AffineDim(loop), 0)
        if index in sparse and _is_linear(expr) and stride > 0:
            found[loop] = Driver(operand, stride, ready, index == sparse[-1])
        ready = depths[loop]
    return found


class Plan:
    """One loop order for a kernel, with the choices that follow from it and its estimated cost."""

    def __init__(self, kernel: Kernel, order: Sequence[int], vectorizes: bool, reorders: bool):
        """`reorders` allows floating-point sums to be reassociated, and so vectorized."""
        self.kernel, self.order = kernel, tuple(order)
        self.depths = {loop: depth for depth, loop in enumerate(order)}
        #: The encoding in which each sparse operand is read.
        self.encodings: dict[int, Encoding] = {}
        self.drivers: dict[int, list[Driver]] = {loop: [] for loop in order}
        #: Whether the one sparse operand is read as it is, without regard to order or repeats.
        self.takes_entries_singly = False
        self._conversions = sum(map(self._choose_encoding, kernel.stored))
        self.drivers = {loop: self._freshest(drivers) for loop, drivers in self.drivers.items()}
        self._written = {d for expr in kernel.dim_subscripts(kernel.output) for d in expr.dims}
        #: The loops from this depth on all update one element, or one block of `held` elements.
        self.element_depth = 1 + max(map(self.depths.__getitem__, self._written), default=-1)
        self.output, self.row_depth = self._choose_output()
        candidates = (loop for loop in reversed(order) if self._has_lanes(loop, reorders))
        #: The vectorized loop, if there is one.
        self.lanes = next(candidates, None) if vectorizes and kernel.body.is_lanewise else None
        #: The loops over a block of the result that lie inside a reduction. They are unrolled, and
        #: each element of the block is held in a register.
        self.held = self._held_loops()
        if self.held:
            self.element_depth = min(self.depths[loop] for loop in order if self.reduces(loop))

    def subscripts(self, operand: int) -> Subscripts:
        return self.kernel.level_subscripts(self.kernel.inputs[operand], self.encodings[operand])

    def reduces(self, loop: int) -> bool:
        return loop not in self._written

    @property
    def has_independent_trips(self) -> bool:
        """Whether the iterations of the outermost loop may run at the same time."""
        if self.output is not Output.DENSE:
            return self.output in (Output.IN_ORDER, Output.SORTED) or self.row_depth > 0
        if not all(map(is_sorted, self.encodings.values())):
            return False
        dim = self.kernel.loops[self.order[0]].dim
        return ir.AffineDim(dim) in self.kernel.output.subscripts

    @property
    def meets_each_element_once(self) -> bool:
        """Whether the loops reach every element of a dense result, and never return to one."""
        kernel, outer = self.kernel, {*self.order[: self.element_depth], *self.held}
        subscripts = kernel.output.subscripts
        is_plain = len({e for e in subscripts if isinstance(e, ir.AffineDim)}) == len(subscripts)
        skips = not kernel.body.presence.is_possible(lambda _: True) or any(
            expr.dims <= outer and not level.is_dense
            for operand, encoding in self.encodings.items()
            for level, expr in zip(encoding.levels, self.subscripts(operand), strict=True)
        )
        return is_plain and outer == self._written and (kernel.visits_all or not skips)

    @property
    def repeats_elements(self) -> bool:
        """Whether consecutive iterations may select the same output element, as with COO."""
        if not self.takes_entries_singly or not self.element_depth:
            return False
        loop = ir.AffineDim(self.order[self.element_depth - 1])
        return not self.held and any(
            expr is loop and not level.unique
            for operand, encoding in self.encodings.items()
            for level, expr in zip(encoding.levels[:-1], self.subscripts(operand), strict=False)
        )

    def _held_loops(self) -> list[int]:
        kernel, inner = self.kernel, dropwhile(lambda loop: not self.reduces(loop), self.order)
        held = [loop for loop in inner if not self.reduces(loop)]
        subscripts = kernel.output.subscripts
        is_usable = (
            self.output is Output.DENSE
            and kernel.accumulation is not None
            and (self.lanes is None or self.reduces(self.lanes))
            and all(isinstance(expr, ir.AffineDim) for expr in subscripts)
            and all(kernel.loops[loop].is_inner and not self.drivers[loop] for loop in held)
            and math.prod(kernel.loops[loop].block for loop in held) <= _MAX_HELD
        )
        return held if is_usable else []

    def streams(self, operand: int, level: int) -> bool:
        """Return whether a level is an operand's last, and is read sequentially, row after row."""
        *outer, last = self.subscripts(operand)
        loops = {loop for expr in outer for loop in expr.dims}
        is_own = all(d.operand == operand for loop in loops for d in self.drivers[loop])
        has_rows = self.encodings[operand].levels[level].format is not Format.SINGLETON
        return 0 < level == len(outer) and has_rows and is_own and isinstance(last, ir.AffineDim)

    def streams_blocks(self, operand: int, level: int) -> bool:
        """Return whether a level is an operand's last sparse one, and holds dense blocks."""
        encoding = self.encodings[operand]
        below = list(zip(encoding.levels, encoding.axes, strict=True))[level + 1 :]
        return bool(below) and all(kind.is_dense and axis.is_inner for kind, axis in below)

    def _size(self, loop: int) -> float:
        return self.kernel.likely_trips[loop]

    def _trips(self, loop: int, driver: Driver | None) -> float:
        size = self._size(loop)
        return size if driver is None else min(size / 2, _ROW if driver.is_last else size**0.8)

    def _reading(self, index: int, encoding: Encoding) -> _Reading:
        subscripts = self.kernel.level_subscripts(self.kernel.inputs[index], encoding)
        drivers = _drivers(index, encoding, subscripts, self.depths)
        levels = zip(encoding.levels, subscripts, strict=True)
        varying = sum(not level.is_dense and bool(expr.dims) for level, expr in levels)
        return _Reading(encoding, drivers, varying - len(drivers))

    def _choose_encoding(self, index: int) -> float:
        """Choose the encoding to read an operand in, and return the cost of any conversion."""
        kernel, operand = self.kernel, self.kernel.inputs[index]
        assert operand.encoding
        reading = self._reading(index, operand.encoding)
        self.takes_entries_singly = not reading.searches and kernel.allows_any_order
        is_usable = self.takes_entries_singly or is_canonical(operand.encoding)
        is_unfit = kernel.splits_a_level_of(operand) or not is_usable
        if is_unfit or reading.searches:
            other = self._reading(index, kernel.encoding_for(operand, self.depths))
            reading = other if is_unfit or other.searches < reading.searches else reading
        self.encodings[index] = reading.encoding
        for loop, driver in reading.drivers.items():
            self.drivers[loop].append(driver)
        if reading.encoding is operand.encoding:
            return 0
        loops = {loop for expr in self.subscripts(index) for loop in expr.dims}
        return _SORTING_COST * math.prod(self._trips(at, reading.drivers.get(at)) for at in loops)

    def _freshest(self, drivers: list[Driver]) -> list[Driver]:
        """Drop the drivers whose row is fixed further out, if the others find every needed entry.

        A dropped level is searched, which avoids scanning the same row again and again.
        """
        presence = self.kernel.body.presence
        for ready in sorted({driver.ready for driver in drivers}, reverse=True)[:-1]:
            fresh = [driver for driver in drivers if driver.ready >= ready]
            if not self.kernel.visits_all and presence.needs(*[d.operand for d in fresh]):
                return fresh
        return drivers

    def _choose_output(self) -> tuple[Output, int]:
        """Return how to write the result, and the depth from which loops stay in one row."""
        kernel, depth = self.kernel, 0
        if not (encoding := kernel.output.encoding):
            return Output.DENSE, 0
        *outer, last = kernel.level_subscripts(kernel.output, encoding)

        def comes_next(expr: ir.AffineExpr) -> bool:
            loops = tuple(sorted(expr.dims))
            return _is_linear(expr) and self.order[depth : depth + len(loops)] == loops

        for expr in outer:
            if not comes_next(expr):
                only_moves = kernel.is_elementwise and not kernel.accumulation
                is_counted = only_moves and has_dense_rows(encoding)
                return Output.COUNTED if is_counted else Output.SORTED, 0
            depth += len(expr.dims)
        if comes_next(last):
            return Output.IN_ORDER, depth
        has_room = outer and affords_dense_level(kernel.output, encoding.axes[-1].dim)
        return Output.WORKSPACE if has_room and kernel.accumulation else Output.SORTED, depth

    def _has_lanes(self, loop: int, reorders: bool) -> bool:
        kernel, (dim, block, is_inner) = self.kernel, self.kernel.loops[loop]
        has_whole_blocks = is_inner and kernel.sizes[dim] > 0 and kernel.sizes[dim] % block == 0
        if self._size(loop) < 2 or kernel.is_sequential or (block > 1 and not has_whole_blocks):
            return False
        for operand, encoding in self.encodings.items():
            if loop in self.subscripts(operand)[-1].dims and not encoding.levels[-1].is_dense:
                return False
        accesses = list(map(kernel.dim_subscripts, self._dense_operands()))
        accesses += map(self.subscripts, kernel.stored)
        return (
            self._takes_lanes(loop, reorders)
            and all(_is_contiguous(subscripts, loop) for subscripts in accesses)
            and all(is_lane_type(o.argument.type) for o in (*kernel.inputs, kernel.output))
        )

    def _takes_lanes(self, loop: int, reorders: bool) -> bool:
        """Return whether the output allows vectorizing a loop, as a sum or as adjacent elements."""
        accumulation = self.kernel.accumulation
        if self.reduces(loop):
            is_exact = isinstance(self.kernel.output.argument.type, ir.IntegerType)
            is_sum = accumulation is not None and accumulation.is_sum
            return loop == self.order[-1] and is_sum and (reorders or is_exact)
        is_custom = accumulation is not None and accumulation.identity is not None
        is_last = loop == self.order[self.element_depth - 1]
        return self.output is Output.DENSE and is_last and not is_custom

    def _dense_operands(self) -> list[Operand]:
        return [o for o in (*self.kernel.inputs, self.kernel.output) if not o.encoding]

    @property
    def cost(self) -> float:
        visits, total = 1.0, self._conversions
        for loop in self.order:
            walked = {driver.operand: self._trips(loop, driver) for driver in self.drivers[loop]}
            trips, share = self._trips_that_matter(loop, walked), 1.0
            if loop == self.lanes:
                share = _LANE_COST
            if loop not in self.held:
                total += visits * max(trips, sum(walked.values())) * share
            visits *= max(trips * share, 1)
        inner = self.order[-1:] if self.lanes is None else [self.lanes]
        accesses = map(self.kernel.dim_subscripts, self._dense_operands())
        strided = sum(not _is_contiguous(each, loop) for each in accesses for loop in inner)
        is_in_register = self.element_depth < len(self.order) and self.output not in _WRITE_COSTS
        writes = _REGISTER_COST if is_in_register else _WRITE_COSTS.get(self.output, 1)
        return total + visits * (strided * _STRIDE_COST + writes)

    def _trips_that_matter(self, loop: int, walked: Mapping[int, float]) -> float:
        size, presence = self._size(loop), self.kernel.body.presence
        if self.kernel.visits_all:
            return size
        return min(size, presence.most(lambda operand: walked.get(operand, size)))

    def __str__(self) -> str:
        kernel = self.kernel
        facts = [f"sparse loops ({', '.join(str(kernel.loops[loop]) for loop in self.order)})"]
        if kernel.visits_all:
            facts.append("it visits every element, since zeros of its inputs change its result")
        for index, encoding in self.encodings.items():
            if encoding is not (operand := kernel.inputs[index]).encoding:
                facts.append(f"operand {operand.argument.index} is converted to fit these loops")
        facts += [f"{kernel.loops[loop]} is unrolled" for loop in self.held]
        if self.lanes is not None:
            facts.append(f"{kernel.loops[self.lanes]} runs in vectors")
        return "; ".join([*facts, self.output.value])


def _is_contiguous(subscripts: Subscripts, loop: int) -> bool:
    """Return whether a step of the loop moves an access to the next element, or not at all."""
    if any(loop in expr.dims for expr in subscripts[:-1]):
        return False
    terms = linear_form(subscripts[-1]).items() if subscripts else ()
    return all(loop not in t.dims or (isinstance(t, ir.AffineDim) and c == 1) for t, c in terms)


def _moves(order: Sequence[int]) -> Iterator[list[int]]:
    for loop in order:
        rest = [other for other in order if other != loop]
        yield from ([*rest[:at], loop, *rest[at:]] for at in range(len(order)))


def best_plan(kernel: Kernel, *, vectorizes: bool, reorders: bool) -> Plan:
    """Return the cheapest plan that a local search finds.

    The search starts from the best of the op's own loop order and the storage orders of its sparse
    operands, and moves one loop at a time.
    """
    written = list(range(len(kernel.loops)))
    chains = [[loop - 1, loop] for loop in written if kernel.loops[loop].is_inner]
    if kernel.is_sequential:
        own = {e.position for e in kernel.output.subscripts if isinstance(e, ir.AffineDim)}
        chains.append([loop for loop in written if kernel.loops[loop].dim not in own])
    costs: dict[tuple[int, ...], float] = {}

    def cost(order: Sequence[int]) -> float:
        if (key := tuple(order)) not in costs:
            is_legal = all([loop for loop in order if loop in chain] == chain for chain in chains)
            costs[key] = Plan(kernel, order, vectorizes, reorders).cost if is_legal else math.inf
        return costs[key]

    starts = [written]
    for operand in (*kernel.inputs, kernel.output):
        if operand.encoding:
            subscripts = kernel.level_subscripts(operand, operand.encoding)
            loops = [loop for expr in subscripts for loop in sorted(expr.dims, reverse=True)]
            starts.append(list(dict.fromkeys([*loops, *written])))
    order = min(starts, key=cost)
    while cost(better := min(_moves(order), key=cost, default=order)) < cost(order):
        order = better
    return Plan(kernel, order, vectorizes, reorders)
