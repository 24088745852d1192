"""Lowers a structured op with sparse operands.

It plans the loops, converts the operands whose storage order does not fit them, and emits the
loops.
"""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import linalg, sparse_tensor
from lamina.dialects.linalg.structured import shape_of
from lamina.dialects.sparse_tensor import encoding_of
from lamina.spec import constant
from lamina.transforms.memory.reasons import KERNEL_NOTE, explained
from lamina.transforms.sparse import conversion
from lamina.transforms.sparse.arrays import Array
from lamina.transforms.sparse.body import Accumulation, allow_fused_products
from lamina.transforms.sparse.building import Appender, Part, build
from lamina.transforms.sparse.iteration import Nest
from lamina.transforms.sparse.kernel import Kernel, is_all_zeros, is_blank, uniform_element
from lamina.transforms.sparse.plan import Output, Plan, best_plan
from lamina.transforms.sparse.sinks import OrderedSink, TermSink, WorkspaceSink, dense_sink
from lamina.transforms.sparse.sorting import build_sorted
from lamina.transforms.sparse.storage import Storage
from lamina.transforms.sparse.transposing import build_by_rows

#: The minimum number of evaluations of the body that makes another thread worthwhile.
_MIN_VISITS = 20_000


class Tuning(NamedTuple):
    #: The vector width in bits. 0 leaves all loops scalar.
    vector_bits: int
    strict_order: bool
    threads: int


def lower_kernel(code: Code, op: linalg.Structured, tuning: Tuning) -> list[ir.Value]:
    _read_uniform_inputs_as_scalars(code, op)
    if not tuning.strict_order:
        allow_fused_products(op.body.entry)
    kernels = [Kernel(op, result) for result in range(len(op.results))]
    plans = [
        best_plan(kernel, vectorizes=tuning.vector_bits > 0, reorders=not tuning.strict_order)
        for kernel in kernels
    ]
    sizes = code.terms(op.loop_sizes(code.b))
    return [_Emitter(code, plan, sizes, tuning).result() for plan in plans]


def _uniform_scalar(code: Code, value: ir.Value) -> ir.Value | None:
    element = uniform_element(value) if ir.is_tensor(value.type) else None
    if isinstance(element, ir.Attribute):
        return constant(code.b, element, ir.element_type(value.type))
    return element


def _read_uniform_inputs_as_scalars(code: Code, op: linalg.Structured) -> None:
    """Replace the body's reads of splat inputs with the scalar itself.

    Then max(a, zeros) is seen to preserve zeros, and the splat tensor is never materialized.
    """
    for value, argument in zip(op.inputs, op.body.entry.arguments, strict=False):
        is_empty = encoding_of(value.type) and is_all_zeros(value)
        if not is_empty and (scalar := _uniform_scalar(code, value)):
            ir.replace_uses(argument, scalar)


