"""Rescaling of quantized integers, and numbers that share a scale with their block."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects.tosa.attributes import BlockSize, MxInt8, RoundingMode
from lamina.dialects.tosa.base import (
    INTEGER,
    NOT_SCALAR,
    TENSOR,
    UNKNOWN,
    ZERO_POINT,
    Operation,
    Shape,
    constant_numbers,
    element_of,
    known,
    of_rank,
    shape_of,
    sizes_of,
    stored_element,
)
from lamina.dialects.tosa.elementwise import SameShape
from lamina.spec import RANKED_TENSOR, Elementwise, Operand, Prop, Pure, Result, kinds
from lamina.spec.constraints import Constraint, like

BLOCK = 32
_FORMATS = "f8E4M3FN", "f8E5M2", "f4E2M1FN", "f6E2M3FN", "f6E3M2FN"
_DATA = NOT_SCALAR.of(
    Constraint("a microscaling format", lambda x: str(x) in _FORMATS or isinstance(x, MxInt8))
)
_SCALES = NOT_SCALAR.of(ir.FloatType("f8E8M0FNU"))
_DATA_3D, _SCALES_3D = (
    x.where(f"{x.description}, of rank 3", lambda type: getattr(type, "rank", 3) == 3)
    for x in (_DATA, _SCALES)
)


class Rescale(SameShape, name="tosa.rescale"):
    """Computes `(input - input_zp) * multiplier >> shift`, rounds, and adds `output_zp`."""

    input, multiplier = Operand(TENSOR), Operand(RANKED_TENSOR.of_rank(1))
    shift = Operand(RANKED_TENSOR.of_rank(1).of(ir.I8))
    input_zp, output_zp, output = Operand(ZERO_POINT), Operand(ZERO_POINT), Result(TENSOR)
    scale32, rounding_mode = Prop(kinds.BOOL), Prop(RoundingMode.kind())
    per_channel = Prop(kinds.BOOL)
    input_unsigned, output_unsigned = Prop(kinds.BOOL), Prop(kinds.BOOL)
    checks_shapes = False

    def verify(self) -> None:
        for value, zero_point, is_unsigned in (
            (self.input, self.input_zp, self.input_unsigned),
            (self.output, self.output_zp, self.output_unsigned),
        ):
            element = stored_element(value)
            self.require(isinstance(element, ir.IntegerType), "takes and gives only integers")
            is_alike = getattr(element_of(zero_point), "width", 0) == ir.bit_width(element)
            self.require(is_alike, f"needs a zero point of {element}")
            bits, (number,) = ir.bit_width(element), constant_numbers(zero_point) or [0]
            is_middle = bits == 16 and is_unsigned and number % 2**16 == 2**15
            self.require(
                bits == 8 or not number or is_middle, f"cannot have the zero point {number}"
            )
        wanted = ir.I32 if self.scale32 else ir.I16
        self.require(element_of(self.multiplier) is wanted, f"needs a multiplier of {wanted}")
        if (shape := shape_of(self.input)) is not None:
            self.require(shape or not self.per_channel, "has no channels at rank 0")
            count = shape[-1] if self.per_channel else 1
            for value in self.multiplier, self.shift:
                fits = ir.sizes_agree(sizes_of(value, 1), [count])
                self.require(fits, f"needs {count} multipliers and shifts")


class ApplyScale(Operation, Pure, Elementwise, name="tosa.apply_scale"):
    """The core of `tosa.rescale`, on numbers too."""

    value, multiplier, shift = Operand(like(INTEGER)), Operand(like(INTEGER)), Operand(like(ir.I8))
    output, rounding_mode = Result(like(INTEGER)), Prop(RoundingMode.kind())


class _Blocks(Operation, Pure):
    block_size = Prop(BlockSize.kind())

    def scales_for(self, data: Shape) -> Shape:
        if not data:
            return None
        self.require(not known(data[-1]) or data[-1] % BLOCK == 0, f"needs whole blocks of {BLOCK}")
        return [*data[:-1], data[-1] // BLOCK if known(data[-1]) else UNKNOWN]

    def require_scales(self, data: ir.Value, scales: ir.Value) -> None:
        wanted, own = self.scales_for(shape_of(data)), shape_of(scales)
        fits = wanted is None or own is None or ir.sizes_agree(wanted, own)
        self.require(fits, "needs one scale for each block")


class CastFromBlockScaled(_Blocks, name="tosa.cast_from_block_scaled"):
    data, scales, output = Operand(_DATA), Operand(_SCALES), Result(NOT_SCALAR)

    def infer_shapes(self) -> Sequence[Shape]:
        self.require_scales(self.data, self.scales)
        return [shape_of(self.data)]


class CastToBlockScaled(_Blocks, name="tosa.cast_to_block_scaled"):
    input, output_data = Operand(NOT_SCALAR), Result(_DATA, hint="output_data")
    output_scale = Result(_SCALES, hint="output_scale")

    def infer_shapes(self) -> Sequence[Shape]:
        self.require_scales(self.output_data, self.output_scale)
        return [shape_of(self.input), self.scales_for(shape_of(self.input))]


class MatMulTBlockScaled(_Blocks, name="tosa.matmul_t_block_scaled"):
    a, a_scales = Operand(_DATA_3D), Operand(_SCALES_3D)
    b, b_scales, output = Operand(_DATA_3D), Operand(_SCALES_3D), Result(of_rank(3))

    def infer_shapes(self) -> Sequence[Shape]:
        self.require_same_element(self.a, self.b)
        self.require_scales(self.a, self.a_scales)
        self.require_scales(self.b, self.b_scales)
        a, a_scales, b, b_scales = (sizes_of(value, 3) for value in self.operands)
        self.common_size("the channels", a[2], b[2])
        self.common_size("the blocks", a_scales[2], b_scales[2])
        batches = a[0], a_scales[0], *(n for n in (b[0], b_scales[0]) if n != 1)
        rows, columns = (
            self.common_size("the rows", x[1], y[1]) for x, y in ((a, a_scales), (b, b_scales))
        )
        return [[self.common_size("the batch", *batches), rows, columns]]
