"""Builds scf loops and branches from imperative code. Variables become loop-carried values."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

from lamina import ir
from lamina.build.dtypes import signless
from lamina.build.loops import WORTHWHILE
from lamina.build.terms import Number, Term
from lamina.dialects import cf, func, scf
from lamina.rewrite.casts import cast
from lamina.spec import SymbolResolver, SymbolTable, constant, static_if_known


class Variable:
    """A mutable term. It lives until the end of the loop or branch in which it was created."""

    def __init__(self, value: Term) -> None:
        self.value = value

    def set(self, value: Number) -> None:
        self.value = self.value.code.term(value)

    def add(self, amount: Number) -> None:
        self.value += amount


class Routines:
    """The private functions that generated code shares. Each is created at its first call."""

    def __init__(self) -> None:
        self._symbols = SymbolResolver()
        self._made: dict[object, func.Func] = {}

    def function(
        self, caller: "Code", body: Callable[..., None], types: tuple[ir.Type, ...]
    ) -> func.Func:
        module = caller.module
        if (module, body, types) not in self._made:
            name = self._symbols.fresh_name(module, f"sparse_{body.__name__.lstrip('_')}")
            function = func.Func.build(name, types, [], "private")
            function.loc = caller.b.loc
            self._made[module, body, types] = self._symbols.define(module, function)
            function.update(no_inline=True)
            code = Code(ir.Builder.at_end(function.body.entry, function.loc), self)
            body(code, *function.arguments)
            code.b.insert(func.Return())
        return self._made[module, body, types]


class Code:
    """Emits structured control flow at an insertion point, and tracks mutable variables.

    `code(op)` inserts an op and returns its result as a `Term`.
    """

    def __init__(self, b: ir.Builder, routines: Routines) -> None:
        self.b, self._root, self._routines = b, b.block, routines
        self._constants: dict[tuple[float, ir.Type], ir.Value] = {}
        self._variables: list[Variable] = []

    def __call__(self, op: ir.Op) -> Term:
        return Term(self, self.b(op))

    @property
    def module(self) -> SymbolTable:
        holder = self._root.parent_op
        assert holder is not None
        module = holder if isinstance(holder, SymbolTable) else holder.enclosing(SymbolTable)
        assert module is not None
        return module

    def term(self, number: Number) -> Term:
        if isinstance(number, Term):
            return number
        is_index = isinstance(number, ir.Value) and number.type is ir.INDEX
        return Term(self, static_if_known(number) if is_index else number)

    def terms(self, numbers: Iterable[Number]) -> list[Term]:
        return [self.term(number) for number in numbers]

    def constant(self, number: float, type: ir.Type) -> ir.Value:
        if (number, type) not in self._constants:
            value: Any = number
            if isinstance(type, ir.ComplexType):
                value = ir.ArrayAttr(
                    tuple(ir.number_attr(n, type.element_type) for n in (value, 0))
                )
            top = ir.Builder.at_start(self._root, self.b.loc)
            self._constants[number, type] = cast(
                top, [constant(top, value, signless(type))], [type]
            )[0]
        return self._constants[number, type]

    def zero(self, type: ir.Type) -> Term:
        return Term(self, self.constant(0, type))

    def all(self, conditions: Iterable[Term]) -> Term:
        return reduce(operator.and_, conditions, Term(self, True))

    def any(self, conditions: Iterable[Term]) -> Term:
        return reduce(operator.or_, conditions, Term(self, False))

    def sum(self, numbers: Iterable[Number]) -> Term:
        return reduce(operator.add, numbers, Term(self, 0))

    def product(self, numbers: Iterable[Number]) -> Term:
        return reduce(operator.mul, numbers, Term(self, 1))

    def require(self, condition: Term, message: str) -> None:
        """Assert a condition at run time, unless it is known to be true."""
        if not condition.known:
            self.b.insert(cf.Assert(condition.value, message))

    def call(self, body: Callable[..., None], *arguments: ir.Value) -> None:
        """Call a private function that `body(code, *arguments)` builds.

        The function is built, and so compiled, only once for each list of argument types.
        """
        function = self._routines.function(self, body, tuple([a.type for a in arguments]))
        self.b.insert(func.Call(callee=function.sym_name, arguments=arguments, outputs=[]))

    def inline(
        self, region: ir.Region, arguments: Iterable[Number], results: Sequence[Variable]
    ) -> None:
        """Inline a region here, and set the variables in `results` to the values it yields."""
        end, values = region.entry.terminator, [term.value for term in self.terms(arguments)]
        ir.inline_block(region.entry, self.b.block, self.b.anchor, values)
        for variable, new in zip(results, end.operands, strict=True):
            variable.value = Term(self, new)
        ir.edit.erase(end)

    def variable(self, value: Number) -> Variable:
        self._variables.append(Variable(self.term(value)))
        return self._variables[-1]

    @contextmanager
    def inside(self, region: ir.Region) -> Iterator[None]:
        outer, count = self.b, len(self._variables)
        self.b = ir.Builder.at_end(region.entry, outer.loc)
        yield
        self.b = outer
        del self._variables[count:]

    def _values(self) -> list[Term]:
        return [variable.value for variable in self._variables]

    def _carry(self, region: ir.Region) -> list[Term]:
        """Add a block argument for every variable, since the loop may change any of them."""
        for variable in self._variables:
            raw = variable.value.raw
            type = raw.type if isinstance(raw, ir.Value) else _PYTHON_TYPES[raw.__class__]
            variable.value = Term(self, ir.add_argument(region.entry, type))
        return self._values()

    def _changed(self, before: Sequence[Term]) -> list[int]:
        return [at for at, value in enumerate(self._values()) if value is not before[at]]

    def _settle(self, initial: Sequence[Term], changed: Sequence[int], op: ir.Op) -> None:
        """Insert `op`, bind the changed variables to its results, and restore the others."""
        results = dict(zip(changed, self.b.insert(op).results, strict=True))
        for at, variable in enumerate(self._variables):
            variable.value = Term(self, results[at]) if at in results else initial[at]

    @contextmanager
    def when(
        self, condition: Term, otherwise: Callable[[], object] | None = None
    ) -> Iterator[None]:
        """Emit the `with` block as the then branch of an `scf.if`, unless known to be taken."""
        if condition.known:
            yield
            return
        initial, arms = self._values(), (ir.new_body(), ir.new_body())
        with self.inside(arms[0]):
            yield
        if_true, changed = self._values(), self._changed(initial)
        for variable, value in zip(self._variables, initial, strict=True):
            variable.value = value
        if otherwise:
            with self.inside(arms[1]):
                otherwise()
        changed = sorted({*changed, *self._changed(initial)})
        types = [value.type for value in _end(arms[0], if_true, changed)]
        _end(arms[1], self._values(), changed)
        rest = arms[1] if changed or otherwise else ir.Region()
        self._settle(initial, changed, scf.If(types, condition.value, arms[0], rest))

    def guarded(self, condition: Term, compute: Callable[[], Number], default: Number) -> Term:
        """Return `compute()` if the condition holds, else `default`.

        Unlike a select, it runs the ops of `compute` only when the condition holds.
        """
        if condition.known is False:
            return self.term(default)
        result = self.variable(default)
        with self.when(condition):
            result.set(compute())
        self._variables.remove(result)
        return result.value

    @contextmanager
    def count(self, start: Number, end: Number, step: Number = 1) -> Iterator[Term]:
        """Emit the `with` block as the body of an `scf.for`, and yield the induction variable."""
        initial, body = self._values(), ir.new_body([ir.INDEX])
        carried = self._carry(body)
        with self.inside(body):
            yield Term(self, body.entry.arguments[0])
        changed = self._changed(carried)
        types = [value.type for value in _end(body, self._values(), changed)]
        _drop_unchanged(body, carried, initial, changed)
        bounds = [bound.value for bound in self.terms([start, end, step])]
        inits = [initial[at].value for at in changed]
        self._settle(initial, changed, scf.For(*bounds, inits, types, body))

    @contextmanager
    def repeat(self, condition: Callable[[], Term]) -> Iterator[None]:
        """Emit the `with` block as the body of an `scf.while`.

        The condition must not change any variable.
        """
        initial, before, after = self._values(), ir.new_body(), ir.new_body()
        tested = self._carry(before)
        with self.inside(before):
            holds = condition().value
        carried = self._carry(after)
        with self.inside(after):
            yield
        changed = self._changed(carried)
        ir.Builder.at_end(before.entry).insert(
            scf.Condition(holds, [tested[at].value for at in changed])
        )
        types = [value.type for value in _end(after, self._values(), changed)]
        _drop_unchanged(before, tested, initial, changed)
        _drop_unchanged(after, carried, initial, changed)
        inits = [initial[at].value for at in changed]
        self._settle(initial, changed, scf.While(inits, types, before, after))

    @contextmanager
    def in_parallel(self, parts: Term) -> Iterator[Term]:
        """Emit the `with` block as the body of an `scf.parallel`, and yield the part's index.

        Each part may run on its own thread, so the body must not change any outer variable.
        """
        start, end, step = ([bound.value] for bound in self.terms([0, parts, 1]))
        loop = self.b.insert(scf.Parallel.build(start, end, step))
        ir.set_attr(loop, WORTHWHILE, ir.UNIT)
        with self.inside(loop.body):
            yield Term(self, loop.induction_vars[0])
            self.b.insert(scf.Reduce())


_PYTHON_TYPES: dict[type, ir.Type] = {bool: ir.I1, int: ir.INDEX}


def _end(region: ir.Region, values: Sequence[Term], changed: Sequence[int]) -> list[ir.Value]:
    yielded = [values[at].value for at in changed]
    ir.Builder.at_end(region.entry).insert(scf.Yield(yielded))
    return yielded


def _drop_unchanged(
    region: ir.Region, arguments: Sequence[Term], initial: Sequence[Term], changed: Sequence[int]
) -> None:
    unchanged = [
        (term.value, initial[at]) for at, term in enumerate(arguments) if at not in changed
    ]
    for argument, value in unchanged:
        if argument.is_used:
            ir.replace_uses(argument, value.value)
    ir.edit.erase_arguments(region.entry, [argument for argument, _ in unchanged])
