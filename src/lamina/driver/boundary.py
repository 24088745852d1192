"""The passes that fit a program's public functions to the way in which they are called."""

from collections.abc import Sequence

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.codegen.utilities import takes_unranked
from lamina.dialects import bufferization, func, tensor
from lamina.rewrite import define_pass, replace
from lamina.runtime.sparse import flattened
from lamina.spec import FunctionLike, SymbolResolver, kinds
from lamina.transforms.memory.out_params import move_results, unalign_results

#: On a function: the results that its caller could allocate, and those that it now does.
_STATIC_RESULTS, _OUTPUTS = "lamina.static_results", "lamina.outputs"
#: The program allocates a larger result itself, and so can name the line if that fails.
_MAX_OUTPUT_ELEMENTS = 2**32


def public_functions(module: ir.Op) -> dict[str, FunctionLike]:
    functions = (op for op in module.regions[0].entry.ops if isinstance(op, FunctionLike))
    return {op.sym_name: op for op in functions if op.is_public and not op.is_declaration}


def outputs_of(function: ir.Op) -> Sequence[int]:
    """The positions of the stated results that the caller passes, after the arguments."""
    marked = function.attrs.get(_OUTPUTS)
    return kinds.I32_ARRAY.decode(marked) if marked else ()


@define_pass("check-utility-calls")
def check_utility_calls(root: ir.Op) -> None:
    """Refuse a ranked buffer as the argument of a runner utility that takes an unranked one."""
    symbols = SymbolResolver()
    for call in root.collect(func.Call):
        ranked = [type for type in call.operand_types if isinstance(type, ir.ShapedType)]
        is_external = getattr(symbols.lookup(call, call.callee), "is_declaration", False)
        if ranked and is_external and takes_unranked(call.callee):
            message = f"@{call.callee} takes no {ranked[0]}: cast it to an unranked type, with '*'"
            raise ir.Error(message, call.loc)


def _materialize_elsewhere(function: func.Func) -> None:
    """A result that was to take an argument's buffer stays in its own."""
    for op in function.collect(bufferization.MaterializeInDestination):
        dest = op.dest
        while isinstance(dest.op, tensor.ExtractSlice):
            dest = dest.op.source
        if op.results and dest in function.arguments:
            replace(op, ir.Builder.before(op)(tensor.Cast(op.source, op.results[0].type)))


def _is_allocatable(type: ir.Type) -> bool:
    is_static = isinstance(type, ir.TensorType) and type.is_static
    return is_static and getattr(type, "element_count", 0) < _MAX_OUTPUT_ELEMENTS


@define_pass("protect-arguments", on=func.Func)
def protect_arguments(function: func.Func, *, marks_outputs: bool = False) -> None:
    """Mark the tensor arguments of public functions as not writable, since they are the caller's.

    With `marks-outputs`, also note the results that `return-through-arguments` may move.
    """
    inputs = function.signature.inputs
    if not function.is_public or function.is_declaration:
        return
    if marks_outputs:
        results = flattened(function.signature).results
        static = tuple(n for n, type in enumerate(results) if _is_allocatable(type))
        ir.set_attr(function, _STATIC_RESULTS, ir.DenseArrayAttr(static, ir.I32))
    if any(map(ir.is_tensor, inputs)):
        _materialize_elsewhere(function)
        given = function.arg_attrs or [ir.DictAttr(())] * len(inputs)
        marks = ({"bufferization.writable": ir.FALSE} if ir.is_tensor(t) else {} for t in inputs)
        pairs = zip(given, marks, strict=True)
        function.update(arg_attrs=[ir.DictAttr.of({**old.mapping, **new}) for old, new in pairs])


@define_pass("return-through-arguments")
def return_through_arguments(root: ir.Op) -> None:
    """Have Python allocate the static results of public functions, so that it needs no copy."""
    graph = CallGraph(root)
    for function in public_functions(root).values():
        marked = function.attrs.get(_STATIC_RESULTS)
        if marked and isinstance(function, func.Func) and function not in graph.escaping:
            moved = list(kinds.I32_ARRAY.decode(marked))
            move_results(graph, function, moved, marks=False, hoists=True)
            unalign_results(function)
            ir.set_attr(function, _OUTPUTS, marked)
