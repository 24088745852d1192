"""LLVM's intrinsic functions. `intrinsic("sqrt")` is the class of `llvm.intr.sqrt`."""

from typing import Any, ClassVar

from lamina import ir
from lamina.dialects.llvm import types
from lamina.dialects.llvm.attributes import fastmath_flags
from lamina.spec import (
    INTEGER,
    READ,
    WRITE,
    Derived,
    OpDef,
    Operand,
    OptionalOperand,
    OptionalProp,
    Prop,
    Pure,
    Result,
    Same,
    kinds,
    registry,
)
from lamina.spec.fields import Field

_FLOATS, _INTEGERS, _VECTOR = Same(types.FLOATS), Same(types.INTEGERS), Same(types.VECTOR)
_MASK = types.VECTOR.of(ir.I1)


class Intrinsic(OpDef):
    """A call of the LLVM function that has the op's name without `.intr`."""

    #: The fields that are passed as constants after the operands.
    immediates: ClassVar[tuple[str, ...]] = ()
    #: How many operands go before those, if not all.
    immediates_at: ClassVar[int | None] = None
    #: What the processor must have, by LLVM's names.
    features: ClassVar[tuple[str, ...]] = ()

    @property
    def needed_features(self) -> tuple[str, ...]:
        """`features`, or more where the types decide."""
        return self.features

    @property
    def needs_streaming(self) -> bool:
        return any(name.startswith("sme") for name in self.features)

    @property
    def callee(self) -> str:
        return self.name.replace(".intr.va", ".va_", 1).replace(".intr", "", 1)


def intrinsic(name: str) -> type[Intrinsic]:
    cls = registry.op_class(f"llvm.intr.{name}")
    assert issubclass(cls, Intrinsic)
    return cls


def _declare(
    names: str, *, pure: bool = True, syntax: str | None = None, **fields: Field[Any]
) -> None:
    """Ops that share their fields. `()` for `syntax` is the form of a call."""
    if syntax == "()":
        operands = " `,` ".join(
            f"${k}" for k, field in fields.items() if isinstance(field, Operand)
        )
        syntax = f"`(` {operands} `)` attr-dict `:` functional-type(operands, results)"
    immediates = tuple(
        k
        for k, field in fields.items()
        if isinstance(field, Prop) and field.is_required and k != "alignment"
    )
    bases = (Intrinsic, Pure) if pure else (Intrinsic,)
    family = type("Family", bases, {**fields, "syntax": syntax, "immediates": immediates})
    for name in names.split():
        body = {"__doc__": f"Calls `llvm.{name}`.", "__module__": __name__}
        type(name, (family,), body, name=f"llvm.intr.{name}")


def _elementwise(names: str, arity: int, type: Same, **more: Any) -> None:
    operands: dict[str, Any] = {name: Operand(type) for name in "abc"[:arity]}
    _declare(names, syntax="()", **operands, result=Result(type), **more)


for _arity, _names in enumerate(
    (
        "sqrt exp exp2 exp10 log log2 log10 sin cos tan asin acos atan sinh cosh tanh fabs"
        " floor ceil trunc rint nearbyint round roundeven",
        "pow atan2 copysign maxnum minnum maximum minimum",
        "fma fmuladd",
    ),
    start=1,
):
    _elementwise(_names, _arity, _FLOATS, fastmath=fastmath_flags())
_elementwise("ctpop bitreverse bswap", 1, _INTEGERS)
_elementwise("smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat", 2, _INTEGERS)
_elementwise("fshl fshr", 3, _INTEGERS)
_declare(
    "powi",
    syntax="()",
    base=Operand(_FLOATS),
    power=Operand(INTEGER),
    result=Result(_FLOATS),
    fastmath=fastmath_flags(),
)
_declare(
    "ldexp",
    syntax="()",
    value=Operand(_FLOATS),
    power=Operand(types.INTEGERS),
    result=Result(_FLOATS),
    fastmath=fastmath_flags(),
)
_declare(
    "sincos",
    syntax="()",
    value=Operand(types.FLOATS),
    result=Result(Derived(lambda type: types.StructType((type, type)), "value")),
    fastmath=fastmath_flags(),
)
_declare(
    "lround llround lrint llrint",
    syntax="()",
    value=Operand(types.FLOATS),
    result=Result(types.INTEGERS),
)
_declare(
    "ctlz cttz", value=Operand(_INTEGERS), is_zero_poison=Prop(kinds.BOOL), result=Result(_INTEGERS)
)
_declare(
    "abs", value=Operand(_INTEGERS), is_int_min_poison=Prop(kinds.BOOL), result=Result(_INTEGERS)
)
_declare(
    "is.fpclass",
    value=Operand(types.FLOATS),
    bit=Prop(kinds.I32),
    result=Result(Derived(lambda type: ir.with_element_type(type, ir.I1), "value")),
)
_declare(
    " ".join(f"{sign}{op}.with.overflow" for sign in "su" for op in ("add", "sub", "mul")),
    a=Operand(_INTEGERS),
    b=Operand(_INTEGERS),
    result=Result(Derived(lambda t: types.StructType((t, ir.with_element_type(t, ir.I1))), "a")),
)

