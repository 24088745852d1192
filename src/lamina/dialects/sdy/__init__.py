"""The annotations of Shardy that JAX emits for one device. They are read, and then dropped."""

from types import new_class
from typing import Self

from lamina import ir
from lamina.dialects.stablehlo.attributes import Uninterpreted
from lamina.dialects.stablehlo.base import Worded
from lamina.spec import OpDef, Prop, Pure, kinds
from lamina.text import CustomSyntax, Parser, Printer, Ref


class MeshAttr(Uninterpreted, name="sdy.mesh"):
    pass


class Sharding(Uninterpreted, name="sdy.sharding"):
    pass


for _name in "sharding_per_value", "op_sharding_rule":
    new_class(_name, (Uninterpreted,), {"name": f"sdy.{_name}"})


class Mesh(CustomSyntax, OpDef, name="sdy.mesh"):
    sym_name, mesh = Prop(kinds.SYMBOL_NAME), Prop(kinds.attribute(MeshAttr))

    @classmethod
    def parse(cls, p: Parser) -> Self:
        name = p.symbol_name()
        p.expect("=")
        return cls(sym_name=name, mesh=MeshAttr.parse_body(p), attrs=p.attr_dict())

    def print(self, p: Printer) -> None:
        symbol = kinds.FLAT_SYMBOL_REF.encode(self.sym_name)
        p.write(f" {symbol} = {self.mesh.content}{p.attr_dict(self, ['sym_name', 'mesh'])}")


class Annotation(Worded, Pure):
    is_elementwise = True
    sharding = Prop(kinds.attribute(Sharding))

    @classmethod
    def parse_head(cls, p: Parser) -> tuple[list[Ref], dict[str, ir.Attribute]]:
        return [p.operand()], {"sharding": Sharding.parse_body(p)}

    def head(self, p: Printer) -> tuple[str, list[str]]:
        return f" {p.values(self.operands)} {self.sharding.content}", ["sharding"]


for _name in "sharding_constraint", "reshard":
    new_class(_name, (Annotation,), {"name": f"sdy.{_name}"})
