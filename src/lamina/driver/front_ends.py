"""Lowers the dialects that exporters emit, and those of plug-ins, to what the pipeline takes."""

from lamina import ir, plugins
from lamina.driver.catalog import announce_builtin_passes
from lamina.rewrite import parse_pipeline, run_pipeline
from lamina.spec import registry

_LOWERINGS = {
    **dict.fromkeys(("stablehlo", "chlo", "sdy"), "stablehlo-legalize-to-linalg"),
    "tosa": "tosa-legalize-to-linalg",
    "omp": "convert-openmp-to-scf",
    "ml_program": "convert-ml-program-to-func",
    "tm_tensor": "convert-tm-tensor-to-linalg",
}


def lower_front_ends(module: ir.Op) -> None:
    announce_builtin_passes()
    pending = {name: x for name, x in _LOWERINGS.items() if registry.is_loaded(name)}
    pending |= plugins.LOWERINGS
    while pending:  # One such dialect may lower to another.
        present = {op.dialect for op in module.walk()}
        if not (dialect := next((name for name in pending if name in present), None)):
            break
        run_pipeline(module, parse_pipeline(pending.pop(dialect)))