_INTEGER_REDUCTIONS = ("add", "mul", "and", "or", "xor", "smax", "smin", "umax", "umin")
_LANE = Derived(ir.element_type, "vector")
_declare(
    " ".join(f"vector.reduce.{op}" for op in _INTEGER_REDUCTIONS),
    vector=Operand(types.VECTOR.of(INTEGER)),
    result=Result(_LANE),
)
_declare(
    "vector.reduce.fadd vector.reduce.fmul",
    start=Operand(_LANE),
    vector=Operand(types.VECTOR.of(types.FLOAT)),
    result=Result(_LANE),
    fastmath=fastmath_flags(),
)
_declare(
    "vector.reduce.fmax vector.reduce.fmin vector.reduce.fmaximum vector.reduce.fminimum",
    syntax="()",
    vector=Operand(types.VECTOR.of(types.FLOAT)),
    result=Result(_LANE),
    fastmath=fastmath_flags(),
)
_declare("vector.interleave2", a=Operand(_VECTOR), b=Operand(_VECTOR), result=Result(types.VECTOR))
_declare("vector.deinterleave2", vector=Operand(types.VECTOR), result=Result(types.AGGREGATE))
_declare(
    "vector.insert",
    syntax="$part `,` $whole `[` $pos `]` attr-dict `:` type($part) `into` type($result)",
    whole=Operand(_VECTOR),
    part=Operand(types.VECTOR),
    pos=Prop(kinds.I64),
    result=Result(_VECTOR),
)
_declare(
    "vector.extract",
    syntax="$whole `[` $pos `]` attr-dict `:` type($result) `from` type($whole)",
    whole=Operand(types.VECTOR),
    pos=Prop(kinds.I64),
    result=Result(types.VECTOR),
)
_declare("stepvector", syntax="attr-dict `:` type($result)", result=Result(types.VECTOR))
_declare("vscale", result=Result(INTEGER))
_declare(
    "get.active.lane.mask",
    syntax="$base `,` $end attr-dict `:` type($base) `,` type($end) `to` type($result)",
    base=Operand(INTEGER),
    end=Operand(INTEGER),
    result=Result(_MASK),
)

_declare(
    "matrix.multiply",
    syntax="$lhs `,` $rhs attr-dict `:` `(` type($lhs) `,` type($rhs) `)` `->` type($result)",
    lhs=Operand(types.VECTOR),
    rhs=Operand(types.VECTOR),
    lhs_rows=Prop(kinds.I32),
    lhs_columns=Prop(kinds.I32),
    rhs_columns=Prop(kinds.I32),
    result=Result(types.VECTOR),
)
_declare(
    "matrix.transpose",
    syntax="$matrix attr-dict `:` type($matrix) `into` type($result)",
    matrix=Operand(types.VECTOR),
    rows=Prop(kinds.I32),
    columns=Prop(kinds.I32),
    result=Result(types.VECTOR),
)


def _predicated() -> dict[str, Any]:
    """A lane is active if the mask has it, and it lies below the length."""
    return {"mask": Operand(_MASK), "length": Operand(ir.I32)}


for _names, _type in (
    ("add sub mul sdiv udiv srem urem ashr lshr shl or and xor smax smin umax umin", _INTEGERS),
    ("fadd fsub fmul fdiv frem", _FLOATS),
):
    _declare(
        " ".join(f"vp.{name}" for name in _names.split()),
        a=Operand(_type),
        b=Operand(_type),
        **_predicated(),
        result=Result(_type),
    )
