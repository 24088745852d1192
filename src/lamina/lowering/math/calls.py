"""Lowers math ops, lane by lane, to calls of the C library or of generated functions."""

from collections.abc import Callable, Sequence
from functools import partial

from lamina import ir
from lamina.build.loops import iterate
from lamina.build.terms import Term
from lamina.dialects import func, math, vector
from lamina.rewrite import define_pass, replace
from lamina.spec import SymbolResolver, SymbolTable

_LIBRARY = (
    *(math.AbsF, math.Ceil, math.Floor, math.Round, math.RoundEven, math.Trunc, math.Fma),
    *(math.Sin, math.Cos, math.Tan, math.Asin, math.Acos, math.Atan, math.Atan2),
    *(math.Sinh, math.Cosh, math.Tanh, math.Asinh, math.Acosh, math.Atanh),
    *(math.Exp, math.Exp2, math.ExpM1, math.Log, math.Log2, math.Log10, math.Log1p),
    *(math.PowF, math.Sqrt, math.Cbrt, math.Erf, math.Erfc),
)
_C_NAMES = {"absf": "fabs", "powf": "pow"}
Body = Callable[..., Term]


def _by_lanes(op: ir.Op, compute: Callable[[ir.Builder, Sequence[ir.Value]], ir.Value]) -> None:
    b, type = ir.Builder.before(op), op.results[0].type
    if not isinstance(type, ir.VectorType):
        replace(op, compute(b, op.operands))
        return
    lanes = zip(*(b.insert(vector.ToElements(each)).results for each in op.operands), strict=True)
    replace(op, vector.FromElements([compute(b, lane) for lane in lanes], type))


def _scalar_ops(root: ir.Op) -> list[ir.Op]:
    """Return the math ops on scalars and fixed-length vectors, which can be unrolled by lane."""
    return [
        op
        for op in root.walk()
        if op.dialect == "math"
        and not any(ir.is_tensor(t) or getattr(t, "is_scalable", False) for t in op.result_types)
    ]


def _call(
    symbols: SymbolResolver, name: str, body: Body | None, b: ir.Builder, inputs: Sequence[ir.Value]
) -> ir.Value:
    """Call a function that returns the type of its first argument.

    If the module lacks the function, define it from `body`, or declare it if `body` is None.
    """
    assert b.anchor is not None
    type = ir.FunctionType(tuple(value.type for value in inputs), (inputs[0].type,))
    module, found = b.anchor.enclosing(SymbolTable), symbols.lookup(b.anchor, name)
    assert module is not None
    if found is None:
        found = func.Func(sym_name=name, sym_visibility="private", function_type=type)
        symbols.define(module, found).loc = b.loc
        if body:
            ir.edit.place_block(ir.Block(type.inputs), found.body)
            inside = ir.Builder.at_end(found.body.entry, b.loc)
            inside.insert(func.Return([body(*(Term(inside, x) for x in found.arguments)).value]))
    if not isinstance(found, func.Func) or found.signature is not type:
        raise b.anchor.error(f"needs @{name} to be a func.func of the type {type}")
    return b(func.Call(name, inputs, type.results))


@define_pass("convert-math-to-libm")
def convert_to_library_calls(root: ir.Op) -> None:
    """Rewrite math ops on floats as calls of the C library. Narrow floats go through f32."""
    symbols = SymbolResolver()

    def call(name: str, b: ir.Builder, inputs: Sequence[ir.Value]) -> ir.Value:
        type = inputs[0].type
        wide, suffix = (ir.F64, "") if type is ir.F64 else (ir.F32, "f")
        widened = [Term(b, value).to(wide).value for value in inputs]
        return Term(b, _call(symbols, name + suffix, None, b, widened)).to(type).value

    for op in _scalar_ops(root):
        name = op.name.removeprefix("math.")
        if isinstance(op, _LIBRARY) and ir.bit_width(ir.element_type(op.results[0].type)) <= 64:
            _by_lanes(op, partial(call, _C_NAMES.get(name, name)))


def _until_zero(state: Sequence[Term], step: Callable[..., Sequence[Term]]) -> Term:
    """Emit a loop that applies `step` until `state[0]` is 0, and return the final `state[-1]`."""
    return iterate(state, lambda first, *_: first.differs(0), step)[-1]


def _power_of_magnitude(x: Term, n: Term) -> Term:
    def square(n: Term, base: Term, total: Term) -> Sequence[Term]:
        return n >> 1, base * base, (n & 1).differs(0).choose(total * base, total)

    return _until_zero([(n < 0).choose(-n, n), x, x.like(1)], square)


def _float_power(x: Term, n: Term) -> Term:
    power = _power_of_magnitude(x, n)
    return (n < 0).choose(1 / power, power)


def _integer_power(x: Term, n: Term) -> Term:
    vanishes = (n < 0) & x.differs(1) & x.differs(-1)
    return vanishes.choose(0, _power_of_magnitude(x, n))


def _leading_zeros(x: Term) -> Term:
    if x.bits == 1:
        return x ^ 1
    return _until_zero([x, x.like(x.bits)], lambda rest, count: (rest >> 1, count - 1))


@define_pass("convert-math-to-funcs")
def convert_to_functions(
    root: ir.Op, *, min_width_of_fpowi_exponent: int = 1, convert_ctlz: bool = False
) -> None:
    """Rewrite math.ipowi, math.fpowi and, on request, math.ctlz as calls of generated functions."""
    symbols = SymbolResolver()
    bodies: dict[type[ir.Op], Body] = {math.IPowI: _integer_power, math.FPowI: _float_power}
    if convert_ctlz:
        bodies[math.Ctlz] = _leading_zeros
    for op in _scalar_ops(root):
        types = list(dict.fromkeys(map(ir.element_type, op.operand_types)))
        if isinstance(op, math.FPowI) and ir.bit_width(types[1]) < min_width_of_fpowi_exponent:
            continue
        if body := bodies.get(type(op)):
            name = "_".join(["__mlir", *op.name.split("."), *map(str, types)])
            _by_lanes(op, partial(_call, symbols, name, body))
