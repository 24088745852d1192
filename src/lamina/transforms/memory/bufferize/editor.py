"""Rewrites tensor ops as buffer ops, following a plan.

Ops are visited in order, so an op's operands are already buffers when it is rewritten.
"""

from collections.abc import Mapping, Sequence

from lamina import ir
from lamina.analysis.dominance import reverse_postorder
from lamina.build.assertions import IN_BOUNDS
from lamina.build.loops import stop_carrying
from lamina.dialects import bufferization, func, linalg, memref, scf
from lamina.dialects._structured import CountedLoop
from lamina.spec import Isolated, Terminator
from lamina.transforms.memory import buffers
from lamina.transforms.memory.bufferize.options import Options
from lamina.transforms.memory.bufferize.plan import Plan
from lamina.transforms.memory.bufferize.planner import carried_arguments
from lamina.transforms.memory.bufferize.rewrites import Constants, OpRewriter
from lamina.transforms.memory.bufferize.roles import tensors
from lamina.transforms.memory.bufferize.summary import Summary
from lamina.transforms.memory.reasons import explained

#: Maps each call to its callee, with the final signature, and the summary that the plan used.
Callees = Mapping[ir.Op, tuple[func.Func, Summary]]


def _before(op: ir.Op) -> ir.Builder:
    """Return a builder before the op, or before the `scf.forall.in_parallel` that contains it.

    That terminator may contain nothing but parallel insertions.
    """
    anchor = op.parent_op if isinstance(op.parent_op, scf.InParallel) else op
    assert anchor is not None
    return ir.Builder(anchor.block, anchor, op.loc)


