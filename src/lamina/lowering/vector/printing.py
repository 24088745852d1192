"""Lowers `vector.print` to a call of a runner utility for each number and punctuation mark."""

from collections.abc import Sequence

from lamina import ir
from lamina.build.loops import for_each_index, when
from lamina.dialects import arith, llvm, vector
from lamina.dialects.vector.base import dims_of, positions
from lamina.lowering.llvm import values
from lamina.lowering.llvm.symbols import call_external, string_constant
from lamina.lowering.llvm.types import round_up
from lamina.lowering.llvm.values import call_intrinsic, resize
from lamina.rewrite import Converter, Outcome, RuleSet, replace
from lamina.spec import constant, folded

RULES = RuleSet()
_MAX_UNROLLED_ELEMENTS = 8
_WORD_BITS = 32


def print_in_loops(root: ir.Op) -> None:
    for op in root.collect(vector.Print):
        type = op.source and op.source.type
        if (
            op.source
            and isinstance(type, ir.VectorType)
            and (type.element_count > _MAX_UNROLLED_ELEMENTS or type.is_scalable)
            and sum(type.scalable) < 2
        ):
            _print_rows(ir.Builder.before(op), op.source)
            # When parsed back, a bare `vector.print` would take the next op's result for its
            # operand.
            is_bare = op.punctuation == "newline"
            replace(
                op, vector.Print(string="\n") if is_bare else vector.Print(None, op.punctuation)
            )


def _print_rows(b: ir.Builder, value: ir.Value) -> None:
    if not isinstance(value.type, ir.VectorType):
        b.insert(vector.Print(value, "no_punctuation"))
        return

    def print_part(b: ir.Builder, at: Sequence[ir.Value]) -> None:
        is_later = b(arith.CmpI("ne", at[0], constant(b, 0)))
        when(b, is_later, lambda b: b.insert(vector.Print(punctuation="comma")))
        _print_rows(b, b(vector.Extract.build(value, at)))

    b.insert(vector.Print(punctuation="open"))
    for_each_index(b, [vector.extent(b, dims_of(value.type)[0])], print_part)
    b.insert(vector.Print(punctuation="close"))


@RULES.add(vector.Print)
def _print(op: vector.Print, rw: Converter) -> Outcome:
    if op.string is not None:
        return call_external(rw, "printString", [string_constant(rw, op.string)])
    if op.source:
        show = _print_parts if isinstance(op.source.type, ir.VectorType) else _print_number
        show(rw, op.source)
    if op.punctuation != "no_punctuation":
        call_external(rw, f"print{op.punctuation.capitalize()}")
    return []


def _print_parts(rw: Converter, value: ir.Value) -> None:
    if (type := vector.type_of(value)).is_scalable:
        raise ir.Refusal("-convert-vector-to-scf must first make a loop over its lanes")
    rw.insert(vector.Print(punctuation="open"))
    parts = list(positions(type.shape[:1]))
    for at in parts:
        part = folded(rw, vector.Extract.build(value, at))
        rw.insert(vector.Print(part, "close" if at is parts[-1] else "comma"))


def _print_number(rw: Converter, value: ir.Value) -> None:
    type, bits = value.type, ir.bit_width(value.type)
    if isinstance(type, ir.FloatType):
        wide = arith.convert(rw, value, ir.F32 if bits <= 32 else ir.F64)
        call_external(rw, f"print{str(wide.type).upper()}", [wide])
        return
    signed = bits > 1 and type is not ir.INDEX and getattr(type, "sign", "") != "u"
    number = resize(rw, rw.converted(value), round_up(bits, 64), signed=signed)
    if bits <= 64:
        call_external(rw, "printI64" if signed else "printU64", [number])
        return
    if signed:
        is_negative = rw(llvm.ICmp("slt", number, values.constant(rw, 0, number.type)))
        sign = rw(llvm.Select(is_negative, string_constant(rw, "-"), string_constant(rw, "")))
        call_external(rw, "printString", [sign])
        number = call_intrinsic(rw, "abs", number, is_int_min_poison=False)
    with values.stack_scope(rw):
        count = values.constant(rw, ir.bit_width(number.type) // _WORD_BITS)
        call_external(rw, "lamina_print_words", [values.spill(rw, number), count])
