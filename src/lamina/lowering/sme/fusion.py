"""Fuses chains of outer products of extended operands into SME's widening outer products."""

from collections.abc import Callable, Sequence

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.dialects import arith, arm_sme, func, vector
from lamina.rewrite import define_pass, replace

_SIGNS: dict[type[ir.Op], str] = {arith.ExtF: "f", arith.ExtSI: "s", arith.ExtUI: "u"}
#: Ops that only select or rearrange elements, and so commute with an extension.
_SELECTIONS = vector.Extract | vector.ScalableExtract | vector.Transpose | vector.ShapeCast
#: Says whether a kind of widening product may be made for factors of an element type.
Filter = Callable[[type[arm_sme.WideningProduct], ir.Type], bool]


def _history(factor: ir.Value) -> list[ir.Op]:
    """Return the extension that a factor comes from, then the selections applied to it, or `[]`."""
    ops, op = list[ir.Op](), factor.op
    while isinstance(op, _SELECTIONS):
        ops.append(op)
        op = op.source.op
    return [op, *reversed(ops)] if op is not None and type(op) in _SIGNS else []


def _signature(op: arm_sme.OuterProduct) -> tuple[str, ir.Type, str, bool] | None:
    """Return what products must have in common to be fused, or None if `op` cannot be fused."""
    extensions = [history[0] for factor in (op.lhs, op.rhs) if (history := _history(factor))]
    elements = {ir.element_type(each.operands[0].type) for each in extensions}
    if len(extensions) < 2 or len(elements) > 1:
        return None
    signs = "".join(dict.fromkeys(_SIGNS[type(each)] for each in extensions))
    return signs, elements.pop(), op.kind, op.lhs_mask is None


def _narrow(b: ir.Builder, factor: ir.Value) -> ir.Value:
    extension, *selections = _history(factor)
    value = extension.operands[0]
    for op in selections:
        result = ir.with_element_type(op.results[0].type, ir.element_type(value.type))
        value = b(type(op).create([value, *op.operands[1:]], [result], op.attrs))
    return value


def _interleave(b: ir.Builder, values: Sequence[ir.Value]) -> ir.Value:
    if len(values) == 1:
        return values[0]
    return b(vector.Interleave(_interleave(b, values[::2]), _interleave(b, values[1::2])))


def _fuse_ending_at(last: arm_sme.OuterProduct, is_allowed: Filter) -> bool:
    if (signature := _signature(last)) is None:
        return False
    signs, narrow, kind, is_unmasked = signature
    wide, chain = last.tile_type.element_type, [last]
    cls = arm_sme.WIDENING_PRODUCTS.get((ir.bit_width(wide) // ir.bit_width(narrow), signs, kind))
    if cls is None or cls.widened.get(narrow) is not wide or not is_allowed(cls, narrow):
        return False
    while len(chain) < cls.ways:
        total = chain[0].acc
        if not (total and total.has_one_use and isinstance(total.op, arm_sme.OuterProduct)):
            return False
        if _signature(total.op) != signature or total.op.block is not last.block:
            return False
        chain.insert(0, total.op)
    b = ir.Builder.before(last)
    lhs, rhs = (_interleave(b, [_narrow(b, op.operands[n]) for op in chain]) for n in (0, 1))
    masks = [
        None if is_unmasked else _interleave(b, [op.operands[n] for op in chain]) for n in (2, 3)
    ]
    replace(last, cls(lhs, rhs, *masks, chain[0].acc, last.result.type))
    for op in reversed(chain[:-1]):
        ir.edit.erase(op)
    return True


def fuse_products(root: ir.Op, is_allowed: Filter) -> None:
    products = [*root.collect(arm_sme.OuterProduct)]
    if sum(not op.is_erased and _fuse_ending_at(op, is_allowed) for op in products):
        for op in reversed(root.walk()):
            if (isinstance(op, _SELECTIONS) or type(op) in _SIGNS) and is_dead(op):
                ir.edit.erase(op)


@define_pass("arm-sme-outer-product-fusion", on=func.Func)
def fuse_outer_products(function: func.Func) -> None:
    """Fuse chains of 2 or 4 outer products of extended numbers into widening products."""
    fuse_products(function, lambda *_: True)
