"""Finding, testing and combining handles and parameters."""

import operator

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.dialects import linalg, tensor
from lamina.dialects.transform import handles as ops
from lamina.dialects.transform.types import ParamType
from lamina.ir.errors import remark
from lamina.schedule.scripts.runner import Payloads, Script, each_target, step
from lamina.spec import Isolated, LoopLike
from lamina.text import print_op

_INTERFACES: dict[str | None, type | tuple[type, ...]] = {
    None: ir.Op,
    "LinalgOp": linalg.Structured,
    "TilingInterface": (linalg.Structured, linalg.Relayout, linalg.Softmax, tensor.Pad),
    "LoopLikeInterface": LoopLike,
}


@each_target(ops.Match)
def _match(op: ops.Match, root: ir.Op) -> Payloads:
    names, interface, operand_types = op.ops, _INTERFACES[op.interface], op.filter_operand_types
    attrs = op.op_attrs.entries if op.op_attrs else ()

    def matches(found: ir.Op) -> bool:
        types = found.operand_types
        return (
            (names is None or found.name in names)
            and isinstance(found, interface)
            and all(found.attrs.get(key) is value for key, value in attrs)
            and (not op.filter_result_type or found.result_types == (op.filter_result_type,))
            and (operand_types is None or types in (operand_types, operand_types[:1] * len(types)))
        )

    return [list(filter(matches, root.walk_inner_first()))]


@each_target(ops.Select)
def _select(op: ops.Select, target: ir.Op) -> Payloads:
    return [[target] * (target.name == op.op_name)]


@step(ops.Cast)
def _cast(op: ops.Cast, script: Script) -> Payloads:
    return [script.handles[op.target]]


@step(ops.GetParentOp)
def _parent(op: ops.GetParentOp, script: Script) -> Payloads:
    found = []
    for target in script.handles[op.target]:
        parents = [
            parent
            for parent in target.ancestors()
            if parent is not target and op.op_name in (None, parent.name)
            if isinstance(parent, Isolated) or not op.isolated_from_above
        ]
        if len(parents) < op.nth_parent:
            if op.allow_empty_results:
                return [[]]
            raise ir.Refusal("the op has no such parent", target.loc)
        found.append(parents[op.nth_parent - 1])
    return [list(dict.fromkeys(found)) if op.deduplicate else found]


def _at(values: tuple[ir.Value, ...], position: int, owner: ir.Op) -> ir.Value:
    if not -len(values) <= position < len(values):
        raise ir.Refusal(f"'{owner.name}' has no value at position {position}", owner.loc)
    return values[position]


def _definer(value: ir.Value) -> ir.Op:
    if value.op is None:
        raise ir.Refusal("a block argument has no defining op", value.loc)
    return value.op


@each_target(ops.GetProducerOfOperand)
def _producer(op: ops.GetProducerOfOperand, target: ir.Op) -> Payloads:
    return [[_definer(_at(target.operands, op.operand_number, target))]]


@each_target(ops.GetConsumersOfResult)
def _consumers(op: ops.GetConsumersOfResult, target: ir.Op) -> Payloads:
    return [list(_at(target.results, op.result_number, target).users)]


@step(ops.GetDefiningOp)
def _defining_op(op: ops.GetDefiningOp, script: Script) -> Payloads:
    return [list(map(_definer, script.handles[op.target]))]


@each_target(ops.GetOperand)
@each_target(ops.GetResult)
def _values(op: ops.GetValues, target: ir.Op) -> Payloads:
    values = target.operands if isinstance(op, ops.GetOperand) else target.results
    return [[values[position] for position in op.selected(len(values))]]


@step(ops.GetType)
def _type(op: ops.GetType, script: Script) -> Payloads:
    types = [value.type for value in script.handles[op.value]]
    return [[ir.TypeAttr(ir.element_type(type) if op.elemental else type) for type in types]]


