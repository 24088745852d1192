"""Computing a kernel's body at one point, where some of its inputs may store nothing."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lamina import ir
from lamina.build.code import Code
from lamina.build.terms import Term
from lamina.dialects import arith, cf, complex, linalg, sparse_tensor, vector
from lamina.spec import ConstantLike, Elementwise
from lamina.transforms.sparse.arrays import plus
from lamina.transforms.sparse.presence import SEMIRING, Presence

#: These ops return their first operand unchanged if the second is zero.
_SUMS = arith.AddF | arith.AddI | complex.Add
_SYMMETRIC = _SUMS | arith.OrI | arith.XOrI | arith.MaxUI | sparse_tensor.Reduce
_PRODUCTS = arith.MulF | arith.MulI | complex.Mul
_DIFFERENCES = arith.SubF | arith.SubI | complex.Sub


class Element(NamedTuple):
    """A value and whether it is present, like a stored entry. An absent value is zero."""

    value: Term
    is_present: Term


def ops_behind(value: ir.Value, block: ir.Block) -> tuple[list[ir.Op], set[ir.Value]]:
    """Return the ops of a block that `value` or an assertion depends on, in order.

    Also return the set of `value` and all the operands of those ops.
    """
    ops, needed = [], {value}
    for op in reversed(block.ops[:-1]):
        if isinstance(op, cf.Assert) or not needed.isdisjoint(op.results):
            ops.append(op)
            needed.update(operand for inner in op.walk() for operand in inner.operands)
    return ops[::-1], needed


class Accumulation(NamedTuple):
    """An update of the form `output = op(output, term)`, where `term` does not use the output."""

    op: ir.Op
    term: ir.Value

    @staticmethod
    def find(value: ir.Value, old: ir.Value) -> "Accumulation | None":
        op = value.op
        if op is None or not isinstance(op, _SYMMETRIC | _DIFFERENCES):
            return None
        pairs = [op.operands[:2], op.operands[1::-1]][: 1 + isinstance(op, _SYMMETRIC)]
        for first, term in pairs:
            if first is old and old not in ops_behind(term, old.block)[1]:
                return Accumulation(op, term)
        return None

    @property
    def is_sum(self) -> bool:
        return isinstance(self.op, _SUMS | _DIFFERENCES)

    @property
    def identity(self) -> ir.Value | None:
        return self.op.identity if isinstance(self.op, sparse_tensor.Reduce) else None

    def step(self, total: Term, term: Term) -> Term:
        """Emit the accumulation of one term into a running total."""
        pair = (
            [term.value, total.value]
            if self.op.operands[0] is self.term
            else [total.value, term.value]
        )
        if isinstance(self.op, sparse_tensor.Reduce):
            return total.code.term(total.code.b.clone_body(self.op.region.entry, pair)[0])
        return _applied(total.code, self.op, pair)[0]

    def join(self, total: Term, other: Term) -> Term:
        """Combine two partial totals. Totals of differences are added, not subtracted."""
        return plus(total, other) if self.is_sum else self.step(total, other)


def regroup_sums(block: ir.Block, old: ir.Value) -> None:
    """Rewrite (old + a) + b as old + (a + b), so that it is recognized as an accumulation."""
    while old.has_one_use and isinstance(inner := old.uses[0].op, _SUMS) and inner.block is block:
        (partial,) = inner.results
        outer = partial.uses[0].op if partial.has_one_use else None
        if outer is None or type(outer) is not type(inner) or outer.block is not block:
            return
        terms = [v for op in (inner, outer) for v in op.operands if v not in (old, partial)]
        ir.edit.set_operands(inner, terms)
        ir.move_before(inner, outer)
        ir.edit.set_operands(outer, [old, partial])


def allow_fused_products(block: ir.Block) -> None:
    for op in block.ops:
        if isinstance(op, arith.MulF | arith.AddF | arith.SubF):
            op.update(fastmath={*op.fastmath, "contract"})


def _applied(code: Code, op: ir.Op, operands: Sequence[ir.Value]) -> list[Term]:
    """Emit a copy of a region-free op on new operands, vectorized if any has become a vector."""
    changed = [new.type for new, old in zip(operands, op.operands) if new.type is not old.type]  # noqa: B905
    types = list(op.result_types)
    if changed:
        types = [ir.with_element_type(changed[0], type) for type in types]
        operands = [spread(code.term(value), changed[0]).value for value in operands]
    return code.terms(code.b.insert(type(op).create(operands, types, op.attrs)).results)


def spread(value: Term, lanes: ir.Type) -> Term:
    """Broadcast a scalar to the shape of `lanes` if that is a vector type, or else return it."""
    if isinstance(value.value.type, ir.VectorType) or not isinstance(lanes, ir.VectorType):
        return value
    return value.code(vector.Broadcast(value.value, ir.with_element_type(lanes, value.value.type)))


def is_lane_type(type: ir.Type) -> bool:
    return isinstance(type, ir.IntegerType | ir.FloatType) and ir.bit_width(type) in (8, 16, 32, 64)


class Body:
    """The ops of a structured op's body that compute one value, and where that value is present."""

    def __init__(
        self, op: linalg.Structured, value: ir.Value, stored: Mapping[ir.Value, int]
    ) -> None:
        self.value, block = value, op.body.entry
        self.ops = ops_behind(value, block)[0]
        given = dict(zip(block.arguments, op.operands, strict=True))
        self.presence = Presence(self.ops, value, stored, given)

    @property
    def is_lanewise(self) -> bool:
        """Whether the body can be vectorized, to compute several points at once."""
        return all(
            isinstance(op, Elementwise | ConstantLike)
            and all(type is ir.I1 or is_lane_type(type) for type in op.result_types)
            for op in self.ops
        )

    def is_multiple_of(self, factor: ir.Value) -> bool:
        while factor is not self.value:
            if not factor.has_one_use or not isinstance(user := factor.uses[0].op, _PRODUCTS):
                return False
            factor = user.results[0]
        return True

    def at(
        self, code: Code, arguments: Mapping[ir.Value, Element], indices: Sequence[Term]
    ) -> Element:
        """Emit the body for one point of the iteration space, and return its value and presence."""
        point = _Point(code, arguments)
        for op in self.ops:
            if isinstance(op, linalg.Index):
                point.define(op.results[0], Element(indices[op.dim], code.term(True)))
            elif isinstance(op, SEMIRING):
                point.define(op.results[0], point.semiring(op))
            elif isinstance(op, cf.Assert):
                code.b.clone(op, {op.condition: point[op.condition].value.value})
            else:
                point.compute(op, *self.presence.rules[op.results[0]])
        return point[self.value]


