"""Decides what is done to one loop nest, from the outside in."""

import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

from lamina import ir
from lamina.build.loops import FINAL_LOOP
from lamina.dialects import affine
from lamina.ir.location import file_position
from lamina.ir.types import bytes_in_memory
from lamina.ranges.accesses import Subscripts, references
from lamina.ranges.dependences import MayAlias
from lamina.schedule.loops.contractions import raise_contraction
from lamina.schedule.loops.preparation import accumulate_in_memory
from lamina.transforms.affine.jamming import lockstep_dependence, unroll_and_jam
from lamina.transforms.affine.nests import (
    band_of,
    compose_maps,
    inner_loops,
    is_innermost,
    split_at,
    split_before,
)
from lamina.transforms.affine.parallel import make_parallel, require_parallel
from lamina.transforms.affine.reordering import distribute, interchange, tile, tileable
from lamina.transforms.affine.scalars import carry_stores, hoist_accesses, replace_scalars
from lamina.transforms.affine.vectorization import vectorize

T = TypeVar("T")
#: These give the same bits on vectors. Other math ops become polynomials there.
_EXACT_MATH = {
    f"math.{name}"
    for name in ("absf", "absi", "sqrt", "floor", "ceil", "fma", "copysign", "trunc", "roundeven")
}
#: The unroll-and-jam factor, the most ops in a jammed nest, and the largest skew to try. Jammed
#: iterations hide the latency of an addition or a division.
_JAMMED, _MAX_JAMMED_OPS, _MAX_LAG = 4, 40, 2
_TRANSPOSING_TILE = 32
_PAGE_BYTES, _CACHE_WAYS = 4096, 8


def _steps(loop: affine.For, variable: ir.Value) -> list[tuple[bool, list[int | None]]]:
    """For each access in a loop, return whether it writes, and its subscripts' steps.

    A step is how much a subscript changes when `variable` increases by one.
    """
    indices = Subscripts()
    found = [*references(loop, indices)]
    return [
        (x.is_write, [indices.step_of(expr, variable) for expr, _ in x.box or ()]) for x in found
    ]


def _strided(loop: affine.For, variable: ir.Value) -> int:
    """Return how many accesses go to a new cache line with each step of a variable."""
    return sum(
        any(n != 0 for n in steps[:-1]) or (bool(steps) and steps[-1] not in (-1, 0, 1))
        for _, steps in _steps(loop, variable)
    )


def _jam_factor(loop: affine.For) -> int:
    """Return the unroll-and-jam factor, which is halved if it would cause cache conflicts.

    Rows that lie a whole number of pages apart compete for the ways of one cache set.
    """
    indices, crowded = Subscripts(), set()
    for _, buffer, _, box in references(loop, indices):
        type = buffer and buffer.type
        if box and isinstance(type, ir.MemRefType) and type.strided:
            steps = (indices.step_of(expr, loop.induction_var) or 0 for expr, _ in box)
            pitch = sum(map(operator.mul, steps, type.strided.strides))
            if pitch and pitch * bytes_in_memory(type.element_type) % _PAGE_BYTES == 0:
                crowded.add(buffer)
    return _JAMMED if len(crowded) * _JAMMED <= _CACHE_WAYS else _JAMMED // 2


def _line(op: ir.Op) -> int:
    return getattr(file_position(op.loc), "line", 0)


