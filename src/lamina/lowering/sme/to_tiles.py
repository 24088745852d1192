"""The conversions from ops on matrices to ops on tiles."""

from collections.abc import Callable

from lamina import ir
from lamina.dialects import arm_sme, builtin, vector
from lamina.lowering.sme import control, elements, products, transfers
from lamina.lowering.sme.grids import TileTypes, matrix_types
from lamina.lowering.sme.lines import is_implicit
from lamina.lowering.sme.preparation import erase_dead, prepare
from lamina.rewrite import Outcome, Rewriter, RuleSet, convert, define_pass
from lamina.rewrite.casts import reconcile_casts
from lamina.spec import Branch, RegionBranch, RegionExit

_RULES = RuleSet(control.RULES, elements.RULES, products.RULES, transfers.RULES)


@_RULES.add(ir.Op)
def _unused(op: ir.Op, rw: Rewriter) -> Outcome:
    if op.is_used or not is_implicit(op):
        return None
    rw.erase(op)
    return True


def _needs_lowering(op: ir.Op, types: list[ir.Type]) -> bool:
    if isinstance(op, RegionBranch | RegionExit | Branch):
        is_edge = not isinstance(op, RegionExit) or isinstance(op.parent_op, RegionBranch)
        return is_edge and not all(map(arm_sme.is_tile, types))
    if isinstance(op, vector.CreateMask):
        return not all(isinstance(user, arm_sme.Access) for user in op.result.users)
    is_on_tensors = any(map(ir.is_tensor, op.operand_types))
    return not is_on_tensors and op.dialect in ("arith", "llvm", "math", "ub", "vector")


def _implicit_last(root: ir.Op) -> list[ir.Op]:
    """Order the implicit ops last, when their only remaining users are those that need tiles."""
    ops = root.walk()
    return [*(op for op in ops if not is_implicit(op)), *filter(is_implicit, reversed(ops))]


def clean_up(root: ir.Op) -> None:
    reconcile_casts(root.collect(builtin.UnrealizedConversionCast))
    erase_dead(root)


def _lower(root: ir.Op, is_chosen: Callable[[ir.Op, ir.Type], bool]) -> None:
    def is_illegal(op: ir.Op) -> bool:
        types = matrix_types(op)
        return any(is_chosen(op, type) for type in types) and _needs_lowering(op, types)

    if any(map(matrix_types, root.walk())):
        prepare(root)
        convert(root, _RULES, TileTypes(), is_illegal=is_illegal, order=_implicit_last)
        clean_up(root)


@define_pass("arm-sme-vector-legalization")
def legalize_vectors(root: ir.Op) -> None:
    """Divide the vectors with two scalable dimensions that are not one SME tile into tiles.

    Such vectors and tiles are passed to and from functions in buffers.
    """
    control.pass_in_memory(root)
    _lower(root, lambda _, type: not arm_sme.is_tile(type) and ir.element_type(type) is not ir.I1)


@define_pass("convert-arith-to-arm-sme")
def convert_arith(root: ir.Op) -> None:
    """Rewrite arith ops on SME tiles, constants included, as arm_sme ops in loops over rows."""
    _lower(root, lambda op, type: op.dialect == "arith" and arm_sme.is_tile(type))


@define_pass("convert-vector-to-arm-sme")
def convert_vector(root: ir.Op) -> None:
    """Rewrite all ops on vectors with two scalable dimensions as arm_sme ops."""
    _lower(root, lambda *_: True)
