"""`lamina.compile`. The compiler proper is imported only when the cache has no answer."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lamina import ir
from lamina.api.cache import cached
from lamina.api.images import Image, Program
from lamina.api.pickling import Recipe, Shipped, remember
from lamina.api.progress import progress
from lamina.backends.gpu.choice import choose_backend
from lamina.backends.targets import checked_vector_bits, machine_of, target_named
from lamina.backends.toolchain import runnable
from lamina.ir.sources import read_source, text_source
from lamina.lowering.abi import MOST_THREADS

if TYPE_CHECKING:
    from lamina.api.module import Source


def thread_count(threads: int | None) -> int:
    """None stands for the processors that this thread may run on."""
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ValueError(f"threads must be a positive integer or None, not {threads!r}")
    return min(int(threads or len(os.sched_getaffinity(0))), MOST_THREADS)


class Request(NamedTuple):
    """What a user chooses about a compilation. Each field is one of `pipeline.Options`."""

    threads: int
    target: str
    sanitize: bool
    as_written: bool = False
    strict_order: bool = False
    gpu: str | None = None

    def compile(self, module: ir.Op, schedule: ir.Op | None = None) -> Image:
        from lamina.api.pipeline import Options
        from lamina.api.program import build_image

        options = Options(machine_of(self.target), optimize=not self.sanitize, **self._asdict())
        threads = 1 if self.sanitize else self.threads
        with progress("lamina: compiling"):
            return build_image(module, options._replace(schedule=schedule, threads=threads))


def _text_of(source: "Source | Shipped") -> ir.Source | None:
    if isinstance(source, Shipped):
        return source
    if isinstance(source, str):
        return text_source(source)
    if isinstance(source, os.PathLike):
        return read_source(Path(source))
    from lamina.api.module import Module, origin

    return origin(source) if isinstance(source, Module) else None


def compile(
    source: "Source",
    threads: int | None = None,
    sanitize: bool = False,
    cache: bool = True,
    target: str = "host",
    *,
    strict_order: bool = False,
    vector_bits: int | None = None,
    gpu: str | None = None,
) -> Program:
    """Compiles MLIR text, the file at a path, or a module.

    `threads` is the most that a call may use: by default, one for each processor of the affinity
    mask. With `sanitize`, a misuse of memory raises `Error`. With `cache`, compiled code is kept on
    disk and reused. `target` is "host", "avx2", "avx512", or "aarch64" with features, as in
    "aarch64+sve", which is emulated if need be. `vector_bits` is the length of SVE vectors.
    With `strict_order`, floats are summed in the written order, and each product is rounded.
    `gpu` is the back end for kernels: "cuda", "vulkan" or "host". By default LAMINA_GPU names it.
    """
    request = Request(thread_count(threads), target, bool(sanitize), False, bool(strict_order))
    request = request._replace(gpu=choose_backend(gpu, target))
    bits = checked_vector_bits(runnable(target_named(target)), vector_bits)
    text = _text_of(source)
    options = {"threads": threads, "sanitize": sanitize, "cache": cache, "target": target}
    options |= {"strict_order": strict_order, "vector_bits": vector_bits, "gpu": gpu}

    def make() -> Image:
        from lamina.api.module import load

        is_text = isinstance(source, str | os.PathLike)
        return request.compile(load(text if text and is_text else source))

    image = text.image_for(request) if isinstance(text, Shipped) else None
    image = image or (cached(text, request, make) if cache and text else make())
    recipe = Recipe(text or ir.Source(str(source)), options, request, image)
    return remember(image.load(bits), recipe)
