"""Modules of device code, and their functions."""

from collections.abc import Sequence
from typing import Self

from lamina import ir
from lamina.dialects.gpu.attributes import PRIVATE, WORKGROUP, AddressSpace, Object, SelectObject
from lamina.spec import (
    FUNCTION,
    Body,
    Flag,
    FunctionLike,
    GraphRegions,
    Isolated,
    OpDef,
    Operands,
    OptionalProp,
    Prop,
    Pure,
    RegionExit,
    Symbol,
    SymbolTable,
    kinds,
)
from lamina.text import Argument, CustomSyntax, Parser, Printer
from lamina.text.functions import parse_signature

#: Marks a `builtin.module` whose functions launch kernels.
CONTAINER = "gpu.container_module"
KERNEL = "gpu.kernel"
WORKGROUP_COUNT = "workgroup_attributions"
_SIZES = kinds.I32_ARRAY.where("three sizes", lambda sizes: len(sizes) == 3)


class Module(CustomSyntax, Symbol, SymbolTable, Isolated, GraphRegions, name="gpu.module"):
    """Code that runs on a device: kernels, and the functions and globals that they use."""

    sym_name = Prop(kinds.SYMBOL_NAME)
    targets = OptionalProp(kinds.array_of(kinds.ANY).where("a list of targets", bool))
    handler = OptionalProp(kinds.attribute(SelectObject), key="offloadingHandler")
    body = Body()

    @property
    def kernels(self) -> list["Func"]:
        return [op for op in self.body.entry.ops if isinstance(op, Func) and op.is_kernel]

    def verify(self) -> None:
        self.require(not self.body.entry.arguments, "cannot have block arguments")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        name, handler = p.symbol_name(), SelectObject.parse_body(p).choice
        targets = p.attribute() if p.token == "[" else None
        attrs, body = p.attr_dict("attributes"), p.region()
        body = ir.new_body() if body.is_empty else body
        return cls(sym_name=name, targets=targets, handler=handler, body=body, attrs=attrs)

    def print(self, p: Printer) -> None:
        p.write(f" @{ir.name_or_string(self.sym_name)}{SelectObject(self.handler).body(p.show)}")
        p.write(f" {p.show(self.attrs['targets'])}" if self.targets else "")
        p.write(p.attr_dict(self, ["sym_name", "targets", "offloadingHandler"], "attributes") + " ")
        p.region(self.body)


class Binary(CustomSyntax, Symbol, name="gpu.binary"):
    """A module that has been compiled, for one or more targets."""

    sym_name = Prop(kinds.SYMBOL_NAME)
    objects = Prop(kinds.array_of(kinds.attribute(Object)).where("a list of objects", bool))
    handler = Prop(kinds.attribute(SelectObject), SelectObject(None), key="offloadingHandler")

    @classmethod
    def parse(cls, p: Parser) -> Self:
        name, handler, attrs = p.symbol_name(), SelectObject.parse_body(p).choice, p.attr_dict()
        return cls(sym_name=name, objects=p.attribute(), handler=handler, attrs=attrs)

    def print(self, p: Printer) -> None:
        handler = f"<{p.show(self.handler)}>" if self.handler.choice else ""
        attrs = p.attr_dict(self, ["sym_name", "objects", "offloadingHandler"])
        p.write(f" @{ir.name_or_string(self.sym_name)} {handler}{attrs} ")
        p.write(p.show(self.attrs["objects"]))


class HasBuffers(OpDef):
    """The last arguments of the body are buffers: one for each workgroup, then for each thread."""

    workgroup_count = Prop(kinds.I64, 0, key=WORKGROUP_COUNT)

    @property
    def first_buffer(self) -> int:
        raise NotImplementedError

    @property
    def workgroup_buffers(self) -> tuple[ir.Value, ...]:
        return self.regions[0].entry.arguments[self.first_buffer :][: self.workgroup_count]

    @property
    def private_buffers(self) -> tuple[ir.Value, ...]:
        return self.regions[0].entry.arguments[self.first_buffer + self.workgroup_count :]

    def verify_buffers(self) -> None:
        self.require(not self.regions[0].is_empty, "needs a body")
        needed = self.first_buffer + self.workgroup_count
        has_all = len(self.regions[0].entry.arguments) >= needed >= self.first_buffer
        self.require(has_all, f"needs at least {needed} block arguments")
        for space, buffers in (WORKGROUP, self.workgroup_buffers), (PRIVATE, self.private_buffers):
            for type in (buffer.type for buffer in buffers):
                if not isinstance(type, ir.MemRefType):
                    raise self.error(f"needs memrefs as {space.value} buffers, not {type}")
                self.require(
                    not isinstance(type.memory_space, AddressSpace) or type.memory_space is space,
                    f"needs {space.value} buffers in the memory space {space}",
                )


