"""Entry points that take one pointer, to a frame that holds the arguments and then the results."""

from collections.abc import Sequence
from itertools import accumulate

from lamina import ir
from lamina.dialects import llvm
from lamina.lowering.llvm import values
from lamina.lowering.llvm.func_to_llvm import flattened
from lamina.lowering.llvm.types import LLVMTypes, layout_of, round_up


def frame_offsets(types: Sequence[ir.Type]) -> list[int]:
    """Return the offset of each value in a frame, followed by the size of the frame."""
    sizes = (round_up(layout_of(type).size, 8) for type in LLVMTypes().expand_all(types))
    return [0, *accumulate(sizes)]


def add_entry(name: str, function: llvm.Func, signature: ir.FunctionType) -> None:
    """Add an entry point that calls `function`, whose type before lowering was `signature`."""
    types, offsets = LLVMTypes(), iter(frame_offsets(signature.inputs + signature.results))
    type = llvm.FunctionType(llvm.VOID, (llvm.PTR,))
    entry = llvm.Func(sym_name=name, function_type=type, body=ir.new_body([llvm.PTR]))
    b = ir.Builder.at_end(ir.Builder.after(function).insert(entry).body.entry)

    def next_slot() -> ir.Value:
        return values.offset_by(b, entry.arguments[0], next(offsets))

    arguments = [b(llvm.Load(next_slot(), types(type), 1)) for type in signature.inputs]
    results = b.insert(llvm.Call.build(function, flattened(b, signature.inputs, arguments))).results
    for result in values.unpack(b, results[0]) if len(signature.results) > 1 else results:
        b.insert(llvm.Store(result, next_slot(), 1))
    b.insert(llvm.Return())
