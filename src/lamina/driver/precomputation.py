"""Computes what depends only on weights, as compiled code on this machine, whatever the target."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from lamina import ir
from lamina.analysis.structure import structure
from lamina.codegen.weights import Computed
from lamina.dialects import builtin, func, memref
from lamina.ir.types import bytes_in_memory
from lamina.rewrite import define_pass
from lamina.runtime.arguments import Array
from lamina.runtime.blobs import Blob
from lamina.spec import SymbolTable
from lamina.transforms.weights.precomputation import Precomputation


class _Routine:
    """A function that is compiled once and shared by computations on different weights."""

    def __init__(self, function: func.Func) -> None:
        self.function = function
        self.compiled: Callable[..., Any] | None = None


class _Computation:
    """One application of a routine to particular weights."""

    def __init__(
        self, routine: _Routine, function: func.Func, inputs: Sequence[ir.ElementsAttr]
    ) -> None:
        """`function` is this use's copy of the routine, which differs only in its locations."""
        self.routine, self._function, self.inputs = routine, function, inputs
        self.types = routine.function.signature.inputs
        self.blobs: Sequence[Blob] | None = None

    def with_sources(self) -> Iterator["_Computation"]:
        """Yield this computation and all that it depends on, except those that have already run."""
        if self.blobs is None:
            yield self
            for resource in map(_derived, self.inputs):
                yield from resource.computation.with_sources() if resource else ()

    def run(self) -> Sequence[Blob]:
        """Return the results, computing any missing inputs first. Those inputs are not kept."""
        if self.blobs is not None:
            return self.blobs
        given = [
            found.computation.run()[found.position] if (found := _derived(x)) else Blob(x.stored())
            for x in self.inputs
        ]
        made = [Blob.zeros(_size(type)) for type in self.types[len(given) :]]
        assert self.routine.compiled is not None
        try:
            self.routine.compiled(*map(_array, [*given, *made], self.types))
        except ir.Error:
            if self.routine.function is self._function:
                raise
            self.routine = _Routine(self._function)  # Rerun, to report this use's source line.
            _compile([self.routine])
            return self.run()
        return made


class _Derived(Computed):
    """A constant whose data is one result of a computation, which runs on demand."""

    def __init__(self, computation: _Computation, position: int) -> None:
        super().__init__("precomputed", alignment=64)
        self.computation, self.position = computation, position

    def blob(self) -> Blob:
        _run_all([self.computation], 1)
        return self.computation.run()[self.position]


def _derived(value: ir.Attribute | None) -> _Derived | None:
    resource = value.resource if isinstance(value, ir.DenseResourceAttr) else None
    return resource if isinstance(resource, _Derived) else None


def _size(type: ir.Type) -> int:
    assert isinstance(type, ir.ShapedType)
    return type.element_count * bytes_in_memory(type.element_type)


def _array(blob: Blob, type: ir.Type) -> Array:
    from lamina.runtime.dtypes import dtype_of

    assert isinstance(type, ir.ShapedType)
    return np.ndarray(type.shape, dtype_of(type.element_type), blob.array)


def _compile(routines: Sequence[_Routine]) -> None:
    from lamina.driver.compilation import build
    from lamina.driver.options import Options
    from lamina.targets.host import host_machine

    module = builtin.Module.create(regions=[ir.new_body()])
    module.loc, b = routines[0].function.loc, ir.Builder.at_end(module.regions[0].entry)
    for number, routine in enumerate(routines):
        b.clone(routine.function).update(sym_name=f"routine_{number}")
    # In the written order, the weights are the same whichever machine computes them.
    program = build(module, Options(host_machine(), strict_order=True, checks=False, level=1))
    for number, routine in enumerate(routines):
        routine.compiled = program[f"routine_{number}"]


def _run_all(computations: Iterable[_Computation], threads: int) -> None:
    if not (pending := [each for each in dict.fromkeys(computations) if each.blobs is None]):
        return
    routines = dict.fromkeys(source.routine for each in pending for source in each.with_sources())
    if missing := [routine for routine in routines if routine.compiled is None]:
        _compile(missing)
    with ThreadPoolExecutor(threads) as pool:
        results = list(pool.map(_Computation.run, pending))
    for computation, blobs in zip(pending, results, strict=True):
        computation.blobs, computation.inputs = blobs, ()


@define_pass("evaluate-weights")
def evaluate(module: ir.Op, *, threads: int = 1) -> None:
    """Compute the constants of `precompute-weights` together, which is faster than one by one."""
    used = {op.symbol for op in module.collect(memref.GetGlobal)}
    values = [op.initial_value for op in module.collect(memref.Global) if op.sym_name in used]
    _run_all((found.computation for value in values if (found := _derived(value))), threads)


@define_pass("precompute-weights")
def precompute_weights(root: ir.Op, *, keep_moves: bool = False) -> None:
    """Replace each tensor that depends only on large constants, and packed weights, by a constant.

    What would grow, such as a broadcast or a widening, stays. With `keep-moves`, so do transposes
    and slices, which fusion can make free.
    """
    routines: dict[object, _Routine] = {}
    resources: dict[object, Sequence[ir.Resource]] = {}

    def derive(function: func.Func, inputs: Sequence[ir.ElementsAttr]) -> Sequence[ir.Resource]:
        if function not in routines:
            key = structure(function.body.blocks)[0]
            routines[function] = routines.setdefault(key, _Routine(function))
        if (key := (routines[function], *inputs)) not in resources:
            computation = _Computation(routines[function], function, inputs)
            count = len(computation.types) - len(inputs)
            resources[key] = [_Derived(computation, position) for position in range(count)]
        return resources[key]

    if isinstance(root, SymbolTable):
        Precomputation(root, derive).run(keep_moves)
