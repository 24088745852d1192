"""`lamina.profile`."""

from collections.abc import Callable
from typing import Any

from lamina.api.pickling import Recipe
from lamina.api.programs import compile_source
from lamina.driver.profiling import Profile, measure


def profile(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Profile:
    """Time each kernel of a compiled function, by calling it with these arguments repeatedly.

    The function is compiled again, with a clock around each kernel, and is itself left as it is.
    """
    recipe, name = getattr(function, "_made_by", None) or (None, None)
    if not isinstance(recipe, Recipe) or name is None:
        raise TypeError("lamina.profile takes a function of what lamina.compile gives")
    program, _, _, image = compile_source(recipe.source, None, recipe.options, profile=True)
    return measure(image, program, lambda: program[name](*args, **kwargs), repeats=True)
