"""Lowers complex arithmetic and functions to arith and math ops on real and imaginary parts."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from lamina import ir
from lamina.build.terms import Term
from lamina.dialects import arith, complex, math
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass
from lamina.spec import constant_int

RULES = RuleSet()
_INFINITY = float("inf")


class _Z(NamedTuple):
    """A complex number, as its real and imaginary parts."""

    re: Term
    im: Term

    def is_zero(self) -> Term:
        return self.re.equals(0) & self.im.equals(0)

    def is_infinite(self) -> Term:
        return self.re.is_infinite() | self.im.is_infinite()

    def is_finite(self) -> Term:
        return self.re.is_finite() & self.im.is_finite()

    def scaled(self, factor: Term | float) -> "_Z":
        return _Z(self.re * factor, self.im * factor)

    def times_i(self) -> "_Z":
        return _Z(-self.im, self.re)

    def over_i(self) -> "_Z":
        return _Z(self.im, -self.re)

    def real(self, number: float) -> "_Z":
        return _Z(self.re.like(number), self.re.like(0))

    def unless(self, condition: Term, other: "_Z") -> "_Z":
        return _Z(condition.choose(other.re, self.re), condition.choose(other.im, self.im))


_Formula = TypeVar("_Formula", bound=Callable[..., _Z | Term])


def _formula(cls: type[ir.Op], *, rounds: bool = True) -> Callable[[_Formula], _Formula]:
    """Register a function of `_Z` values as the lowering of an op.

    If the op `rounds` its result, floats narrower than f32 are computed in f32.
    """

    def register(function: _Formula) -> _Formula:
        def lower(op: ir.Op, rw: Rewriter) -> Outcome:
            type = op.operands[0].type
            assert isinstance(type, ir.ComplexType)
            half = type.element_type
            work = ir.F32 if rounds and ir.bit_width(half) < 32 else half

            def opened(x: ir.Value) -> _Z | Term:
                if x.type is not type:
                    return Term(rw, x)
                return _Z(*(Term(rw, rw(part(x))).to(work) for part in (complex.Re, complex.Im)))

            result = function(*map(opened, op.operands))
            if isinstance(result, Term):
                return result.to(op.results[0].type).value
            return complex.Create(*(part.to(half).value for part in result))

        RULES.add(cls)(lower)
        return function

    return register


@_formula(complex.Add, rounds=False)
def _add(a: _Z, b: _Z) -> _Z:
    return _Z(a.re + b.re, a.im + b.im)


@_formula(complex.Sub, rounds=False)
def _subtract(a: _Z, b: _Z) -> _Z:
    return _Z(a.re - b.re, a.im - b.im)


@_formula(complex.Neg, rounds=False)
def _negate(a: _Z) -> _Z:
    return _Z(-a.re, -a.im)


@_formula(complex.Conj, rounds=False)
def _conjugate(a: _Z) -> _Z:
    return _Z(a.re, -a.im)


@_formula(complex.Equal, rounds=False)
def _equal(a: _Z, b: _Z) -> Term:
    return a.re.equals(b.re) & a.im.equals(b.im)


@_formula(complex.NotEqual, rounds=False)
def _unequal(a: _Z, b: _Z) -> Term:
    return a.re.differs(b.re) | a.im.differs(b.im)


@_formula(complex.Mul)
def _multiply(a: _Z, b: _Z) -> _Z:
    return _Z(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re)


def _direction(a: _Z) -> _Z:
    """Replace each infinite part by 1 and any other part by 0, keeping their signs."""
    return _Z(*(x.is_infinite().choose(x.like(1), 0).apply(math.CopySign, x) for x in a))


@_formula(complex.Div)
def _divide(a: _Z, b: _Z) -> _Z:
    """Divide by Smith's method, which squares nothing and so avoids overflow."""
    is_steep = abs(b.re) < abs(b.im)
    top, bottom = a.unless(is_steep, a.over_i()), b.unless(is_steep, b.over_i())
    ratio = bottom.im / bottom.re
    size = bottom.re + bottom.im * ratio
    quotient = _Z((top.re + top.im * ratio) / size, (top.im - top.re * ratio) / size)
    huge = _multiply(_direction(a), _conjugate(b)).scaled(_INFINITY)
    tiny = _multiply(a, _conjugate(_direction(b))).scaled(0)
    quotient = quotient.unless(a.is_infinite() & b.is_finite(), huge)
    quotient = quotient.unless(a.is_finite() & b.is_infinite(), tiny)
    return quotient.unless(b.is_zero(), _Z(a.re / b.re, a.im / b.re))


def _sides(a: _Z) -> tuple[Term, Term]:
    """Return the larger of |re| and |im|, and the ratio of the smaller to the larger."""
    x, y = abs(a.re), abs(a.im)
    most, least = x.apply(arith.MaximumF, y), x.apply(arith.MinimumF, y)
    greater = a.is_infinite().choose(_INFINITY, most)
    return greater, ((most > 0) & a.is_finite()).choose(least / most, 0)


@_formula(complex.Abs)
def _magnitude(a: _Z) -> Term:
    most, share = _sides(a)
    return most * (share * share + 1).apply(math.Sqrt)


