"""Lowers functions, calls and branches to llvm ops, with upstream's calling convention.

A memref argument is passed as the scalars of its descriptor. Several results come as one struct.
"""

from collections.abc import Iterator, Sequence

from lamina import ir
from lamina.dialects import cf, func, llvm, vector
from lamina.dialects.llvm.attributes import ARM_ATTRIBUTES
from lamina.lowering.llvm import values
from lamina.lowering.llvm.descriptors import field_positions, unranked_size
from lamina.lowering.llvm.symbols import call_external, string_constant
from lamina.lowering.llvm.types import LLVMTypes
from lamina.rewrite import Converter, Outcome, RuleSet
from lamina.rewrite.casts import cast
from lamina.targets.abi import C_INTERFACE, C_PREFIX

RULES = RuleSet()
rule = RULES.add
_BRANCHES: dict[type[ir.Op], type[ir.Op]] = {
    cf.Br: llvm.Br,
    cf.CondBr: llvm.CondBr,
    cf.Switch: llvm.Switch,
}


def _fields(type: ir.Type) -> list[values.Position]:
    return (
        field_positions(type) if isinstance(type, ir.MemRefType | ir.UnrankedMemRefType) else [()]
    )


def flattened(
    b: ir.Builder, types: Sequence[ir.Type], converted: Sequence[ir.Value]
) -> list[ir.Value]:
    """Return a call's arguments, with each value that was a memref expanded into its scalars."""
    pairs = zip(types, converted, strict=True)
    return [values.extract(b, value, field) for type, value in pairs for field in _fields(type)]


def _gathered(
    b: ir.Builder, types: LLVMTypes, inputs: Sequence[ir.Type], scalars: Iterator[ir.Value]
) -> list[ir.Value]:
    return [
        values.assemble(b, types(type), zip(_fields(type), scalars, strict=False))
        for type in inputs
    ]


def function_type(types: LLVMTypes, signature: ir.FunctionType) -> llvm.FunctionType:
    inputs = [llvm.member_type(types(t), field) for t in signature.inputs for field in _fields(t)]
    return llvm.FunctionType(types.packed(signature.results), tuple(inputs))


def _types(rw: Converter) -> LLVMTypes:
    assert isinstance(rw.types, LLVMTypes)
    return rw.types


@rule(func.Func)
def _function(op: func.Func, rw: Converter) -> Outcome:
    types, signature = _types(rw), op.signature
    type = function_type(types, signature)
    if op.attrs.get("func.varargs") is ir.TRUE:
        type = type.replace(is_variadic=True)
    for block in op.body.blocks[1:]:
        if not block.predecessors:  # The others are converted with the branches to them.
            rw.convert_arguments(block)
    if not op.is_declaration:
        entry, old = op.body.entry, op.arguments
        b, scalars = ir.Builder.at_start(entry), [ir.add_argument(entry, t) for t in type.inputs]
        for argument, new in zip(
            old, _gathered(b, types, signature.inputs, iter(scalars)), strict=True
        ):
            ir.replace_uses(argument, cast(b, [new], [argument.type])[0])
        ir.edit.erase_arguments(entry, old)
    new_function = llvm.Func(
        sym_name=op.sym_name,
        sym_visibility=op.sym_visibility,
        function_type=type,
        body=ir.take_region(op.body),
        no_inline=op.no_inline,
        attrs={name: ir.UNIT for name in ARM_ATTRIBUTES if name in op.attrs},
    )
    rw.insert(new_function)
    if C_INTERFACE in op.attrs:
        _add_c_interface(rw, new_function, signature)
    return []


def _can_be_stored(struct: llvm.StructType) -> bool:
    has_scalable = any(vector.is_scalable(values.row_type(field)) for field in struct.fields)
    return not has_scalable or (len({*struct.fields}) == 1 and vector.is_scalable(struct.fields[0]))