class _Point:
    def __init__(self, code: Code, arguments: Mapping[ir.Value, Element]) -> None:
        self._code = code
        self._values: ir.ValueMap = {}
        self._present: dict[ir.Value, Term] = {}
        for argument, element in arguments.items():
            self.define(argument, element)

    def define(self, value: ir.Value, element: Element) -> None:
        self._values[value], self._present[value] = element.value.value, element.is_present

    def __getitem__(self, value: ir.Value) -> Element:
        code = self._code
        new = Term(code, self._values.get(value, value))
        return Element(new, self._present.get(value, code.term(True)))

    def compute(self, op: ir.Op, needs_all: bool, sources: Sequence[ir.Value]) -> None:
        code = self._code
        is_present = (code.all if needs_all else code.any)(self[v].is_present for v in sources)
        if op.regions:
            results = code.terms(code.b.clone(op, self._values).results)
        else:
            results = _applied(code, op, [self[operand].value.value for operand in op.operands])
        for old, new in zip(op.results, results, strict=True):
            if needs_all and is_present.known is None:
                new = is_present.choose(new, code.zero(new.value.type))
            self.define(old, Element(new, is_present))

    def _run(self, region: ir.Region, *arguments: Element) -> Term:
        self._values.update(zip(region.entry.arguments, [a.value.value for a in arguments]))  # noqa: B905
        for op in region.entry.ops[:-1]:
            self._code.b.clone(op, self._values)
        return self[region.entry.terminator.operands[0]].value

    def semiring(self, op: ir.Op) -> Element:
        code, (x, *rest) = self._code, [self[operand] for operand in op.operands]
        result = code.variable(code.zero(op.result_types[0]))
        is_present = code.term(False)

        def case(holds: Term, region: ir.Region, *given: Element, is_same: bool = False) -> None:
            nonlocal is_present
            if holds.known is not False and (is_same or not region.is_empty):
                is_present |= holds
                with code.when(holds):
                    result.set(given[0].value if is_same else self._run(region, *given))

        if isinstance(op, sparse_tensor.Unary):
            case(x.is_present, op.present_region, x)
            case(~x.is_present, op.absent_region)
        elif isinstance(op, sparse_tensor.Select):
            is_kept = code.guarded(x.is_present, lambda: self._run(op.region, x), False)
            case(is_kept, op.region, x, is_same=True)
        else:
            y = rest[0]
            case(x.is_present & y.is_present, op.regions[0], x, y)
            if isinstance(op, sparse_tensor.Binary):
                case(x.is_present & ~y.is_present, op.left_region, x, is_same=op.left_identity)
                case(y.is_present & ~x.is_present, op.right_region, y, is_same=op.right_identity)
        return Element(result.value, is_present)
