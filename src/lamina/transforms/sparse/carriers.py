"""One-to-many type conversion of carriers: ops that forward values, such as calls and loops."""

from collections.abc import Callable, Iterable, Sequence

from lamina import ir
from lamina.dialects import arith, func
from lamina.rewrite import Converter, TypeConverter
from lamina.spec import Branch, CallLike, OpDef, RegionBranch, RegionExit


class Expansion(TypeConverter):
    """A type converter that replaces one type with several."""

    def __init__(self, parts: Callable[[ir.Type], Sequence[ir.Type] | None]) -> None:
        """`parts` returns the types that replace a type, or None to keep the type."""
        super().__init__()
        self._parts = parts

    def conversion_of(self, type: ir.Type) -> ir.Type | Sequence[ir.Type]:
        if isinstance(type, ir.FunctionType):
            return ir.FunctionType(self.expand_all(type.inputs), self.expand_all(type.results))
        return self._parts(type) or type

    def at(self, op: ir.Op) -> Converter:
        rw = Converter.before(op)
        rw.types = self
        return rw


def is_local_carrier(op: ir.Op) -> bool:
    """Return whether an op only forwards its operands, within its own function."""
    if isinstance(op, RegionExit):
        return isinstance(op.parent_op, RegionBranch)
    is_choice = isinstance(op, arith.Select) and op.condition.type is ir.I1
    return is_choice or isinstance(op, Branch | RegionBranch)


def is_carrier(op: ir.Op) -> bool:
    return is_local_carrier(op) or isinstance(op, CallLike | func.Return | func.Constant)


def _repeated(
    attrs: Sequence[ir.DictAttr] | None, types: Iterable[ir.Type], expansion: Expansion
) -> Sequence[ir.DictAttr] | None:
    """Copy each argument's or result's attributes to every tensor that it expands to."""
    return attrs and [
        attr if part is type or ir.is_tensor(part) else ir.DictAttr(())
        for attr, type in zip(attrs, types, strict=True)
        for part in expansion.expand(type)
    ]


def expand_signature(function: func.Func, expansion: Expansion) -> None:
    old = function.signature
    if expansion(old) is not old:
        function.update(
            function_type=expansion(old),
            arg_attrs=_repeated(function.arg_attrs, old.inputs, expansion),
            res_attrs=_repeated(function.res_attrs, old.results, expansion),
        )
        if not function.is_declaration:
            expansion.at(function).convert_arguments(function.body.entry)


def expand_carriers(ops: Sequence[ir.Op], expansion: Expansion) -> None:
    """Expand the types that the carriers among `ops` forward, and their block arguments.

    Unrealized casts connect them to all other ops. The entry blocks of functions are left alone.
    """
    for op in ops:
        for region in op.regions:
            for block in region.blocks[not isinstance(op, RegionBranch) :]:
                expansion.at(op).convert_arguments(block)
    for op in ops:
        if is_carrier(op) and not expansion.keeps(op.operand_types + op.result_types):
            assert isinstance(op, OpDef)
            _expand(op, expansion.at(op))


def _expand(op: OpDef, rw: Converter) -> None:
    if isinstance(op, Branch):
        for index in range(len(op.successors)):
            passed = [op.operands[at] for at in op.successor_span(index)]
            op.set_successor_operands(index, rw.all_converted(passed))
    elif isinstance(op, arith.Select):
        pairs = zip(*map(rw.expanded, op.operands[1:]), strict=True)
        rw.replace_expanded(op, [rw(arith.Select(op.condition, *pair)) for pair in pairs])
    else:
        changes: dict[str, object] = {}
        for field in op.schema.values:
            items = op.schema.items(op, field)
            if field.store == "results":
                new: Sequence[object] = rw.types.expand_all(value.type for value in items)
            else:
                new = rw.all_converted(items)
            changes[field.name] = new if field.arity == "many" else next(iter(new), None)
        if isinstance(op, func.Call):
            changes |= {"arg_attrs": None, "res_attrs": None}
        rw.replace_expanded(op, rw.insert(op.rebuilt(**changes)).results)
