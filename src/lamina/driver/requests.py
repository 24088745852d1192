"""The options that a user gives a compilation. The compiler is imported only on a cache miss."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lamina import ir
from lamina.driver import cache
from lamina.driver.options import Options
from lamina.driver.progress import progress
from lamina.ir.errors import suggestion
from lamina.ir.sources import Model
from lamina.runtime.gpu.choice import choose_backend
from lamina.runtime.program import Image
from lamina.targets.abi import MAX_THREADS
from lamina.targets.host import processor_count
from lamina.targets.named import checked_vector_bits, machine_of, target_named
from lamina.targets.toolchain import runnable


def thread_count(threads: int | None) -> int:
    """Validate and cap a thread count. None means one for each processor available here."""
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise ValueError(f"threads must be a positive integer or None, not {threads!r}")
    return min(int(threads or processor_count()), MAX_THREADS)


class Request(NamedTuple):
    """The part of a cache key that the user chooses. Each field is also one of `Options`."""

    threads: int
    target: str
    sanitize: bool = False
    as_written: bool = False
    strict_order: bool = False
    gpu: str | None = None
    profile: bool = False

    def options(self, schedule: ir.Op | None = None) -> Options:
        own = self._replace(threads=1) if self.sanitize else self
        machine = machine_of(self.target)
        return Options(machine, optimize=not self.sanitize, schedule=schedule, **own._asdict())

    def compile(self, module: ir.Op, schedule: ir.Op | None = None) -> Image:
        from lamina.driver.compilation import build_image

        with progress("lamina: compiling"):
            return build_image(module, self.options(schedule))


def request_for(
    threads: int | None = None,
    sanitize: bool = False,
    target: str = "host",
    strict_order: bool = False,
    vector_bits: int | None = None,
    gpu: str | None = None,
) -> tuple[Request, int | None]:
    """Resolve `lamina.compile`'s options for this machine. Also return the vector length to use."""
    request = Request(thread_count(threads), target, bool(sanitize), False, bool(strict_order))
    request = request._replace(gpu=choose_backend(gpu, target))
    return request, checked_vector_bits(runnable(target_named(target)), vector_bits)


#: The keywords of `lamina.compile` that the PyTorch and JAX entry points accept too.
OPTIONS = "threads", "sanitize", "cache", "target", "strict_order", "vector_bits", "gpu"


def checked_options(options: Mapping[str, Any]) -> tuple[Request, int | None]:
    for name in options.keys() - OPTIONS:
        raise TypeError(f"Lamina has no option '{name}'{suggestion(name, OPTIONS)}")
    return request_for(**{name: x for name, x in options.items() if name != "cache"})


def image_of(model: Model, options: Mapping[str, Any]) -> tuple[Image, int | None]:
    """Compile a model that needs no pickle. Also return the vector length to load it with."""
    request, bits = checked_options(options)

    def make() -> Image:
        from lamina.analysis.verifier import verify
        from lamina.driver.front_ends import lower_front_ends

        verify(module := model.module())
        lower_front_ends(module)
        return request.compile(module)

    return cache.cached(model, request, make) if options.get("cache", True) else make(), bits
