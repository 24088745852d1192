"""Run-time checks that keep a faulty call from crashing its process.

MLIR's own `generate-runtime-verification` pass is in `transforms.runtime_checks`.
"""
