"""Lowers the host's gpu ops to requests to `runtime/gpu/requests.py`, and builds their table."""

import base64
import json
from collections.abc import Callable, Container, Sequence
from functools import reduce
from hashlib import sha256
from typing import Any

from lamina import ir
from lamina.analysis.aliasing import Aliasing, buffers, holds_buffers
from lamina.build.loops import when
from lamina.build.terms import Term
from lamina.codegen.gpu.host_access import is_host_access, reached_by, refuse_direct_access
from lamina.dialects import cf, func, gpu, llvm, memref
from lamina.dialects.async_.runtime import SHARED
from lamina.lowering.instrument.faults import site
from lamina.lowering.llvm import values
from lamina.lowering.llvm.descriptors import field_positions
from lamina.lowering.llvm.symbols import call_external, string_constant
from lamina.lowering.llvm.types import LLVMTypes, lowered_size, pointer_type, round_up
from lamina.rewrite import replace
from lamina.rewrite.casts import cast
from lamina.spec import FunctionLike, SymbolResolver, SymbolTable, as_value, constant
from lamina.targets.abi import INTERRUPT_FAULT, MESSAGE_FAULT
from lamina.transforms.gpu.kernels import written_parameters

_TYPES = LLVMTypes()


def _address(b: ir.Builder, buffer: ir.Value) -> ir.Value:
    return b(memref.ExtractAlignedPointerAsIndex(buffer))


