"""Which module defines which passes, so that a command imports only those that it runs."""

from lamina.rewrite.passes import announce_passes

PASS_MODULES = {
    "transforms.cleanup.canonicalize": ["canonicalize"],
    "transforms.cleanup.cse": ["cse"],
    "schedule.automatic": ["auto-schedule"],
    "transforms.linalg.fusion": ["linalg-fuse-elementwise-ops"],
    "transforms.linalg.tiling": ["linalg-tile"],
    "transforms.linalg.vectorization": ["linalg-vectorize"],
    "transforms.loops.subset_hoisting": ["loop-invariant-subset-hoisting"],
    "transforms.loops.invariant_code": ["loop-invariant-code-motion"],
}


def announce_builtin_passes() -> None:
    for module, names in PASS_MODULES.items():
        announce_passes(f"lamina.{module}", names)
