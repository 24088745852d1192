"""The passes that fit a program's public functions to the way in which they are called."""

from collections.abc import Collection, Sequence

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.codegen.utilities import takes_unranked
from lamina.dialects import bufferization, func, tensor
from lamina.rewrite import define_pass, replace
from lamina.runtime.sparse import flattened
from lamina.spec import FunctionLike, SymbolResolver, kinds
from lamina.transforms.memory.out_params import drop_results, move_results, unalign_results

#: Function attributes: the results that the caller could allocate, and those that it does allocate
#: and pass as output arguments.
_STATIC_RESULTS, _OUTPUTS = "lamina.static_results", "lamina.outputs"
#: Function attributes: the arguments that the caller donates, and for each result the donated
#: argument that it aliases, or -1.
_DONATED, _ALIASES = "lamina.donated", "lamina.aliases"
_WRITABLE = "bufferization.writable"
#: The program allocates a larger result itself, so that a failure can report the source line.
_MAX_OUTPUT_ELEMENTS = 2**32


def public_functions(module: ir.Op) -> dict[str, FunctionLike]:
    functions = (op for op in module.regions[0].entry.ops if isinstance(op, FunctionLike))
    return {op.sym_name: op for op in functions if op.is_public and not op.is_declaration}


def _numbers(function: ir.Op, key: str) -> Sequence[int]:
    marked = function.attrs.get(key)
    return kinds.I32_ARRAY.decode(marked) if marked else ()


def outputs_of(function: ir.Op) -> Sequence[int]:
    """Return the positions of the declared results that are passed as trailing output arguments."""
    return _numbers(function, _OUTPUTS)


def donated_to(function: ir.Op) -> Sequence[int]:
    """Return the positions of the writable tensor arguments, with sparse tensors flattened."""
    return _numbers(function, _DONATED)


def aliases_of(function: ir.Op) -> dict[int, int]:
    """Map each declared result that aliases a donated argument to that argument's position."""
    return {result: x for result, x in enumerate(_numbers(function, _ALIASES)) if x >= 0}


def plain_function(function: ir.Op) -> None:
    """Forget which results became arguments, so that the function is called as it now stands."""
    for key in _STATIC_RESULTS, _OUTPUTS, _DONATED, _ALIASES:
        ir.set_attr(function, key, None)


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


def _materialize_elsewhere(function: func.Func, protected: Collection[ir.Value]) -> None:
    """Drop each `materialize_in_destination` on tensors that targets a protected argument."""
    for op in function.collect(bufferization.MaterializeInDestination):
        dest = op.dest
        while isinstance(dest.op, tensor.ExtractSlice):
            dest = dest.op.source
        if op.results and dest in protected:
            replace(op, ir.Builder.before(op)(tensor.Cast(op.source, op.results[0].type)))


def _is_allocatable(type: ir.Type) -> bool:
    is_static = isinstance(type, ir.TensorType) and type.is_static
    return is_static and getattr(type, "element_count", 0) < _MAX_OUTPUT_ELEMENTS


@define_pass("protect-arguments", on=func.Func)
def protect_arguments(function: func.Func, *, marks_outputs: bool = False) -> None:
    """Mark the tensor arguments of public functions as not writable, since they are the caller's.

    A dense one that the program marks `bufferization.writable = true` is donated, and stays so.
    With `marks-outputs`, also note the results that `return-through-arguments` may move.
    """
    inputs = function.signature.inputs
    if not function.is_public or function.is_declaration:
        return
    if marks_outputs:
        results = flattened(function.signature).results
        static = tuple(n for n, type in enumerate(results) if _is_allocatable(type))
        ir.set_attr(function, _STATIC_RESULTS, ir.DenseArrayAttr(static, ir.I32))
    if not any(map(ir.is_tensor, inputs)):
        return
    attrs = [dict(each.mapping) for each in function.arg_attrs or [ir.DictAttr(())] * len(inputs)]
    donated, protected, place = [], set(), 0
    for argument, own in zip(function.arguments, attrs, strict=True):
        fields = flattened(ir.FunctionType((argument.type,), ())).inputs
        if own.get(_WRITABLE) is ir.TRUE and fields == (argument.type,):
            donated += [place] * ir.is_tensor(argument.type)
        elif ir.is_tensor(argument.type):
            own[_WRITABLE] = ir.FALSE
            protected.add(argument)
        place += len(fields)
    _materialize_elsewhere(function, protected)
    function.update(arg_attrs=[*map(ir.DictAttr.of, attrs)])
    if donated:
        ir.set_attr(function, _DONATED, kinds.I32_ARRAY.encode(donated))


def _aliases(function: func.Func) -> list[int]:
    """For each result, the donated argument that every exit returns for it, or else -1."""
    free = {function.arguments[number] for number in donated_to(function)}
    aliases = []
    for values in zip(*(exit.operands for exit in function.returns), strict=True):
        aliases.append(values[0].index if values[0] in free and len({*values}) == 1 else -1)
        free -= {values[0]}
    return aliases


@define_pass("return-through-arguments")
def return_through_arguments(root: ir.Op) -> None:
    """Have Python allocate the static results of public functions, so that it needs no copy.

    A result that is a donated argument is not returned at all.
    """
    graph = CallGraph(root)
    for function in public_functions(root).values():
        if _STATIC_RESULTS not in function.attrs or function in graph.escaping:
            continue
        assert isinstance(function, func.Func)
        aliases = [] if graph.calls_of.get(function) else _aliases(function)
        dropped = [result for result, argument in enumerate(aliases) if argument >= 0]
        moved = [n for n in _numbers(function, _STATIC_RESULTS) if n not in dropped]
        drop_results(function, dropped)
        places = [n - sum(other < n for other in dropped) for n in moved]
        move_results(graph, function, places, marks=False, hoists=True)
        unalign_results(function)
        ir.set_attr(function, _OUTPUTS, kinds.I32_ARRAY.encode(moved))
        if dropped:
            ir.set_attr(function, _ALIASES, kinds.I32_ARRAY.encode(aliases))
