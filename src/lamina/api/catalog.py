"""Which module defines which passes, so that a command imports only those that it runs."""

from lamina.rewrite.passes import announce_passes

PASS_MODULES = {
    "transforms.checks.accesses": ["check-accesses"],
    "transforms.checks.shapes": ["check-shapes"],
    "transforms.cleanup.canonicalize": ["canonicalize"],
    "transforms.cleanup.cse": ["cse"],
    "transforms.cleanup.inlining": ["inline"],
    "transforms.cleanup.symbols": ["symbol-dce"],
    "transforms.linalg.decomposition": ["convert-elementwise-to-linalg", "linalg-decompose"],
    "transforms.linalg.fusion": ["linalg-fuse-elementwise-ops"],
    "transforms.linalg.generalization": ["linalg-generalize-named-ops"],
    "transforms.linalg.tiling": ["linalg-tile"],
    "transforms.linalg.vectorization": ["linalg-vectorize"],
    "transforms.loops.invariant_code": ["loop-invariant-code-motion"],
    "transforms.loops.transfer_hoisting": [
        "hoist-redundant-vector-transfers",
        "hoist-redundant-vector-broadcasts",
    ],
    "transforms.loops.outlining": ["outline-repeated-kernels"],
    "transforms.loops.passes": ["scf-forall-to-for", "scf-forall-to-parallel"],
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
    "transforms.memory.forwarding": ["forward-stores-across-trips"],
    "transforms.memory.out_params": ["buffer-results-to-out-params"],
    "transforms.memory.placement": [
        "buffer-hoisting",
        "buffer-loop-hoisting",
        "promote-buffers-to-stack",
    ],
    "transforms.memref.aliases": ["fold-memref-alias-ops"],
    "transforms.memref.metadata": ["expand-strided-metadata", "memref-expand"],
    "transforms.runtime_checks": ["generate-runtime-verification"],
    "transforms.sparse.passes": ["sparsify"],
    "transforms.vector.masks": ["lower-vector-mask"],
    "transforms.vector.sve_storage": ["arm-sve-legalize-vector-storage"],
    "lowering.arm_intrinsics": ["arm-neon-2d-to-intr", "convert-to-arm-intrinsics"],
    "lowering.affine_to_scf": ["lower-affine"],
    "lowering.fixed_vectors": ["fix-vector-scale"],
    "lowering.complex_to_arith": ["convert-complex-to-standard"],
    "lowering.linalg_to_loops": [
        *(f"convert-linalg-to-{kind}loops" for kind in ("", "affine-", "parallel-")),
        "convert-strided-copies-to-loops",
    ],
    "lowering.arith_expansion": ["arith-expand"],
    "lowering.float_emulation": [
        "arith-emulate-unsupported-floats",
        "convert-arith-to-apfloat",
        "convert-math-to-apfloat",
    ],
    "lowering.math_approximation": [
        "test-math-polynomial-approximation",
        "approximate-vector-math",
    ],
    "lowering.math_expansion": ["math-expand-ops"],
    "lowering.wide_integers": ["arith-emulate-wide-int", "test-arith-emulate-wide-int"],
    "lowering.math_to_calls": ["convert-math-to-funcs", "convert-math-to-libm"],
    "lowering.partial_conversions": [
        *(f"convert-{name}-to-llvm" for name in ("arith", "cf", "complex", "func", "index")),
        *(f"convert-{name}-to-llvm" for name in ("math", "ub", "vector")),
        *("finalize-memref-to-llvm", "test-cf-assert", "test-lower-to-llvm"),
        "test-vector-scan-lowering",
    ],
    "lowering.scf_to_cf": ["convert-scf-to-cf"],
    "lowering.sme.fusion": ["arm-sme-outer-product-fusion"],
    "lowering.sme.pipelines": ["lower-to-arm-sme-slices", "test-lower-to-arm-sme"],
    "lowering.sme.streaming": ["enable-arm-streaming"],
    "lowering.sme.support": ["choose-arm-streaming"],
    "lowering.sme.to_intrinsics": ["convert-arm-sme-to-llvm", "test-arm-sme-tile-allocation"],
    "lowering.sme.to_loops": ["convert-arm-sme-to-scf"],
    "lowering.sme.to_tiles": [
        *("arm-sme-vector-legalization", "convert-arith-to-arm-sme", "convert-vector-to-arm-sme"),
    ],
    "lowering.tasks.passes": [
        *("async-func-to-async-runtime", "async-parallel-for", "async-to-async-runtime"),
        *("async-runtime-policy-based-ref-counting", "async-runtime-ref-counting"),
        *("async-runtime-ref-counting-opt", "async-values-to-buffers", "convert-async-to-llvm"),
    ],
    "lowering.threads.passes": ["convert-parallel-loops-to-threads"],
    "lowering.to_llvm": ["convert-to-llvm", "reconcile-unrealized-casts"],
    "lowering.vector_transfers": ["convert-vector-to-scf"],
    "legacy.passes": [
        *(f"{name}-bufferize" for name in ("arith", "bufferization", "finalizing", "func", "scf")),
        *(f"{name}-bufferize" for name in ("linalg", "std", "tensor", "tensor-constant", "vector")),
        *(f"convert-{name}-to-llvm" for name in ("linalg", "memref", "std")),
        *("convert-scf-to-std", "eliminate-alloc-tensors", "fold-memref-subview-ops"),
        *("linalg-comprehensive-module-bufferize", "linalg-eliminate-init-tensors"),
        "linalg-init-tensor-to-alloc-tensor",
    ],
    "api.sparsifier": ["sparsifier"],
    "schedule.automatic": ["auto-schedule", "auto-vectorize"],
    "schedule.outer_products": ["auto-outer-products"],
    "schedule.interpreter": ["transform-interpreter", "transform-preload-library"],
    "schedule.erasure": ["test-transform-dialect-erase-schedule"],
}


def announce_builtin_passes() -> None:
    for module, names in PASS_MODULES.items():
        announce_passes(f"lamina.{module}", names)
