"""Programs that apply each elementwise op, on types that it accepts, to random and awkward numbers."""

import builtins
import math
from functools import cache
from itertools import product

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.dialects import arith, complex, index
from lamina.dialects import math as math_ops
from lamina.dialects.arith.attributes import FLOAT_PREDICATE, INTEGER_PREDICATE, ROUNDING_MODE
from lamina.ir.floats import FORMATS
from lamina.spec import Scalar, UndefinedResultError, fit_number, registry

INTEGERS = [*map(ir.IntegerType, (1, 5, 8, 32, 64, 100)), ir.INDEX]
NATIVE_FLOATS = [ir.F16, ir.BF16, ir.F32, ir.F64]
SMALL_FLOATS = [ir.FloatType(name) for name in FORMATS if "E" in name or name == "tf32"]
COMPLEXES = [ir.ComplexType(ir.F32), ir.ComplexType(ir.F64)]
TYPES = INTEGERS + NATIVE_FLOATS + SMALL_FLOATS + COMPLEXES
ROWS = 12
_SETTINGS = {
    arith.CmpI: ("predicate", INTEGER_PREDICATE),
    arith.CmpF: ("predicate", FLOAT_PREDICATE),
    index.Cmp: ("predicate", INTEGER_PREDICATE),
    arith.TruncF: ("rounding_mode", ROUNDING_MODE),
    arith.ScalingTruncF: ("rounding_mode", ROUNDING_MODE),
}
#: Their results, on infinities and NaNs too, are defined part by part.
_PLAIN_COMPLEX = (complex.Add, complex.Sub, complex.Neg, complex.Conj, complex.Re, complex.Im)


def scalar_ops():
    ops = registry.loaded_ops().values()
    dialects = ("arith.", "math.", "index.", "complex.")
    return [cls for cls in ops if issubclass(cls, Scalar) and cls.name.startswith(dialects)]


def _candidates(cls):
    """Operand types and result types."""
    count, results = len(cls.schema.operands), len(cls.schema.results)
    is_cast = issubclass(cls, arith.casts.Cast | index.Cast)
    for type, other in product(TYPES, TYPES if is_cast else [None]):
        half = getattr(type, "element_type", ir.I1)
        if is_cast:
            yield [type] * count, [other]
        elif cls is arith.Select:
            yield [ir.I1, type, type], [type]
        elif cls in (math_ops.FPowI, complex.PowI):
            yield from (([type, power], [type]) for power in (ir.I8, ir.I64))
        elif cls is complex.Create:
            yield [half, half], [type]
        else:
            yield from (
                ([type] * count, [type] * (results - 1) + [t]) for t in {type: 0, half: 0, ir.I1: 0}
            )


def _made(cls, operand_types, result_types, setting):
    field = cls in _SETTINGS and cls.schema.fields[_SETTINGS[cls][0]]
    attrs = {field.key: field.kind.encode(setting)} if field else {}
    return cls.create(ir.Block(operand_types).arguments, result_types, attrs)


def settings(cls):
    return list(_SETTINGS[cls][1].numbers) if cls in _SETTINGS else [None]


@cache
def signatures(cls):
    def is_valid(types):
        fields = zip(cls.schema.operands + cls.schema.results, types[0] + types[1], strict=True)
        return all(field.constraint.accepts(type) for field, type in fields)

    return list(filter(is_valid, _candidates(cls)))


def _number(rng, type, is_tame):
    if isinstance(type, ir.ComplexType):
        return builtins.complex(*(_number(rng, type.element_type, is_tame) for _ in range(2)))
    if isinstance(type, ir.IntegralType):
        edge = 1 << type.bits - 1
        choices = (
            rng.randint(-4, 4),
            rng.randrange(type.bits),
            rng.getrandbits(type.bits),
            edge,
            edge - 1,
        )
        return type.wrap(choices[0] if is_tame else rng.choice(choices))
    plain = rng.uniform(-3, 3), rng.uniform(-1, 1), rng.randint(-5, 5) / 2
    awkward = (
        rng.choice([-0.0, math.inf, -math.inf, math.nan]),
        type.format.decode(rng.getrandbits(type.bits)),
        rng.randint(-64, 64) * 2.0 ** rng.randint(-20, 14),
    )
    return fit_number(rng.choice(plain if is_tame else plain + awkward), type)


