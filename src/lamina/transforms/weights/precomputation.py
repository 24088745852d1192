"""Replaces computations that depend only on weights with new constants.

Each computation is moved into a function, which a callback evaluates.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cached_property

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.analysis.effects import is_dead, is_pure
from lamina.dialects import arith, bufferization, cf, func, linalg, memref, scf, tensor
from lamina.ir.types import bytes_in_memory
from lamina.spec import Elementwise, SymbolResolver, SymbolTable, constant_of, symbol_references
from lamina.transforms.linalg.fusion import only_moves_data
from lamina.transforms.weights.constants import (
    MAY_GROW,
    PRECOMPUTED,
    WEIGHT,
    elements_of,
    has_plain_elements,
    is_weight,
    is_weight_argument,
)

#: Evaluates a function, given the elements of its leading arguments.
#: The remaining arguments are output buffers, and the callback returns a resource for each.
Derive = Callable[[func.Func, Sequence[ir.ElementsAttr]], Sequence[ir.Resource]]
#: A precomputed result may take `_MAX_GROWTH` times the memory of the weights that it is made from.
#: An op that does more than move data may also produce up to `_SMALL_BYTES`.
_MAX_GROWTH, _SMALL_BYTES = 1.25, 64 * 1024
_RESHAPES = tensor.CollapseShape, tensor.ExpandShape, tensor.Cast
_MOVES = (*_RESHAPES, tensor.ExtractSlice)
_TENSOR_OPS = (*_MOVES, tensor.Concat, tensor.Empty, tensor.InsertSlice, tensor.Pad)
WEIGHT_ATTRS = ir.DictAttr.of({WEIGHT: ir.UNIT, "bufferization.writable": ir.FALSE})


def _bytes(value: ir.Value) -> int:
    type = value.type
    return (
        type.element_count * bytes_in_memory(type.element_type)
        if isinstance(type, ir.ShapedType)
        else 0
    )


def _inputs(op: ir.Op) -> list[ir.Value]:
    return list(dict.fromkeys([*op.operands, *(op.captured_values() if op.regions else ())]))


def _only_moves(op: ir.Op) -> bool:
    return isinstance(op, _MOVES) or (isinstance(op, linalg.Structured) and only_moves_data(op))


def _can_run_early(op: ir.Op) -> bool:
    """Return whether an op with constant operands can be evaluated at load.

    An op that takes a computed index must stay, since the index is checked where the op stands. An
    op that contains an assertion may move only if every external call would reach it.
    """
    if not isinstance(op, (linalg.Structured, Elementwise, *_TENSOR_OPS)):
        return False
    function = op.parent_op
    is_reached = isinstance(function, func.Func) and function.is_public and op.block.is_entry
    parts = op.body.entry.ops if isinstance(op, linalg.Structured) else [op]
    if not all(is_pure(part) or (is_reached and isinstance(part, cf.Assert)) for part in parts):
        return False
    has_indices = isinstance(op, _TENSOR_OPS) and ir.INDEX in op.operand_types
    has_results = all(not ir.is_tensor(t) or has_plain_elements(t) for t in op.result_types)
    return (
        has_results and bool(op.results) and not has_indices and not any(op.collect(tensor.Extract))
    )


def _is_concatenation(op: ir.Op | None) -> bool:
    while isinstance(op, tensor.InsertSlice):
        op = op.dest.op
    return isinstance(op, tensor.Empty)


class _ConstantOps:
    """The ops of a function whose results are the same in every call."""

    def __init__(self, function: func.Func, symbols: SymbolResolver) -> None:
        self.weights = {value for value in function.arguments if is_weight(value)}
        self.ops: dict[ir.Op, None] = {}
        #: The weights, and the values that depend on any.
        self._weighty, known = set(self.weights), set(self.weights)
        for op in _outside_bodies(function):
            if isinstance(op, arith.Constant) and not isinstance(op.result.type, ir.VectorType):
                if is_weight(op.result, symbols):
                    self.weights.add(op.result)
                    self._weighty.add(op.result)
                known.add(op.result)
            elif known.issuperset(inputs := _inputs(op)) and _can_run_early(op):
                sources = self._weighty.intersection(inputs)
                if sources and MAY_GROW not in op.attrs and self._grows(op, sources):
                    continue
                self.ops[op] = None
                known.update(op.results)
                self._weighty.update(op.results if sources else ())

    @staticmethod
    def _grows(op: ir.Op, sources: Iterable[ir.Value]) -> bool:
        allowed = max(_MAX_GROWTH * sum(map(_bytes, sources)), _SMALL_BYTES * (not _only_moves(op)))
        return sum(map(_bytes, op.results)) > allowed and not _is_concatenation(op)

    def roots(self, keeps_moves: bool) -> list[ir.Value]:
        """Return the tensors computed from weights that the function's remaining ops use."""
        inner, found = set[ir.Op](), list[ir.Value]()
        for op in reversed(self.ops):
            used = [
                result
                for result in op.results
                if result in self._weighty
                if any(user not in inner for user in _outer_users(result))
            ]
            stays = not all(map(has_plain_elements, op.result_types))
            stays |= keeps_moves and _only_moves(op)
            if not (used and stays):
                inner.add(op)
                found += used
        return found[::-1]

    def components(self, roots: Sequence[ir.Value]) -> Iterator[tuple[list[ir.Op], list[ir.Value]]]:
        """Group the roots that share work on weights.

        Yield each group's ops, in order, and roots.
        """
        order = {op: number for number, op in enumerate(self.ops)}
        groups: dict[ir.Op, tuple[set[ir.Op], list[ir.Value]]] = {}
        for root in roots:
            ops, results, pending = set[ir.Op](), [root], [root.op]
            while pending:
                if (op := pending.pop()) is None or op not in order or op in ops:
                    continue
                if op in groups:
                    ops |= groups[op][0]
                    results[:0] = groups[op][1]
                else:
                    ops.add(op)
                    pending += (value.op for value in _inputs(op))
            groups |= {op: (ops, results) for op in ops if op.results[0] in self._weighty}
        for ops, results in {id(group[0]): group for group in groups.values()}.values():
            yield sorted(ops, key=order.__getitem__), results


