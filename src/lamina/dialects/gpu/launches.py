"""Running a kernel once for each thread of a grid of blocks."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from lamina import ir
from lamina.dialects.gpu.attributes import AXES, TOKEN
from lamina.dialects.gpu.modules import (
    CONTAINER,
    KERNEL,
    WORKGROUP_COUNT,
    Binary,
    Func,
    HasBuffers,
    Module,
    buffers_text,
    parse_buffers,
)
from lamina.dialects.gpu.queue import Queued
from lamina.spec import (
    READ,
    WRITE,
    AffineScope,
    AllocationScope,
    Body,
    Effect,
    FunctionLike,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProp,
    OptionalResult,
    Prop,
    Pure,
    RecursiveEffects,
    kinds,
)
from lamina.spec import Terminator as EndsBlock
from lamina.spec.constraints import Exactly
from lamina.text import Argument, CustomSyntax, Parser, Printer, Ref

_SIZE = Exactly(ir.INDEX) | ir.I32 | ir.I64
#: On a `gpu.launch_func`: the numbers of the arguments that the kernel does not write through.
ONLY_READ = "lamina.only_read"
_SHARED = "dynamic_shared_memory_size"
Values = Sequence[ir.Value]


def size_fields(grid: Values, block: Values, cluster: Values = ()) -> dict[str, Any]:
    """The fields that hold a launch's sizes, for its constructor."""
    levels = {"grid": grid, "block": block, "cluster": cluster}
    return {
        f"{level}_{axis}": size
        for level, sizes in levels.items()
        for axis, size in zip(AXES, sizes, strict=False)
    }


class Launching(Queued):
    """Has a grid of blocks of threads. The blocks may form clusters."""

    grid_x, grid_y, grid_z = Operand(_SIZE), Operand(_SIZE), Operand(_SIZE)
    block_x, block_y, block_z = Operand(_SIZE), Operand(_SIZE), Operand(_SIZE)
    cluster_x, cluster_y = OptionalOperand(_SIZE), OptionalOperand(_SIZE)
    cluster_z, shared_bytes = OptionalOperand(_SIZE), OptionalOperand(ir.I32)
    token = OptionalResult(TOKEN)

    @property
    def grid_size(self) -> Values:
        return self.grid_x, self.grid_y, self.grid_z

    @property
    def block_size(self) -> Values:
        return self.block_x, self.block_y, self.block_z

    @property
    def cluster_size(self) -> Values:
        return [size for size in (self.cluster_x, self.cluster_y, self.cluster_z) if size]

    def verify(self) -> None:
        self.require(
            len(self.cluster_size) in (0, 3), "needs all three sizes of a cluster, or none"
        )
        types = {size.type for size in (*self.grid_size, *self.block_size, *self.cluster_size)}
        self.require(len(types) == 1, "needs sizes of one type")

    def shared_text(self, p: Printer) -> str:
        return f" {_SHARED} {p.value(self.shared_bytes)}" if self.shared_bytes else ""


def _triple(p: Parser, element: Callable[[], Any]) -> list[Any]:
    offset, items = p.offset, p.delimited("(", element)
    if len(items) != 3:
        raise p.error(f"expected three values, for x, y and z, but found {len(items)}", offset)
    return items


class Terminator(EndsBlock, Pure, name="gpu.terminator"):
    """Ends a thread of a `gpu.launch`."""

    syntax = "attr-dict"
    parents = ("gpu.launch",)