def _rows(rng, op):
    """Operands for which the op is defined."""
    is_tame = op.name.endswith("powi") or (
        op.dialect == "complex" and not isinstance(op, _PLAIN_COMPLEX)
    )
    rows = []
    for _ in range(8 * ROWS):
        row = [_number(rng, type, is_tame) for type in op.operand_types]
        try:
            op.evaluate(row)
        except UndefinedResultError:
            continue
        # LLVM may give either of two zeros, and a NaN need not keep its bits.
        if ("numf" in op.name and not any(row)) or (
            op.name.endswith(("bitcast", "copysign")) and row[-1] != row[-1]
        ):
            continue
        if len(rows := [*rows, row]) == ROWS:
            break
    return rows


def _printed(name, type, element):
    if isinstance(element, ir.ComplexType):
        half = element.element_type
        return (
            f"{name}re = complex.re {name} : {type}\n{name}im = complex.im {name} : {type}\n"
            f"vector.print {name}re : {half} punctuation <comma>\nvector.print {name}im : {half}"
        )
    return f"vector.print {name} : {type}"


def _tolerance(op):
    type = getattr(op.result_types[0], "element_type", op.result_types[0])
    is_rounded = op.dialect in ("math", "complex") and isinstance(type, ir.FloatType)
    if not is_rounded or type in SMALL_FLOATS:
        return 0
    return max(2e-5, 2.0 ** (2 - type.format.fraction_bits))


def case(rng, cls, signature, setting=None):
    """A body and its tolerance, or None if the op does not take such types or numbers."""
    op = _made(cls, *signature, setting or rng.choice(settings(cls)))
    try:
        verify(op)
    except ir.Error:
        return None
    if not (rows := _rows(rng, op)):
        return None
    columns, count, tolerance = list(zip(*rows, strict=True)), len(rows), _tolerance(op)
    has_vectors = op.dialect in ("arith", "math") and op.result_types[0] not in COMPLEXES
    by_vectors = has_vectors and rng.random() < 0.5
    shape = (2, count // 2) if count % 2 == 0 and by_vectors else (count,)

    def typed(types):
        return [str(ir.VectorType(shape, t) if by_vectors else t) for t in types]

    lines, loads = [], []
    for number, (column, type) in enumerate(zip(columns, op.operand_types, strict=True)):
        whole = (ir.VectorType if by_vectors else ir.TensorType)(shape, type)
        lines.append(
            f"%{'x' if by_vectors else 'all'}{number} = arith.constant {ir.DenseAttr.of(whole, column)}"
        )
        loads.append(f"%x{number} = tensor.extract %all{number}[%i] : {whole}")
    names, results = [f"%y{n}" for n in range(len(op.results))], typed(op.result_types)
    attrs = ", ".join(f"{key} = {value}" for key, value in op.attrs.items())
    work = [
        f'{", ".join(names)} = "{op.name}"({", ".join(f"%x{n}" for n in range(len(columns)))})'
        f" <{{{attrs}}}> : ({', '.join(typed(op.operand_types))}) -> ({', '.join(results)})",
        *map(_printed, names, results, op.result_types),
    ]
    if cls is arith.TruncF and op.result.type is ir.F32:  # Six digits do not show its rounding.
        (wide,) = typed(op.operand_types)
        work.append(f"%back = arith.extf %y0 : {results[0]} to {wide}")
        work += f"%error = arith.subf %back, %x0 : {wide}", f"vector.print %error : {wide}"
    if not by_vectors:
        work = [f"affine.for %i = 0 to {count} {{", *loads, *work, "}"]
    return "\n".join(lines + work), tolerance
