"""`lamina.compile`. The compiler proper is imported only when the cache has no answer."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from lamina import ir
from lamina.api.cache import cached
from lamina.api.function import Entry
from lamina.api.images import Image, Program
from lamina.api.models import model_of, read_program
from lamina.api.pickling import Recipe, Shipped, remember
from lamina.api.progress import progress
from lamina.api.stored_models import StoredModel, store
from lamina.backends.gpu.choice import choose_backend
from lamina.backends.host import processor_count
from lamina.backends.targets import checked_vector_bits, machine_of, target_named
from lamina.backends.toolchain import runnable
from lamina.ir.sources import Model, text_source
from lamina.lowering.abi import MOST_THREADS

if TYPE_CHECKING:
    from torch.export import ExportedProgram

    from lamina.api.module import Module, Source

    Compilable: TypeAlias = Source | ExportedProgram


def thread_count(threads: int | None) -> int:
    """None stands for the processors that this thread may run on."""
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ValueError(f"threads must be a positive integer or None, not {threads!r}")
    return min(int(threads or processor_count()), MOST_THREADS)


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
) -> Program:
    """Compiles MLIR text, a module, a program of `torch.export`, or the file at a path.

    `threads` is the most that a call may use: by default, one for each processor that it may
    use. With `sanitize`, a misuse of memory raises `Error`. With `cache`, compiled code is kept on
    disk and reused. `target` is "host", "avx2", "avx512", or "aarch64" with features, as in
    "aarch64+sve", which is emulated if need be. `vector_bits` is the length of SVE vectors.
    With `strict_order`, floats are summed in the written order, and each product is rounded.
    `gpu` is the back end for kernels: "cuda", "vulkan" or "host". By default LAMINA_GPU names it.
    """
    options = {"threads": threads, "sanitize": sanitize, "cache": cache, "target": target}
    options |= {"strict_order": strict_order, "vector_bits": vector_bits, "gpu": gpu}
    return compile_source(_source_of(source), None, **options)


def request_for(
    threads: int | None = None,
    sanitize: bool = False,
    target: str = "host",
    strict_order: bool = False,
    vector_bits: int | None = None,
    gpu: str | None = None,
) -> tuple[Request, int | None]:
    """What the options of `compile` come to here, and the length of vectors to run with."""
    request = Request(thread_count(threads), target, bool(sanitize), False, bool(strict_order))
    request = request._replace(gpu=choose_backend(gpu, target))
    return request, checked_vector_bits(runnable(target_named(target)), vector_bits)


def compile_source(
    source: "ir.Source | Module", shipped: Shipped | None, **options: Any
) -> Program:
    """`options` are the keywords of `compile`."""
    request, bits = request_for(**{name: x for name, x in options.items() if name != "cache"})
    text = source if isinstance(source, ir.Source) else _origin(source)
    is_live = isinstance(text, Model) and not isinstance(text, StoredModel)

    def make() -> tuple[Image, Any]:
        from lamina.api.module import load

        module = load(source)
        stored = store(module) if is_live else None
        return request.compile(module), stored

    if text and shipped and (image := shipped.image_for(request, text)):
        stored = None
    elif text and options.get("cache", True):
        image, stored = cached(text, (request, is_live), make)
    else:
        image, stored = make()
    program = image.load(bits)
    if isinstance(text, Model):
        text = StoredModel.of(text, stored) if stored else text
        program = _as_model(program, image.entries[0], text)
    return remember(program, Recipe(text or ir.Source(str(source)), options, request, image))


def _origin(source: object) -> ir.Source | None:
    from lamina.api.module import Module, origin

    return origin(source) if isinstance(source, Module) else None


def _as_model(program: Program, entry: Entry, model: Model) -> Program:
    from lamina.api.torch.exported import Forward

    assert model.interface is not None
    return Program({entry.name: Forward(program[entry.name], entry, model.interface)})
