"""`outline-repeated-layers`: a model's identical layers become calls, and are compiled once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from math import prod

from lamina import ir
from lamina.analysis.effects import has_no_effects, is_pure
from lamina.analysis.structure import structure
from lamina.dialects import arith, cf, func, linalg, tensor
from lamina.rewrite import define_pass
from lamina.spec import SymbolResolver, SymbolTable, constant_of
from lamina.transforms.linalg.fusion import only_moves_data
from lamina.transforms.linalg.vectorization import summed_factors
from lamina.transforms.weights.constants import has_plain_elements
from lamina.transforms.weights.precomputation import WEIGHT_ATTRS

_MIN_LAYERS = 3
#: Limits that keep the search linear: the identical contractions in one layer, the periods tried,
#: and the runs of layers outlined from one function.
_MAX_PRODUCTS, _MAX_PERIODS, _MAX_STACKS = 16, 24, 16
_DIALECTS = ("affine", "arith", "complex", "linalg", "math", "scf", "tensor")


def _is_table(value: ir.Value) -> bool:
    """Return whether a value is a non-splat constant array, which may differ between layers."""
    elements = constant_of(value)
    is_splat = isinstance(elements, ir.DenseAttr) and elements.is_splat
    return elements is not None and not is_splat and has_plain_elements(value.type)


def _is_shared(op: ir.Op | None) -> bool:
    """Return whether an op is a constant, or an empty or filled tensor built only from constants.

    Exporters create these once for all layers, so an outlined layer clones them.
    """
    if isinstance(op, linalg.Fill | tensor.Empty):
        return bool(op.results) and all(_is_shared(value.op) for value in op.operands)
    return isinstance(op, arith.Constant)


def _is_product(op: ir.Op) -> bool:
    is_binary = isinstance(op, linalg.Structured) and len(op.inputs) == 2 and len(op.results) == 1
    return is_binary and isinstance(op, linalg.Structured) and summed_factors(op) is not None


def _may_fail(op: ir.Op) -> bool:
    types = (*op.operand_types, *op.result_types)
    has_dynamic = any(t is ir.INDEX or not getattr(t, "is_static", True) for t in types)
    return has_dynamic or not is_pure(op) or any(op.collect(tensor.Extract))


class _Step:
    """An op of a function's body, with the values that it uses and a key to compare ops by.

    An op that must not be outlined gets a key that equals no other.
    """

    def __init__(self, op: ir.Op, takes_convolutions: bool) -> None:
        body, captured = structure(block for region in op.regions for block in region.blocks)
        self.op, self.used, self.is_product = op, (*op.operands, *captured), _is_product(op)
        types = tuple([value.type for value in self.used]), op.result_types
        # An op that may fault must report its own line, so its locations are part of its key.
        sites = tuple([inner.loc for inner in op.walk()]) if _may_fail(op) else ()
        self.key: object = type(op), frozenset(op.attrs.items()), types, body, sites
        is_plain = isinstance(op, cf.Assert) or (
            op.dialect in _DIALECTS
            and all(
                isinstance(inner, cf.Assert) or inner.regions or has_no_effects(inner)
                for inner in op.walk()
            )
            and not any(
                ir.is_memref(t) or getattr(t, "encoding", None) for part in types for t in part
            )
        )
        is_convolution = (
            self.is_product
            and isinstance(op, linalg.Structured)
            and any(len(expr.dims) > 1 for map in op.indexing_maps for expr in map.results)
        )
        if not is_plain or (is_convolution and not takes_convolutions):
            self.key = op


def _stacks(keys: Sequence[int], anchors: Sequence[int]) -> Iterator[tuple[int, range]]:
    """Yield each period and range of positions in which keys repeat at least `_MIN_LAYERS` times.

    The candidate periods are the distances between equal keys at the positions `anchors`.
    """
    places: dict[int, list[int]] = {}
    for position in anchors:
        places.setdefault(keys[position], []).append(position)
    distances = Counter(
        later - first
        for same in places.values()
        for n, first in enumerate(same)
        for later in same[n + 1 : n + 1 + _MAX_PRODUCTS]
    )
    for period, _ in distances.most_common(_MAX_PERIODS):
        start = 0
        for is_same, run in groupby(map(int.__eq__, keys, keys[period:])):
            length = len([*run])
            if is_same and length >= (_MIN_LAYERS - 1) * period:
                yield period, range(start, start + length + period)
            start += length


def _cut_costs(steps: Sequence[_Step]) -> list[tuple[int, int]]:
    """Count, for a cut before each step, the fusions it prevents and the elements crossing it."""
    places = {step.op: place for place, step in enumerate(steps)}
    last_uses = {v: n for n, step in enumerate(steps) for v in step.used if v.op in places}
    fusions, elements = [0] * (len(steps) + 1), [0] * (len(steps) + 1)
    for value, last in last_uses.items():
        assert value.op is not None
        maker = steps[first := places[value.op]]
        is_move = isinstance(maker.op, linalg.Structured) and only_moves_data(maker.op)
        is_fused = is_move or maker.is_product or isinstance(maker.op, tensor.Empty)
        size = (
            prod(n for n in value.type.shape if n >= 0)
            if isinstance(value.type, ir.ShapedType)
            else 0
        )
        for place, sign in (first + 1, 1), (last + 1, -1):
            fusions[place] += sign * is_fused
            elements[place] += sign * size
    return list(zip(accumulate(fusions), accumulate(elements), strict=True))


def _cut(steps: Sequence[_Step], period: int) -> list[Sequence[_Step]]:
    """Split a periodic run of steps into layers.

    No cut may prevent a fusion. Prefer the split with the most layers, and then the one with the
    least data crossing a cut.
    """
    costs, choices, is_fusable = _cut_costs(steps[: 3 * period]), [], False
    for place in reversed(range(period, 3 * period)):
        op, start = steps[place].op, place - period
        if isinstance(op, linalg.Structured) and not only_moves_data(op):
            is_fusable = "reduction" not in op.iterator_types
        if start < period and not costs[place][0]:
            choices.append((-((len(steps) - start) // period), costs[place][1], is_fusable, start))
    if not choices or not any(step.is_product for step in steps[:period]):
        return []
    firsts = range(min(choices)[-1], len(steps) - period + 1, period)
    return [steps[first : first + period] for first in firsts]


def _shared_key(value: ir.Value) -> object:
    op = value.op
    assert op is not None
    return type(op), value.type, frozenset(op.attrs.items()), tuple(map(_shared_key, op.operands))


def _wiring(layer: Sequence[_Step]) -> tuple[object, list[ir.Value]]:
    """Return a key for how a layer's ops are connected, and the values to pass as its arguments."""
    made = (result for step in layer for result in step.op.results)
    names: dict[ir.Value, object] = {value: number for number, value in enumerate(made)}
    inputs = list[ir.Value]()
    for value in (used := [value for step in layer for value in step.used]):
        if value not in names and _is_shared(value.op) and not _is_table(value):
            names[value] = _shared_key(value)
        elif value not in names:
            names[value] = len(inputs), _is_table(value)
            inputs.append(value)
    return tuple([names[value] for value in used]), inputs