def _outside_bodies(op: ir.Op) -> Iterator[ir.Op]:
    for child in op.children():
        yield child
        if child.regions and child.dialect == "scf":
            yield from _outside_bodies(child)


def _outer_users(value: ir.Value) -> Iterator[ir.Op]:
    for user in value.users:
        holder = user.parent_op
        yield holder if isinstance(holder, linalg.Structured | tensor.Pad) else user


def _erase_if_dead(ops: Iterable[ir.Op | None], moved: Container[ir.Op] = ()) -> None:
    """Erase the dead ops among `ops`, and then their dead producers.

    An unused op in `moved` is erased even if it has assertions, since its clone checks them.
    """
    pending = [*ops]
    while pending:
        op = pending.pop()
        if (
            op is not None
            and not op.is_erased
            and (is_dead(op) or (op in moved and not op.is_used))
        ):
            pending += (value.op for value in _inputs(op))
            ir.edit.erase(op)


class Precomputation:
    """Replaces a module's computations on weights with the constants that `derive` returns."""

    def __init__(self, module: ir.Op, derive: Derive) -> None:
        self._module, self._derive, self._symbols = module, derive, SymbolResolver()
        self._globals: dict[ir.Attribute, str] = {}

    @cached_property
    def _calls(self) -> dict[ir.Op, list[ir.Op]]:
        return {callee: [*calls] for callee, calls in CallGraph(self._module).calls_of.items()}

    def run(self, keeps_moves: bool) -> None:
        for function in list(self._module.regions[0].entry.ops):
            if isinstance(function, func.Func) and not function.is_declaration:
                found = _ConstantOps(function, self._symbols)
                for ops, roots in list(found.components(found.roots(keeps_moves))):
                    self._move_tensors(function, ops, roots, found.weights)
                for region in list(function.collect(scf.ExecuteRegion)):
                    if PRECOMPUTED in region.attrs:
                        self._move_region(function, region)
                self._drop_unused_weights(function)
        self._drop_unused_globals()

    def _drop_unused_globals(self) -> None:
        """Erase the private globals that nothing refers to, so that their data can be freed."""
        if not self._globals:
            return
        used = {each.root for op in self._module.walk() for each in symbol_references(op)}
        for op in list(self._module.regions[0].entry.ops):
            if isinstance(op, memref.Global) and not op.is_public and op.sym_name not in used:
                op.update(initial_value=ir.UNIT)
                ir.edit.erase(op)

    def _move_tensors(
        self,
        function: func.Func,
        ops: Sequence[ir.Op],
        roots: Sequence[ir.Value],
        weights: set[ir.Value],
    ) -> None:
        outside = dict.fromkeys(v for op in ops for v in _inputs(op) if v.op not in ops)
        inputs = [v for v in outside if v in weights or _is_table(v)]
        if all(isinstance(op, _RESHAPES) for op in ops):
            self._replace(function, roots, inputs, lambda given: [_resource(given[0])] * len(roots))
            _erase_if_dead(ops)
            return
        types = [ir.MemRefType(t.shape, t.element_type) for t in map(_shaped, roots)]
        new, b, mapping = _new_function(inputs, types, outside, roots[0].loc)
        for op in ops:
            b.clone(op, mapping)
        for root, buffer in zip(roots, new.arguments[len(inputs) :], strict=True):
            b.insert(bufferization.MaterializeInDestination(mapping[root], buffer, True, True))
        b.insert(func.Return())
        self._replace(function, roots, inputs, lambda given: self._derive(new, given))
        _erase_if_dead(ops, set(ops))

    def _move_region(self, function: func.Func, op: scf.ExecuteRegion) -> None:
        (buffer,), outside = op.body.entry.terminator.operands, _inputs(op)
        inputs = [value for value in outside if is_weight(value, self._symbols)]
        if not all(value in inputs or constant_of(value) for value in outside):
            return
        new, b, mapping = _new_function(inputs, [buffer.type], outside, op.loc)
        mapping[buffer] = new.arguments[-1]
        for inner in op.body.entry.ops[:-1]:
            if inner is not buffer.op:
                b.clone(inner, mapping)
        b.insert(func.Return())
        sources = [value.op for value in outside]
        self._replace(function, op.results, inputs, lambda given: self._derive(new, given))
        ir.edit.erase(op)
        _erase_if_dead(sources)

    def _replace(
        self,
        function: func.Func,
        values: Sequence[ir.Value],
        inputs: Sequence[ir.Value],
        resources: Callable[[Sequence[ir.ElementsAttr]], Sequence[ir.Resource]],
    ) -> None:
        """Replace `values` with the constants that `resources` computes from `inputs`.

        If an input is a weight argument, the values become new arguments, and each call passes its
        own constants.
        """

        def constants(anchors: Sequence[ir.Op], given: Iterable[ir.Value]) -> list[ir.Value]:
            elements = [*map(self._elements, given)]
            parts = zip(anchors, values, resources(elements), strict=True)
            return [
                self._constant(ir.Builder.before(at), old.type, data) for at, old, data in parts
            ]

        if not any(map(is_weight_argument, inputs)):
            news = constants([value.op for value in values if value.op], inputs)
        else:
            for call in self._calls[function]:
                given = (value if value.op else call.operands[value.index] for value in inputs)
                ir.edit.set_operands(
                    call, [*call.operands, *constants([call] * len(values), given)]
                )
            news = [ir.add_argument(function.body.entry, value.type) for value in values]
            _restate(function, [*(function.arg_attrs or ()), *[WEIGHT_ATTRS] * len(news)])
        for old, new in zip(values, news, strict=True):
            ir.replace_uses(old, new)

    def _elements(self, value: ir.Value) -> ir.ElementsAttr:
        elements = elements_of(value, self._symbols)
        assert elements is not None
        if isinstance(elements, ir.DenseResourceAttr) and type(elements.resource) is ir.Resource:
            try:
                elements.stored()
            except ir.Error as error:  # The error would otherwise surface later, with no location.
                raise ir.Error(error.message, value.loc) from None
        return elements

    def _constant(self, b: ir.Builder, type: ir.Type, resource: ir.Resource) -> ir.Value:
        assert isinstance(type, ir.ShapedType) and isinstance(self._module, SymbolTable)
        elements = ir.DenseResourceAttr(ir.TensorType(type.shape, type.element_type), resource)
        if isinstance(type, ir.TensorType):
            return b(arith.Constant(elements))
        if elements not in self._globals:
            name = self._symbols.fresh_name(self._module, f"__precomputed_{len(self._globals)}")
            definition = memref.Global(
                sym_name=name,
                sym_visibility="private",
                type=type,
                initial_value=elements,
                constant=True,
                alignment=64,
            )
            definition.loc, self._globals[elements] = b.loc, name
            self._symbols.define(self._module, definition)
        return b(memref.GetGlobal(self._globals[elements], type))

    def _drop_unused_weights(self, function: func.Func) -> None:
        unused = {v.index for v in function.arguments if is_weight_argument(v) and not v.is_used}
        if not unused:
            return
        for call in self._calls[function]:
            old = call.operands
            ir.edit.set_operands(call, [value for n, value in enumerate(old) if n not in unused])
            _erase_if_dead(value.op for value in old)
        ir.edit.erase_arguments(function.body.entry, [function.arguments[n] for n in unused])
        _restate(function, [x for n, x in enumerate(function.arg_attrs or ()) if n not in unused])


