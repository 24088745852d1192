"""What the ops of index and complex compute, through the folder."""

import cmath
import math

import pytest

from lamina import ir
from lamina.dialects import complex as complex_dialect
from lamina.spec import constant, constant_of, folded, registry

INF, NAN = math.inf, math.nan
Z, W = 0.5 - 1.25j, -2 + 0.75j


def fold(name, *numbers, **fields):
    """The op's value on constants, or None if it does not fold."""
    b = ir.Builder.at_end(ir.new_body().entry)

    def value(number):
        if isinstance(number, int):
            return constant(b, number, ir.INDEX if name.startswith("index") else ir.I32)
        return folded(b, complex_dialect.Create(*(constant(b, x, ir.F64) for x in parts(number))))

    cls = registry.op_class(name)
    operands = dict(zip((f.name for f in cls.schema.operands), map(value, numbers), strict=True))
    result = constant_of(folded(b, cls(**operands, **fields)))
    if isinstance(result, ir.ArrayAttr):
        return complex(*(half.value for half in result.elements))
    return result and result.value


def parts(number):
    return number.real, number.imag


@pytest.mark.parametrize(
    ("name", "a", "b", "expected"),
    [
        ("add", 2**63 - 1, 1, -(2**63)),
        ("divs", -7, 2, -3),
        ("ceildivs", -7, 2, -3),
        ("floordivs", -7, 2, -4),
        ("rems", -7, 2, -1),
        ("divu", -2, 2, 2**63 - 1),
        ("ceildivu", 7, 2, 4),
        ("remu", -1, 10, 5),
        ("maxs", -1, 1, 1),
        ("maxu", -1, 1, -1),
        ("shrs", -8, 1, -4),
        ("shru", -1, 63, 1),
        ("and", -2, 7, 6),
        ("or", -8, 3, -5),
        ("divs", 1, 0, None),
        ("shl", 1, 64, None),
    ],
)
def test_index_arithmetic(name, a, b, expected):
    assert fold(f"index.{name}", a, b) == expected


def test_index_comparisons_and_casts():
    assert fold("index.cmp", -1, 1, predicate="slt")
    assert fold("index.cmp", -1, 1, predicate="ult") == 0
    assert fold("index.casts", 257, result=ir.I8) == 1
    assert fold("index.castu", -1, result=ir.IntegerType(65)) == 2**64 - 1
    assert fold("index.sizeof") == 64


@pytest.mark.parametrize(
    ("name", "numbers", "expected"),
    [
        *((name, [Z], getattr(cmath, name)(Z)) for name in ("exp", "log", "sqrt", "sin", "tanh")),
        ("abs", [3 + 4j], 5),
        ("angle", [-1j], -math.pi / 2),
        ("sign", [3 + 4j], 0.6 + 0.8j),
        ("rsqrt", [4j], 1 / cmath.sqrt(4j)),
        ("expm1", [1e-20 + 1e-20j], 1e-20 + 1e-20j),
        ("log1p", [1e-20 - 1e-20j], 1e-20 - 1e-20j),
        ("div", [Z, W], Z / W),
        ("pow", [Z, W], Z**W),
        ("pow", [0j, 0j], 1),
        ("powi", [Z, -3], 1 / Z**3),
        ("atan2", [1 + 0j, -1 + 0j], 3 * math.pi / 4),
    ],
)
def test_complex_functions(name, numbers, expected):
    assert fold(f"complex.{name}", *numbers) == pytest.approx(expected, rel=1e-12, abs=0)


def test_complex_infinities():
    assert parts(fold("complex.div", 1 - 1j, 0j)) == (INF, -INF)
    assert fold("complex.div", 1 + 1j, complex(INF, INF)) == 0
    assert parts(fold("complex.log", 0j)) == (-INF, 0)
    assert parts(fold("complex.exp", 1000 + 0j)) == (INF, 0)
    assert not fold("complex.eq", complex(NAN, 0), complex(NAN, 0))