def _add_c_interface(rw: Converter, function: llvm.Func, signature: ir.FunctionType) -> None:
    """Add the C interface, which takes descriptors by pointer and returns a struct through one.

    The pointer for the struct is the first argument.
    """
    types, result = _types(rw), function.function_type.result
    by_pointer = isinstance(result, llvm.StructType)
    if isinstance(result, llvm.StructType) and not _can_be_stored(result):
        raise ir.Refusal(
            "its C interface gives several results in a struct, which can hold a scalable vector"
            " only beside others of that one 1-D type"
        )
    inputs = [llvm.PTR] * by_pointer + [
        llvm.PTR if ir.is_memref(type) else types(type) for type in signature.inputs
    ]
    type = llvm.FunctionType(llvm.VOID if by_pointer else result, tuple(inputs))
    wrapper = rw.insert(llvm.Func(sym_name=C_PREFIX + function.sym_name, function_type=type))
    caller, callee = (function, wrapper) if function.is_declaration else (wrapper, function)
    ir.edit.place_block(ir.Block(caller.function_type.inputs), caller.body)
    b, given = ir.Builder.at_end(caller.body.entry, rw.loc), caller.arguments
    if caller is function:
        function.update(linkage="private")
        whole = _gathered(b, types, signature.inputs, iter(given))
        arguments = [values.stack_slot(b, result)] if by_pointer else []
        for value, input in zip(whole, signature.inputs, strict=True):
            arguments.append(values.spill(b, value) if ir.is_memref(input) else value)
        results = b.insert(llvm.Call.build(callee, arguments)).results
        results = (b(llvm.Load(arguments[0], result)),) if by_pointer else results
    else:
        pairs = zip(given[by_pointer:], signature.inputs, strict=True)
        whole = [b(llvm.Load(v, types(t))) if ir.is_memref(t) else v for v, t in pairs]
        # Clear the result, so that a fault leaves no pointer from an earlier call there.
        if by_pointer:
            b.insert(llvm.Store(b(llvm.Zero(result)), given[0]))
        results = b.insert(llvm.Call.build(callee, flattened(b, signature.inputs, whole))).results
        if by_pointer:
            results = b.insert(llvm.Store(results[0], given[0])).results
    b.insert(llvm.Return(*results))


def _relocate(rw: Converter, type: ir.Type, value: ir.Value, *, to_heap: bool) -> ir.Value:
    """Copy an unranked memref's descriptor to the heap for a return, or back to the stack after."""
    if not isinstance(type, ir.UnrankedMemRefType):
        return value
    rank, old = values.unpack(rw, value)
    size = unranked_size(rw, rank)
    if to_heap:
        new = call_external(rw, "malloc", [size], llvm.PTR).results[0]
    else:
        new = rw(llvm.Alloca(size, ir.I8, llvm.PTR, 8))
    values.copy_bytes(rw, new, old, size)
    if not to_heap:
        call_external(rw, "free", [old])
    return values.pack(rw, [rank, new])


@rule(func.Return)
def _return(op: func.Return, rw: Converter) -> Outcome:
    results = [_relocate(rw, v.type, rw.converted(v), to_heap=True) for v in op.operands]
    return llvm.Return(values.pack(rw, results)) if len(results) > 1 else llvm.Return(*results)


@rule(func.Call, func.CallIndirect)
def _call(op: func.Call | func.CallIndirect, rw: Converter) -> Outcome:
    given = op.call_arguments
    arguments = flattened(rw, [value.type for value in given], rw.all_converted(given))
    result = _types(rw).packed(op.result_types) if op.results else None
    if isinstance(op, func.Call):
        call = rw.insert(llvm.Call(op.callee, arguments, result))
    else:
        call = rw.insert(llvm.Call(None, [rw.converted(op.callee), *arguments], result))
    results = values.unpack(rw, call.results[0]) if len(op.results) > 1 else call.results
    pairs = zip(op.result_types, results, strict=True)
    return [_relocate(rw, type, value, to_heap=False) for type, value in pairs]


@rule(func.Constant)
def _function_pointer(op: func.Constant, rw: Converter) -> Outcome:
    return llvm.AddressOf(op.value, llvm.PTR)


@rule(*_BRANCHES)
def _branch(op: ir.Op, rw: Converter) -> Outcome:
    for block in op.successors:
        rw.convert_arguments(block)
    attrs = dict(op.attrs)
    if isinstance(cases := attrs.get("case_values"), ir.DenseAttr):  # LLVM's integers are signless.
        signless = ir.with_element_type(cases.type, rw.types(cases.type.element_type))
        attrs["case_values"] = cases.replace(type=signless)
    return _BRANCHES[type(op)].create(rw.all_converted(op.operands), (), attrs, (), op.successors)


def failure_branch(op: cf.Assert) -> ir.Builder:
    """Branch on an assertion's condition, and return a builder in the block for its failure.

    That block ends in `llvm.unreachable`.
    """
    if op.next is None:
        raise ir.Refusal("it is not in a function")
    rest, failure = ir.split_block(op.next), ir.Block()
    ir.edit.place_block(failure, rest.region)
    ir.Builder.at_end(op.block, op.loc).insert(llvm.CondBr(op.condition, rest, (), failure, ()))
    return ir.Builder.before(ir.Builder.at_end(failure, op.loc).insert(llvm.Unreachable()))


@rule(cf.Assert)
def _assert(op: cf.Assert, rw: Converter) -> Outcome:
    b = failure_branch(op)
    call_external(b, "puts", [string_constant(b, op.message)], ir.I32)
    call_external(b, "abort")
    return []
