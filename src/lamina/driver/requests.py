"""What a user asks of a compilation. The compiler is imported only if the cache has no answer."""

from typing import NamedTuple

from lamina import ir
from lamina.driver.options import Options
from lamina.driver.progress import progress
from lamina.runtime.gpu.choice import choose_backend
from lamina.runtime.program import Image
from lamina.targets.abi import MAX_THREADS
from lamina.targets.host import processor_count
from lamina.targets.named import checked_vector_bits, machine_of, target_named
from lamina.targets.toolchain import runnable


def thread_count(threads: int | None) -> int:
    """None stands for the processors that this thread may run on."""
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
    """Resolve the options of `lamina.compile` here, and return the vector length to run with."""
    request = Request(thread_count(threads), target, bool(sanitize), False, bool(strict_order))
    request = request._replace(gpu=choose_backend(gpu, target))
    return request, checked_vector_bits(runnable(target_named(target)), vector_bits)
