"""Which module defines which passes, so that a command imports only those that it runs."""

from lamina.rewrite.passes import announce_passes

PASS_MODULES = {
    "transforms.cleanup.canonicalize": ["canonicalize"],
    "transforms.cleanup.cse": ["cse"],
    "transforms.cleanup.symbols": ["inline", "symbol-dce"],
    "transforms.linalg.decomposition": ["convert-elementwise-to-linalg", "linalg-decompose"],
    "transforms.linalg.fusion": ["linalg-fuse-elementwise-ops"],
    "transforms.linalg.tiling": ["linalg-tile"],
    "transforms.linalg.vectorization": ["linalg-vectorize"],
    "transforms.loops.invariant_code": ["loop-invariant-code-motion"],
    "transforms.loops.subset_hoisting": ["loop-invariant-subset-hoisting"],
    "transforms.memory.arena": ["buffer-arena"],
    "transforms.memory.bufferize.one_shot": ["one-shot-bufferize"],
    "transforms.memory.conditional_frees": [
        "buffer-deallocation-simplification",
        "bufferization-lower-deallocations",
    ],
    "transforms.memory.empty_tensors": ["eliminate-empty-tensors", "empty-tensor-to-alloc-tensor"],
    "transforms.memory.expansion": ["expand-realloc", "convert-bufferization-to-memref"],
    "transforms.memory.free.deallocation": [
        "ownership-based-buffer-deallocation",
        "buffer-deallocation",
        "buffer-deallocation-pipeline",
    ],
    "transforms.memory.out_params": ["buffer-results-to-out-params"],
    "transforms.memory.placement": [
        "buffer-hoisting",
        "buffer-loop-hoisting",
        "promote-buffers-to-stack",
    ],
    "transforms.vector.masks": ["lower-vector-mask"],
    "lowering.affine_to_scf": ["lower-affine"],
    "lowering.linalg_to_loops": ["convert-linalg-to-loops", "convert-strided-copies-to-loops"],
    "lowering.scf_to_cf": ["convert-scf-to-cf"],
    "lowering.to_llvm": ["convert-to-llvm", "reconcile-unrealized-casts"],
    "lowering.vector_transfers": ["convert-vector-to-scf"],
    "schedule.automatic": ["auto-schedule"],
    "schedule.erasure": ["test-transform-dialect-erase-schedule"],
}


def announce_builtin_passes() -> None:
    for module, names in PASS_MODULES.items():
        announce_passes(f"lamina.{module}", names)
