"""Memrefs in shaders: views, loads, stores and atomics."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from lamina import ir
from lamina.codegen.vulkan.numbers import from_bits, resized, signed, to_bits, wrapped
from lamina.codegen.vulkan.writer import Lanes, Writer, literal, translates
from lamina.dialects import gpu, memref, vector
from lamina.dialects.vector.base import positions
from lamina.lowering.llvm.types import lowered_size
from lamina.spec import Index

#: Marks an alloca as the workgroup's one array with an element for each thread.
SCRATCH = "lamina.scratch"


class View(NamedTuple):
    """The lanes of a memref, each a u32. `base` is the byte from which `offset` counts elements."""

    array: str
    base: str
    offset: str
    sizes: Lanes
    strides: Lanes

    @staticmethod
    def of(w: Writer, value: ir.Value) -> "View":
        """Return the view of a value, with literals for the static parts of its type."""
        type, (array, base, *lanes) = memref.type_of(value), w[value]
        layout = memref.layout_of(type)
        fixed = zip((layout.offset, *type.shape, *layout.strides), lanes, strict=True)
        offset, *rest = (lane if n == ir.DYNAMIC else literal(n) for n, lane in fixed)
        return View(array, base, offset, rest[: type.rank], rest[type.rank :])

    @property
    def lanes(self) -> Lanes:
        return [self.array, self.base, self.offset, *self.sizes, *self.strides]


def _byte_offsets(w: Writer, type: ir.Type) -> list[int]:
    """Return the byte offset of each lane of an element, in the host's layout."""
    if ir.is_memref(type):
        raise ir.Refusal("its buffers cannot hold buffers")
    parts = w.parts(type)
    size = lowered_size(parts[0])
    if not isinstance(type, ir.VectorType):
        return [number * size for number in range(len(parts))]
    if ir.bit_width(parts[0]) != 8 * size:
        raise ir.Refusal(f"it cannot keep a {type} in memory")
    row = type.shape[-1] if type.shape else 1
    row_size = lowered_size(ir.VectorType((row,), type.element_type))
    return [lane // row * row_size + lane % row * size for lane in range(len(parts))]


def _dense(w: Writer, array: str, base: str, sizes: Lanes) -> Lanes:
    strides = ["1u"] * len(sizes)
    for dim in reversed(range(len(sizes) - 1)):
        strides[dim] = w.let(f"{strides[dim + 1]} * {sizes[dim + 1]}")
    return View(array, base, "0u", sizes, strides).lanes


def _word(w: Writer, index: Index) -> str:
    return literal(index) if isinstance(index, int) else w.let(f"u32({w.one(index)})")


def _index(w: Writer, word: str) -> str:
    return w.let(resized(f"integer32({word})", 32, w.index_bits, is_signed=True))


def allocate(w: Writer, type: ir.MemRefType, space: str) -> Lanes:
    if not type.is_static or type.layout is not None:
        raise ir.Refusal(f"its {space} memory needs a static shape and no layout, unlike {type}")
    array = w.storages.add_fixed(space, type.element_count * lowered_size(type.element_type))
    return _dense(w, array, "0u", list(map(literal, type.shape)))


@translates(memref.Alloca)
def _alloca(op: memref.Alloca, w: Writer) -> Lanes:
    if SCRATCH not in op.attrs:
        return allocate(w, op.type, "private")
    words = -(-lowered_size(op.type.element_type) // 4)
    w.storages.bytes_per_thread = max(w.storages.bytes_per_thread, 4 * words)
    return _dense(w, w.storages.add("workgroup", "SCRATCH_WORDS", SCRATCH), "0u", ["THREADS"])


@translates(gpu.DynamicSharedMemory)
def _dynamic_memory(op: ir.Op, w: Writer) -> Lanes:
    array = w.storages.add("workgroup", "DYNAMIC_WORDS", gpu.DynamicSharedMemory)
    return _dense(w, array, "0u", ["DYNAMIC_BYTES"])


@translates(memref.GetGlobal)
def _global(op: memref.GetGlobal, w: Writer) -> Lanes:
    """Reject a global. `preparation` has already replaced the constant ones with local copies."""
    raise ir.Refusal("a kernel's globals must be constants, or lie in workgroup memory")


@translates(memref.Cast, memref.MemorySpaceCast, memref.AssumeAlignment, memref.DistinctObjects)
def _same(op: ir.Op, w: Writer) -> Lanes:
    return [lane for operand in op.operands for lane in View.of(w, operand).lanes]


@translates(memref.ReinterpretCast)
def _reinterpret(op: memref.ReinterpretCast, w: Writer) -> Lanes:
    return [*w[op.source][:2], *(_word(w, each) for each in (op.offset, *op.sizes, *op.strides))]


@translates(memref.ExtractStridedMetadata)
def _metadata(op: memref.ExtractStridedMetadata, w: Writer) -> Lanes:
    array, base, *numbers = View.of(w, op.source).lanes
    return [array, base, "0u", *(_index(w, number) for number in numbers)]


@translates(memref.Transpose)
def _transpose(op: memref.Transpose, w: Writer) -> Lanes:
    view = View.of(w, op.source)
    sizes, strides = ([lanes[dim] for dim in op.source_dims] for lanes in view[3:])
    return view._replace(sizes=sizes, strides=strides).lanes


@translates(memref.View)
def _view(op: memref.View, w: Writer) -> Lanes:
    source = View.of(w, op.source)
    base = w.let(f"{source.base} + {_word(w, op.byte_shift)}")
    return _dense(w, source.array, base, [_word(w, size) for size in op.result_sizes])


@translates(memref.Dim)
def _dim(op: memref.Dim, w: Writer) -> Lanes:
    sizes, dim = View.of(w, op.source).sizes, _word(w, op.index)
    found = "0u"
    for number, size in enumerate(sizes):
        found = f"select({found}, {size}, {dim} == {number}u)"
    return [_index(w, found)]


@translates(memref.Prefetch)
def _hint(op: ir.Op, w: Writer) -> None:
    return None


def _address(w: Writer, buffer: ir.Value, indices: Iterable[ir.Value]) -> str:
    """Return an expression for the byte offset of an element in its array."""
    view, size = View.of(w, buffer), lowered_size(ir.element_type(buffer.type))
    pairs = zip(indices, view.strides, strict=True)
    terms = [f"integer32({view.offset})", *(f"u32({w.one(at)}) * {step}" for at, step in pairs)]
    return w.let(f"{view.base} + ({' + '.join(terms)}) * {size}u")


def _read_word(w: Writer, array: str, word: str) -> str:
    """Return a load of one word. An empty `array` stands for the launch's arguments."""
    if not array:
        return f"arguments[({word}) / 4u][({word}) % 4u]"
    return w.storages.call("load", array, word)


def _load_number(w: Writer, array: str, byte: str, type: ir.Type) -> str:
    size, bits = lowered_size(type), _read_word(w, array, f"({byte}) >> 2u")
    if w.bits(type) > 32:
        bits = f"u64({bits}) | (u64({_read_word(w, array, f'(({byte}) >> 2u) + 1u')}) << 32u)"
    elif size < 4:
        bits = f"{bits} >> ((({byte}) & 3u) * 8u)"
    return w.let(from_bits(wrapped(bits, w.bits(type)), type))


def _store_number(w: Writer, array: str, byte: str, type: ir.Type, lane: str) -> None:
    size, bits, at = lowered_size(type), to_bits(lane, type), f"({byte}) >> 2u"
    if size < 4:
        shift = w.let(f"(({byte}) & 3u) * 8u")
        mask = f"{literal(-1, 8 * size)} << {shift}"
        w.line(w.storages.call("merge", array, at, f"{bits} << {shift}", mask) + ";")
        return
    w.line(w.storages.call("store", array, at, f"u32({bits})") + ";")
    if size == 8:
        w.line(w.storages.call("store", array, f"({at}) + 1u", f"u32({bits} >> 32u)") + ";")


def load(w: Writer, array: str, byte: str, type: ir.Type) -> Lanes:
    pairs = zip(_byte_offsets(w, type), w.parts(type), strict=True)
    return [_load_number(w, array, f"{byte} + {offset}u", part) for offset, part in pairs]


def _store(w: Writer, array: str, byte: str, type: ir.Type, lanes: Lanes) -> None:
    for offset, part, lane in zip(_byte_offsets(w, type), w.parts(type), lanes, strict=True):
        _store_number(w, array, f"{byte} + {offset}u", part, lane)


@translates(memref.Load)
def _load_element(op: memref.Load, w: Writer) -> Lanes:
    return load(w, w[op.memref][0], _address(w, op.memref, op.indices), op.result.type)


@translates(memref.Store)
def _store_element(op: memref.Store, w: Writer) -> None:
    _store(w, w[op.memref][0], _address(w, op.memref, op.indices), op.value.type, w[op.value])


def _lane_steps(op: Any, w: Writer) -> Sequence[str]:
    """Return each lane's offset from the first lane, in elements."""
    shape, strides = op.vector_type.shape, View.of(w, op.base).strides
    if isinstance(op, vector.Gather | vector.Scatter):
        if op.base_type.rank > 1 and not getattr(op.base_type, "is_contiguous", True):
            raise ir.Refusal("Vulkan cannot gather or scatter across rows that have gaps", op.loc)
        bits = w.bits(op.offsets.type)
        if op.base_type.rank == 1:
            step = f"integer32({strides[0]})"
            return [f"bitcast<u32>(i32({signed(x, bits)})) * {step}" for x in w[op.offsets]]
        return [f"bitcast<u32>(i32({signed(lane, bits)}))" for lane in w[op.offsets]]
    if isinstance(op, vector.ExpandLoad | vector.CompressStore):
        steps = ["0u"]
        for is_set in w[op.mask][:-1]:
            steps.append(w.let(f"{steps[-1]} + {is_set}"))
        return steps
    strides = strides[len(strides) - len(shape) :]
    return [
        " + ".join(["0u", *(f"{n}u * integer32({s})" for n, s in zip(at, strides, strict=True))])
        for at in positions(shape)
    ]


@translates(vector.Load, vector.MaskedLoad, vector.ExpandLoad, vector.Gather)
@translates(vector.Store, vector.MaskedStore, vector.CompressStore, vector.Scatter)
def _access_lanes(op: Any, w: Writer) -> Lanes | None:
    type, element = op.vector_type, ir.element_type(op.base.type)
    array, first = w[op.base][0], _address(w, op.base, op.indices)
    if element is type and op.results:
        return load(w, array, first, type)
    if element is type:
        _store(w, array, first, type, w[op.value])
        return None
    places = [f"{first} + ({step}) * {lowered_size(element)}u" for step in _lane_steps(op, w)]
    if isinstance(op, vector.Load):
        return [_load_number(w, array, place, element) for place in places]
    found = w.variables([type], w[op.pass_thru]) if op.results else []
    for lane, place in enumerate(places):
        with w.block("" if isinstance(op, vector.Store) else f"if {w[op.mask][lane]} != 0u"):
            if op.results:
                w.assign([found[lane]], [_load_number(w, array, place, element)])
            else:
                _store_number(w, array, place, element, w[op.value][lane])
    return found


@translates(memref.GenericAtomicRMW)
def _atomic(op: memref.GenericAtomicRMW, w: Writer) -> Lanes:
    """Emit an atomic update as a compare-and-swap loop on the word that holds the element."""
    type, array, body = op.result.type, w[op.memref][0], op.body.entry
    if lowered_size(type) > 4:
        raise ir.Refusal("its atomic updates are of at most 32 bits")
    byte, (old,) = _address(w, op.memref, op.indices), w.variables([type])
    shift, mask = w.let(f"({byte} & 3u) * 8u"), literal(-1, 8 * lowered_size(type))
    with w.block("loop"):
        word = w.let(w.storages.call("load", array, f"{byte} >> 2u"))
        w.assign([old], [from_bits(wrapped(f"{word} >> {shift}", w.bits(type)), type)])
        w.bind(body.arguments, [old])
        w.write(body.ops[:-1])
        bits = to_bits(w.one(body.terminator.operands[0]), type)
        new = f"({word} & ~({mask} << {shift})) | ({bits} << {shift})"
        w.line(f"if {w.storages.call('swap', array, f'{byte} >> 2u', word, new)} {{ break; }}")
    return [old]