def _shaped(value: ir.Value) -> ir.ShapedType:
    assert isinstance(value.type, ir.ShapedType)
    return value.type


def _is_table(value: ir.Value) -> bool:
    """Return whether a value is a non-splat dense constant.

    Even small ones are passed as arguments, so that functions which differ only in these constants
    are identical.
    """
    dense = constant_of(value)
    return isinstance(dense, ir.DenseAttr) and not dense.is_splat and has_plain_elements(value.type)


def _resource(elements: ir.ElementsAttr) -> ir.Resource:
    if isinstance(elements, ir.DenseResourceAttr):
        return elements.resource
    return ir.Resource("weight", elements.stored())


def _restate(function: func.Func, arg_attrs: Sequence[ir.DictAttr]) -> None:
    type = ir.FunctionType(function.body.entry.argument_types, function.signature.results)
    function.update(function_type=type, arg_attrs=arg_attrs or None)


def _new_function(
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Type],
    used: Iterable[ir.Value],
    loc: ir.Location,
) -> tuple[func.Func, ir.Builder, ir.ValueMap]:
    """Create a function that takes `inputs` and output buffers, with a builder and a value map.

    The constants in `used` that are not passed as inputs are cloned into its body.
    """
    new = func.Func.build("precompute", [*(value.type for value in inputs), *outputs], [])
    new.loc, mapping = loc, dict(zip(inputs, new.arguments, strict=False))
    b = ir.Builder.at_end(new.body.entry, loc)
    for value in used:
        if value not in mapping and value.op:
            b.clone(value.op, mapping)
    return new, b, mapping
