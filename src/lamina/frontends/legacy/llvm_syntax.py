"""The old custom syntax of the llvm dialect, most of which relied on typed pointers."""

from typing import TYPE_CHECKING

from lamina import ir
from lamina.dialects import llvm
from lamina.dialects.llvm.types import PTR
from lamina.frontends.legacy.syntax import attrs_then_colon, form, positions

if TYPE_CHECKING:
    from lamina.frontends.legacy.reader import Reader


def _pointee(p: "Reader") -> ir.Type:
    if not p.pointees:
        raise p.expected("the type that the pointer points to")
    return p.pointees[0]


@form("llvm.load", "'llvm.load' with one type", "': !llvm.ptr -> f32'")
def _load(p: "Reader") -> ir.Op:
    volatile, ref, attrs = p.accept("volatile"), p.operand(), attrs_then_colon(p)
    return llvm.Load(p.resolve(ref, p.type()), _pointee(p), volatile=volatile, attrs=attrs)


@form("llvm.store", "'llvm.store' with one type", "': f32, !llvm.ptr'")
def _store(p: "Reader") -> ir.Op:
    volatile, refs, attrs, pointer = (
        p.accept("volatile"),
        p.operands(),
        attrs_then_colon(p),
        p.type(),
    )
    return llvm.Store(*p.resolve_all(refs, [_pointee(p), pointer]), volatile=volatile, attrs=attrs)


@form("llvm.getelementptr", "'llvm.getelementptr' with no element type", "', f32' at its end")
def _address(p: "Reader") -> ir.Op:
    flags, base = llvm.GEP.parse_flags(p), p.operand()
    p.expect("[")
    refs, static = llvm.GEP.parse_indices(p)
    p.expect("]")
    attrs, type = attrs_then_colon(p), p.type_of(ir.FunctionType)
    pointer, *dynamic = p.resolve_all([base, *refs], type.inputs)
    if len(type.results) != 1:
        raise ir.Error("'llvm.getelementptr' op has one result")
    return llvm.GEP(pointer, dynamic, static, _pointee(p), type.results[0], flags, attrs=attrs)


@form("llvm.call", "an indirect 'llvm.call' with one type", "': !llvm.ptr, (...) -> ...'")
def _call(p: "Reader") -> ir.Op:
    callee, refs, attrs = p.operand(), p.operands("("), attrs_then_colon(p)
    type = p.type_of(ir.FunctionType)
    operands = p.resolve_all([callee, *refs], [PTR, *type.inputs])
    return llvm.Call(None, operands, next(iter(type.results), None), attrs=attrs)


def _typed_positions(p: "Reader") -> list[int]:
    return [position for position in positions(p) if isinstance(position, int)]


@form("llvm.extractvalue", "a position with a type", "'[0]'")
def _extract_value(p: "Reader") -> ir.Op:
    ref, position, attrs = p.operand(), _typed_positions(p), attrs_then_colon(p)
    return llvm.ExtractValue(p.resolve(ref, p.type()), position, attrs=attrs)


@form("llvm.insertvalue", "a position with a type", "'[0]'")
def _insert_value(p: "Reader") -> ir.Op:
    refs, position, attrs, type = p.operands(), _typed_positions(p), attrs_then_colon(p), p.type()
    value, container = p.resolve_all(refs, [llvm.types.member_type(type, position), type])
    return llvm.InsertValue(container, value, position, attrs=attrs)


@form("llvm.shufflevector", "'llvm.shufflevector' with two types", "one")
def _shuffle(p: "Reader") -> ir.Op:
    refs, mask, attrs = p.operands(), _typed_positions(p), attrs_then_colon(p)
    first = p.type()
    p.expect(",")
    return llvm.ShuffleVector(*p.resolve_all(refs, [first, p.type()]), mask, attrs=attrs)


@form("llvm.atomicrmw", "'llvm.atomicrmw' with one type", "': !llvm.ptr, f32'")
def _atomic(p: "Reader") -> ir.Op:
    props = llvm.AtomicRMW.schema.props
    kind, refs = p.attribute_of_kind(props["bin_op"].kind), p.operands()
    ordering, attrs = p.attribute_of_kind(props["ordering"].kind), attrs_then_colon(p)
    return llvm.AtomicRMW(kind, *p.resolve_all(refs, [PTR, p.type()]), ordering, attrs=attrs)


@form("llvm.cmpxchg", "'llvm.cmpxchg' with one type", "': !llvm.ptr, i32'")
def _exchange(p: "Reader") -> ir.Op:
    refs, kind = p.operands(), llvm.CmpXchg.schema.props["success_ordering"].kind
    orderings = p.attribute_of_kind(kind), p.attribute_of_kind(kind)
    attrs, type = attrs_then_colon(p), p.type()
    return llvm.CmpXchg(*p.resolve_all(refs, [PTR, type, type]), *orderings, attrs=attrs)
