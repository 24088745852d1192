"""Lowers async runtime ops and launches to calls of `library/tasks.ll` and `handles.ll`."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import async_, builtin, func, llvm, memref
from lamina.dialects.async_ import coroutines, runtime
from lamina.lowering.instrument.faults import site
from lamina.lowering.llvm import values
from lamina.lowering.llvm.descriptors import unranked_size
from lamina.lowering.llvm.memref_to_llvm import allocated_pointer
from lamina.lowering.llvm.symbols import call_external
from lamina.lowering.llvm.types import LLVMTypes, layout_of
from lamina.lowering.math.retyping import retype
from lamina.lowering.tasks.counting import require_lowered
from lamina.lowering.tasks.outlining import LAUNCH
from lamina.rewrite import Converter, Outcome, RuleSet, convert
from lamina.rewrite.casts import cast, reconcile_casts
from lamina.spec import SymbolResolver, SymbolTable

#: The size in bytes of a handle's header, which its payload follows.
_HEADER = 80
_AVAILABLE, _ERROR = 1, 2
RULES = RuleSet()
rule = RULES.add


class _Types(LLVMTypes):
    """The LLVM type converter, plus the state that the rules of one conversion share."""

    def __init__(self, sanitize: bool) -> None:
        super().__init__()
        self.sanitize = sanitize
        self.symbols = SymbolResolver()


def _context(rw: Converter) -> _Types:
    assert isinstance(rw.types, _Types)
    return rw.types


def _call(
    b: ir.Builder, name: str, arguments: Sequence[ir.Value | int], result: ir.Type | None = None
) -> Sequence[ir.Value]:
    given = [values.as_value(b, argument) for argument in arguments]
    return call_external(b, f"lamina_async_{name}", given, result).results


@rule(runtime.Create)
def _create(op: runtime.Create, rw: Converter) -> Outcome:
    payload = async_.payload_of(op.result.type)
    size = layout_of(rw.types(payload)).size if payload else 0
    return _call(rw, "create", [size, site(rw)], llvm.PTR)


@rule(runtime.CreateGroup)
def _create_group(op: runtime.CreateGroup, rw: Converter) -> Outcome:
    return _call(rw, "create_group", [rw.converted(op.size), site(rw)], llvm.PTR)


@rule(runtime.AddToGroup)
def _add_to_group(op: runtime.AddToGroup, rw: Converter) -> Outcome:
    return _call(rw, "add_to_group", [*rw.all_converted(op.operands), site(rw)], ir.I64)


@rule(runtime.SetAvailable, runtime.SetError)
def _set(op: runtime.SetAvailable | runtime.SetError, rw: Converter) -> Outcome:
    state = _ERROR if isinstance(op, runtime.SetError) else _AVAILABLE
    return _call(rw, "set", [rw.converted(op.operand), state])


@rule(runtime.IsError)
def _is_error(op: runtime.IsError, rw: Converter) -> Outcome:
    (state,) = _call(rw, "state", [rw.converted(op.operand)], ir.I64)
    return llvm.ICmp("eq", state, values.constant(rw, _ERROR))


@rule(runtime.Await)
def _await(op: runtime.Await, rw: Converter) -> Outcome:
    return _call(rw, "await", [rw.converted(op.operand), site(rw)])


@rule(runtime.AddRef, runtime.DropRef)
def _count(op: runtime.Counting, rw: Converter) -> Outcome:
    name = "add_ref" if isinstance(op, runtime.AddRef) else "drop_ref"
    return _call(rw, name, [rw.converted(op.operand), op.count, site(rw)])


@rule(runtime.NumWorkerThreads)
def _workers(op: runtime.NumWorkerThreads, rw: Converter) -> Outcome:
    return _call(rw, "workers", [], ir.I64)


@rule(runtime.Store)
def _store(op: runtime.Store, rw: Converter) -> Outcome:
    value, handle = rw.all_converted(op.operands)
    if runtime.SHARED in op.attrs:
        _call(rw, "hold_buffer", [handle, allocated_pointer(rw, op.value), *_freeing(rw)])
    if async_.HANDLE.accepts(op.value.type):
        _call(rw, "hold_handle", [handle, value])
    if isinstance(op.value.type, ir.UnrankedMemRefType):
        # Its descriptor is on a stack, which the handle may outlive.
        rank, descriptor = values.unpack(rw, value)
        arguments = [handle, descriptor, unranked_size(rw, rank), site(rw)]
        value = values.pack(rw, [rank, *_call(rw, "hold_copy", arguments, llvm.PTR)])
    return llvm.Store(value, values.offset_by(rw, handle, _HEADER), 1)


@rule(runtime.Load)
def _load(op: runtime.Load, rw: Converter) -> Outcome:
    address = values.offset_by(rw, rw.converted(op.storage), _HEADER)
    value = rw(llvm.Load(address, rw.types(op.result.type), 1))
    if isinstance(op.result.type, ir.UnrankedMemRefType):
        rank, held = values.unpack(rw, value)
        size = unranked_size(rw, rank)
        values.copy_bytes(rw, own := rw(llvm.Alloca(size, ir.I8, llvm.PTR, 8)), held, size)
        value = values.pack(rw, [rank, own])
    if runtime.SHARED in op.attrs:
        (buffer,) = cast(rw, [value], op.result_types)
        _call(rw, "retain", [allocated_pointer(rw, buffer), site(rw)])
    return value


def _freeing(rw: Converter) -> list[ir.Value | int]:
    """Return the runtime's arguments for a free: whether to use the sanitizer, and the site."""
    return [int(_context(rw).sanitize), site(rw)]