class Editor(OpRewriter):
    def __init__(
        self, plan: Plan, options: Options, constants: Constants, callees: Callees
    ) -> None:
        super().__init__(plan, options, constants)
        self._demand, self._callees = plan.demand, callees
        self._tensor_types = {op: op.operand_types for op in self._demand.unknown}
        #: Maps the buffer made for an unknown op's result or block argument to the original tensor.
        self._kept: dict[ir.Value, ir.Value] = {}
        self._on_tensors = {op for op in self._demand.roles if tensors(op.operands + op.results)}
        self._reached: set[ir.Op] = set()
        self._fills: dict[ir.Op, ir.Op] = {}

    def edit_region(self, region: ir.Region) -> None:
        blocks, open_ended = reverse_postorder(region), []
        for block in blocks:
            for argument in tensors(block.arguments):
                if argument not in self._demand.incoming:
                    self._stand_in_for(argument)
                elif any(op not in self._reached for op, _ in self._demand.incoming[argument]):
                    self._retype_carried(argument)
                    open_ended.append(argument)
                else:
                    self._retype_merged(argument)
            for op in block.ops:
                if op in self._demand.roles:
                    self._edit(op)
        for argument in open_ended:
            self._cast_incoming(argument)

    def erase_redone_fills(self) -> None:
        """Erase each fill whose buffer is unused because every user got a fill of its own."""
        for fill in self._fills.values():
            if (
                not fill.is_erased
                and isinstance(fill.operands[1].op, memref.Alloc)
                and fill.operands[1].has_one_use
            ):
                ir.edit.erase(fill)

    def _incoming(self, value: ir.Value) -> list[ir.Value]:
        """Return the values forwarded to `value` by the ops that have been visited so far."""
        slots = self._demand.incoming[value]
        return [op.operands[index] for op, index in slots if op in self._reached]

    def _cast_incoming(self, value: ir.Value) -> None:
        for op, index in self._demand.incoming[value]:
            if op.operands[index].type is not value.type:
                ir.edit.set_operand(
                    op, index, buffers.cast(_before(op), op.operands[index], value.type)
                )

    def _retype_merged(self, value: ir.Value) -> None:
        types = [each.type for each in self._incoming(value)]
        ir.edit.set_type(
            value, buffers.common_type(types) if types else self.options.buffer_type(value.type)
        )
        self._cast_incoming(value)

    def _retype_carried(self, value: ir.Value) -> None:
        """Give a loop-carried value its buffer type.

        The values on its back edges are not rewritten yet, so the layout comes from the plan.
        """
        type = buffers.common_type([each.type for each in self._incoming(value)])
        if not self.plan.is_invariant(value):
            type = (
                buffers.row_major(type)
                if self.plan.is_dense(value)
                else buffers.with_any_layout(type)
            )
        ir.edit.set_type(value, type)

    def _stand_in_for(self, tensor: ir.Value) -> None:
        if tensor.is_used:
            type = self.options.buffer_type(tensor.type, self.options.unknown_layout)
            op = ir.Builder.after_value(tensor).insert(bufferization.ToBuffer(tensor, True, type))
            ir.replace_uses(tensor, op.buffer, lambda use: use.op is not op)
            self._kept[op.buffer] = tensor

    def _edit(self, op: ir.Op) -> None:
        self._make_copies(op)
        self._reached.add(op)
        if op in self._demand.unknown:
            self._keep(op)
        elif self._demand.branches(op) is not None:
            self._edit_branching(op)
        elif isinstance(op, scf.Forall):
            self._edit_forall(op)
        else:
            self._edit_regions(op)
            if op in self._on_tensors and not isinstance(op, Terminator):
                self._rewrite(op)

    def _edit_regions(self, op: ir.Op) -> None:
        for region in () if isinstance(op, Isolated) else op.regions:
            self.edit_region(region)

    def _make_copies(self, op: ir.Op) -> None:
        for index, old in enumerate(op.operands):
            if copy := self.plan.copies.get((op, index)):
                b, type = _before(op), buffers.row_major(old.type)
                new = buffers.allocate_like(b, old, type, copy.reason, self.options.alignment)
                if copy.needs_contents and copy.fill in self._fills:
                    b.loc = explained(op.loc, copy.reason)
                    b.insert(linalg.Fill.build(self._fills[copy.fill].operands[0], new))
                elif copy.needs_contents:
                    buffers.copy(b, old, new, copy.reason)
                ir.edit.set_operand(op, index, new)

    def _rewrite(self, op: ir.Op) -> None:
        b = _before(op)
        last = op.prev
        values = self._call(b, op) if isinstance(op, func.Call) else self.replacement(b, op)
        if isinstance(op, linalg.Fill) and op.prev:
            self._fills[op] = op.prev
        new = op.prev
        while IN_BOUNDS in op.attrs and new is not None and new is not last:
            ir.set_attr(new, IN_BOUNDS, ir.UNIT)
            new = new.prev
        self._replace(op, values)

    def _replace(self, op: ir.Op, values: Sequence[ir.Value]) -> None:
        for old, new in zip(op.results, values, strict=True):
            ir.replace_uses(old, new)
        ir.edit.erase(op)

    def _call(self, b: ir.Builder, op: func.Call) -> Sequence[ir.Value]:
        callee, summary = self._callees[op]
        pairs = zip(op.operands, callee.signature.inputs, strict=True)
        arguments = [v if v.type is type else self.in_layout(b, v, type, op) for v, type in pairs]
        results = list(
            b.insert(op.rebuilt(arguments=arguments, outputs=callee.signature.results)).results
        )
        for result, index in summary.same.items():
            results[result] = op.operands[index]
        for index in sorted(summary.writes & {*summary.same.values()}):
            if not buffers.always_fits(op.operands[index].type, arguments[index].type):
                reason = f"@{op.callee} updated a copy, which had the layout that it needs"
                buffers.copy(b, arguments[index], op.operands[index], reason)
        return results

    def _keep(self, op: ir.Op) -> None:
        b = _before(op)
        for index, (value, type) in enumerate(
            zip(op.operands, self._tensor_types[op], strict=True)
        ):
            if value.type is not type:
                tensor = self._kept.get(value) or b(
                    bufferization.ToTensor(value, True, False, type)
                )
                ir.edit.set_operand(op, index, tensor)
        self._edit_regions(op)
        for result in tensors(op.results):
            self._stand_in_for(result)

    def _edit_branching(self, op: ir.Op) -> None:
        branches = self._demand.branches(op)
        assert branches is not None
        carried = carried_arguments(op, branches)
        for argument in carried:
            self._retype_carried(argument)
        invariant = []
        if isinstance(op, CountedLoop):
            invariant = [v.index - 1 for v in carried if self.plan.is_invariant(v)]
            for position in invariant:
                ir.replace_uses(op.iter_args[position], op.inits[position])
        self._edit_regions(op)
        for argument in carried:
            self._cast_incoming(argument)
        for result in tensors(op.results):
            self._retype_merged(result)
        if invariant and isinstance(op, CountedLoop):
            stop_carrying(op, invariant)

    def _edit_forall(self, op: scf.Forall) -> None:
        for argument, buffer in zip(op.iter_args, op.inits, strict=True):
            ir.replace_uses(argument, buffer)
        ir.edit.erase_arguments(op.body.entry, op.iter_args)
        self._edit_regions(op)
        _before(op).insert(op.rebuilt(inits=(), outputs=()))
        self._replace(op, op.inits)
