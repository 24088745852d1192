"""Times each kernel of a program, for `lamina run --profile`.

A kernel lies between a call of `_START` and one of `_END`, which is also told its work. The
schedule adds these as it emits a kernel, and `time-kernels` adds them around whatever is left.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import affine, arith, func, linalg, memref, scf
from lamina.ir.location import file_position
from lamina.ir.types import bytes_in_memory
from lamina.rewrite import define_pass
from lamina.spec import (
    Index,
    LoopLike,
    SymbolResolver,
    SymbolTable,
    as_value,
    constant,
    constant_int,
)
from lamina.targets.abi import PROFILE_READER
from lamina.transforms.memory.reasons import KERNEL_NOTE, reason_of

#: On the module: the location and the description of each kernel.
KERNELS = "lamina.kernels"
_START, _END, _TOTALS = "rtclock", "lamina.kernel_end", "lamina.kernel_totals"
#: Reading the clock would dwarf a kernel that moves fewer bytes, so the loop around such kernels is
#: timed as a whole.
_MIN_BYTES = 4096
d0, d1 = ir.affine_dims(2)


def _product(b: ir.Builder, factors: Sequence[Index]) -> Index:
    return reduce(lambda x, y: affine.apply(b, d0 * d1, x, y), factors)


def _sum(b: ir.Builder, terms: Sequence[Index]) -> Index:
    return reduce(lambda x, y: affine.apply(b, d0 + d1, x, y), [0, *terms])


def _work(b: ir.Builder, ops: Sequence[ir.Op]) -> tuple[Index, Index]:
    """Return the ops' count of arithmetic operations, and the bytes in their inputs and outputs."""
    steps, sizes = list[Index](), dict[ir.Value, Index]()
    for op in ops:
        if isinstance(op, linalg.Structured):
            count = sum(map(_is_arithmetic, op.body.entry.ops[:-1]))
            steps.append(_product(b, [count, *op.loop_sizes(b)]))
        for value in op.operands if isinstance(op, linalg.Structured | memref.Copy) else ():
            if isinstance(type := value.type, ir.MemRefType) and not ir.is_memref(
                type.element_type
            ):
                element = bytes_in_memory(type.element_type)
                sizes[value] = _product(b, [element, *memref.sizes(b, value)])
    inner = {x for op in ops[:-1] if isinstance(op, linalg.Structured) for x in op.outputs}
    return _sum(b, steps), _sum(b, [size for value, size in sizes.items() if value not in inner])


def _is_arithmetic(op: ir.Op) -> bool:
    has_numbers = all(type is not ir.INDEX for type in op.result_types)
    is_cast = len(op.operands) == 1 and op.operand_types != op.result_types
    return op.dialect in ("arith", "math", "complex") and has_numbers and not is_cast


@contextmanager
def timed(ops: Sequence[ir.Op], nested_operations: int = 0) -> Iterator[None]:
    """Time the last op, or whatever replaces it, as one kernel that does the work of all `ops`."""
    b = ir.Builder.before(ops[-1])
    operations, size = _work(b, ops)
    work = [as_value(b, amount) for amount in (0, operations or nested_operations, size)]
    end = func.Call(_END, [b(func.Call(_START, [], [ir.F64])), *work], [])
    ir.Builder(b.block, ops[-1].next, ops[0].loc).insert(end)
    yield


def _ends(root: ir.Op) -> list[func.Call]:
    return [call for call in root.collect(func.Call) if call.callee == _END]


def _start(end: func.Call) -> ir.Op:
    start = end.operands[0].op
    assert start is not None
    return start


def _between(end: func.Call) -> Iterator[ir.Op]:
    op = _start(end)
    while op is not end and op.next is not None:
        yield (op := op.next)


