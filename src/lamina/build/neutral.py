"""The value that a reduction starts from."""

from lamina import ir
from lamina.dialects import arith
from lamina.spec import constant

_INFINITY = float("inf")
_FLOATS: dict[type[ir.Op], float] = {
    arith.AddF: -0.0,
    arith.MulF: 1.0,
    arith.MaximumF: -_INFINITY,
    arith.MinimumF: _INFINITY,
    arith.MaxNumF: float("nan"),
    arith.MinNumF: float("nan"),
}


def neutral(b: ir.Builder, combiner: type[arith.Binary], type: ir.Type) -> ir.Value:
    """Return the identity element of a combining op, as a scalar or splat constant."""
    number = _FLOATS.get(combiner)
    if number is None:
        number = combiner.identity(ir.element_type(type))
    assert number is not None
    return constant(b, number, type)
