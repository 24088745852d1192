"""Finds or makes the code for a source: from a pickle, from the cache, or by compiling it."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from lamina import ir
from lamina.api.stored_models import StoredModel, store
from lamina.driver import cache
from lamina.driver.requests import Request, checked_options
from lamina.ir.sources import Model
from lamina.runtime.function import Entry
from lamina.runtime.program import Image, Program
from lamina.targets.abi import PROFILE_READER

if TYPE_CHECKING:
    from lamina.api.module import Module


class Shipped(NamedTuple):
    """The compiled code that a pickle contains."""

    stamp: bytes | None
    payload: bytes
    buffers: Sequence[Any]

    def image_for(self, request: object, source: ir.Source) -> Image | None:
        """Return the image, or None if it is for another processor or another version of Lamina."""
        if self.stamp is None or self.stamp != cache.portable_stamp(request):
            return None
        image: Image = cache.unpickled(self.payload, self.buffers, source)
        return image


class Compiled(NamedTuple):
    program: Program
    source: ir.Source
    request: Request
    image: Image


def compile_source(
    source: "ir.Source | Module",
    shipped: Shipped | None,
    options: Mapping[str, Any],
    profile: bool = False,
) -> Compiled:
    """Compile and load a source, reusing the code from a pickle or the cache if possible.

    `options` are the keywords of `lamina.compile`, with a schedule as its text and name.
    """
    request, bits = checked_options({k: x for k, x in options.items() if k != "schedule"})
    request, script = request._replace(profile=profile), options.get("schedule")
    text = source if isinstance(source, ir.Source) else _origin(source)
    is_live = isinstance(text, Model) and not isinstance(text, StoredModel)

    def make() -> tuple[Image, Any]:
        from lamina.api.module import load

        module = load(source)
        stored = store(module) if is_live else None
        return request.compile(module, script and load(ir.Source(*script))), stored

    if text and shipped and (image := shipped.image_for(request, text)):
        stored = None
    elif text and options.get("cache", True) and not (script and cache.prints(script[0])):
        image, stored = cache.cached(text, (request, is_live, script), make)
    else:
        image, stored = make()
    program = image.load(bits)
    if isinstance(text, Model):
        text = StoredModel.of(text, stored) if stored else text
        entry = next(each for each in image.entries if each.name != PROFILE_READER)
        program = _as_model(program, entry, text)
    return Compiled(program, text or ir.Source(str(source)), request, image)


def _origin(source: object) -> ir.Source | None:
    from lamina.api.module import Module, origin

    return origin(source) if isinstance(source, Module) else None


def _as_model(program: Program, entry: Entry, model: Model) -> Program:
    assert model.interface is not None
    wrapper: Callable[..., Callable[..., Any]]
    if model.interface.get("framework") == "jax":
        from lamina.api.jax.exported import Main as wrapper  # noqa: N813
    else:
        from lamina.api.torch.exported import Forward as wrapper  # noqa: N813
    functions = {name: program[name] for name in dir(program)}
    return Program(functions | {entry.name: wrapper(program[entry.name], entry, model.interface)})