def parse_buffers(p: Parser, keyword: str) -> tuple[list[Argument], list[ir.DictAttr] | None]:
    def buffer() -> tuple[Argument, ir.DictAttr]:
        ref = p.argument_name()
        p.expect(":")
        type, attrs = p.type(), ir.DictAttr.of(p.attr_dict())
        return Argument(ref, type, p.written_loc()), attrs

    pairs = p.delimited("(", buffer) if p.accept(keyword) else []
    dictionaries = [attrs for _, attrs in pairs]
    return [a for a, _ in pairs], dictionaries if any(d.entries for d in dictionaries) else None


def _attrs_text(p: Printer, dictionaries: Sequence[ir.DictAttr] | None, index: int) -> str:
    return "".join(p.dictionary(each.mapping) for each in (dictionaries or ())[index : index + 1])


def buffers_text(
    p: Printer,
    keyword: str,
    buffers: Sequence[ir.Value],
    attrs: Sequence[ir.DictAttr] | None = None,
) -> str:
    items = (
        f"{p.typed_values([buffer])}{_attrs_text(p, attrs, index)}"
        for index, buffer in enumerate(buffers)
    )
    return f" {keyword}({', '.join(items)})" if buffers else ""


class Func(CustomSyntax, HasBuffers, FunctionLike, name="gpu.func"):
    """A function of a device. The host can launch one that is a kernel."""

    function_type = Prop(kinds.type_of(FUNCTION))
    is_kernel = Flag(key=KERNEL)
    workgroup_attrs = OptionalProp(kinds.DICTIONARIES, key="workgroup_attrib_attrs")
    private_attrs = OptionalProp(kinds.DICTIONARIES, key="private_attrib_attrs")
    known_block_size = OptionalProp(_SIZES)
    known_grid_size = OptionalProp(_SIZES)
    known_cluster_size = OptionalProp(_SIZES)
    parents = ("gpu.module",)

    @property
    def signature(self) -> ir.FunctionType:
        """With the buffers, since passes take that to describe the body's arguments."""
        type: ir.FunctionType = self.function_type
        if self.body.is_empty:
            return type
        buffers = self.body.entry.argument_types[len(type.inputs) :]
        return ir.FunctionType(type.inputs + buffers, type.results)

    @property
    def first_buffer(self) -> int:
        return len(self.function_type.inputs)

    @property
    def parameters(self) -> tuple[ir.Value, ...]:
        return self.arguments[: self.first_buffer]

    @property
    def described_inputs(self) -> Sequence[ir.Type]:
        return self.signature.inputs[: self.first_buffer]

    def argument_attr(self, index: int, name: str) -> ir.Attribute | None:
        return super().argument_attr(index, name) if index < self.first_buffer else None

    def verify(self) -> None:
        self.verify_buffers()
        self.require(
            not (self.is_kernel and self.signature.results), "is a kernel, with no results"
        )

    @classmethod
    def parse(cls, p: Parser) -> Self:
        name, offset, signature = p.symbol_name(), p.offset, parse_signature(p)
        if len(signature.arguments) != len(signature.type.inputs):
            raise p.error("the arguments of a gpu.func need names", offset)
        workgroup, workgroup_attrs = parse_buffers(p, "workgroup")
        private, private_attrs = parse_buffers(p, "private")
        is_kernel, attrs = p.accept("kernel"), p.attr_dict("attributes")
        return cls(
            sym_name=name,
            function_type=signature.type,
            arg_attrs=signature.arg_attrs,
            res_attrs=signature.res_attrs,
            workgroup_count=len(workgroup),
            workgroup_attrs=workgroup_attrs,
            private_attrs=private_attrs,
            is_kernel=is_kernel,
            body=p.region([*signature.arguments, *workgroup, *private]),
            attrs=attrs,
        )

    def print(self, p: Printer) -> None:
        inputs = (
            p.argument(value, _attrs_text(p, self.arg_attrs, index))
            for index, value in enumerate(self.parameters)
        )
        p.write(f" @{ir.name_or_string(self.sym_name)}({', '.join(inputs)})")
        if self.res_attrs:
            results = enumerate(self.signature.results)
            listed = ", ".join(p.show(t) + _attrs_text(p, self.res_attrs, i) for i, t in results)
            p.write(f" -> ({listed})")
        else:
            p.write(p.optional_result_types(self.signature.results))
        p.write(buffers_text(p, "workgroup", self.workgroup_buffers, self.workgroup_attrs))
        p.write(buffers_text(p, "private", self.private_buffers, self.private_attrs))
        spelled = [key for key in self.schema.props if not key.startswith(("known_", "sym_vis"))]
        p.write(" kernel" * self.is_kernel + p.attr_dict(self, spelled, "attributes") + " ")
        p.region(self.body, arguments=False)


# MLIR keeps these among the plain attributes.
Func.schema.inherent -= {"sym_name", "sym_visibility", KERNEL, WORKGROUP_COUNT}


class Return(RegionExit, Pure, name="gpu.return"):
    """Leaves a `gpu.func` with its results."""

    values = Operands()
    syntax = "attr-dict ($values^ `:` type($values))?"
    parents = ("gpu.func",)

    def verify(self) -> None:
        function = self.parent_op
        assert isinstance(function, Func)
        wanted = function.signature.results
        self.require(self.operand_types == wanted, f"must give ({ir.Show().list(wanted)})")
