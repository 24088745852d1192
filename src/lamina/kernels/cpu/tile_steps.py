"""One step of a register tile: its loads, the body on each of its vectors, and its stores."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol

from lamina import ir
from lamina.build.loops import Values, for_each_index, when
from lamina.build.terms import Term
from lamina.dialects import affine, arith, cf, linalg, memref, vector
from lamina.dialects.vector.base import Dim
from lamina.kernels.cpu.iteration import Access, Point
from lamina.kernels.cpu.lookups import reads_a_row
from lamina.kernels.dots import Dot, dot_of
from lamina.kernels.plans import Tile
from lamina.spec import Index, as_value, constant
from lamina.transforms.linalg.vectorization import COMBINING_KINDS, summed_factors

d0, d1, d2 = ir.affine_dims(3)
#: A row of the tile, and one of that row's vectors.
_Cell = tuple[int, int]
#: The greatest `vscale` that SVE allows.
_MAX_SCALE = 16


class Nest(Protocol):
    """What a step needs to know of the `RegisterNest` that it is in."""

    op: linalg.Structured
    tile: Tile
    accesses: Sequence[Access | None]
    starts: Sequence[ir.Value | None]
    reduces_lanes: bool
    #: The values of the body that vary along the lanes, and along the rows.
    on_lanes: set[ir.Value]
    on_rows: set[ir.Value]

    def combiner(self, output: int) -> ir.Op: ...


class TileStep:
    """Emits and caches the values of an op's body for one position of the register tile."""

    def __init__(self, nest: Nest, b: ir.Builder, at: Point, counts: Point) -> None:
        self._nest, self._b, self._at, self._tile = nest, b, at, (tile := nest.tile)
        self._block, self._first_output = nest.op.body.entry, len(nest.op.inputs)
        rows = counts.get(tile.row_loop, 1) if tile.row_loop is not None else 1
        rows = tile.rows if tile.row_gap > 1 else rows
        self._width = counts.get(tile.lane_loop, tile.step(tile.lane_loop))
        vectors = -(-self._width // tile.lanes) if isinstance(self._width, int) else tile.vectors
        assert isinstance(rows, int)
        self.cells = [(row, column) for row in range(rows) for column in range(vectors)]
        self._values: dict[tuple[ir.Value, int, int], ir.Value] = {}
        self._made: dict[object, ir.Value] = {}
        self._checked: set[object] = set()
        self._origins: dict[int, tuple[Access, Sequence[Index]]] = {}

    def _once(self, key: object, make: Callable[[], ir.Value]) -> ir.Value:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _type(self, element: ir.Type) -> ir.VectorType:
        return self._tile.vector_type(element)

    def spread(self, value: ir.Value) -> ir.Value:
        """Broadcast a scalar to a vector. A vector is returned unchanged."""
        if isinstance(value.type, ir.VectorType):
            return value
        return self._once(value, lambda: self._b(vector.Broadcast(value, self._type(value.type))))

    def _plus(self, index: Index, shift: int) -> ir.Value:
        if isinstance(index, int):
            return self._once(index + shift, lambda: constant(self._b, index + shift))
        return self._once(
            (index, shift),
            lambda: self._b(arith.AddI(index, self._plus(0, shift))) if shift else index,
        )

    def _moved(self, index: Index, shift: int, vectors: int) -> ir.Value:
        """Return `index + shift`, plus the number of lanes in `vectors` vectors."""
        b, lanes = self._b, vectors * self._tile.lanes
        if not self._tile.scalable or not lanes:
            return self._plus(index, shift + lanes)
        start = self._plus(index, shift)
        scaled = self._once(
            ("scaled", lanes), lambda: as_value(b, vector.extent(b, Dim(lanes, True)))
        )
        return self._once((start, scaled), lambda: b(arith.AddI(start, scaled)))

    def _mask(self, column: int) -> ir.Value | None:
        width, tile = self._width, self._tile
        if isinstance(width, int) and width >= (column + 1) * tile.lanes and not tile.scalable:
            return None
        return self._once(
            ("mask", column),
            lambda: self._b(vector.CreateMask([self._moved(width, 0, -column)], self._type(ir.I1))),
        )

    def _place(self, operand: int, cell: _Cell) -> tuple[Access, list[ir.Value]]:
        access, tile = self._nest.accesses[operand], self._tile
        assert access is not None
        still = (0,) * memref.type_of(access.buffer).rank
        down = access.steps.get(tile.row_loop, still) if tile.row_loop is not None else still
        down = tuple([tile.row_gap * step for step in down])
        moves = list(zip(down, access.steps.get(tile.lane_loop, still), strict=True))
        if operand not in self._origins:
            self._origins[operand] = self._window(access, moves)
        access, origin = self._origins[operand]
        pairs = zip(origin, moves, strict=True)
        return access, [self._moved(index, cell[0] * a, cell[1] * c) for index, (a, c) in pairs]

    def _window(
        self, access: Access, moves: Sequence[tuple[int, int]]
    ) -> tuple[Access, Sequence[Index]]:
        """Return the access and the origin to use for a tile, through a subview if that pays.

        A subview of just the tile is read at constant indices, which compile much faster.
        """
        origin, (last_row, last_column) = access.locate(self._b, self._at), self.cells[-1]
        count = (1 + last_row * any(a for a, _ in moves)) * (
            1 + last_column * any(c for _, c in moves)
        )
        if count < 3 or min(map(min, moves)) < 0 or not isinstance(self._width, int):
            return access, origin
        sizes = [1 + last_row * a + (self._width - 1) * c for a, c in moves]
        view = self._b(memref.SubView.build(access.buffer, origin, sizes))
        return access._replace(buffer=view), [0] * len(sizes)

    def _load(self, operand: int, cell: _Cell) -> ir.Value:
        b, loop, (access, indices) = self._b, self._tile.lane_loop, self._place(operand, cell)
        if loop not in access.steps:
            return b(memref.Load(access.buffer, indices))
        type, mask = self._type(ir.element_type(access.buffer.type)), self._mask(cell[1])
        if access.is_row(loop) and mask is None:
            return b(vector.Load(access.buffer, indices, type))
        idle = self._once(type, lambda: constant(b, 0, type))
        if access.is_row(loop):
            return b(vector.MaskedLoad(access.buffer, indices, mask, idle))
        stride = access.stride(loop)
        is_short = stride in (-1, 2, 3, 4) and not any(access.steps[loop][:-1])
        if is_short and access.steps[loop][-1] == stride and not type.is_scalable:
            return self._pick(access.buffer, indices, stride, cell[1])
        most_lanes = type.element_count * (_MAX_SCALE if type.is_scalable else 1)
        if (
            not 0 < stride < 2**31 // most_lanes
            or memref.layout_of(memref.type_of(access.buffer)).strides[-1] != 1
        ):
            raise ir.Refusal(
                "an operand's elements are not a known distance apart", self._nest.op.loc
            )
        buffer, apart = access.buffer, self._multiples(stride)
        if not memref.type_of(buffer).is_contiguous:  # Gather offsets ignore the strides.
            buffer, indices = self._line_from(buffer, indices), [self._plus(0, 0)]
        every = mask or constant(b, 1, self._type(ir.I1))
        return b(vector.Gather(buffer, indices, apart, every, idle))

    def _pick(self, buffer: ir.Value, indices: Values, stride: int, column: int) -> ir.Value:
        """Load the span that the lanes cover and shuffle it, which is faster than a gather."""
        b, lanes, element = self._b, self._tile.lanes, ir.element_type(buffer.type)
        length = (lanes - 1) * abs(stride) + 1
        type = ir.VectorType((length,), element)
        at = [*indices[:-1], self._plus(indices[-1], 1 - length if stride < 0 else 0)]
        if (mask := self._mask(column)) is None:
            span = b(vector.Load(buffer, at, type))
        else:
            # Read the elements between two lanes only if the later lane is active.
            owners = [-(-n // stride) if stride > 0 else lanes - 1 - n for n in range(length)]
            wanted = b(vector.Shuffle(mask, mask, owners))
            span = b(vector.MaskedLoad(buffer, at, wanted, constant(b, 0, type)))
        return b(vector.Shuffle(span, span, [*range(length)][::stride]))

    def _first_lane(self, value: ir.Value, cell: _Cell) -> ir.Value:
        """Compute an index as a scalar, for the first lane of a contiguous load."""
        if value not in self._nest.on_lanes:
            return self._value(value, cell)
        op = value.op
        assert op is not None
        if isinstance(op, linalg.Index):
            return self._moved(self._at[op.dim], 0, cell[1])
        operands = [self._first_lane(operand, cell) for operand in op.operands]
        return self._b(op.create(operands, op.result_types, op.attrs))

    def _look_up(self, op: memref.Load, cell: _Cell) -> ir.Value:
        b, type, mask = self._b, self._type(op.result.type), self._mask(cell[1])
        idle = self._once(type, lambda: constant(b, 0, type))
        if reads_a_row(op, self._tile.lane_loop, self._nest.on_lanes):
            at = [self._first_lane(index, cell) for index in op.indices]
            load = vector.MaskedLoad(op.memref, at, mask, idle) if mask else None
            return b(load or vector.Load(op.memref, at, type))
        if not memref.type_of(op.memref).is_contiguous:
            raise ir.Refusal("it gathers from a buffer with gaps", op.loc)
        offsets = Term(b, self.spread(self._value(op.indices[0], cell)))
        for dim, index in enumerate(op.indices[1:], 1):
            size = self.spread(as_value(b, memref.size(b, op.memref, dim)))
            offsets = offsets * size + self.spread(self._value(index, cell))
        every, origin = (
            mask or constant(b, 1, self._type(ir.I1)),
            [self._plus(0, 0)] * len(op.indices),
        )
        return b(vector.Gather(op.memref, origin, offsets.value, every, idle))

    def _check(self, op: cf.Assert, cell: _Cell) -> None:
        """Emit an assertion for all lanes.

        If any lane fails, each is checked as a scalar, so that the error reports that lane's
        values.
        """
        b = self._b
        if op.condition not in self._nest.on_lanes:
            b.clone(op, {op.condition: self._value(op.condition, cell)})
            return
        fails = ~Term(b, self._value(op.condition, cell))
        fails = fails & mask if (mask := self._mask(cell[1])) else fails
        test = op.condition.op
        parts = test.operands if isinstance(test, arith.CmpI) else [op.condition]
        values = [self.spread(self._value(part, cell)) for part in parts]

        def check_lane(b: ir.Builder, at: Values) -> None:
            def check(b: ir.Builder) -> None:
                mapping = {
                    part: b(vector.Extract.build(x, at))
                    for part, x in zip(parts, values, strict=True)
                }
                for inner in [test, op] if isinstance(test, arith.CmpI) else [op]:
                    b.clone(inner, mapping)

            when(b, b(vector.Extract.build(fails.value, at)), check)

        any_fails = b(vector.Reduction("or", fails.value))
        when(b, any_fails, lambda b: for_each_index(b, [self._tile.lanes], check_lane))

    def _line_from(self, buffer: ir.Value, indices: Values) -> ir.Value:
        """Return a flat view of the memory from the element at `indices` to the buffer's end."""
        b, strides = self._b, memref.layout_of(memref.type_of(buffer)).strides
        found = b.insert(memref.ExtractStridedMetadata(buffer))
        first: Index = found.offset
        length: Index = 1
        for dim, (index, stride) in enumerate(zip(indices, strides, strict=True)):
            step = found.strides[dim] if stride == ir.DYNAMIC else stride
            first = affine.apply(b, d0 + d1 * d2, first, index, step)
            after = affine.apply(b, d0 - d1 - 1, memref.size(b, buffer, dim), index)
            length = affine.apply(b, d0 + d1 * d2, length, after, step)
        return b(memref.ReinterpretCast.build(buffer, first, [length], [1]))

    def _multiples(self, stride: int) -> ir.Value:
        b, type = self._b, self._type(ir.I32)
        if not type.is_scalable:
            numbers = range(0, stride * type.element_count, stride)
            return constant(b, ir.DenseAttr.of(type, numbers), type)
        steps = b(arith.IndexCast(b(vector.Step(self._type(ir.INDEX))), type))
        return b(arith.MulI(steps, constant(b, stride, type)))

    def first_value(self, operand: int, cell: _Cell) -> ir.Value:
        """Return an operand's elements for a cell, or the scalar that stands for them."""
        if not ir.is_memref((given := self._nest.op.operands[operand]).type):
            return given
        start = (
            self._nest.starts[operand - self._first_output]
            if operand >= self._first_output
            else None
        )
        return start or self._load(operand, cell)

    def _key(self, value: ir.Value, cell: _Cell) -> tuple[ir.Value, int, int]:
        return (
            value,
            cell[0] * (value in self._nest.on_rows),
            cell[1] * (value in self._nest.on_lanes),
        )

    def _value(self, value: ir.Value, cell: _Cell) -> ir.Value:
        if value.block is not self._block:
            return value
        key = self._key(value, cell)
        if key not in self._values:  # Results are emitted in order, so this is a block argument.
            self._values[key] = self.first_value(value.index, key[1:])
        return self._values[key]

    def _compute(self, op: ir.Op, cell: _Cell) -> Values:
        b, tile = self._b, self._tile
        if isinstance(op, linalg.Index):
            down, across = cell[0] * (op.dim == tile.row_loop), cell[1] * (op.dim == tile.lane_loop)
            first = self._moved(self._at[op.dim], down * tile.row_gap, across)
            return [
                b(arith.AddI(self.spread(first), b(vector.Step(self._type(ir.INDEX)))))
                if op.dim == tile.lane_loop
                else first
            ]
        if isinstance(op, memref.Load) and op.result in self._nest.on_lanes:
            return [self._look_up(op, cell)]
        operands = [self._value(operand, cell) for operand in op.operands]
        if op.results[0] not in self._nest.on_lanes:
            return b.insert(op.create(operands, op.result_types, op.attrs)).results
        new = op.create(
            [*map(self.spread, operands)], [*map(self._type, op.result_types)], op.attrs
        )
        new.loc = op.loc
        return b.insert(new).results

    def run_body(self, totals: Mapping[tuple[int, _Cell], ir.Value] | None) -> list[ir.Value]:
        """Emit the body for each cell, and return the new values by output and then by cell."""
        op, arguments = self._nest.op, self._block.arguments[self._first_output :]
        self._values |= {
            (arguments[output], *cell): total for (output, cell), total in (totals or {}).items()
        }
        if totals and (dot := dot_of(op)):
            return [self._add_dot(dot, cell) for cell in self.cells]
        fused: dict[ir.Op | None, Values] = {}
        for output, value in enumerate(yielded := self._block.terminator.operands):
            if (
                self._tile.fuses_products
                and isinstance(value.op, arith.AddF)
                and (factors := summed_factors(op, output))
            ):
                fused[value.op] = (*factors, arguments[output])
        products = {value.op for adder in fused if adder for value in adder.operands if value.op}
        for cell in self.cells:
            for inner in self._block.ops[:-1]:
                if inner in fused:
                    terms = (self.spread(self._value(value, cell)) for value in fused[inner])
                    self._values[inner.results[0], *cell] = self._b(vector.FMA(*terms))
                elif isinstance(inner, cf.Assert):
                    if (key := self._key(inner.condition, cell)) not in self._checked:
                        self._checked.add(key)
                        self._check(inner, cell)
                elif (
                    inner not in products and self._key(inner.results[0], cell) not in self._values
                ):
                    for old, new in zip(inner.results, self._compute(inner, cell), strict=True):
                        self._values[self._key(old, cell)] = new
        return [self.spread(self._value(value, cell)) for value in yielded for cell in self.cells]

    def _add_dot(self, dot: Dot, cell: _Cell) -> ir.Value:
        *words, total = (self.spread(self._value(x, cell)) for x in self._block.arguments)
        factors = (
            self._once((x, n), partial(dot.factors, self._b, x, n)) for n, x in enumerate(words)
        )
        return dot.add(self._b, total, [*factors])

    def add_to(self, cells: Sequence[_Cell], totals: Values) -> Values:
        """Emit one step of the reduction, and return the new accumulators.

        If the reduction runs along the lanes, its last step may update only part of the tile.
        """
        outputs = range(len(self._nest.op.outputs))
        known = dict(
            zip(((output, cell) for output in outputs for cell in cells), totals, strict=True)
        )
        keys = [(output, cell) for output in outputs for cell in self.cells]
        for key, new in zip(keys, self.run_body(known), strict=True):
            mask = self._mask(key[1][1]) if self._nest.reduces_lanes else None
            known[key] = self._b(arith.Select(mask, new, known[key])) if mask else new
        return list(known.values())

    def store(self, results: Values) -> None:
        values = iter(results)
        for operand in self._nest.op.destination_span:
            for cell in self.cells:
                (access, indices), mask = self._place(operand, cell), self._mask(cell[1])
                if not access.is_row(self._tile.lane_loop):
                    raise ir.Refusal("the lanes are not adjacent in an output", self._nest.op.loc)
                value = next(values)
                self._b.insert(
                    vector.MaskedStore(access.buffer, indices, mask, value)
                    if mask
                    else vector.Store(value, access.buffer, indices)
                )

    def store_across_lanes(self, results: Values) -> None:
        """Reduce the vectors of each row to one scalar, and store it in the output."""
        b, values = self._b, iter(results)
        for output, operand in enumerate(self._nest.op.destination_span):
            kind, rows = COMBINING_KINDS[type(self._nest.combiner(output))], dict[int, ir.Value]()
            for row, _ in self.cells:
                rows[row] = (
                    vector.combine(b, kind, rows[row], next(values))
                    if row in rows
                    else next(values)
                )
            for row, lanes in rows.items():
                flags = ["reassoc"] * isinstance(ir.element_type(lanes.type), ir.FloatType)
                total = b(vector.Reduction(kind, lanes, self.first_value(operand, (row, 0)), flags))
                access, indices = self._place(operand, (row, 0))
                b.insert(memref.Store(total, access.buffer, indices))