_declare(
    " ".join(f"vp.reduce.{op}" for op in (*_INTEGER_REDUCTIONS, "fadd", "fmul", "fmax", "fmin")),
    start=Operand(_LANE),
    vector=Operand(types.VECTOR),
    **_predicated(),
    result=Result(_LANE),
)
_declare(
    "vp.select vp.merge",
    condition=Operand(_MASK),
    a=Operand(_VECTOR),
    b=Operand(_VECTOR),
    length=Operand(ir.I32),
    result=Result(_VECTOR),
)
_declare(
    "vp.load",
    pure=False,
    address=Operand(types.POINTER, READ),
    **_predicated(),
    result=Result(types.VECTOR),
)
_declare(
    "vp.store",
    pure=False,
    value=Operand(types.VECTOR),
    address=Operand(types.POINTER, WRITE),
    **_predicated(),
)

for _read, _write, _addresses in (
    ("load", "store", types.POINTER),
    ("gather", "scatter", types.VECTOR.of(types.POINTER)),
):
    _declare(
        f"masked.{_read}",
        pure=False,
        syntax="$address `,` $mask (`,` $pass_thru^)?"
        " attr-dict `:` functional-type(operands, results)",
        address=Operand(_addresses, READ),
        mask=Operand(_MASK),
        pass_thru=OptionalOperand(_VECTOR),
        result=Result(_VECTOR),
        alignment=Prop(kinds.I32),
    )
    _declare(
        f"masked.{_write}",
        pure=False,
        syntax="$value `,` $address `,` $mask attr-dict"
        " `:` type($value) `,` type($mask) `into` type($address)",
        value=Operand(types.VECTOR),
        address=Operand(_addresses, WRITE),
        mask=Operand(_MASK),
        alignment=Prop(kinds.I32),
    )
_declare(
    "masked.expandload",
    pure=False,
    address=Operand(types.POINTER, READ),
    mask=Operand(_MASK),
    pass_thru=Operand(_VECTOR),
    result=Result(_VECTOR),
    arg_attrs=OptionalProp(kinds.DICTIONARIES),
)
_declare(
    "masked.compressstore",
    pure=False,
    value=Operand(types.VECTOR),
    address=Operand(types.POINTER, WRITE),
    mask=Operand(_MASK),
    arg_attrs=OptionalProp(kinds.DICTIONARIES),
)

_declare(
    "memcpy memmove",
    pure=False,
    target=Operand(types.POINTER, WRITE),
    source=Operand(types.POINTER, READ),
    size=Operand(INTEGER),
    is_volatile=Prop(kinds.BOOL, key="isVolatile"),
)
_declare(
    "memset",
    pure=False,
    target=Operand(types.POINTER, WRITE),
    byte=Operand(ir.I8),
    size=Operand(INTEGER),
    is_volatile=Prop(kinds.BOOL, key="isVolatile"),
)
_declare(
    "prefetch",
    pure=False,
    address=Operand(types.POINTER),
    rw=Prop(kinds.I32),
    hint=Prop(kinds.I32),
    cache=Prop(kinds.I32),
)
_declare(
    "stacksave", pure=False, syntax="attr-dict `:` type($result)", result=Result(types.POINTER)
)
_declare(
    "stackrestore",
    pure=False,
    syntax="$saved attr-dict `:` type($saved)",
    saved=Operand(types.POINTER),
)
_declare(
    "vastart vaend lifetime.start lifetime.end",
    pure=False,
    syntax="$address attr-dict `:` type($address)",
    address=Operand(types.POINTER),
)
_declare(
    "vacopy",
    pure=False,
    syntax="$source `to` $target attr-dict `:` type($target) `,` type($source)",
    target=Operand(types.POINTER),
    source=Operand(types.POINTER),
)
_declare(
    "expect",
    syntax="$value `,` $expected attr-dict `:` type($value)",
    value=Operand(_INTEGERS),
    expected=Operand(_INTEGERS),
    result=Result(_INTEGERS),
)
_declare("trap debugtrap", pure=False, syntax="attr-dict")
_declare(
    "assume",
    pure=False,
    syntax="$condition `:` type($condition) attr-dict",
    condition=Operand(ir.I1),
    bundle_sizes=Prop(kinds.I32_ARRAY, (), key="op_bundle_sizes"),
)
