"""The types of a script's values: handles to ops and to values, and parameters."""

from typing import Self

from lamina import ir
from lamina.spec import instance_of
from lamina.text import AttributeParser, DialectType


class ScriptType(DialectType):
    def holds(self, item: object) -> bool:
        """Whether a value of this type may stand for an op, a value or an attribute."""
        raise NotImplementedError


class AnyOpType(ScriptType, name="transform.any_op"):
    def holds(self, item: object) -> bool:
        return isinstance(item, ir.Op)


class OpType(ScriptType, name="transform.op"):
    op_name: str

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        name = p.string()
        p.expect(">")
        return cls(name)

    def body(self, show: ir.Show) -> str:
        return f"<{ir.quote(self.op_name)}>"

    def holds(self, item: object) -> bool:
        return isinstance(item, ir.Op) and item.name == self.op_name


class AnyValueType(ScriptType, name="transform.any_value"):
    def holds(self, item: object) -> bool:
        return isinstance(item, ir.Value)


class AnyParamType(ScriptType, name="transform.any_param"):
    def holds(self, item: object) -> bool:
        return isinstance(item, ir.Attribute)


class ParamType(ScriptType, name="transform.param"):
    integer_type: ir.Type

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        type = p.type_of(ir.IntegerType)
        p.expect(">")
        return cls(type)

    def body(self, show: ir.Show) -> str:
        return f"<{show(self.integer_type)}>"

    def holds(self, item: object) -> bool:
        return isinstance(item, ir.IntegerAttr) and item.type is self.integer_type


class TypeParamType(ScriptType, name="transform.type"):
    def holds(self, item: object) -> bool:
        return isinstance(item, ir.TypeAttr)


class AffineMapParamType(ScriptType, name="transform.affine_map"):
    def holds(self, item: object) -> bool:
        return isinstance(item, ir.AffineMap)


OPS = instance_of("a handle to ops", AnyOpType, OpType)
VALUES = instance_of("a handle to values", AnyValueType)
PARAMS = instance_of("a parameter", AnyParamType, ParamType, TypeParamType, AffineMapParamType)
ANYTHING = instance_of("a handle or a parameter", ScriptType)