@rule(memref.Dealloc)
def _release(op: memref.Dealloc, rw: Converter) -> Outcome:
    return _call(rw, "release", [allocated_pointer(rw, op.memref), *_freeing(rw)])


def _trampoline(call: func.Call, frame: ir.Type, rw: Converter) -> func.Func:
    """Define a task's entry point, which unpacks a frame, makes the call and drops its handles."""
    symbols, module = _context(rw).symbols, call.enclosing(SymbolTable)
    assert module is not None
    name = symbols.fresh_name(module, f"{call.callee}_start")
    function = func.Func.build(name, [llvm.PTR], [], "private")
    function.loc = rw.loc
    b = ir.Builder.at_end(symbols.define(module, function).body.entry, rw.loc)
    fields = values.unpack(b, b(llvm.Load(function.arguments[0], frame, 1)))
    pairs = list(zip(fields, call.operand_types, strict=True))
    b.insert(func.Call(call.callee, [cast(b, [field], [type])[0] for field, type in pairs], ()))
    for field, type in pairs:
        if async_.HANDLE.accepts(type):
            _call(b, "drop_ref", [field, 1, site(b)])
    b.insert(func.Return())
    return function


@rule(async_.Execute)
def _launch(op: async_.Execute, rw: Converter) -> Outcome:
    call, awaited = op.body.entry.first, op.attrs[LAUNCH]
    is_plain = isinstance(call, func.Call) and call.next is op.body.entry.last and not op.is_used
    if not (is_plain and isinstance(call, func.Call) and isinstance(awaited, ir.IntegerAttr)):
        raise ir.Refusal("a launch holds one call, and nothing uses its token")
    handles = [async_.HANDLE.accepts(type) for type in call.operand_types]
    if not 0 <= awaited.value <= (*handles, False).index(False):
        raise ir.Refusal("a launch can wait only for handles")
    arguments = rw.all_converted(call.operands)
    for argument, is_handle in zip(arguments, handles, strict=True):
        if is_handle:
            _call(rw, "add_ref", [argument, 1, site(rw)])
    frame = values.pack(rw, arguments)
    start = _trampoline(call, frame.type, rw)
    pointer = rw.converted(rw(func.Constant(start.sym_name, start.signature)))
    sizes = [layout_of(frame.type).size, awaited.value]
    (place,) = _call(rw, "prepare", [pointer, *sizes, site(rw)], llvm.PTR)
    rw.insert(llvm.Store(frame, place, 1))
    _call(rw, "launch", [place, int(_context(rw).sanitize)])
    return llvm.Zero(llvm.PTR)


def convert_async(root: ir.Op, sanitize: bool) -> None:
    require_lowered(root)
    for op in root.collect(coroutines.CoroutineOp):
        raise op.error("cannot be compiled, since Lamina's tasks are not coroutines")
    shares = any(runtime.SHARED in op.attrs for op in root.walk())

    def is_illegal(op: ir.Op) -> bool:
        if isinstance(op, memref.Dealloc):
            return shares
        return op.dialect == "async" and not isinstance(op, async_.Yield)

    convert(root, RULES, _Types(sanitize), is_illegal=is_illegal)
    retype(root, lambda type: llvm.PTR if async_.HANDLE.accepts(type) else type)
    reconcile_casts(root.collect(builtin.UnrealizedConversionCast))
