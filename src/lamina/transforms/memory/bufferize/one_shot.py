"""The `one-shot-bufferize` pass, which plans and then rewrites each function, callees first."""

from collections.abc import Iterable
from typing import Annotated

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.analysis.effects import is_dead
from lamina.dialects import func
from lamina.rewrite import Inert, define_pass
from lamina.spec import Isolated
from lamina.transforms.cleanup.regions import erase_all_unreachable_blocks
from lamina.transforms.memory import buffers
from lamina.transforms.memory.bufferize.demand import Demand
from lamina.transforms.memory.bufferize.editor import Editor
from lamina.transforms.memory.bufferize.models import roles_of
from lamina.transforms.memory.bufferize.options import Layout, Options
from lamina.transforms.memory.bufferize.places import Root
from lamina.transforms.memory.bufferize.planner import plan_unit
from lamina.transforms.memory.bufferize.preparation import simplify_tensor_ops
from lamina.transforms.memory.bufferize.rewrites import Constants
from lamina.transforms.memory.bufferize.roles import Role, tensors
from lamina.transforms.memory.bufferize.summary import (
    Summary,
    assumed_summary,
    is_writable,
    summarize,
)


class _Bufferizer:
    def __init__(self, root: ir.Op, options: Options, allows_unknown: bool) -> None:
        self._options, self._allows_unknown = options, allows_unknown
        self._graph, self._constants = CallGraph(root), Constants()
        self._summaries: dict[ir.Op, Summary] = {}
        self._callees: dict[ir.Op, tuple[func.Func, Summary]] = {}
        self._is_dense = options.boundary_layout == "identity-layout-map"
        self._root = root

    def run(self, copy_before_write: bool, unplanned: tuple[str, ...]) -> None:
        functions = [f for f in self._graph.callees_first() if isinstance(f, func.Func)]
        others = [op for op in self._root.collect(Isolated) if not isinstance(op, func.Func)]
        early = self._graph.called_too_early()
        signatures = {function: function.signature for function in functions}
        for function in functions if self._options.crosses_functions else ():
            if function in early or function.is_declaration:
                self._summaries[function] = assumed_summary(function, self._is_dense)
                self._set_signature(function, signatures[function])
        for function in functions:
            if not function.is_declaration:
                copies = copy_before_write or function.sym_name in unplanned
                self._unit(
                    function, signatures[function], copies, has_fixed_results=function in early
                )
        for op in others:
            self._unit(op, None, copy_before_write)

    def _describe(self, op: ir.Op) -> Iterable[Role] | None:
        dialects = self._options.dialects
        if op.dialect == "func" and not self._options.crosses_functions:
            return None
        if dialects and op.dialect not in dialects:
            return None
        callee = self._graph.callees.get(op) if isinstance(op, func.Call) else None
        if isinstance(callee, func.Func) and callee in self._summaries:
            self._callees[op] = callee, self._summaries[callee]
            return self._summaries[callee].roles(op)
        if (roles := roles_of(op)) is None and not self._allows_unknown and not is_dead(op):
            raise op.error("was not bufferized: it has no form on buffers")
        return roles

    def _argument_type(self, function: func.Func, index: int, tensor: ir.Type) -> ir.Type:
        type = self._options.buffer_type(tensor, self._options.boundary_layout)
        layout = function.argument_attr(index, "bufferization.buffer_layout")
        if isinstance(layout, ir.AffineMap | ir.StridedLayout) and isinstance(
            tensor, ir.TensorType
        ):
            return type.replace(layout=layout)
        return type

    def _set_signature(self, function: func.Func, old: ir.FunctionType) -> None:
        inputs = tuple(self._argument_type(function, *pair) for pair in enumerate(old.inputs))
        results = (self._options.buffer_type(t, self._options.boundary_layout) for t in old.results)
        function.update(function_type=ir.FunctionType(inputs, tuple(results)))

    def _unit(
        self,
        unit: ir.Op,
        old: ir.FunctionType | None,
        copies: bool,
        has_fixed_results: bool = False,
    ) -> None:
        demand, original = Demand(unit, self._describe), set(unit.walk())
        function = unit if isinstance(unit, func.Func) and self._options.crosses_functions else None
        roots = {}
        if function and old:
            self._set_signature(function, old)
            for argument in tensors(function.arguments):
                read_only = None if is_writable(function, argument.index) else "an argument"
                is_dense = (
                    getattr(function.signature.inputs[argument.index], "layout", ir.UNIT) is None
                )
                roots[argument] = Root(0, read_only, is_dense=is_dense)
        plan = plan_unit(unit, demand, roots, copies)
        while plan.overwritten:  # Without `restrict`, the tensor is a copy of the buffer.
            for loan in plan.overwritten:
                loan.update(restrict=False)
            demand = Demand(unit, self._describe)
            roots = {v: Root(0, x.read_only, is_dense=x.is_dense) for v, x in roots.items()}
            plan = plan_unit(unit, demand, roots, copies)
        editor = Editor(plan, self._options, self._constants, self._callees)
        if function and old:
            self._summaries[function] = summarize(function, old, plan, roots, self._is_dense)
            for argument in roots:
                ir.edit.set_type(argument, function.signature.inputs[argument.index])
        for region in unit.regions:
            editor.edit_region(region)
        if function and old:
            self._settle_results(function, editor, has_fixed_results)
        if demand.roles:
            editor.erase_redone_fills()
            _erase_leftovers(unit, original - demand.unknown)

    def _settle_results(self, function: func.Func, editor: Editor, are_fixed: bool) -> None:
        types, exits = list(function.signature.results), function.returns
        for index, type in enumerate(types if exits else ()):
            given = [exit.operands[index].type for exit in exits]
            if self._options.boundary_layout == "infer-layout-map" and not are_fixed:
                type = types[index] = buffers.common_type(given)
            for exit in exits:
                if (value := exit.operands[index]).type is not type:
                    ir.edit.set_operand(
                        exit, index, editor.in_layout(ir.Builder.before(exit), value, type, exit)
                    )
        function.update(function_type=function.signature.replace(results=tuple(types)))


