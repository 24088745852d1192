"""The vector types that SVE's registers hold."""

from lamina import ir
from lamina.spec import VECTOR, Constraint

#: A whole predicate register, which has a bit for each byte of a vector.
SVBOOL = ir.VectorType((16,), ir.I1, (True,))
SCALABLE = VECTOR.where("a scalable vector", lambda type: type.is_scalable)
PREDICATES = SCALABLE.of(ir.I1).where(
    "a mask whose only scalable dimension is a last one of [1], [2], [4], [8] or [16]",
    lambda type: not any(type.scalable[:-1]) and type.shape[-1] in (1, 2, 4, 8, 16),
)
PREDICATE = PREDICATES.of_rank(1)
INTEGERS = (ir.I8, ir.I16, ir.I32, ir.I64)
REGISTER = SCALABLE.of_rank(1).where(
    "a scalable vector that fills one register",
    lambda type: (
        type.element_type in (*INTEGERS, ir.F16, ir.BF16, ir.F32, ir.F64)
        and type.shape[0] * type.element_type.bits == 128
    ),
)


def holding(counts: tuple[int, ...], *elements: ir.Type) -> Constraint:
    listed = " or ".join(f"[{count}]" for count in counts), " or ".join(map(str, elements))
    return SCALABLE.where(
        "a vector of {} elements of {}".format(*listed),
        lambda type: type.element_count in counts and type.element_type in elements,
    )


def as_svbool(mask: ir.VectorType) -> ir.VectorType:
    return mask.with_shape((*mask.shape[:-1], *SVBOOL.shape))
