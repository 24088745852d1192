"""Testing a structured op's loops, operands and body."""

from collections.abc import Iterable

from lamina import ir
from lamina.dialects import arith, linalg
from lamina.dialects.transform import matchers as ops
from lamina.dialects.transform.types import OPS, VALUES, ParamType
from lamina.ir.affine_linear import linear_form
from lamina.schedule.scripts.runner import Payloads, Script, each_target, step
from lamina.spec import Elementwise
from lamina.transforms.linalg.vectorization import accumulation


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ir.Refusal(problem)


def _params(result: ir.Value, numbers: Iterable[int]) -> list[ir.Attribute]:
    type = result.type.integer_type if isinstance(result.type, ParamType) else ir.I64
    return [ir.number_attr(number, type) for number in numbers]


@step(ops.MatchStructured)
def _match(op: ops.MatchStructured, script: Script) -> Payloads:
    """Run the matchers. If failures are suppressed, yield what was bound before the first one."""
    target, is_lenient = script.handles.single(op.target), op.failure_propagation_mode == "suppress"
    if is_lenient and not isinstance(target, linalg.Structured):
        return [[] for _ in op.results]
    _require(isinstance(target, linalg.Structured), f"finds '{target.name}' not to be structured")
    return script.run(op.body.entry, [[target]], stops_quietly=is_lenient)


def _is_contraction(target: linalg.Structured, product: str, total: str) -> bool:
    def source(value: ir.Value) -> ir.Value:
        return source(value.op.operands[0]) if isinstance(value.op, arith.Cast) else value

    body = target.body.entry
    adder = source(body.terminator.operands[0]).op if len(body.arguments) == 3 else None
    if adder is None or adder.name != total:
        return False
    terms = {*map(source, adder.operands)}
    if body.arguments[2] not in terms or len(terms) != 2:
        return False
    maker = (terms - {body.arguments[2]}).pop().op
    return bool(
        maker and maker.name == product and {*map(source, maker.operands)} == {*body.arguments[:2]}
    )


@each_target(ops.MatchBody, linalg.Structured)
def _body(op: ops.MatchBody, target: linalg.Structured) -> None:
    body, position = target.body.entry, op.reduction_position
    if position is not None:
        holds = 0 <= position < len(target.outputs) and bool(accumulation(target, position))
    elif op.passthrough:
        holds = body.terminator.operands == body.arguments[: len(target.inputs)]
    elif op.elementwise:
        is_lanewise = all(isinstance(x, Elementwise) or not x.operands for x in body.ops[:-1])
        holds = is_lanewise and "reduction" not in target.iterator_types
        holds &= all(map.is_projected_permutation(True) for map in target.indexing_maps)
    else:
        holds = _is_contraction(target, *op.contraction or ())
    _require(holds, "finds another body")


@each_target(ops.ContractionDims, linalg.Structured)
def _contraction_dims(op: ops.ContractionDims, target: linalg.Structured) -> Payloads:
    _require(len(target.inputs) == 2 and len(target.outputs) == 1, "finds no contraction")
    lhs, rhs, output = (
        {*filter(lambda x: x is not None, map.positions)} for map in target.indexing_maps
    )
    groups = lhs & rhs & output, lhs & output - rhs, rhs & output - lhs, lhs & rhs - output
    return [
        _params(x, sorted(n or 0 for n in own)) for x, own in zip(op.results, groups, strict=True)
    ]


@each_target(ops.ConvolutionDims, linalg.Structured)
def _convolution_dims(op: ops.ConvolutionDims, target: linalg.Structured) -> Payloads:
    _require(len(target.inputs) == 2 and len(target.outputs) == 1, "finds no convolution")
    image, weights, output = (map.dims for map in target.indexing_maps)
    windows = [linear_form(x) for x in target.indexing_maps[0].results if len(x.dims) == 2]
    steps = {min(term.dims): n for form in windows for term, n in form.items() if term.dims}
    _require(steps, "finds no convolution")
    plain, places, taps = image - {*steps}, sorted({*steps} & output), sorted({*steps} - output)
    groups = (
        *(sorted(plain & output - weights), places, sorted(weights & output - image), taps),
        *(sorted(plain & weights - output), sorted(plain & weights & output)),
        *([steps[loop] for loop in places], [steps[loop] for loop in taps]),
    )
    return [*map(_params, op.results, groups)]


@each_target(ops.MatchDim, linalg.Structured)
def _dims(op: ops.MatchDim, target: linalg.Structured) -> Payloads:
    loops, sizes = op.selected(len(target.iterator_types)), target.static_loop_sizes
    for kind, is_wanted in ("parallel", op.parallel), ("reduction", op.reduction):
        is_met = all(target.iterator_types[loop] == kind for loop in loops)
        _require(is_met or not is_wanted, f"finds a loop that is not {kind}")
    return [_params(result, (sizes[loop] for loop in loops)) for result in op.results]


@each_target(ops.MatchInput, linalg.Structured)
@each_target(ops.MatchInit, linalg.Structured)
def _operands(op: ops.MatchOperands, target: linalg.Structured) -> Payloads:
    span = range(len(target.inputs)) if isinstance(op, ops.MatchInput) else target.destination_span
    places = [span[position] for position in op.selected(len(span))]
    maps, values = [target.indexing_maps[n] for n in places], [target.operands[n] for n in places]
    _require(not op.permutation or all(x.is_permutation for x in maps), "finds no permutation")
    are_projected = all(x.is_projected_permutation() for x in maps)
    _require(not op.projected_permutation or are_projected, "finds no projected permutation")
    if op.found is None or not OPS.accepts(op.found.type):
        return [[*values] if VALUES.accepts(result.type) else [*maps] for result in op.results]
    _require(all(value.op for value in values), "finds an operand that no op produces")
    return [[value.op for value in values if value.op]]


@each_target(ops.Rank, linalg.Structured)
@each_target(ops.NumInputs, linalg.Structured)
@each_target(ops.NumInits, linalg.Structured)
def _count(op: ops.Count, target: linalg.Structured) -> Payloads:
    counted = {ops.NumInputs: target.inputs, ops.NumInits: target.outputs}
    return [_params(op.count, [len(counted.get(type(op), target.iterator_types))])]


@each_target(ops.MatchResult, linalg.Structured)
def _result(op: ops.MatchResult, target: linalg.Structured) -> Payloads:
    _require(-len(target.results) <= op.position < len(target.results), "finds no such result")
    users = (result := target.results[op.position]).users
    _require(len(users) == 1 if op.single else users or not op.any, f"finds {len(users)} users")
    return [users[:1] if op.single or op.any else [result]]


@step(ops.ElementalBitwidth)
def _bits(op: ops.ElementalBitwidth, script: Script) -> Payloads:
    element = ir.element_type(script.handles.single(op.value).type)
    _require(isinstance(element, ir.IntegerType | ir.FloatType), "finds no number")
    return [_params(op.bits, [ir.bit_width(element)])]