def _erase_leftovers(unit: ir.Op, kept: set[ir.Op]) -> None:
    """Erase the dead buffers, tensors and views that bufferization created, sparing `kept`."""
    for op in reversed(unit.walk()):
        gives_container = any(ir.is_memref(t) or ir.is_tensor(t) for t in op.result_types)
        if gives_container and op not in kept and is_dead(op):
            ir.edit.erase(op)


@define_pass("one-shot-bufferize")
def bufferize(
    root: ir.Op,
    *,
    bufferize_function_boundaries: bool = False,
    function_boundary_type_conversion: Layout = "infer-layout-map",
    unknown_type_conversion: Layout = "fully-dynamic-layout-map",
    allow_unknown_ops: bool = False,
    allow_return_allocs_from_loops: Annotated[
        bool, Inert("a loop may always yield a new buffer")
    ] = True,
    copy_before_write: bool = False,
    dialect_filter: tuple[str, ...] = (),
    no_analysis_func_filter: tuple[str, ...] = (),
    buffer_alignment: int = 64,
    use_encoding_for_memory_space: bool = False,
) -> None:
    """Give each tensor a buffer, in place wherever no read can see the write."""
    if buffer_alignment < 0 or buffer_alignment.bit_count() > 1:
        raise ir.Error("the alignment of buffers must be a power of two, or 0 for none")
    options = Options(
        bufferize_function_boundaries,
        function_boundary_type_conversion,
        unknown_type_conversion,
        dialect_filter,
        buffer_alignment or None,
        use_encoding_for_memory_space,
    )
    erase_all_unreachable_blocks(root)
    simplify_tensor_ops(root, dialect_filter)
    _Bufferizer(root, options, allow_unknown_ops).run(copy_before_write, no_analysis_func_filter)
