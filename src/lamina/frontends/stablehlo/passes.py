"""`stablehlo-legalize-to-linalg`."""

from lamina import ir
from lamina.analysis.calls import CallGraph
from lamina.analysis.effects import is_dead
from lamina.build.scope import here, replacing
from lamina.dialects import func
from lamina.dialects.stablehlo import Operation
from lamina.frontends.stablehlo import (  # noqa: F401 (importing them registers the rules)
    control,
    custom_calls,
    indexing,
    movement,
    pointwise,
    products,
    randomness,
    reductions,
)
from lamina.frontends.stablehlo.translator import Translator, as_item, as_value, lowered_type
from lamina.rewrite import define_pass
from lamina.spec import symbol_references


def _lowered_body(function: func.Func, translator: Translator) -> ir.Region:
    inputs, results = function.signature.inputs, function.signature.results
    for type in (*inputs, *results):
        if isinstance(type, ir.TupleType) or str(type).startswith("!stablehlo"):
            raise ir.Error(f"a public function cannot take or give a {type}", function.loc)
    body = ir.new_body([*map(lowered_type, inputs)])
    with replacing(function, body):
        given = translator.run(function.body, *map(as_item, body.entry.arguments, inputs))
        here().insert(func.Return([*map(as_value, given, map(lowered_type, results))]))
    return body


def _install(function: func.Func, body: ir.Region) -> None:
    stated, exit = function.signature, body.entry.terminator
    type = ir.FunctionType(body.entry.argument_types, exit.operand_types)
    new = ir.Builder.before(function).insert(function.create([], [], function.attrs, [body]))
    new.update(function_type=type)
    if type is not stated:
        ir.set_attr(new, func.STATED_TYPE, ir.TypeAttr(stated))
    ir.edit.erase(function)
    for op in reversed(new.walk()[1:]):
        if not op.is_erased and op.results and is_dead(op):
            ir.edit.erase(op)


@define_pass("stablehlo-legalize-to-linalg")
def legalize_to_linalg(root: ir.Op) -> None:
    """Rewrite stablehlo and chlo ops as linalg, tensor and scf ops, and inline their calls."""
    graph, functions = CallGraph(root), dict[func.Func, None]()
    for function in graph.callees_first():
        calls = (graph.callees[call] for call in graph.calls_in[function])
        has_ops = any(isinstance(op, Operation) for op in function.walk())
        if isinstance(function, func.Func) and (has_ops or any(x in functions for x in calls)):
            functions[function] = None
    named = {x.root for op in root.collect(Operation) for x in symbol_references(op)}
    helpers = {f for f in root.collect(func.Func) if f.sym_name in named and not f.is_declaration}
    functions |= dict.fromkeys(helpers)
    # A function that only returns its arguments may still pass on a tuple or an unsigned tensor.
    called = {graph.callees[call] for f in functions for call in graph.calls_in[f]}
    plain = {f for f in called if isinstance(f, func.Func) and len(f.walk()) == 2}
    translator = Translator({*functions, *plain})
    kept = [f for f in functions if f.is_public and f not in helpers]
    kept += [f for f in graph.escaping if f in functions and f not in helpers and f not in kept]
    bodies = {function: _lowered_body(function, translator) for function in kept}
    for function in functions:
        if function in bodies:
            _install(function, bodies[function])
        else:
            ir.edit.erase(function)
    for op in root.walk():
        if op.name == "sdy.mesh":
            ir.edit.erase(op)
        elif isinstance(op, Operation):
            raise op.error("must be in a func.func")
        elif isinstance(op, func.Func):
            op.update(arg_attrs=_unsharded(op.arg_attrs), res_attrs=_unsharded(op.res_attrs))


def _unsharded(attrs: "tuple[ir.DictAttr, ...] | None") -> list[ir.DictAttr] | None:
    kept = [
        {k: v for k, v in each.mapping.items() if not k.startswith("sdy.")} for each in attrs or ()
    ]
    return [*map(ir.DictAttr.of, kept)] if any(kept) else None