class Scheduler:
    def __init__(self, may_alias: MayAlias, vector_bits: int, threads: int) -> None:
        self._may_alias, self._vector_bits, self._threads = may_alias, vector_bits, threads
        #: What was done, and what stood in the way, for `lamina explain`.
        self.notes: dict[str, None] = {}
        self._refusal = ""

    def _try(self, action: Callable[..., T], *arguments: object) -> list[T]:
        """Return an action's result in a list, or undo it and return an empty one."""
        notes = {**self.notes}
        with ir.Attempt() as attempt:
            return [action(*arguments)]
        self.notes, self._refusal = notes, attempt.refusal.message if attempt.refusal else ""
        return []

    def _note(self, loop: ir.Op, text: str) -> None:
        self.notes[f"the loop on line {_line(loop)} {text}"] = None

    def run(self, loop: affine.For) -> None:
        for nest in next(iter(self._try(lambda: self._reordered(loop))), None) or []:
            self._schedule(nest, self._threads > 1)
        if not self.notes:
            self._schedule(loop, self._threads > 1)

    def _distributed(self, loop: affine.For) -> list[affine.For]:
        for inner in inner_loops(loop.body.entry):
            accumulate_in_memory(inner, self._may_alias)
        for inner in inner_loops(loop.body.entry):
            self._distributed(inner)
        return distribute(loop, self._may_alias)

    def _reordered(self, loop: affine.For) -> list[affine.For]:
        """Distribute the nest and reorder its parts. Refuse if no part gains a better order."""
        block, before, after = loop.block, loop.prev, loop.next
        pending = self._distributed(loop)
        # A corner of a triangular contraction may be a triangle too, and is not cut again.
        corners = set[affine.For]()
        while pending:
            loop = pending.pop()
            band, line = band_of(loop) or [loop], _line(loop)
            if not is_innermost(band[-1]):
                pending += inner_loops(band[-1].body.entry)
            elif loop not in corners and (
                left := self._try(raise_contraction, loop, self._may_alias)
            ):
                self.notes[f"the loop on line {line} is a contraction"] = None
                pending += left[0]
                corners.update(left[0])
            elif not self._try(self._improve_order, band):
                pending += band[1:2]
        if not self.notes:
            raise ir.Refusal("no part gains from another order")
        ops = block.ops
        new = ops[ops.index(before) + 1 if before else 0 : ops.index(after) if after else None]
        return [op for op in new if isinstance(op, affine.For)]

    def _improve_order(self, band: Sequence[affine.For]) -> None:
        costs = [_strided(band[-1], loop.induction_var) for loop in band]
        best = min(reversed(range(len(band))), key=costs.__getitem__)
        if costs[best] < costs[-1]:
            self._note(band[best], "is moved innermost")
            interchange(band, [*(n for n in range(len(band)) if n != best), best], self._may_alias)
        elif len(band) == 2 and min(costs) > 0 and tileable(band[0], self._may_alias) == band:
            self._note(band[0], "is tiled")
            tile(band, [_TRANSPOSING_TILE] * 2)
        else:
            raise ir.Refusal("the order is the best")

    def _schedule(self, loop: affine.For, may_thread: bool) -> None:
        """Jam, vectorize and parallelize a nest, from the outside in.

        A loop is made parallel last, since the other steps work only on `affine.for`.
        """
        is_threaded = (
            may_thread
            and not loop.results
            and (not is_innermost(loop) or not loop.enclosing(affine.For))
        )
        is_threaded = is_threaded and bool(
            self._try(lambda: require_parallel(loop, self._may_alias))
        )
        children = self._children(loop)
        if not children:
            loop = self._finish(loop)
        elif not (all(map(is_innermost, children)) and self._jam(loop)):
            for child in children:
                self._schedule(child, may_thread and not is_threaded)
        if is_threaded and not loop.is_erased and not loop.results:
            self._note(loop, "runs on threads")
            make_parallel(loop)

    def _children(self, op: ir.Op) -> list[affine.For]:
        return [
            inner
            for inner in op.collect(affine.For)
            if inner is not op and inner.enclosing(affine.For) is op
        ]

    def _lanes(self, loop: affine.For) -> int:
        """Return how many trips a vector holds. Refuse a loop that is better left scalar."""
        ops = loop.body.entry.ops
        if any(
            op.dialect == "math"
            and op.name not in _EXACT_MATH
            and not {"afn", "fast"} & {*getattr(op, "fastmath", ())}
            for op in ops
        ):
            raise ir.Refusal("a math function would round differently in vectors")
        if loop.results:
            raise ir.Refusal("its sum would be reordered")
        if _strided(loop, loop.induction_var):
            raise ir.Refusal("an access is strided")
        types = [
            ir.element_type(op.memref.type)
            for op in ops
            if isinstance(op, affine.Load | affine.Store)
        ]
        bits = max(
            (
                ir.bit_width(type)
                for type in types
                if isinstance(type, ir.IntegralType | ir.FloatType)
            ),
            default=64,
        )
        lanes = max(2, self._vector_bits // max(32, bits))
        if (loop.trip_count or lanes) < lanes:
            raise ir.Refusal("it is short")
        return lanes

    def _obstacle(self, loop: affine.For) -> str | None:
        def check() -> None:
            if found := lockstep_dependence(
                loop, self._lanes(loop), self._may_alias, is_op_by_op=True
            ):
                raise ir.Refusal(str(found))

        return None if self._try(check) else self._refusal

    def _outer_variables(self, loop: affine.For) -> list[ir.Value]:
        """Return the outer induction variables at whose value the loop reads what it writes."""
        indices, own = Subscripts(), loop.induction_var
        found = [x for x in references(loop, indices) if x.box]
        gaps = {
            indices.simplified(left - right + indices.expr(own))
            for write in found
            for read in found
            if write.is_write and not read.is_write and read.buffer is write.buffer
            for (x, _), (y, _) in zip(write.box or (), read.box or (), strict=True)
            for left, right in ((x, y), (y, x))
        }
        values = [indices.values[gap.position] for gap in gaps if isinstance(gap, ir.AffineDim)]
        outer = [
            x for x in values if not loop.defines(x) and isinstance(x.block.parent_op, affine.For)
        ]
        return [] if loop.step != 1 or loop.results else sorted(outer, key=indices.values.index)

    def _split(self, loop: affine.For, succeeds: Callable[[affine.For], bool]) -> list[affine.For]:
        """Split a loop at an outer variable, if `succeeds` accepts the parts before and after."""

        def split(variable: ir.Value) -> list[affine.For]:
            parts = split_at(loop, variable)
            if not all(map(succeeds, parts[::2])):
                raise ir.Refusal("the dependence remains")
            self._note(loop, "is split where it meets an outer loop")
            return parts

        return next((x for at in self._outer_variables(loop) for x in self._try(split, at)), [])

    def _gains_by_split(self, loop: affine.For) -> bool:
        notes = {**self.notes}
        with ir.Attempt():
            parts = self._split(loop, lambda part: not self._obstacle(part))
            raise ir.Refusal("this was only a trial")
        self.notes = notes
        return bool(parts)

    def _jam(self, loop: affine.For) -> bool:
        """Unroll and jam a loop if that hides latency or shares loads. Return whether it did."""
        children, variable = self._children(loop), loop.induction_var
        if (
            len(loop.walk()) > _MAX_JAMMED_OPS
            or (loop.trip_count or _JAMMED) < _JAMMED
            or loop.results
        ):
            return False
        waits = any(self._obstacle(child) and not self._gains_by_split(child) for child in children)
        accesses = [(_steps(x, variable), _steps(x, x.induction_var)) for x in children]
        shares = any(
            not any(n != 0 for n in outer) and any(n != 0 for n in inner)
            for pair in accesses
            for (_, outer), (_, inner) in zip(*pair, strict=True)
        )
        if not waits and (not shares or any(map(self._obstacle, children))):
            return False
        lags = range(_MAX_LAG + 1 if waits and len(children) == 1 else 1)
        if any(self._try(self._jam_by, loop, lag) for lag in lags):
            return True
        refusal = self._refusal
        if waits and self._try(self._jam_below_diagonal, loop):
            return True
        parts = self._split(loop, lambda part: bool(self._try(self._jam_by, part, 0)))
        for child in self._children(parts[1]) if parts else ():
            self._finish(child)
        if not parts:
            self._note(loop, f"is not jammed, since {refusal}")
        return bool(parts)

    def _jam_below_diagonal(self, loop: affine.For) -> None:
        """Jam the part of a triangular nest that lies below its diagonal blocks.

        In a triangular solve, the rows of a block depend on each other only near the diagonal.
        """
        inner, *others = self._children(loop)
        if others or loop.induction_var not in inner.applications[1].operands or inner.results:
            raise ir.Refusal("the nest is no triangle")
        if loop.step != 1 or inner.step != 1:
            raise ir.Refusal("a loop has a step")
        blocks = tile([loop], [_JAMMED])
        split_before(inner, blocks.induction_var)
        *jammed, last = distribute(loop, self._may_alias)
        if not any(map(self._children, jammed)):
            raise ir.Refusal("the dependence remains")
        for part in jammed:
            if self._children(part):
                self._jam_by(part, 0)
        for child in self._children(last):
            self._keep_in_registers(child)

    def _jam_by(self, loop: affine.For, lag: int) -> None:
        count = _jam_factor(loop)
        rest = unroll_and_jam(loop, count, self._may_alias, lag and lag + 1)
        self._note(loop, f"is unrolled by {count} and jammed" + ", with skewed rows" * bool(lag))
        compose_maps(loop)
        for child in [x for x in loop.collect(affine.For) if is_innermost(x)]:
            if rest is None or not rest.contains(child):
                self._finish(child)
        for child in self._children(rest) if rest else ():
            self._keep_in_registers(child)

    def _keep_in_registers(self, loop: affine.For) -> affine.For:
        for action in hoist_accesses, carry_stores:
            loop = next(iter(self._try(action, loop, self._may_alias)), loop)
        return loop

    def _finish(self, loop: affine.For) -> affine.For:
        """Vectorize an innermost loop if its results stay exact, and keep elements in registers."""
        replace_scalars(loop, self._may_alias)
        obstacle = self._obstacle(loop)
        parts = (
            self._split(loop, lambda part: not self._obstacle(part))[::2] if obstacle else [loop]
        )
        for part in parts:
            done = self._try(lambda x: vectorize(x, self._lanes(x), self._may_alias), part)
            obstacle = None if done else self._refusal
            for _, rest in done:
                if rest:
                    ir.set_attr(rest, FINAL_LOOP, ir.UNIT)
            if part is not loop:
                self._keep_in_registers(part)
        self._note(loop, f"stays scalar, since {obstacle}" if obstacle else "runs in vectors")
        return self._keep_in_registers(loop)
