"""Legalizing buffers of scalable vectors for SVE's loads and stores."""

from lamina import ir
from lamina.dialects import arm_sve, memref, vector
from lamina.rewrite import Rewriter, define_pass, replace
from lamina.transforms.vector.flattening import FLATTENING

#: Alignments in bytes: the sizes of a predicate and of a vector at the minimum vector length.
_PREDICATE_ALIGNMENT, _VECTOR_ALIGNMENT = 2, 16


def _widen_predicates(buffer: ir.Value) -> None:
    """Retype a buffer of masks, and its views, to hold whole predicate registers."""
    type = memref.type_of(buffer)
    mask = type.element_type
    assert isinstance(mask, ir.VectorType)
    ir.edit.set_type(buffer, type.replace(element_type=arm_sve.as_svbool(mask)))
    for user in buffer.users:
        b = ir.Builder.before(user)
        if isinstance(user, memref.Store):
            user.update(value=b(arm_sve.ConvertToSvbool(user.value)))
        elif isinstance(user, memref.Load):
            whole = b(user.rebuilt(result=arm_sve.as_svbool(mask)))
            replace(user, arm_sve.ConvertFromSvbool(whole, mask))
        elif isinstance(user, vector.TypeCast) and _holds_partial_predicates(user.result):
            _widen_predicates(user.result)
        else:
            raise ir.Refusal(f"'{user.name}' may depend on the type of the elements")


def _holds_partial_predicates(buffer: ir.Value) -> bool:
    element = memref.type_of(buffer).element_type
    if not isinstance(element, ir.VectorType) or not arm_sve.PREDICATES.accepts(element):
        return False
    return element is not arm_sve.as_svbool(element)


@define_pass("arm-sve-legalize-vector-storage")
def legalize_storage(root: ir.Op) -> None:
    """Align stack buffers of scalable vectors, and keep masks in them as whole predicates.

    A transfer whose scalable dimension is not the last moves one flat vector, where it can.
    """
    for op in root.collect(memref.Alloca):
        element = op.type.element_type
        if vector.is_scalable(element) and op.alignment is None:
            is_mask = ir.element_type(element) is ir.I1
            op.update(alignment=_PREDICATE_ALIGNMENT if is_mask else _VECTOR_ALIGNMENT)
        if _holds_partial_predicates(op.results[0]):
            with ir.Attempt():
                _widen_predicates(op.results[0])
    for transfer in root.collect(vector.Transfer):
        any(
            rule.apply(transfer, Rewriter.before(transfer))
            for rule in FLATTENING.for_class(type(transfer))
        )
