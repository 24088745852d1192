"""Building llvm ops: constants, index arithmetic, aggregates and the rows of n-D vectors.

Everything here takes and gives values that already have LLVM types.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import product, repeat
from typing import Any

from lamina import ir
from lamina.dialects import llvm
from lamina.lowering.llvm.types import buffer_element, least_layout
from lamina.spec import FunctionLike, Index, constant_int, constant_of

Position = tuple[int, ...]


def constant(b: ir.Builder, value: float | ir.Attribute, type: ir.Type = ir.I64) -> ir.Value:
    """Insert a constant. A scalar is splat if `type` is a vector, or arrays of vectors."""
    if type is ir.I64 and isinstance(value, int):  # By far the commonest.
        return b(llvm.Constant.create((), (type,), {"value": ir.number_attr(value, type)}))
    shape, row = _split_arrays(type)
    if not isinstance(value, ir.Attribute):
        value = ir.number_attr(value, ir.element_type(row))
    if isinstance(row, ir.VectorType) and isinstance(value, ir.IntegerAttr | ir.FloatAttr):
        scalable = (False,) * len(shape) + row.scalable
        value = ir.DenseAttr.splat(ir.VectorType(shape + row.shape, value.type, scalable), value)
    return b(llvm.Constant(value, type))


def as_value(b: ir.Builder, index: Index, type: ir.Type = ir.I64) -> ir.Value:
    return constant(b, index, type) if isinstance(index, int) else index


def add(b: ir.Builder, left: Index, right: Index, flags: Iterable[str] = ()) -> Index:
    """Add two i64s, folding constants and zeros."""
    x, y = constant_int(left), constant_int(right)
    if x is not None and y is not None:
        return ir.I64.wrap(x + y)
    if 0 in (x, y):
        return left if y == 0 else right
    return b(llvm.Add(as_value(b, left), as_value(b, right), overflow=flags))


def multiply(b: ir.Builder, left: Index, right: Index, flags: Iterable[str] = ()) -> Index:
    """Multiply two i64s, folding constants, zeros and ones."""
    x, y = constant_int(left), constant_int(right)
    if x is not None and y is not None:
        return ir.I64.wrap(x * y)
    if 0 in (x, y):
        return 0
    if 1 in (x, y):
        return left if y == 1 else right
    return b(llvm.Mul(as_value(b, left), as_value(b, right), overflow=flags))


def scaled(b: ir.Builder, count: int) -> Index:
    """Return `count` times `vscale`."""
    return count and multiply(b, b(llvm.intrinsic("vscale")(ir.I64)), count)


def lane_count(b: ir.Builder, row: ir.Type) -> Index:
    assert isinstance(row, ir.VectorType)
    return scaled(b, row.element_count) if row.is_scalable else row.element_count


def size_of(b: ir.Builder, type: ir.Type) -> Index:
    """Return the size in bytes of a type as an element of a buffer."""
    size, row = least_layout(buffer_element(type)).size, row_type(type)
    return scaled(b, size) if isinstance(row, ir.VectorType) and row.is_scalable else size


def extract(b: ir.Builder, aggregate: ir.Value, position: Sequence[int]) -> ir.Value:
    """Extract a member of an aggregate, folding through any `llvm.insertvalue` that set it."""
    path = tuple(position)
    while path and isinstance(source := aggregate.owner, llvm.InsertValue):
        written = source.position
        if written == path[: len(written)]:
            aggregate, path = source.value, path[len(written) :]
        elif path == written[: len(path)] or source.container is aggregate:
            break
        else:
            aggregate = source.container
    return _extract_op(b, aggregate, path) if path else aggregate


def _extract_op(b: ir.Builder, aggregate: ir.Value, position: Position) -> ir.Value:
    source, type = aggregate.owner, llvm.member_type(aggregate.type, position)
    if isinstance(source, llvm.Poison | llvm.Undef | llvm.Zero):
        return b(source.create((), [type]))
    known = constant_of(aggregate)
    if isinstance(known, ir.DenseAttr) and known.splat_value and isinstance(type, ir.VectorType):
        return constant(b, known.splat_value, type)
    return b(llvm.ExtractValue(aggregate, position, type))


def insert(
    b: ir.Builder, aggregate: ir.Value, position: Sequence[int], value: ir.Value
) -> ir.Value:
    """Return the aggregate with a member replaced. The empty position replaces all of it."""
    if not position:
        return value
    attrs = {"position": ir.DenseArrayAttr(tuple(position))}
    return b(llvm.InsertValue.create((aggregate, value), (aggregate.type,), attrs))


def assemble(
    b: ir.Builder, type: ir.Type, members: Iterable[tuple[Position, ir.Value]]
) -> ir.Value:
    """Build an aggregate from its members. Any that are not given are poison."""
    aggregate = None
    for position, value in members:
        aggregate = (
            insert(b, aggregate or b(llvm.Poison(type)), position, value) if position else value
        )
    return aggregate or b(llvm.Poison(type))


def pack(b: ir.Builder, values: Sequence[ir.Value]) -> ir.Value:
    """Build a struct of the values."""
    type = llvm.StructType(tuple(value.type for value in values))
    return assemble(b, type, (((index,), value) for index, value in enumerate(values)))


def unpack(b: ir.Builder, struct: ir.Value) -> list[ir.Value]:
    assert isinstance(struct.type, llvm.StructType)
    return [extract(b, struct, [index]) for index in range(len(struct.type.fields))]


@cache
def _split_arrays(type: ir.Type) -> tuple[Position, ir.Type]:
    shape = []
    while isinstance(type, llvm.ArrayType):
        shape.append(type.size)
        type = type.element_type
    return tuple(shape), type


def row_type(type: ir.Type) -> ir.Type:
    """Return the innermost element type of nested arrays, or any other type unchanged."""
    return _split_arrays(type)[1]


def row_positions(type: ir.Type) -> list[Position]:
    """Return the position of each row within nested arrays, in row-major order."""
    return list(product(*map(range, _split_arrays(type)[0])))


def rows(b: ir.Builder, value: ir.Value) -> list[ir.Value]:
    """The 1-D vectors of an n-D one, in row-major order."""
    if not isinstance(value.type, llvm.ArrayType):
        return [value]
    positions = row_positions(value.type)
    found: dict[Position, ir.Value] = {}
    # One walk serves all rows, where `extract` would make one for each.
    while isinstance(source := value.owner, llvm.InsertValue) and len(found) < len(positions):
        if len(source.position) != len(positions[0]) or source.container is value:
            break
        found.setdefault(source.position, source.value)
        value = source.container
    return [found.get(position) or extract(b, value, position) for position in positions]


def from_rows(b: ir.Builder, type: ir.Type, values: Iterable[ir.Value]) -> ir.Value:
    if not isinstance(type, llvm.ArrayType):
        (row,) = values
        return row
    return assemble(b, type, zip(row_positions(type), values, strict=True))


def map_rows(
    b: ir.Builder, function: Callable[..., ir.Value], operands: Sequence[ir.Value]
) -> ir.Value:
    """Applies `function(*rows)` across n-D vectors of one shape, or once to anything else.

    An operand that is no array, such as the condition of a select, is given whole to every call.
    """
    shape = max(_split_arrays(operand.type)[0] for operand in operands)
    if not shape:
        return function(*operands)
    columns = [rows(b, v) if isinstance(v.type, llvm.ArrayType) else repeat(v) for v in operands]
    results = [function(*row) for row in zip(*columns, strict=False)]
    return from_rows(b, llvm.array_of(shape, results[0].type), results)


def splat(b: ir.Builder, scalar: ir.Value, type: ir.VectorType) -> ir.Value:
    """A 1-D vector with the scalar in every lane."""
    poison = b(llvm.Poison(type))
    first = b(llvm.InsertElement(poison, scalar, constant(b, 0, ir.I32)))
    return b(llvm.ShuffleVector(first, poison, [0] * type.shape[0]))


def refit(b: ir.Builder, value: ir.Value, type: ir.Type) -> ir.Value:
    """Convert rows between their type in registers and their `stored_type`, in either direction."""
    if value.type is type:
        return value
    rows = row_type(value.type), row_type(type)
    widths = [ir.bit_width(ir.element_type(row)) for row in rows]
    old, new = (ir.with_element_type(rows[0], ir.IntegerType(width)) for width in widths)
    cast = llvm.ZExt if widths[0] < widths[1] else llvm.Trunc

    def as_type(row: ir.Value, type: ir.Type) -> ir.Value:
        return row if row.type is type else b(llvm.Bitcast(row, type))

    return map_rows(b, lambda row: as_type(b(cast(as_type(row, old), new)), rows[1]), [value])


def map_lanes(
    b: ir.Builder,
    function: Callable[..., ir.Value],
    *operands: ir.Value,
    result: ir.Type | None = None,
) -> ir.Value:
    """Apply a scalar function to each lane of 1-D vectors, or once to scalars.

    The `result` type defaults to that of the first operand.
    """
    if not isinstance(type := operands[0].type, ir.VectorType):
        return function(*operands)

    def trip(lane: ir.Value, so_far: Sequence[ir.Value]) -> Sequence[ir.Value]:
        element = function(*[b(llvm.ExtractElement(row, lane)) for row in operands])
        return [b(llvm.InsertElement(so_far[0], element, lane))]

    rows: Sequence[ir.Value] = [b(llvm.Poison(result or type))]
    if type.is_scalable:
        return loop(b, as_value(b, lane_count(b, type)), trip, rows)[0]
    for lane in range(type.element_count):
        rows = trip(constant(b, lane, ir.I32), rows)
    return rows[0]


def stack_slot(b: ir.Builder, type: ir.Type) -> ir.Value:
    return b(llvm.Alloca(constant(b, 1), type, llvm.PTR))


def spill(b: ir.Builder, value: ir.Value) -> ir.Value:
    """Copy a value to the stack, and return a pointer to the copy."""
    slot = stack_slot(b, value.type)
    b.insert(llvm.Store(value, slot))
    return slot


def in_space(b: ir.Builder, pointer: ir.Value, type: ir.Type = llvm.PTR) -> ir.Value:
    return pointer if pointer.type is type else b(llvm.AddrSpaceCast(pointer, type))


def offset_by(b: ir.Builder, pointer: ir.Value, count: Index, type: ir.Type = ir.I8) -> ir.Value:
    return pointer if count == 0 else b(llvm.GEP.build(pointer, type, [as_value(b, count)]))


def copy_bytes(b: ir.Builder, target: ir.Value, source: ir.Value, size: Index) -> None:
    b.insert(llvm.intrinsic("memmove")(target, source, as_value(b, size), False))


def loop(
    b: ir.Builder,
    count: ir.Value,
    trip: Callable[[ir.Value, Sequence[ir.Value]], Sequence[ir.Value]],
    inits: Sequence[ir.Value] = (),
) -> Sequence[ir.Value]:
    """Emit a loop of `count` iterations by splitting the block at `b`, and return its results.

    `trip(index, carried)` emits the body with `b`, and returns the next loop-carried values.
    """
    region, resume = b.block.region, b.anchor
    if resume is None or not isinstance(b.block.parent_op, FunctionLike):
        raise ir.Refusal("it needs a loop, so -convert-scf-to-cf must come first")
    start, after = b.block, ir.split_block(resume)
    head, body = ir.Block([ir.I64, *(value.type for value in inits)]), ir.Block()
    index, *carried = head.arguments
    for block in head, body:
        ir.edit.place_block(block, region, after)
    b.block, b.anchor = start, None
    b.insert(llvm.Br(head, [constant(b, 0), *inits]))
    b.block = head
    b.insert(llvm.CondBr(b(llvm.ICmp("slt", index, count)), body, (), after, ()))
    b.block = body
    b.insert(llvm.Br(head, [as_value(b, add(b, index, 1)), *trip(index, carried)]))
    b.block, b.anchor = after, resume
    return carried


def call_intrinsic(b: ir.Builder, name: str, *operands: ir.Value, **props: object) -> ir.Value:
    cls: Any = llvm.intrinsic(name)
    return b(cls(*operands, **props))


def resize(b: ir.Builder, value: ir.Value, bits: int, *, signed: bool) -> ir.Value:
    """Truncate or extend integers to `bits` bits."""
    growth = bits - ir.bit_width(ir.element_type(value.type))
    cast = llvm.Trunc if growth < 0 else llvm.SExt if signed else llvm.ZExt
    type = ir.with_element_type(value.type, ir.IntegerType(bits))
    return b(cast(value, type)) if growth else value


@contextmanager
def stack_scope(b: ir.Builder) -> Iterator[None]:
    """Release any stack space that the ops inserted within the `with` block allocate."""
    saved = b(llvm.intrinsic("stacksave")(llvm.PTR))
    yield
    b.insert(llvm.intrinsic("stackrestore")(saved))
