"""Passes that restructure every scf loop in one way."""

from lamina import ir
from lamina.dialects import scf
from lamina.rewrite import define_pass
from lamina.transforms.loops.restructuring import forall_to_for, forall_to_parallel


@define_pass("scf-forall-to-for")
def convert_foralls_to_fors(root: ir.Op) -> None:
    """Rewrite each scf.forall as a nest of scf.for loops."""
    for op in root.collect(scf.Forall):
        forall_to_for(op)


@define_pass("scf-forall-to-parallel")
def convert_foralls_to_parallels(root: ir.Op) -> None:
    """Rewrite each scf.forall, which must share no tensors, as an scf.parallel."""
    for op in root.collect(scf.Forall):
        forall_to_parallel(op)
