"""A kernel: a structured op on buffers, with the ops before and after it that are fused into it."""

from collections.abc import Sequence
from typing import NamedTuple

from lamina import ir
from lamina.dialects import linalg


class Kernel(NamedTuple):
    op: linalg.Structured
    #: For each output, the fill that initializes it, if that is fused into the kernel.
    fills: Sequence[linalg.Fill | None]
    #: An elementwise op on the result, which runs on each part of it while that is in the cache.
    epilogue: linalg.Structured | None = None
    #: Whether only the epilogue reads the op's result, and the op can use the epilogue's output
    #: buffer instead of its own.
    is_private: bool = False
    #: For each input, the outermost enclosing loop in which it does not change.
    invariant_in: Sequence[ir.Op | None] = (None, None)
    #: For each input, whether it is a weight, which can be packed before any call.
    weights: Sequence[bool] = (False, False)

    @property
    def starts(self) -> list[ir.Value | None]:
        return [None if fill is None else fill.value for fill in self.fills]

    def unfused(self) -> list["Kernel"]:
        """Return the op and its epilogue as separate kernels, or nothing if it has no epilogue."""
        if self.epilogue is None:
            return []
        return [self._replace(epilogue=None, is_private=False), Kernel(self.epilogue, [None])]