class _Emitter:
    def __init__(self, code: Code, plan: Plan, sizes: Sequence[Term], tuning: Tuning) -> None:
        self._code, self._plan, self._kernel, self._sizes = code, plan, plan.kernel, sizes
        self._storages: Mapping[int, Storage] = {o: self._storage(o) for o in plan.encodings}
        self._nest = Nest(code, plan, sizes, self._storages, tuning.vector_bits)
        self._parts = self._count_parts(tuning.threads)

    def _storage(self, operand: int) -> Storage:
        storage = Storage.of(self._code, self._kernel.inputs[operand].value)
        if (encoding := self._plan.encodings[operand]) is storage.encoding:
            return storage
        number = self._kernel.inputs[operand].argument.index
        self._explain(f"operand {number} is not stored in the order of the loops")
        return conversion.convert(storage, storage.type.replace(encoding=encoding))

    def _explain(self, reason: str) -> None:
        self._code.b.loc = explained(self._kernel.op.loc, reason)

    def _count_parts(self, threads: int) -> Term | None:
        code, plan, kernel = self._code, self._plan, self._kernel
        if threads == 1 or not plan.order or not plan.has_independent_trips:
            return None
        if ir.DYNAMIC not in kernel.sizes and math.prod(kernel.sizes) < 2 * _MIN_VISITS:
            return None
        walked = {d for o in self._storages for e in kernel.inputs[o].subscripts for d in e.dims}
        visits = code.sum(storage.values.length for storage in self._storages.values())
        visits *= code.product(size for dim, size in enumerate(self._sizes) if dim not in walked)
        visits = code.product(self._sizes) if kernel.visits_all else visits
        return (visits // _MIN_VISITS).max(1).min(threads)

    def _start(self) -> Term:
        """Return the initial value of an output element: the reduction's identity, or else zero."""
        code, accumulation = self._code, self._kernel.accumulation
        identity = accumulation and accumulation.identity
        if identity is None or accumulation is None:
            return code.zero(self._kernel.output.argument.type)
        if not self._kernel.op.defines(identity):
            return Term(code, identity)
        if identity.op is None or identity.op.operands:
            raise ir.Error("a reduction's identity must not vary", accumulation.op.loc)
        return Term(code, code.b.clone(identity.op).results[0])

    def result(self) -> ir.Value:
        return self._dense() if self._plan.output is Output.DENSE else self._sparse()

    def _dense_start(self, init: Array) -> Array | Term:
        code, kernel = self._code, self._kernel
        accumulation = kernel.accumulation
        is_kept = kernel.is_sequential or (accumulation and not accumulation.identity)
        if not is_kept or is_blank(init.value):
            return self._start()
        element = _uniform_scalar(code, init.value)
        return init if element is None else Term(code, element)

    def _dense(self) -> ir.Value:
        code, plan = self._code, self._plan
        init = Array(code, self._kernel.output.value)
        start = self._dense_start(init)
        self._explain("it is the result of a sparse kernel")
        if isinstance(start, Array) and not plan.meets_each_element_once:
            start = buffer = init.as_buffer(read_only=False)
        else:
            buffer = Array.new(code, init.shape, init.element_type)
            if isinstance(start, Term) and not plan.meets_each_element_once:
                start = buffer.fill(start)
        self._explain(KERNEL_NOTE + str(plan))
        if (parts := self._parts) is None:
            self._nest.emit(dense_sink(plan, buffer, start))
        else:
            with code.in_parallel(parts) as number:
                self._nest.emit(dense_sink(plan, buffer, start), Part(number, parts))
        return buffer.as_tensor(init.type)

    def _most_entries(self) -> Term | None:
        """Return an upper bound on the result's number of entries, or None.

        A bound is known if each entry of the result comes from one entry of an operand.
        """
        code, kernel, loops = self._code, self._kernel, len(self._sizes)
        if not kernel.is_elementwise:
            return None

        def count(operand: int) -> Term | None:
            subscripts = kernel.inputs[operand].subscripts
            own = {expr for expr in subscripts if isinstance(expr, ir.AffineDim)}
            return self._storages[operand].most_entries if len(own) == loops else None

        def least(counts: list[Term | None]) -> Term | None:
            known = [count for count in counts if count is not None]
            return reduce(Term.min, known) if known else None

        def total(counts: list[Term | None]) -> Term | None:
            known = [count for count in counts if count is not None]
            return code.sum(known) if len(known) == len(counts) else None

        return kernel.body.presence.fold(count, least, total)

    def _sparse(self) -> ir.Value:
        code, plan, accumulation = self._code, self._plan, self._kernel.accumulation
        init, start, most = self._kernel.output.value, self._start(), self._most_entries()
        sizes = Array(code, init).shape
        sinks = {Output.IN_ORDER: OrderedSink, Output.WORKSPACE: WorkspaceSink}

        def produce(appender: Appender, part: Part | None) -> None:
            self._explain("it is the workspace of a sparse kernel")
            sink = sinks.get(plan.output, TermSink)(plan, appender, start)
            self._explain(KERNEL_NOTE + str(plan))
            self._nest.emit(sink, part)
            self._explain("it holds the entries of a sparse result")

        self._explain("it holds the entries of a sparse result")
        if plan.output is Output.SORTED:
            merge = accumulation and accumulation.step
            result = build_sorted(
                code, init.type, sizes, produce, merge, start=start, most=most, parts=self._parts
            )
        elif plan.output is Output.COUNTED:
            result = build_by_rows(code, init.type, sizes, produce)
        else:
            result = build(code, init.type, sizes, produce, most=most, parts=self._parts)
        if not accumulation or is_blank(init) or is_all_zeros(init):
            return result.as_value()
        return _joined(code, init, result.as_value(), accumulation)


def _joined(code: Code, init: ir.Value, terms: ir.Value, accumulation: Accumulation) -> ir.Value:
    """Emit another linalg op that merges the output's initial entries with the accumulated ones."""
    element = ir.element_type(init.type)
    overlap = ir.new_body([element, element])

    def body(b: ir.Builder, elements: Sequence[ir.Value]) -> Sequence[ir.Value]:
        return [b(sparse_tensor.Binary(*elements[:2], True, True, element, overlap))]

    maps = [ir.AffineMap.identity(rank := len(shape_of(init)))] * 3
    kernel = code.b(linalg.Generic.build([init, terms], [init], maps, ["parallel"] * rank, body))
    with code.inside(overlap):
        total = accumulation.join(*code.terms(overlap.entry.arguments))
        code.b.insert(sparse_tensor.Yield([total.value]))
    return kernel