def _is_small(op: ir.Op) -> bool:
    if isinstance(op, func.Call):
        size = constant_int(op.operands[-1]) if op.callee == _END else _MIN_BYTES
        return op.callee == _START or (size is not None and size < _MIN_BYTES)
    types = [type for type in op.operand_types if isinstance(type, ir.MemRefType)]
    return all(type.is_static and type.element_count < _MIN_BYTES // 8 for type in types)


def _static_operations(loop: ir.Op) -> int:
    """Count the operations of the kernels in a whole loop, or return 0 if that is not static."""
    total = 0
    for end in _ends(loop):
        if (count := constant_int(end.operands[2])) is None:
            return 0
        for holder in (x for x in end.ancestors() if count and loop.contains(x) and x is not end):
            for bounds in getattr(holder, "bounds", None) or [(0, 0, 1)]:
                lower, upper, step = map(constant_int, bounds)
                if lower is None or upper is None or not step:
                    return 0
                count *= len(range(lower, upper, step))
        total += count
    return total


def _time_rest(block: ir.Block) -> None:
    ends = [op for op in block.ops if isinstance(op, func.Call) and op.callee == _END]
    done = {op for end in ends for op in _between(end)}
    for op in (op for op in block.ops if op not in done):
        is_whole = isinstance(op, linalg.Structured | memref.Copy | scf.Forall | scf.Parallel)
        if isinstance(op, LoopLike) and not is_whole:
            parts = (x for x in op.walk() if isinstance(x, func.Call | linalg.Structured))
            is_whole = all(map(_is_small, parts))
        if is_whole or op.name == "gpu.launch":
            operations = _static_operations(op)
            for end in _ends(op):
                start = _start(end)
                ir.edit.erase(end)
                ir.edit.erase(start)
            with timed([op], operations):
                continue
        for inner in (inner for region in op.regions for inner in region.blocks):
            _time_rest(inner)


def _description(end: func.Call) -> str:
    ops = [*_between(end)]
    notes = (reason_of(inner) or "" for op in ops for inner in op.walk())
    note = next((text for text in notes if text.startswith(KERNEL_NOTE)), "")
    return note.removeprefix(KERNEL_NOTE) or next(
        (op.name for op in ops if op.regions or isinstance(op, memref.Copy)), "nothing"
    )


def _define(module: SymbolTable, count: int) -> None:
    """Define the table of totals, and the functions that add to it and return it.

    The table has a row for each kernel: its seconds, runs, operations and bytes.
    """
    type, symbols = ir.MemRefType((max(count, 1), 4), ir.F64), SymbolResolver()
    zeros = ir.DenseAttr.splat(ir.TensorType(type.shape, ir.F64), 0)
    end = func.Func.build(_END, [ir.F64, *[ir.INDEX] * 3], [], "private")
    reader = func.Func.build(PROFILE_READER, [], [type])
    ops: list[ir.Op] = [end, reader]
    ops.append(
        memref.Global(sym_name=_TOTALS, sym_visibility="private", type=type, initial_value=zeros)
    )
    if _START not in module.symbols():
        clock = ir.FunctionType((), (ir.F64,))
        ops.append(func.Func(sym_name=_START, function_type=clock, sym_visibility="private"))
    for op in ops:
        op.loc = module.loc
        symbols.define(module, op)
    end.update(no_inline=True)
    b, (start, row, *work) = ir.Builder.at_end(end.body.entry, module.loc), end.arguments
    totals, seconds = (
        b(memref.GetGlobal(_TOTALS, type)),
        Term(b, b(func.Call(_START, [], [ir.F64]))),
    )
    amounts = [seconds - start, Term(b, constant(b, 1.0, ir.F64))]
    amounts += [Term(b, b(arith.IndexCast(x, ir.I64))).to(ir.F64) for x in work]
    for column, amount in enumerate(amounts):
        at = [row, constant(b, column)]
        b.insert(memref.Store((amount + b(memref.Load(totals, at))).value, totals, at))
    b.insert(func.Return())
    b = ir.Builder.at_end(reader.body.entry, module.loc)
    b.insert(func.Return([b(memref.GetGlobal(_TOTALS, type))]))


@define_pass("time-kernels")
def time_kernels(module: ir.Op) -> None:
    """Add up the time and the work of each kernel, and add a function that returns the totals."""
    assert isinstance(module, SymbolTable)
    for function in module.regions[0].entry.ops:
        for block in function.body.blocks if isinstance(function, func.Func) else ():
            _time_rest(block)
    rows = []
    for number, end in enumerate(_ends(module)):
        ir.edit.set_operand(end, 1, constant(ir.Builder.before(end), number))
        place = file_position(end.loc) or ir.UNKNOWN
        rows.append(ir.ArrayAttr((place, ir.StringAttr(_description(end)))))
    _define(module, len(rows))
    ir.set_attr(module, KERNELS, ir.ArrayAttr(tuple(rows)))


def take_kernels(module: ir.Op) -> list[tuple[str, int, str]]:
    """Return the file, the line and the description of each kernel that is timed."""
    rows = [row.elements for row in getattr(module.attrs.get(KERNELS), "elements", ())]
    ir.set_attr(module, KERNELS, None)
    return [(getattr(at, "file", "<unknown>"), getattr(at, "line", 0), x.value) for at, x in rows]
