"""The scalar functions that the bodies of named ops are made of, for any type of number."""

from lamina import ir
from lamina.spec import OpDef, constant, registry

#: The op for floats, integers, booleans and complex numbers. None where there is no such function.
_BINARY = {
    "add": ("arith.addf", "arith.addi", "arith.ori", "complex.add"),
    "sub": ("arith.subf", "arith.subi", None, "complex.sub"),
    "mul": ("arith.mulf", "arith.muli", "arith.andi", "complex.mul"),
    "div": ("arith.divf", "arith.divsi", None, "complex.div"),
    "div_unsigned": (None, "arith.divui", None, None),
    "max_signed": ("arith.maximumf", "arith.maxsi", "arith.maxsi", None),
    "min_signed": ("arith.minimumf", "arith.minsi", "arith.minsi", None),
    "max_unsigned": (None, "arith.maxui", None, None),
    "min_unsigned": (None, "arith.minui", None, None),
    "powf": ("math.powf", None, None, None),
}
#: The functions of floats that are not the op of the same name in the math dialect.
_UNARY = {"abs": "math.absf", "negf": "arith.negf"}


def arity(function: str) -> int:
    return 3 if function == "select" else 2 if function in _BINARY else 1


def apply(b: ir.Builder, function: str, *operands: ir.Value) -> ir.Value:
    """One of the functions that `ElementwiseKind` lists."""
    type = operands[-1].type
    if function == "select":
        return _insert(b, "arith.select", *operands)
    name = None
    if function in _BINARY:
        if operands[0].type is type and (column := _column(type)) is not None:
            name = _BINARY[function][column]
    elif isinstance(type, ir.FloatType):
        if function == "square":
            return _insert(b, "arith.mulf", *operands, *operands)
        if function == "reciprocal":
            return _insert(b, "arith.divf", constant(b, 1, type), *operands)
        name = _UNARY.get(function, f"math.{function}")
    if name is None:
        types = ir.Show().list(operand.type for operand in operands)
        raise ir.Error(f"the function '{function}' is not defined for ({types})")
    return _insert(b, name, *operands)


def _column(type: ir.Type) -> int | None:
    if isinstance(type, ir.IntegerType):
        return 2 if type is ir.I1 else 1
    return 0 if isinstance(type, ir.FloatType) else 3 if isinstance(type, ir.ComplexType) else None


def _insert(b: ir.Builder, name: str, *operands: ir.Value) -> ir.Value:
    cls = registry.op_class(name)
    assert issubclass(cls, OpDef)
    return b(cls.create(operands, [operands[-1].type], cls.schema.defaults))


def convert(b: ir.Builder, value: ir.Value, type: ir.Type, cast: str = "cast_signed") -> ir.Value:
    """`cast` is a case of `TypeFn`."""
    if value.type is type:
        return value
    from lamina.dialects import arith

    return arith.convert(b, value, type, unsigned=cast == "cast_unsigned")
