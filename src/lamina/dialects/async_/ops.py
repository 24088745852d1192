"""Starting tasks and waiting for them."""

from collections.abc import Callable, Sequence
from typing import Self

from lamina import ir
from lamina.dialects.async_.types import (
    GROUP,
    OUTCOME,
    TOKEN,
    VALUE,
    ValueType,
    payloads,
)
from lamina.spec import (
    AllocationScope,
    Body,
    CallLike,
    FunctionLike,
    OpDef,
    Operand,
    Operands,
    OptionalProp,
    OptionalResult,
    Prop,
    Pure,
    Result,
    Results,
    Terminator,
    kinds,
)
from lamina.spec.schema import SEGMENTS
from lamina.text import Argument, CustomSyntax, Parser, Printer
from lamina.text.functions import FunctionSyntax

#: The ops that a failing task can be left from.
_SEQUENTIAL = frozenset(
    {"affine.for", "affine.if"}
    | {"scf.execute_region", "scf.for", "scf.if", "scf.index_switch", "scf.while"}
)


def _require_types(
    op: OpDef, given: Sequence[ir.Type], wanted: Sequence[ir.Type], what: str
) -> None:
    show = ir.Show().list
    op.require(given == wanted, f"needs {what} of the types ({show(wanted)}), not ({show(given)})")


class Yield(Terminator, Pure, name="async.yield"):
    """Ends a task with what its values are to hold."""

    values = Operands()
    syntax = "($values^ `:` type($values))? attr-dict"
    parents = ("async.execute",)


class Execute(CustomSyntax, AllocationScope, name="async.execute"):
    """Runs its body as a task, once its dependencies and operands are ready.

    The body may run at any later time, so no pass may take it for ordinary control flow.
    """

    dependencies, inputs = Operands(TOKEN), Operands(OUTCOME)
    token, outputs = Result(TOKEN, hint="token"), Results(VALUE, hint="bodyResults")
    body = Body("one", Yield.name)

    @classmethod
    def build(cls, results: Sequence[ir.Type] = ()) -> Self:
        """With an empty block, and a value for each of the types."""
        return cls(token=TOKEN, outputs=map(ValueType, results), body=ir.new_body())

    def verify_regions(self) -> None:
        types = tuple([input.type for input in self.inputs])
        self.require(TOKEN not in types, "takes tokens as dependencies, not as operands")
        _require_types(self, self.body.entry.argument_types, payloads(types), "block arguments")
        yielded = self.body.entry.terminator.operand_types
        _require_types(self, yielded, payloads(self.result_types), "to yield values")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        arguments: list[Argument] = []

        def input() -> ir.Value:
            ref = p.operand()
            p.expect("as")
            name = p.argument_name()
            p.expect(":")
            type = p.type_of(ValueType)
            arguments.append(Argument(name, type.payload))
            return p.resolve(ref, type)

        dependencies = p.resolve_all(p.operands("["), TOKEN) if p.token == "[" else []
        inputs = p.delimited("(", input) if p.token == "(" else []
        outputs, attrs = p.optional_result_types(), p.attr_dict("attributes")
        return cls(dependencies, inputs, TOKEN, outputs, p.region(arguments), attrs=attrs)

    def print(self, p: Printer) -> None:
        pairs = zip(self.inputs, self.body.entry.arguments, strict=True)
        inputs = ", ".join(f"{p.value(v)} as {p.value(a)}: {p.show(v.type)}" for v, a in pairs)
        p.write(f" [{p.values(self.dependencies)}]" * bool(self.dependencies))
        p.write(f" ({inputs})" * bool(inputs) + p.optional_result_types(self.result_types[1:]))
        p.write(p.attr_dict(self, [SEGMENTS], "attributes") + " ")
        p.region(self.body, arguments=False)


class Func(FunctionSyntax, name="async.func"):
    """A function that returns to its caller when it first waits, and goes on as a task."""

    default_dialect = "async"

    def verify(self) -> None:
        results = self.signature.results
        self.require(results, "needs at least one result")
        is_valid = OUTCOME.accepts(results[0]) and all(map(VALUE.accepts, results[1:]))
        self.require(is_valid, "gives only async values, after at most one token")


class Return(Terminator, Pure, name="async.return"):
    """Ends an async function with what its values are to hold."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"
    parents = ("async.func",)

    def verify(self) -> None:
        function = self.parent_op
        assert isinstance(function, Func)
        _require_types(self, self.operand_types, payloads(function.signature.results), "operands")


class Call(CallLike, name="async.call"):
    """Calls an async function."""

    callee, arguments, outputs = Prop(kinds.FLAT_SYMBOL_REF), Operands(), Results(OUTCOME)
    arg_attrs = OptionalProp(kinds.DICTIONARIES)
    res_attrs = OptionalProp(kinds.DICTIONARIES)
    syntax = "$callee `(` $arguments `)` attr-dict `:` functional-type($arguments, results)"

    @property
    def target(self) -> ir.SymbolRefAttr:
        return ir.SymbolRefAttr(self.callee)

    def verify_symbols(self, lookup: Callable[[str], ir.Op | None]) -> None:
        function = lookup(self.callee)
        if not isinstance(function, Func):
            raise self.error(f"refers to @{self.callee}, which is not an async function")
        _require_types(self, self.operand_types, function.signature.inputs, "operands")
        _require_types(self, self.result_types, function.signature.results, "results")


class Await(OpDef, name="async.await"):
    """Waits for a token, or for a value and gives what that holds."""

    operand, result = Operand(OUTCOME), OptionalResult()
    syntax = "$operand `:` type($operand) attr-dict"

    def infer_result_types(self) -> Sequence[ir.Type]:
        return payloads(self.operand_types)

    def verify(self) -> None:
        _require_types(self, self.result_types, payloads(self.operand_types), "results")


class CreateGroup(OpDef, name="async.create_group"):
    """A group that is ready once `size` tokens or values have been added, and are ready."""

    size, result = Operand(ir.INDEX), Result(GROUP)
    syntax = "$size `:` type($result) attr-dict"


class AddToGroup(OpDef, name="async.add_to_group"):
    """Gives how many members the group had before."""

    operand, group, rank = Operand(OUTCOME), Operand(GROUP), Result(ir.INDEX)
    syntax = "$operand `,` $group `:` type($operand) attr-dict"


class AwaitAll(OpDef, name="async.await_all"):
    """Waits for a group."""

    operand = Operand(GROUP)
    syntax = "$operand attr-dict"


def task_of(op: ir.Op) -> Execute | Func | None:
    """The op whose body this one is a part of, if that body is a task."""
    owner = next((a for a in op.ancestors() if isinstance(a, Execute | FunctionLike)), None)
    return owner if isinstance(owner, Execute | Func) else None


def fails_only_its_task(op: ir.Op) -> bool:
    """Whether a failure of this assertion or await is its task's error, and not the program's."""
    owner = next((a for a in op.ancestors() if a.name not in _SEQUENTIAL), None)
    return isinstance(owner, Execute | Func)
