"""`auto-fourier`: gives the Fourier transforms of the front ends a kernel of butterflies."""

from lamina import ir
from lamina.build.code import Code, Routines
from lamina.build.fourier import TRANSFORM, roots_of_unity
from lamina.build.scope import at
from lamina.dialects import bufferization, func, memref
from lamina.dialects._shaped.extents import ranked
from lamina.kernels.cpu.fourier import emit_fourier
from lamina.kernels.plans import FourierPlan
from lamina.rewrite import define_pass
from lamina.targets.machine import Machine
from lamina.transforms.memory.reasons import explained

#: Best first. A larger butterfly would not fit in the registers.
_RADICES = 8, 4, 5, 6, 7, 3, 2
#: The minimum number of elements that makes waking a thread worthwhile.
_MIN_ELEMENTS = 16_384


def _radices(size: int) -> list[int] | None:
    radices = []
    for radix in _RADICES:
        while size % radix == 0 and (radix, size) != (8, 16):
            radices.append(radix)
            size //= radix
    return radices if size == 1 else None


def plan_fourier(type: ir.FunctionType, sign: int, lanes: int, threads: int) -> FourierPlan | None:
    """Plan a transform, or return None if most lanes would idle or a prime factor is too large."""
    match [getattr(each, "shape", None) for each in (type.inputs[0], type.results[0])]:
        case [(rows, size), (_, count)] if count >= lanes and not 0 <= rows < lanes // 2:
            pairs_samples = len(type.inputs) == 1 and count < size and size % 2 == 0
            if radices := _radices(size // 2 if pairs_samples else size):
                blocks = max(1, _MIN_ELEMENTS // (size * lanes))
                return FourierPlan(
                    size, count, sign, radices, pairs_samples, lanes, threads, blocks
                )
    return None


def _replace_body(function: func.Func, plan: FourierPlan) -> None:
    entry, element = function.body.entry, ir.element_type(function.arguments[0].type)
    for op in reversed(entry.ops):
        ir.edit.erase(op)
    code = Code(b := ir.Builder.at_end(entry, function.loc), Routines())

    def buffer_of(value: ir.Value) -> ir.Value:
        return b(bufferization.ToBuffer(value, True, ir.MemRefType(ranked(value).shape, element)))

    with at(b):
        roots = buffer_of(roots_of_unity(plan.size, plan.sign, element).value)
    inputs, types = list(map(buffer_of, function.arguments)), function.function_type.results
    shape = [memref.sizes(b, inputs[0])[0], plan.frequencies]
    b.loc = explained(function.loc, "it holds the real or the imaginary parts of a spectrum")
    outputs = [b(memref.Alloc.build(shape, element)) for _ in types]
    emit_fourier(code, plan, roots, inputs, outputs)
    pairs = zip(outputs, types, strict=True)
    b.insert(func.Return([b(bufferization.ToTensor(x, True, True, type)) for x, type in pairs]))
    ir.set_attr(function, TRANSFORM, None)


@define_pass("auto-fourier", on=func.Func)
def use_butterflies(function: func.Func, *, vector_bits: int = 256, threads: int = 1) -> None:
    """Compute each Fourier transform of many rows in one kernel, with a row in each lane."""
    sign, type = function.attrs.get(TRANSFORM), function.function_type
    if isinstance(sign, ir.IntegerAttr) and type.inputs and type.results:
        lanes = Machine(vector_bits, 0, 0).lanes(ir.element_type(type.inputs[0]))
        if plan := plan_fourier(type, sign.value, lanes, max(1, threads)):
            _replace_body(function, plan)
