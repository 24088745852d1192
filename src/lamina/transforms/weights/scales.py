"""`fold-weight-scales`: folds a constant scale after a contraction into its weights."""

from collections.abc import Sequence

from lamina import ir
from lamina.dialects import arith, func, linalg, tensor
from lamina.rewrite import define_pass, replace
from lamina.spec import constant_of, scalar_constant_of
from lamina.transforms.linalg.vectorization import summed_factors
from lamina.transforms.weights.constants import is_weight, is_weight_argument


def _sources(value: ir.Value, body: ir.Block) -> set[ir.Value]:
    """Return a value and all the values that it depends on through the ops of `body`."""
    seen, pending = set[ir.Value](), [value]
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            pending += value.op.operands if value.op and value.block is body else ()
    return seen


class _Scaling:
    """The chain of constant shifts and scales that an elementwise op first applies to one input.

    The chain ends at its last multiplication or division.
    """

    def __init__(self, user: linalg.Structured, operand: int, loops: frozenset[int]) -> None:
        self._user, self._loops, self._body = user, loops, user.body.entry
        #: Each op of the chain, with the position of its non-constant operand.
        self.steps: list[tuple[ir.Op, int]] = []
        value, chain = self._body.arguments[operand], list[tuple[ir.Op, int]]()
        while value.has_one_use:
            op, side = value.uses[0].op, value.uses[0].index
            is_linear = isinstance(op, arith.AddF | arith.MulF) or (
                isinstance(op, arith.SubF | arith.DivF) and side == 0
            )
            if not is_linear or not self._is_constant(op.operands[1 - side]):
                break
            chain.append((op, side))
            if isinstance(op, arith.MulF | arith.DivF):
                self.steps = [*chain]
            value = op.results[0]

    def _is_constant(self, value: ir.Value) -> bool:
        """Return whether a value comes from constants, and varies only along the weights' loops."""
        for source in _sources(value, self._body):
            if source.owner is self._body:
                given, map = (
                    self._user.operands[source.index],
                    self._user.indexing_maps[source.index],
                )
                is_known = constant_of(given) or is_weight_argument(given)
                if source.index >= len(self._user.inputs) or not is_known or map.dims - self._loops:
                    return False
            elif (
                source.op is None
                or not (source.op.operands or constant_of(source))
                or (source.block is not self._body and not constant_of(source))
            ):
                return False
        return True

    def scales(self) -> list[tuple[ir.Op, int]]:
        return [step for step in self.steps if isinstance(step[0], arith.MulF | arith.DivF)]

    def needed(self) -> set[ir.Value]:
        factors = (op.operands[1 - side] for op, side in self.scales())
        return {source for factor in factors for source in _sources(factor, self._body)}


def _scaled_weights(
    product: linalg.Structured, index: int, user: linalg.Structured, operand: int, scaling: _Scaling
) -> ir.Value:
    weights, body, needed = product.inputs[index], user.body.entry, scaling.needed()
    assert isinstance(weights.type, ir.TensorType)
    dims, rank = product.indexing_maps[index].positions, weights.type.rank
    pairs = zip(
        user.indexing_maps[operand].positions, product.indexing_maps[-1].positions, strict=True
    )
    to_weights: list[ir.AffineExpr | int] = [0] * len(user.iterator_types)
    for own, loop in pairs:
        if own is not None and loop is not None and loop in dims:
            to_weights[own] = ir.AffineDim(dims.index(loop))
    read = [argument for argument in body.arguments if argument in needed]
    maps = [user.indexing_maps[v.index].compose(ir.AffineMap.of(rank, to_weights)) for v in read]

    def element(b: ir.Builder, elements: Sequence[ir.Value]) -> list[ir.Value]:
        mapping, scaled = dict(zip(read, elements[1:], strict=False)), elements[0]
        for op in body.ops:
            if needed.intersection(op.results):
                b.clone(op, mapping)
        for op, side in scaling.scales():
            factor = op.operands[1 - side]
            scaled = b(type(op)(scaled, mapping.get(factor, factor)))  # type: ignore[call-arg]
        return [scaled]

    b, whole = ir.Builder.before(product), ir.AffineMap.identity(rank)
    inputs = [user.operands[argument.index] for argument in read]
    inputs = [b.clone(value.op).results[0] if value.op else value for value in inputs]
    new = linalg.Generic.build(
        [weights, *inputs],
        [b(tensor.Empty((), weights.type))],
        [whole, *maps, whole],
        ["parallel"] * rank,
        element,
    )
    for value in new.captured_values():  # These constants may come after the product.
        assert value.op is not None
        ir.replace_uses(value, b.clone(value.op).results[0], lambda use: new.contains(use.op))
    return b(new)


def _shift_instead(user: linalg.Structured, operand: int, scaling: _Scaling) -> None:
    """Replace the chain with one addition, now that its scales are folded into the weights.

    The addend is the result of applying the chain to zero.
    """
    argument, last = user.body.entry.arguments[operand], scaling.steps[-1][0]
    b, shift = ir.Builder.after(last), None
    for op, side in scaling.steps:
        other = op.operands[1 - side]
        if shift is not None:
            shift = b(type(op)(shift, other))  # type: ignore[call-arg]
        elif isinstance(op, arith.AddF | arith.SubF):
            shift = other if isinstance(op, arith.AddF) else b(arith.NegF(other))
    replace(last, b(arith.AddF(argument, shift)) if shift else argument)
    for op, _ in reversed(scaling.steps[:-1]):
        ir.edit.erase(op)


def _fold(product: linalg.Structured) -> None:
    result, fill = product.results[0], product.outputs[0].op
    start = scalar_constant_of(fill.value) if isinstance(fill, linalg.Fill) else None
    user, operand = result.uses[0].op, result.uses[0].index
    if (
        not isinstance(start, ir.FloatAttr)
        or start.value != 0
        or start.type not in (ir.F32, ir.F64)
    ):
        return
    if not isinstance(user, linalg.Generic) or operand >= len(user.inputs):
        return
    if not user.indexing_maps[operand].is_projected_permutation(allow_zeros=True):
        return
    for index, weights in enumerate(product.inputs):
        map, factor = product.indexing_maps[index], product.body.entry.arguments[index]
        # Scaling weights that are shared would store them twice.
        if (
            is_weight(weights)
            and weights.has_one_use
            and map.is_projected_permutation(allow_zeros=True)
        ):
            pairs = zip(
                user.indexing_maps[operand].positions,
                product.indexing_maps[-1].positions,
                strict=True,
            )
            loops = frozenset(own for own, loop in pairs if own is not None and loop in map.dims)
            scaling = _Scaling(user, operand, loops)
            if scaling.steps and factor.has_one_use and factor in (summed_factors(product) or ()):
                scaled = _scaled_weights(product, index, user, operand, scaling)
                ir.edit.set_operand(product, index, scaled)
                _shift_instead(user, operand, scaling)
                return


@define_pass("fold-weight-scales", on=func.Func)
def fold_weight_scales(function: func.Func) -> None:
    """Move a constant scale, such as a batch norm's, into the weights of the product before it.

    It runs after fusion, and `precompute-weights` after it.
    """
    for op in function.collect(linalg.Structured):
        is_product = len(op.inputs) == 2 and len(op.results) == 1 and summed_factors(op)
        if is_product and op.results[0].has_one_use:
            _fold(op)