class Launch(
    CustomSyntax,
    Launching,
    HasBuffers,
    RecursiveEffects,
    AffineScope,
    AllocationScope,
    name="gpu.launch",
):
    """Its body is the kernel. `module` and `function` name that once it is outlined."""

    module, function = OptionalProp(kinds.FLAT_SYMBOL_REF), OptionalProp(kinds.FLAT_SYMBOL_REF)
    body = Body("any")

    @classmethod
    def build(
        cls,
        grid: Values,
        block: Values,
        workgroup: Sequence[ir.Type] = (),
        private: Sequence[ir.Type] = (),
    ) -> Self:
        """With an empty block."""
        body = ir.new_body([*[ir.INDEX] * 12, *workgroup, *private])
        return cls(**size_fields(grid, block), workgroup_count=len(workgroup), body=body)

    def _triple(self, number: int) -> Values:
        return self.body.entry.arguments[3 * number : 3 * number + 3]

    block_ids = property(lambda self: self._triple(0))
    thread_ids = property(lambda self: self._triple(1))
    grid_dims = property(lambda self: self._triple(2))
    block_dims = property(lambda self: self._triple(3))

    @property
    def first_buffer(self) -> int:
        return 18 if self.cluster_size else 12

    def verify(self) -> None:
        self.verify_buffers()
        types = {self.grid_x.type, *self.body.entry.argument_types[: self.first_buffer]}
        self.require(types == {ir.INDEX}, "needs sizes and ids of the type index")

    def verify_regions(self) -> None:
        for last in (block.terminator for block in self.body.blocks):
            if not last.successors and not isinstance(last, Terminator):
                raise last.error("cannot end a thread of a gpu.launch; use gpu.terminator")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        def size() -> tuple[Ref, ir.Value]:
            name = p.argument_name()
            p.expect("=")
            return name, p.value()

        def level(keyword: str) -> tuple[list[Ref], list[Ref], list[ir.Value]]:
            p.expect(keyword)
            ids = _triple(p, p.argument_name)
            p.expect("in")
            sizes = _triple(p, size)
            return ids, [name for name, _ in sizes], [value for _, value in sizes]

        token, dependencies = cls.parse_order(p)
        cluster_ids, cluster_dims, cluster = (
            level("clusters") if p.token == "clusters" else ([], [], [])
        )
        block_ids, grid_dims, grid = level("blocks")
        thread_ids, block_dims, block = level("threads")
        fields = size_fields(grid, block, cluster)
        fields["shared_bytes"] = p.value(ir.I32) if p.accept(_SHARED) else None
        for keyword in ("module", "function"):
            if p.accept(keyword):
                p.expect("(")
                fields[keyword] = p.symbol_name()
                p.expect(")")
        (workgroup, _), (private, _) = parse_buffers(p, "workgroup"), parse_buffers(p, "private")
        names = block_ids + thread_ids + grid_dims + block_dims + cluster_ids + cluster_dims
        body = p.region([*(Argument(name, ir.INDEX) for name in names), *workgroup, *private])
        fields |= {"token": token, "workgroup_count": len(workgroup), "body": body}
        return cls(dependencies=dependencies, **fields, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        p.write(f" {order}" if (order := self.order_text(p)) else "")
        for keyword, ids, dims, sizes in (
            ("clusters", self._triple(4), self._triple(5), self.cluster_size),
            ("blocks", self.block_ids, self.grid_dims, self.grid_size),
            ("threads", self.thread_ids, self.block_dims, self.block_size),
        ):
            if sizes:
                p.write(f" {keyword}({p.values(ids)}) in {p.assignments(dims, sizes)}")
        p.write(self.shared_text(p))
        for keyword in ("module", "function"):
            p.write(f" {keyword}({p.show(self.attrs[keyword])})" if keyword in self.attrs else "")
        p.write(buffers_text(p, "workgroup", self.workgroup_buffers))
        p.write(buffers_text(p, "private", self.private_buffers) + " ")
        p.region(self.body, arguments=False)
        p.write(p.attr_dict(self, self.schema.props))


Launch.schema.inherent -= {WORKGROUP_COUNT}


class LaunchFunc(CustomSyntax, Launching, name="gpu.launch_func"):
    """Launches a kernel of a `gpu.module`."""

    kernel = Prop(kinds.SYMBOL_REF.where("@module::@kernel", lambda name: len(name.nested) == 1))
    arguments, stream = Operands(), OptionalOperand()

    def effects(self) -> Iterable[Effect] | None:
        only_read = getattr(self.attrs.get(ONLY_READ), "values", ())
        on_buffers = (
            Effect(READ if index in only_read else READ | WRITE, value)
            for index, value in enumerate(self.arguments)
            if ir.is_memref(value.type)
        )
        return [*on_buffers, Effect(READ | WRITE)]

    def verify(self) -> None:
        holder = next((op for op in self.ancestors() if op.name == "builtin.module"), None)
        self.require(
            holder and CONTAINER in holder.attrs, f"must be in a module marked '{CONTAINER}'"
        )

    def verify_symbols(self, lookup: Callable[[str | ir.SymbolRefAttr], ir.Op | None]) -> None:
        holder = lookup(self.kernel.root)
        if isinstance(holder, Binary):
            return
        self.require(isinstance(holder, Module), f"finds no gpu.module @{self.kernel.root}")
        kernel = lookup(self.kernel)
        self.require(isinstance(kernel, FunctionLike), f"finds no function {self.kernel}")
        assert kernel is not None
        self.require(KERNEL in kernel.attrs, f"launches {self.kernel}, which is not a kernel")
        given = tuple([value.type for value in self.arguments])
        if isinstance(kernel, Func) and given != kernel.function_type.inputs:
            wanted, found = (ir.Show().list(t) for t in (kernel.function_type.inputs, given))
            error = self.error(f"passes ({found}) to {self.kernel}, which takes ({wanted})")
            raise error.note("the kernel is here", kernel.loc)

    @classmethod
    def parse(cls, p: Parser) -> Self:
        def typed() -> ir.Value:
            ref = p.operand()
            p.expect(":")
            return p.resolve(ref, p.type())

        def sizes(keyword: str) -> list[Ref]:
            p.expect(keyword, "in")
            return _triple(p, p.operand)

        (token, dependencies), stream = cls.parse_order(p), None
        if p.accept("<"):
            stream = typed()
            p.expect(">")
        kernel = p.attribute_of(ir.SymbolRefAttr)
        cluster = sizes("clusters") if p.token == "clusters" else []
        levels = sizes("blocks"), sizes("threads"), cluster
        type = p.type() if p.accept(":") else ir.INDEX
        fields = size_fields(*(p.resolve_all(refs, type) for refs in levels))
        fields["shared_bytes"] = p.value(ir.I32) if p.accept(_SHARED) else None
        fields["arguments"] = p.delimited("(", typed) if p.accept("args") else []
        fields |= {"token": token, "kernel": kernel, "stream": stream}
        return cls(dependencies=dependencies, **fields, attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        stream = f"<{p.typed_values([self.stream])}>" if self.stream else ""
        p.write(f" {self.order_text(p)}{stream} {p.show(self.kernel)}")
        levels = self.cluster_size, self.grid_size, self.block_size
        for keyword, sizes in zip(("clusters", "blocks", "threads"), levels, strict=True):
            p.write(f" {keyword} in ({p.values(sizes)})" if sizes else "")
        p.write(" " if self.grid_x.type is ir.INDEX else f" : {self.grid_x.type}")
        listed = ", ".join(p.typed_values([value]) for value in self.arguments)
        p.write(f"{self.shared_text(p)} " + f"args({listed})" * bool(listed))
        p.write(p.attr_dict(self, ["kernel"]))