def _outline(
    layers: Sequence[Sequence[_Step]], module: SymbolTable, symbols: SymbolResolver
) -> None:
    def results_of(layer: Sequence[_Step]) -> list[ir.Value]:
        return [result for step in layer for result in step.op.results]

    def leaving(layer: Sequence[_Step]) -> Iterator[int]:
        own, block = {step.op for step in layer}, layer[0].op.block
        for number, value in enumerate(results_of(layer)):
            if any(block.ancestor_of(user) not in own for user in value.users):
                yield number

    model, returned = layers[0], sorted({number for layer in layers for number in leaving(layer)})
    inputs, outputs = _wiring(model)[1], [results_of(model)[number] for number in returned]
    types, name = [value.type for value in outputs], symbols.fresh_name(module, "layer")
    function = func.Func.build(name, [value.type for value in inputs], types, "private")
    function.loc = model[0].op.loc
    marks = [WEIGHT_ATTRS if _is_table(value) else ir.DictAttr(()) for value in inputs]
    symbols.define(module, function).update(no_inline=True, arg_attrs=marks or None)
    b = ir.Builder.at_end(function.body.entry, function.loc)
    mapping = dict(zip(inputs, function.arguments, strict=True))

    def copy(op: ir.Op, used: Sequence[ir.Value]) -> None:
        for value in used:
            if value not in mapping and value.op:
                copy(value.op, value.op.operands)
        b.clone(op, mapping)

    for step in model:
        copy(step.op, step.used)
    b.insert(func.Return([mapping[value] for value in outputs]))
    # Replace the last layer first, so that the operands recorded for each layer are still valid.
    for layer in reversed(layers):
        call = ir.Builder.after(layer[-1].op).insert(func.Call(name, _wiring(layer)[1], types))
        results = results_of(layer)
        for number, new in zip(returned, call.results, strict=True):
            ir.replace_uses(results[number], new)
        for step in reversed(layer):
            ir.edit.erase(step.op)


def _outline_longest_stack(
    function: func.Func, takes_convolutions: bool, symbols: SymbolResolver, tried: set[ir.Op]
) -> bool:
    """Outline the run of repeated layers that saves the most ops, and return whether one was found.

    The ops in `tried` are excluded from the search, and the ops of the run are added to it.
    """
    ops = [op for op in function.body.entry.ops[:-1] if not _is_shared(op)]
    if sum(_is_product(op) and op not in tried for op in ops) < _MIN_LAYERS:
        return False
    steps, numbers = [_Step(op, takes_convolutions) for op in ops], dict[object, int]()
    keys = [numbers.setdefault(s.op if s.op in tried else s.key, len(numbers)) for s in steps]
    stacks = _stacks(keys, [n for n, step in enumerate(steps) if step.is_product])
    period, run = max(stacks, key=lambda s: (len(s[1]) // s[0] - 1) * s[0], default=(0, range(0)))
    tried.update(ops[run.start : run.stop])
    groups: dict[object, list[Sequence[_Step]]] = {}
    for layer in _cut(steps[run.start : run.stop], period):
        groups.setdefault(_wiring(layer)[0], []).append(layer)
    if len(layers := max(groups.values(), key=len, default=[])) > 1:
        module = function.parent_op
        assert isinstance(module, SymbolTable)
        _outline(layers, module, symbols)
    return bool(period)


@define_pass("outline-repeated-layers")
def outline_repeated_layers(root: ir.Op, *, convolutions: bool = False) -> None:
    """Move a run of ops on tensors that repeats, with a contraction in it, into one function.

    Each call passes its own constants. Layouts are not carried across calls, so layers with
    `convolutions` are best outlined after `auto-schedule`.
    """
    symbols = SymbolResolver()
    for function in list(root.collect(func.Func)):
        if function is not root and function.body.has_one_block and not function.no_inline:
            tried = set[ir.Op]()
            for _ in range(_MAX_STACKS):
                if not _outline_longest_stack(function, convolutions, symbols, tried):
                    break
