"""`lamina.compile`. The compiler proper is imported only on a cache miss."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from lamina import ir
from lamina.api.models import model_of, read_program
from lamina.api.pickling import picklable
from lamina.api.programs import compile_source
from lamina.ir.sources import Bytecode, read_source, text_source
from lamina.runtime.program import Program

if TYPE_CHECKING:
    from jax.export import Exported
    from torch.export import ExportedProgram

    from lamina.api.module import Module, Source

    Compilable: TypeAlias = Source | ExportedProgram | Exported


def _source_of(source: "Compilable") -> "ir.Source | Module":
    if isinstance(source, str):
        return text_source(source)
    if isinstance(source, os.PathLike):
        return read_program(Path(source), needs_interface=True)
    return model_of(source) or source


def compile(
    source: "Compilable",
    threads: int | None = None,
    sanitize: bool = False,
    cache: bool = True,
    target: str = "host",
    *,
    strict_order: bool = False,
    vector_bits: int | None = None,
    gpu: str | None = None,
    schedule: "Source | None" = None,
) -> Program:
    """Compile MLIR text, a module, the file at a path, or what PyTorch or JAX has exported.

    `threads` is the most threads that a call may use: by default, one for each available processor.
    With `sanitize`, a misuse of memory raises `Error`. With `cache`, compiled code is kept on disk
    and reused. With `strict_order`, floats are summed in the written order, and each product is
    rounded.

    `target` is "host", "avx2", "avx512", or "aarch64" with features, as in "aarch64+sve", which is
    emulated if need be. `vector_bits` is the length of SVE vectors. `gpu` is the back end for
    kernels: "cuda", "vulkan" or "host". By default LAMINA_GPU names it.

    `schedule` is a transform script, as text, a path or a module. It runs before the automatic
    schedule.
    """
    options: dict[str, object] = {
        "threads": threads,
        "sanitize": sanitize,
        "cache": cache,
        "target": target,
    }
    options |= {"strict_order": strict_order, "vector_bits": vector_bits, "gpu": gpu}
    if schedule is not None:
        script = read_source(Path(schedule)) if isinstance(schedule, os.PathLike) else None
        if isinstance(script, Bytecode):
            from lamina.text import parse_module, print_op

            script = ir.Source(print_op(parse_module(script), generic=True), script.name)
        options["schedule"] = (
            (script.text, script.name) if script else (str(schedule), "<schedule>")
        )
    return picklable(compile_source(_source_of(source), None, options), options)
