"""The old custom syntax of ops that still exist. Each parser builds the current op directly."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from lamina import ir
from lamina.dialects import arith, bufferization, scf, vector
from lamina.dialects.vector.attributes import CombiningKind
from lamina.frontends.legacy import linalg_ops
from lamina.frontends.legacy.ops import tensor_of
from lamina.spec import Index, unmixed

if TYPE_CHECKING:
    from lamina.frontends.legacy.reader import Reader

Parse = Callable[["Reader"], ir.Op]


class Form(NamedTuple):
    parse: Parse
    old: str
    new: str


FORMS: dict[str, Form] = {}


def form(name: str, old: str, new: str) -> Callable[[Parse], Parse]:
    """Register a parser for an op's old syntax. Warnings describe it with `old` and `new`."""

    def register(parse: Parse) -> Parse:
        FORMS[name] = Form(parse, old, new)
        return parse

    return register


def attrs_then_colon(p: "Reader") -> dict[str, ir.Attribute]:
    attrs = p.attr_dict()
    p.expect(":")
    return attrs


def positions(p: "Reader") -> list[Index]:
    """Parse a list such as `[0 : i32, 1]`. Positions were once attributes, so may have types."""

    def position() -> Index:
        if p.at_operand:
            return p.value()
        number = p.integer()
        if p.accept(":"):
            p.type()
        return number

    return p.delimited("[", position)


def _two_operands(p: "Reader") -> tuple[list[ir.Value], dict[str, ir.Attribute]]:
    refs, attrs = p.operands("("), attrs_then_colon(p)
    if len(refs) != 2:
        raise ir.Error("expected two operands")
    return p.resolve_all(refs, p.types()), attrs


@form("linalg.fill", "'linalg.fill(%value, %out)'", "'linalg.fill ins(...) outs(...)'")
def _fill(p: "Reader") -> ir.Op:
    (value, output), _ = _two_operands(p)
    p.optional_result_types()
    return linalg_ops.fill(p.builder, value, output)


@form("linalg.copy", "'linalg.copy(%from, %to)'", "'linalg.copy ins(...) outs(...)'")
def _copy(p: "Reader") -> ir.Op:
    (source, target), attrs = _two_operands(p)
    return linalg_ops.copy(source, target, attrs)


@form("func.constant", "'constant' of a number", "'arith.constant'")
def _constant(p: "Reader") -> ir.Op:
    return arith.Constant(p.attribute_of(ir.TypedAttr))


@form("bufferization.to_tensor", "'to_tensor' with one type", "': memref<...> to tensor<...>'")
def _to_tensor(p: "Reader") -> ir.Op:
    ref, restrict, writable = p.operand(), p.accept("restrict"), p.accept("writable")
    attrs, type = attrs_then_colon(p), p.type()
    buffer = p.resolve(ref, type)
    return bufferization.ToTensor(buffer, restrict, writable, tensor_of(type), attrs=attrs)


@form("bufferization.to_buffer", "'to_memref' with one type", "': tensor<...> to memref<...>'")
def _to_buffer(p: "Reader") -> ir.Op:
    ref, read_only = p.operand(), p.accept("read_only")
    attrs, type = attrs_then_colon(p), p.type()
    return bufferization.ToBuffer(p.resolve(ref, tensor_of(type)), read_only, type, attrs=attrs)


@form("vector.extract", "'vector.extract' with one type", "': f32 from vector<...>'")
def _extract(p: "Reader") -> ir.Op:
    ref, (static, dynamic) = p.operand(), unmixed(positions(p))
    attrs, type = attrs_then_colon(p), p.type_of(ir.VectorType)
    kept = range(len(static), type.rank)
    result = type.select_dims(kept) if kept else type.element_type
    return vector.Extract(p.resolve(ref, type), dynamic, static, result, attrs=attrs)


@form("vector.insert", "a position with a type", "'[0]'")
def _insert(p: "Reader") -> ir.Op:
    refs, (static, dynamic) = p.operands(), unmixed(positions(p))
    attrs, inserted = attrs_then_colon(p), p.type()
    p.expect("into")
    value, dest = p.resolve_all(refs, [inserted, p.type()])
    return vector.Insert(value, dest, dynamic, static, attrs=attrs)


@form("vector.reduction", "'vector.reduction \"add\"'", "'vector.reduction <add>'")
def _reduction(p: "Reader") -> ir.Op:
    kind = p.one_of(CombiningKind.cases)
    p.expect(",")
    refs, attrs, source = p.operands(), attrs_then_colon(p), p.type()
    p.expect("into")
    result = p.type()
    source_value, *acc = p.resolve_all(refs, [source, result][: max(len(refs), 1)])
    return vector.Reduction(kind, source_value, *acc, result=result, attrs=attrs)


@form("scf.reduce", "an 'scf.reduce' for each value", "one that ends the loop's body")
def _reduce(p: "Reader") -> ir.Op:
    refs = p.operands("(")
    p.expect(":")
    return scf.Reduce(p.resolve_all(refs, p.types()), [p.region()])