@step(ops.MergeHandles)
def _merge(op: ops.MergeHandles, script: Script) -> Payloads:
    items = [item for handle in op.handles for item in script.handles[handle]]
    return [list(dict.fromkeys(items)) if op.deduplicate else items]


@step(ops.SplitHandle)
def _split(op: ops.SplitHandle, script: Script) -> Payloads:
    items, count = script.handles[op.handle], len(op.parts)
    may_lack = not op.fail_on_payload_too_small or (op.pass_through_empty_handle and not items)
    if (len(items) > count and op.overflow_result is None) or (len(items) < count and not may_lack):
        raise ir.Refusal(f"expects {count} items in the handle, but there are {len(items)}")
    parts = [items[at : at + 1] for at in range(count)]
    if op.overflow_result is not None:
        parts[op.overflow_result] += items[count:]
    return parts


@step(ops.Replicate)
def _replicate(op: ops.Replicate, script: Script) -> Payloads:
    return [script.handles[handle] * len(script.handles[op.pattern]) for handle in op.handles]


@step(ops.NumAssociations)
def _count(op: ops.NumAssociations, script: Script) -> Payloads:
    type = op.num.type.integer_type if isinstance(op.num.type, ParamType) else ir.I64
    return [[ir.number_attr(len(script.handles[op.handle]), type)]]


@step(ops.ParamConstant)
def _constant(op: ops.ParamConstant, script: Script) -> Payloads:
    return [[op.value]]


@step(ops.MatchOperationName)
def _has_name(op: ops.MatchOperationName, script: Script) -> None:
    if (name := script.handles.single(op.target).name) not in op.op_names:
        raise ir.Refusal(f"does not match '{name}'")


@step(ops.MatchOperationEmpty)
def _is_empty(op: ops.MatchOperationEmpty, script: Script) -> None:
    if script.handles[op.target]:
        raise ir.Refusal("finds ops in the handle")


@step(ops.MatchParamCmpI)
def _compare(op: ops.MatchParamCmpI, script: Script) -> None:
    found, wanted = script.handles[op.param], script.handles[op.reference]
    if len(found) != len(wanted) or not all(isinstance(n, ir.IntegerAttr) for n in found + wanted):
        raise ir.Refusal("needs equally many integers on both sides")
    for a, b in zip(found, wanted, strict=True):
        if not getattr(operator, op.predicate)(a.value, b.value):
            raise ir.Refusal(f"finds that {a.value} {op.predicate} {b.value} does not hold")


@step(ops.Annotate)
def _annotate(op: ops.Annotate, script: Script) -> None:
    targets = script.handles[op.target]
    values = script.handles[op.param] if op.param else [ir.UNIT]
    if len(values) not in (1, len(targets)):
        raise ir.Refusal("needs one value, or one for each op")
    for position, target in enumerate(targets):
        ir.set_attr(target, op.key, values[position % len(values)])


@each_target(ops.Verify)
def _verify(op: ops.Verify, target: ir.Op) -> None:
    verify(target)


@step(ops.Print)
def _print(op: ops.Print, script: Script) -> None:
    print(
        f"[[[ IR printer: {f'{op.title} ' if op.title else ''}{'top-level ' * (not op.target)}]]]"
    )
    for target in script.handles[op.target] if op.target else [script.root]:
        print(
            print_op(target, inline=op.use_local_scope, skip_regions=op.skip_regions).rstrip("\n")
        )


@step(ops.EmitRemarkAt)
def _remark_at(op: ops.EmitRemarkAt, script: Script) -> None:
    for item in script.handles[op.at]:
        remark(op.message, item.loc)


@step(ops.EmitParamAsRemark)
def _remark_of_param(op: ops.EmitParamAsRemark, script: Script) -> None:
    values = ", ".join(map(str, script.handles[op.param]))
    for anchor in script.handles[op.anchor] if op.anchor else [op]:
        remark(f"{op.message} {values}" if op.message else values, anchor.loc)
