"""Translates thread IDs, barriers, printing and assertions to WGSL."""

from lamina import ir
from lamina.codegen.vulkan.numbers import to_bits
from lamina.codegen.vulkan.writer import Lanes, Writer, translates
from lamina.dialects import cf, gpu
from lamina.runtime.gpu.interface import position_of
from lamina.runtime.gpu.vulkan.shaders import FIRST_BLOCK, GRID, Message
from lamina.transforms.gpu.kernels import origin_of

#: Subgroups have CUDA's size on every device, so that a kernel means the same everywhere.
SUBGROUP_SIZE = 32
#: Marks an assertion for which each thread that fails prints a line.
REPORTED = "lamina.reported"
_LETTERS: dict[ir.Type, str] = {ir.I32: "i", ir.I64: "q", ir.F32: "f", ir.F64: "d"}


def _triple(first: int) -> str:
    return f"vec3({', '.join(f'arguments[{n // 4}][{n % 4}]' for n in range(first, first + 3))})"


_BLOCK = f"(group + {_triple(FIRST_BLOCK)})"
_COORDINATES: dict[type, str] = {
    gpu.ThreadId: "thread",
    gpu.BlockId: _BLOCK,
    gpu.GlobalId: f"({_BLOCK} * BLOCK + thread)",
    gpu.BlockDim: "BLOCK",
    gpu.GridDim: _triple(GRID),
    # Each block is a cluster of its own.
    gpu.ClusterId: _BLOCK,
    gpu.ClusterDim: _triple(GRID),
    gpu.ClusterBlockId: "vec3(0u)",
    gpu.ClusterDimBlocks: "vec3(1u)",
}
_SUBGROUPS: dict[type, str] = {
    gpu.LaneId: f"thread_number % {SUBGROUP_SIZE}u",
    gpu.SubgroupId: f"thread_number / {SUBGROUP_SIZE}u",
    gpu.NumSubgroups: f"(THREADS + {SUBGROUP_SIZE - 1}u) / {SUBGROUP_SIZE}u",
    gpu.SubgroupSize: f"{SUBGROUP_SIZE}u",
}


@translates(*_COORDINATES)
def _coordinate(op: gpu.Coordinate, w: Writer) -> Lanes:
    return [w.let(f"u{w.index_bits}(integer32({_COORDINATES[type(op)]}[{op.axis}]))")]


@translates(*_SUBGROUPS)
def _subgroup_query(op: ir.Op, w: Writer) -> Lanes:
    return [w.let(f"u{w.index_bits}(integer32({_SUBGROUPS[type(op)]}))")]


@translates(gpu.Barrier)
def _barrier(op: gpu.Barrier, w: Writer) -> None:
    w.line("workgroupBarrier(); storageBarrier();")


def _announce(w: Writer, message: Message) -> str:
    """Register a message with the shader, and return an expression for its number."""
    w.messages.append(message)
    return f"MESSAGES + {len(w.messages)}u"


def _log(w: Writer, words: Lanes) -> None:
    start = w.let(f"reserve({len(words)}u)")
    with w.block(f"if {start} != 0u"):
        for at, word in enumerate(words):
            w.line(f"atomicStore(&log_words[{start} + {at}u], {word});")


@translates(gpu.Printf)
def _print(op: gpu.Printf, w: Writer) -> None:
    words = list[str]()
    for value in op.arguments:
        lane = to_bits(w.one(value), value.type)
        words += [f"u32({lane})", f"u32({lane} >> 32u)"][: w.bits(value.type) // 32]
    types = "".join(_LETTERS[type] for type in op.operand_types)
    _log(w, [_announce(w, Message(op.format, types, None, None)), *words])


@translates(cf.Assert)
def _assert(op: cf.Assert, w: Writer) -> None:
    """Translate an assertion. As on CUDA, a thread that fails it exits."""
    file, line, function, text = (str(x).replace("%", "%%") for x in (*origin_of(op), op.message))
    place = f"{file}:{line}: {function}: block: [%d,%d,%d], thread: [%d,%d,%d]"
    report = f"{place} Assertion `{text}` failed.\n"
    number = _announce(w, Message(report, "6i", op.message, position_of(op.loc)))
    with w.block(f"if {w.one(op.condition)} == 0u"):
        if REPORTED in op.attrs:
            _log(w, [number, *(f"{ids}[{n}]" for ids in (_BLOCK, "thread") for n in range(3))])
        w.line(f"atomicStore(&log_words[2], {number});")
        w.line("return;")
