"""Calls, branches and loops: the builtin, func, cf and scf dialects."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from lamina import ir
from lamina.dialects import builtin, cf, func, scf, tensor, ub
from lamina.interpreter.machine import AssertionFailure, Jump, Machine, semantics
from lamina.interpreter.ops.printing import call_external
from lamina.interpreter.ops.tensor import put_slice
from lamina.interpreter.values import defined, reinterpreted
from lamina.spec import CallLike, FunctionLike, Index


@semantics(builtin.UnrealizedConversionCast)
def unrealized_cast(op: builtin.UnrealizedConversionCast, m: Machine) -> list[Any]:
    """Run a cast that changes at most an integer's signedness, or between index and i64."""
    if op.operand_types == op.result_types:
        return m.all_carried(op.operands)
    types = [ir.element_type(type) for type in (*op.operand_types, *op.result_types)]
    integers = [type for type in types if isinstance(type, ir.IntegralType)]
    if len(op.operands) == len(op.results) == 1 and len(integers) == 2:
        old, new = integers
        keeps_shape = ir.with_element_type(op.operand_types[0], new) is op.result_types[0]
        if old.bits == new.bits and keeps_shape and not ir.is_memref(op.result_types[0]):
            return [reinterpreted(m.carried(op.operands[0]), old, new)]
    raise op.error("cannot be interpreted between these types")


@semantics(func.Constant)
def function_value(op: func.Constant, m: Machine) -> Any:
    return m.symbols.lookup(op, op.value)


@semantics(CallLike)
def call(op: CallLike, m: Machine) -> list[Any]:
    target = op.target
    callee = m[target] if isinstance(target, ir.Value) else m.symbols.lookup(op, target)
    if not isinstance(callee, FunctionLike):
        raise op.error("calls something that is not a function")
    if callee.is_declaration:
        return call_external(op, callee, m)
    return m.call(callee, m.all_carried(op.call_arguments))


@semantics(cf.Assert)
def assertion(op: cf.Assert, m: Machine) -> None:
    if not m[op.condition]:
        raise AssertionFailure(op.message, op)


@semantics(ub.Unreachable)
def unreachable(op: ub.Unreachable, m: Machine) -> None:
    raise op.error("was reached")


@semantics(cf.Br)
def branch(op: cf.Br, m: Machine) -> Jump:
    return Jump(op.dest, m.all_carried(op.values))


@semantics(cf.CondBr)
def conditional_branch(op: cf.CondBr, m: Machine) -> Jump:
    if m[op.condition]:
        return Jump(op.true_dest, m.all_carried(op.true_values))
    return Jump(op.false_dest, m.all_carried(op.false_values))


@semantics(cf.Switch)
def switch(op: cf.Switch, m: Machine) -> Jump:
    flag = m[op.flag]
    edge = next((edge for case, edge in op.cases if case == flag), op.default)
    return Jump(edge.block, m.all_carried(edge.values))


def run_if_present(m: Machine, region: ir.Region) -> list[Any]:
    return m.run(region) if region.first else []


@semantics(scf.If)
def conditional(op: scf.If, m: Machine) -> list[Any]:
    return run_if_present(m, op.then_region if m[op.condition] else op.else_region)


@semantics(scf.IndexSwitch)
def index_switch(op: scf.IndexSwitch, m: Machine) -> list[Any]:
    return m.run(op.region_for(m[op.index]))


@semantics(scf.ExecuteRegion)
def execute_region(op: scf.ExecuteRegion, m: Machine) -> list[Any]:
    return m.run(op.body)


def _trips(lower: int, upper: int, step: int) -> range:
    if step <= 0 and lower < upper:
        raise ir.Error(f"a loop needs a positive step, but this one has {step}")
    return range(lower, upper, max(step, 1))


def _points(m: Machine, bounds: Sequence[Sequence[Index]]) -> Iterator[tuple[int, ...]]:
    return product(*(_trips(*m.all(bound)) for bound in bounds))


@semantics(scf.For)
def counted_loop(op: scf.For, m: Machine) -> list[Any]:
    type, body, values = op.lower.type, op.body, m.all_carried(op.inits)
    assert isinstance(type, ir.IntegralType)
    read = type.unsigned if op.is_unsigned else type.signed
    for counter in _trips(read(m[op.lower]), read(m[op.upper]), read(m[op.step])):
        values = m.run(body, [type.wrap(counter), *values])
    return values


@semantics(scf.While)
def while_loop(op: scf.While, m: Machine) -> list[Any]:
    values = m.all_carried(op.inits)
    while True:
        going, *values = m.run(op.before, values)
        if not defined(going):
            return values
        values = m.run(op.after, values)


@semantics(scf.Parallel)
def parallel(op: scf.Parallel, m: Machine) -> list[Any]:
    totals = m.all_carried(op.seeds)
    for point in _points(m, op.bounds):
        terms = zip(op.reduce.reductions, totals, m.run(op.body, point), strict=True)
        totals = [m.run(reduction, pair)[0] for reduction, *pair in terms]
    return totals


@semantics(scf.Forall)
def forall(op: scf.Forall, m: Machine) -> list[Any]:
    inits = m.all(op.inits)
    shared = {argument: init.copy() for argument, init in zip(op.iter_args, inits, strict=True)}
    for point in _points(m, op.bounds):
        m.run(op.body, [*point, *inits])
        for update in op.in_parallel.updates:
            if not isinstance(update, tensor.ParallelInsertSlice):
                raise ir.Error(f"the interpreter cannot run '{update.name}' here", update.loc)
            m.located(update, lambda put, m: put_slice(put, m, shared[put.dest]))
    return list(shared.values())
