"""`sccp`: sparse conditional constant propagation."""

from collections.abc import Mapping, Sequence

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.rewrite import define_pass
from lamina.spec import OpDef, constant_of
from lamina.spec.constants import constant_op
from lamina.transforms.cleanup.dataflow import Propagation

#: A value's constant, or None if it is not known to be constant.
Known = ir.Attribute | None


class _Constants(Propagation[Known]):
    def unknown(self, value: ir.Value) -> Known:
        return constant_of(value)

    def join(self, value: ir.Value, first: Known, second: Known) -> Known:
        return first if first is second else None

    def number(self, fact: Known) -> int | None:
        return fact.value if isinstance(fact, ir.IntegerAttr) else None

    def transfer(self, op: ir.Op, operands: Sequence[Known]) -> Sequence[Known]:
        """Fold a copy of the op, with the known constants substituted for its operands."""
        if op.regions or not op.results or not op.operands or not isinstance(op, OpDef):
            return [*map(self.unknown, op.results)]
        pairs = zip(operands, op.operands, strict=True)
        makers = [(fact and constant_op(fact, value.type), value) for fact, value in pairs]
        values = [
            maker.results[0] if isinstance(maker, ir.Op) else value for maker, value in makers
        ]
        folded = op.create(values, op.result_types, op.attrs).fold()
        results = folded if isinstance(folded, Sequence) else [folded] * len(op.results)
        return [constant_of(x) if isinstance(x, ir.Value) else x for x in results]


def use_constants(known: Mapping[ir.Value, ir.Attribute]) -> None:
    """Replace values by constants, and erase the ops that this leaves unused."""
    for value, attribute in known.items():
        origin = type(value.op) if isinstance(value.op, OpDef) else OpDef
        if (
            value.is_used
            and not constant_of(value)
            and (new := constant_op(attribute, value.type, origin))
        ):
            b = ir.Builder.before(value.op) if value.op else ir.Builder.at_start(value.block)
            ir.replace_uses(value, b(new))
    for op in reversed([value.op for value in known if value.op]):
        if not op.is_erased and is_dead(op):
            ir.edit.erase(op)


@define_pass("sccp")
def propagate_constants(root: ir.Op) -> None:
    """Replace each value that is one constant on all paths that can run, across calls too."""
    (found := _Constants()).run(root)
    use_constants({x: fact for x, fact in found.facts.items() if fact and root.defines(x)})