@_formula(complex.Angle)
def _angle(a: _Z) -> Term:
    return a.im.apply(math.Atan2, a.re)


@_formula(complex.Sign)
def _sign(a: _Z) -> _Z:
    size = _magnitude(a)
    return _Z(a.re / size, a.im / size).unless(a.is_zero(), a)


@_formula(complex.Exp)
def _exp(a: _Z) -> _Z:
    whole, half = a.re.apply(math.Exp), (a.re * 0.5).apply(math.Exp)

    def grown(x: Term) -> Term:  # The product may be finite where the exponential is not.
        return whole.is_infinite().choose(half * x * half, whole * x)

    return _Z(grown(a.im.apply(math.Cos)), a.im.equals(0).choose(a.im, grown(a.im.apply(math.Sin))))


@_formula(complex.Expm1)
def _expm1(a: _Z) -> _Z:
    whole, sine = _exp(a), (a.im * 0.5).apply(math.Sin)
    near_zero = a.re.apply(math.ExpM1) * a.im.apply(math.Cos) - sine * sine * 2
    return _Z((abs(a.re) < 1).choose(near_zero, whole.re - 1), whole.im)


@_formula(complex.Log)
def _log(a: _Z) -> _Z:
    most, share = _sides(a)
    return _Z(most.apply(math.Log) + (share * share).apply(math.Log1p) * 0.5, _angle(a))


@_formula(complex.Log1p)
def _log1p(a: _Z) -> _Z:
    whole = _log(_Z(a.re + 1, a.im))
    near_zero = (a.re * (a.re + 2) + a.im * a.im).apply(math.Log1p) * 0.5
    return _Z((_sides(a)[0] < 0.5).choose(near_zero, whole.re), whole.im)


@_formula(complex.Sqrt)
def _sqrt(a: _Z) -> _Z:
    most, share = _sides(a)
    mean = (
        a.re.is_infinite().choose(1, abs(a.re) / most) + (share * share + 1).apply(math.Sqrt)
    ) * 0.5
    large = most.apply(math.Sqrt) * mean.apply(math.Sqrt)
    small = abs(a.im) / (large * 2)
    root = _Z(large, small).unless(a.re < 0, _Z(small, large)).unless(a.is_zero(), a.real(0))
    root = root.unless(a.im.is_infinite(), _Z(abs(a.im), a.im))
    return _Z(root.re, root.im.apply(math.CopySign, a.im))


@_formula(complex.Rsqrt)
def _rsqrt(a: _Z) -> _Z:
    return _divide(a.real(1), _sqrt(a))


def _product(x: Term, y: Term) -> Term:
    """Return x * y, but a signed zero if `x` is zero, even where `y` has overflowed to infinity."""
    return x.equals(0).choose(x * y.like(1).apply(math.CopySign, y), x * y)


@_formula(complex.Sin)
def _sin(a: _Z) -> _Z:
    real = _product(a.re.apply(math.Sin), a.im.apply(math.Cosh))
    return _Z(real, a.re.apply(math.Cos) * a.im.apply(math.Sinh))


@_formula(complex.Cos)
def _cos(a: _Z) -> _Z:
    imaginary = -_product(a.re.apply(math.Sin), a.im.apply(math.Sinh))
    return _Z(a.re.apply(math.Cos) * a.im.apply(math.Cosh), imaginary)


@_formula(complex.Tanh)
def _tanh(a: _Z) -> _Z:
    """Compute tanh by its addition formula, whose terms all stay finite for a large real part."""
    x, y, secant = a.re.apply(math.Tanh), a.im.apply(math.Tan), a.re.like(1) / a.re.apply(math.Cosh)
    size = x * y * x * y + 1
    return _Z(x * (y * y + 1) / size, y / size * secant * secant)


@_formula(complex.Tan)
def _tan(a: _Z) -> _Z:
    return _tanh(a.times_i()).over_i()


@_formula(complex.Atan2)
def _atan2(a: _Z, b: _Z) -> _Z:
    radius = _sqrt(_add(_multiply(a, a), _multiply(b, b)))
    return _log(_divide(_add(b, a.times_i()), radius)).over_i()


@_formula(complex.Pow)
def _power(a: _Z, b: _Z) -> _Z:
    power = _exp(_multiply(b, _log(a))).unless(a.is_zero() & (b.re > 0), a.real(0))
    return power.unless(b.is_zero() | (a.re.equals(1) & a.im.equals(0)), a.real(1))


@_formula(complex.PowI)
def _integer_power(a: _Z, n: Term) -> _Z:
    """Compute a power by repeated squaring, unrolled over the exponent's bits to avoid branches."""
    power, magnitude, known = a.real(1), abs(n), constant_int(n.value)
    for bit in range(ir.bit_width(n.value.type) if known is None else known.bit_length()):
        power = power.unless((magnitude & 1 << bit).differs(0), _multiply(power, a))
        a = _multiply(a, a)
    return power.unless(n < 0, _divide(a.real(1), power))


@define_pass("convert-complex-to-standard")
def convert_complex_arithmetic(root: ir.Op) -> None:
    """Rewrite the arithmetic of complex numbers as arith and math ops on their parts."""
    convert(root, RULES)