class _Requests:
    def __init__(self) -> None:
        self.listed: list[Any] = []
        #: Placeholders for the address of the plan, which is built after all of its requests.
        self.plans: list[ir.Op] = []

    def send(
        self,
        b: ir.Builder,
        kind: str,
        operands: Sequence[ir.Value],
        written: Container[int] = (),
        **details: object,
    ) -> ir.Value:
        """Emit a request and a check of its status, and return a pointer to its result."""
        described, offsets, end = [], [], 24
        for index, type in enumerate(value.type for value in operands):
            is_buffer = isinstance(type, ir.MemRefType)
            element = ir.element_type(type) if is_buffer else type
            if ir.is_memref(element) or isinstance(element, llvm.PointerType | ir.FunctionType):
                raise ir.Error(f"a {type} cannot be passed to a device", b.loc)
            rank = type.rank if isinstance(type, ir.MemRefType) else None
            described.append((end, lowered_size(element), rank, index in written))
            offsets.append(end)
            end = round_up(end + lowered_size(type), 8)
        function = b.block.parent_op
        function = (
            function
            if isinstance(function, FunctionLike)
            else function and function.enclosing(FunctionLike)
        )
        assert function is not None
        entry = ir.Builder.at_start(function.regions[0].entry, b.loc)
        frame = values.stack_slot(entry, llvm.ArrayType(end // 8, ir.I64))
        b.insert(llvm.Store(site(b), frame))
        for offset, value in zip(offsets, operands, strict=True):
            (lowered,) = cast(b, [value], [_TYPES(value.type)])
            if value.type is ir.I1:
                lowered = b(llvm.ZExt(lowered, ir.I8))
            b.insert(llvm.Store(lowered, values.offset_by(b, frame, offset), 8))
        self.plans.append(plan := b.insert(llvm.Zero(llvm.PTR)))
        call = call_external(b, "lamina_current_call", [], llvm.PTR).results[0]
        # Ctrl-C can abort the callback anywhere, so the status is "unserved" until the callback
        # sets it.
        status, unserved = values.offset_by(b, frame, 16), values.constant(b, -1)
        b.insert(llvm.Store(unserved, status))
        arguments = [plan.results[0], values.constant(b, len(self.listed)), frame, call]
        call_external(b, "lamina_gpu_request", arguments)
        outcome, zero = b(llvm.Load(status, ir.I64)), values.constant(b, 0)
        self.listed.append((kind, described, details))

        def fail(b: ir.Builder) -> None:
            kinds = (values.constant(b, kind) for kind in (INTERRUPT_FAULT, MESSAGE_FAULT))
            kind = b(llvm.Select(b(llvm.ICmp("eq", outcome, unserved)), *kinds))
            place, message = b(llvm.Load(frame, ir.I64)), b(llvm.IntToPtr(outcome, llvm.PTR))
            call_external(b, "lamina_fault", [kind, place, message, *[zero] * 3])

        when(b, b(llvm.ICmp("ne", outcome, zero)), fail)
        return values.offset_by(b, frame, 8)

    def allocate(self, b: ir.Builder, op: gpu.Alloc) -> ir.Value:
        sizes = [Term(b, as_value(b, size)) for size in op.result_sizes]
        size = reduce(
            _saturated_product, sizes, Term(b, constant(b, lowered_size(op.type.element_type)))
        )
        result = self.send(b, "allocate", [size.value], is_shared=op.host_shared)
        type = ir.MemRefType((ir.DYNAMIC,), ir.I8, None, op.type.memory_space)
        start = values.in_space(b, b(llvm.Load(result, llvm.PTR)), pointer_type(type))
        fields = start, start, values.constant(b, 0), size.to(ir.I64).value, values.constant(b, 1)
        struct = values.assemble(b, _TYPES(type), zip(field_positions(type), fields, strict=True))
        (whole,) = cast(b, [struct], [type])
        return b(memref.View(whole, constant(b, 0), op.dynamic_sizes, op.type))

    def launch(self, b: ir.Builder, op: gpu.LaunchFunc, kernel: gpu.Func) -> None:
        cluster = op.cluster_size or [constant(b, 1)] * 3
        sizes = [*op.grid_size, *op.block_size, *cluster, op.shared_bytes or constant(b, 0)]
        holder = kernel.parent_op
        assert holder is not None
        self.send(
            b,
            "launch",
            [*sizes, *op.arguments],
            {len(sizes) + index for index in written_parameters(kernel)},
            module=op.kernel.root,
            kernel=kernel.sym_name,
            known=kernel.known_block_size,
            speaks=any(
                isinstance(inner, gpu.Printf | cf.Assert)
                for function in holder.regions[0].entry.ops
                if function is kernel or not isinstance(function, gpu.Func)
                for inner in function.walk()
            ),
        )


def _saturated_product(left: Term, right: Term) -> Term:
    """Return the product, or -1 if a factor is negative or the product is too large."""
    exact = left.to(ir.IntegerType(128)) * right.to(ir.IntegerType(128))
    return ((left < 0) | (right < 0) | (exact > 2**62)).choose(-1, exact.to(ir.INDEX))


def _maybe_on_device(container: ir.Op) -> set[ir.Value]:
    """Return the buffers that may be views of a `gpu.alloc`."""
    aliasing, users = Aliasing(container), dict[ir.Value, list[ir.Value]]()
    pending = []
    for op in container.walk():
        arguments = (v for region in op.regions for block in region.blocks for v in block.arguments)
        for value in buffers([*op.results, *arguments]):
            for source in aliasing.sources(value):
                users.setdefault(source, []).append(value)
            if not aliasing.sources(value) and not isinstance(
                op, memref.AllocLike | memref.GetGlobal
            ):
                pending.append(value)
    found = set(pending)
    for value in pending:  # The loop appends to this worklist.
        pending += (new := [user for user in users.get(value, ()) if user not in found])
        found.update(new)
    return found


def lower_to_requests(
    container: SymbolTable,
    backend: str,
    compile_module: Callable[[gpu.Module], bytes],
    reports_failures: bool,
) -> None:
    """Replace the host's gpu ops with runtime requests, and embed the compiled `gpu.module`s."""
    modules = list(container.collect(gpu.Module))
    inside = {op for module in modules for op in module.walk()}
    ops = [op for op in container.walk()[1:] if op not in inside]
    # Async tasks reference-count and free shared buffers themselves, so such a program allocates on
    # the host.
    has_owners = any(SHARED in op.attrs for op in ops)
    allocations = {
        op for op in ops if isinstance(op, gpu.Alloc) and not (has_owners or op.type.layout)
    }
    symbols = SymbolResolver()
    private = [op for op in ops if isinstance(op, gpu.Alloc) and not op.host_shared]
    for allocation in private:
        refuse_direct_access(allocation, symbols)
    doubtful = reached_by([op.memref for op in private if op in allocations], ops, container)
    unsure = _maybe_on_device(container) if allocations else set()
    kernels = {(m.sym_name, kernel.sym_name): kernel for m in modules for kernel in m.kernels}
    requests = _Requests()
    # Rewrite users first, while their operands are still the values that were analysed.
    for op in reversed(ops):
        b = ir.Builder.before(op)
        for value in doubtful.intersection(op.operands):
            if is_host_access(op, value, symbols):
                requests.send(b, "access", [_address(b, value)], name=op.name)
        match op:
            case gpu.Alloc() if op in allocations:
                ir.replace_uses(op.memref, requests.allocate(b, op))
            case gpu.Alloc():
                ir.replace_uses(
                    op.memref, b(memref.Alloc(op.dynamic_sizes, op.symbols, memref=op.type))
                )
            case gpu.LaunchFunc():
                requests.launch(b, op, kernels[op.kernel.root, op.kernel.nested[0]])
            case gpu.Memcpy():
                requests.send(b, "copy", [op.target, op.source])
            case memref.Copy() if not unsure.isdisjoint(op.operands) and _moves_numbers(op):
                requests.send(b, "copy", [op.target, op.source])
            case gpu.Memset():
                requests.send(b, "fill", [op.target, op.value])
            case gpu.Wait():
                requests.send(b, "wait", [])
            case gpu.SetDefaultDevice():
                requests.send(b, "pick", [op.number])
            case memref.Dealloc() if op.memref in unsure:
                requests.send(b, "release", [_address(b, op.memref)])
                continue
            case func.Return() if getattr(op.parent_op, "is_public", False):
                requests.send(b, "wait", [_address(b, v) for v in op.operands if v in unsure])
                continue
            case _:
                continue
        ir.edit.erase(op)
    plan = {
        "backend": backend,
        "modules": {m.sym_name: base64.b64encode(compile_module(m)).decode() for m in modules},
        "requests": requests.listed,
        "reports_failures": reports_failures,
    }
    text = json.dumps(plan)
    text = sha256(text.encode()).hexdigest() + text
    for module in modules:
        ir.edit.erase(module)
    if requests.plans:
        address = string_constant(ir.Builder.before(requests.plans[0]), text).op
        assert address is not None
        for stand_in in requests.plans:
            replace(stand_in, ir.clone(address))
        ir.edit.erase(address)


def _moves_numbers(op: ir.Op) -> bool:
    """Return whether a copy is of ranked buffers of numbers.

    Buffers of buffers, such as the deallocator's, are never on a device.
    """
    types = op.operand_types
    return all(isinstance(type, ir.MemRefType) and not holds_buffers(type) for type in types)
