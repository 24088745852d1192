"""The ops of the omp dialect that parallel loops are made of."""

from collections.abc import Callable, Sequence
from typing import Self

from lamina import ir
from lamina.spec import (
    ANY_INTEGER,
    INTEGER_OR_INDEX,
    AllocationScope,
    Body,
    Flag,
    Isolated,
    NoTerminator,
    OpDef,
    Operands,
    OptionalOperand,
    OptionalProp,
    Prop,
    Pure,
    RecursiveEffects,
    Symbol,
    kinds,
)
from lamina.spec import Terminator as EndsBlock
from lamina.text import Argument, CustomSyntax, Parser, Printer


class Terminator(EndsBlock, Pure, name="omp.terminator"):
    syntax = "attr-dict"


class Yield(EndsBlock, Pure, name="omp.yield"):
    values = Operands()
    syntax = "(`(` $values^ `:` type($values) `)`)? attr-dict"
    parents = ("omp.loop_nest", "omp.declare_reduction")


class DeclareReduction(Symbol, Isolated, name="omp.declare_reduction"):
    """Says how a private total starts, and how two totals are combined."""

    sym_name, type = Prop(kinds.SYMBOL_NAME), Prop(kinds.type_of())
    alloc, init, combiner = Body("at most one"), Body("one", Yield.name), Body("one", Yield.name)
    atomic, cleanup, data_ptr_ptr = Body("at most one"), Body("any"), Body("any")
    syntax = """$sym_name `:` $type attr-dict-with-keyword `init` $init `combiner` $combiner
        (`atomic` $atomic^)?"""

    def verify_regions(self) -> None:
        for region, count in (self.init, 1), (self.combiner, 2):
            types = region.entry.argument_types, region.entry.terminator.operand_types
            self.require(types == ((self.type,) * count, (self.type,)), f"must work on {self.type}")
        others = self.alloc, self.cleanup, self.data_ptr_ptr
        self.require(all(x.is_empty for x in others), "can reduce only by value in Lamina")


class _Clauses(OpDef):
    def require_only(self, *operands: ir.Value) -> None:
        self.require(self.operands == operands, "has a clause that Lamina does not support")


class Parallel(_Clauses, RecursiveEffects, AllocationScope, name="omp.parallel"):
    """Starts a team of threads."""

    allocate_vars, allocator_vars, if_expr = Operands(), Operands(), OptionalOperand(ir.I1)
    num_threads, private_vars, reduction_vars = OptionalOperand(ANY_INTEGER), Operands(), Operands()
    body = Body("any")
    syntax = "(`num_threads` `(` $num_threads^ `:` type($num_threads) `)`)? $body attr-dict"

    def verify(self) -> None:
        self.require_only(*filter(None, [self.num_threads]))


class LoopNest(CustomSyntax, RecursiveEffects, name="omp.loop_nest"):
    limits = Operands(INTEGER_OR_INDEX)
    collapse = Prop(kinds.I64, 1, stored=False, key="collapse_num_loops")
    is_inclusive = Flag(key="loop_inclusive")
    body = Body("any")
    parents = ("omp.wsloop",)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        names = p.delimited("(", p.argument_name)
        p.expect(":")
        type = p.type()
        p.expect("=")
        refs = p.operands("(")
        p.expect("to")
        refs += p.operands("(")
        is_inclusive = p.accept("inclusive")
        p.expect("step")
        bounds = p.resolve_all(refs + p.operands("("), type)
        counts = p.delimited("(", p.integer) if p.accept("collapse") else []
        body = p.region([Argument(name, type) for name in names])
        collapse = next((count for count in counts if count > 1), None)
        return cls(bounds, collapse, is_inclusive, body, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        lower, upper, step = map(p.values, zip(*self.bounds, strict=True))
        p.write(f" ({p.values(self.body.entry.arguments)}) : {p.types(self.operands[:1])}")
        p.write(f" = ({lower}) to ({upper}){' inclusive' * self.is_inclusive} step ({step}) ")
        p.write(f"collapse({self.collapse}) " * (self.collapse > 1))
        p.region(self.body, arguments=False)
        p.write(p.attr_dict(self, self.schema.inherent))

    @property
    def bounds(self) -> list[Sequence[ir.Value]]:
        rank = len(self.operands) // 3
        return [self.operands[dim::rank] for dim in range(rank)]

    def verify(self) -> None:
        self.require(self.operands and not self.body.is_empty, "needs a loop and a body")
        types = self.body.entry.argument_types * 3
        fits = types == self.operand_types and len({*types}) == 1
        self.require(fits, "needs three bounds for each counter, all of one type")


class WorkshareLoop(_Clauses, CustomSyntax, RecursiveEffects, NoTerminator, name="omp.wsloop"):
    """Divides the trips of its loop nest among the team. Each thread has its own totals."""

    allocate_vars, allocator_vars, linear_vars, linear_steps = (Operands() for _ in range(4))
    private_vars, reduction_vars, schedule_chunk = Operands(), Operands(), OptionalOperand()
    reduction_byref = OptionalProp(kinds.BOOL_ARRAY)
    reduction_syms = OptionalProp(kinds.array_of(kinds.SYMBOL_REF))
    body = Body("one")

    @classmethod
    def build(
        cls, reductions: Sequence[tuple[ir.SymbolRefAttr, ir.Value]], body: ir.Region
    ) -> Self:
        return cls(
            reduction_vars=[value for _, value in reductions],
            reduction_byref=[False] * len(reductions) or None,
            reduction_syms=[name for name, _ in reductions] or None,
            body=body,
        )

    @classmethod
    def parse(cls, p: Parser) -> Self:
        def reduction() -> tuple[ir.SymbolRefAttr, object, object]:
            name, ref = p.attribute_of(ir.SymbolRefAttr), p.operand()
            p.expect("->")
            return name, ref, p.argument_name()

        names, values, arguments = (), [], []
        if p.accept("reduction"):
            p.expect("(")
            names, refs, privates = zip(*p.separated(reduction), strict=True)
            p.expect(":")
            values = p.resolve_all(refs, types := p.types())
            arguments = [*map(Argument, privates, types)]
            p.expect(")")
        op = cls.build([*zip(names, values, strict=True)], p.region(arguments))
        ir.edit.set_attrs(op, {**p.attr_dict(), **op.attrs})
        return op

    def print(self, p: Printer) -> None:
        rows = zip(self.reduction_syms or (), self.operands, self.body.entry.arguments, strict=True)
        if listed := ", ".join(f"{x} {p.value(y)} -> {p.value(z)}" for x, y, z in rows):
            p.write(f" reduction({listed} : {p.types(self.operands)})")
        p.write(" ")
        p.region(self.body, arguments=False)
        p.write(p.attr_dict(self, self.schema.inherent))

    def verify(self) -> None:
        self.require_only(*self.reduction_vars)
        ops, count = self.body.entry.ops, len(self.reduction_syms or ())
        self.require(len(ops) == 1 and isinstance(ops[0], LoopNest), "must hold one omp.loop_nest")
        fits = self.body.entry.argument_types == self.operand_types and count == len(self.operands)
        self.require(
            fits and not any(self.reduction_byref or ()), "needs a reduction for each total"
        )

    def verify_symbols(self, lookup: Callable[[ir.SymbolRefAttr], ir.Op | None]) -> None:
        for name in self.reduction_syms or ():
            self.require(isinstance(lookup(name), DeclareReduction), f"finds no reduction {name}")
