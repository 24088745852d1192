"""A function of sparse tensors, as Python calls it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from lamina import ir
from lamina.runtime.arguments import checked_arguments
from lamina.runtime.function import check_passable
from lamina.runtime.pickling import Picklable
from lamina.runtime.sparse import is_sparse
from lamina.runtime.sparse.passing import Passing, checked_matrix


def check_all(name: str, inputs: Sequence[ir.Type], arguments: Sequence[object]) -> list[Any]:
    """Check arguments as `checked_arguments` does, but keep sparse ones as SciPy arrays."""
    sparse = {number for number, type in enumerate(inputs) if is_sparse(type)}
    types = [ir.INDEX if number in sparse else type for number, type in enumerate(inputs)]
    values = [0 if number in sparse else given for number, given in enumerate(arguments)]
    checked = checked_arguments(name, types, values)
    for number in sorted(sparse):
        what = f"argument {number} of @{name}"
        checked[number] = checked_matrix(what, inputs[number], arguments[number])
    return checked


class SparseSignature:
    """Turns arguments into the fields of the sparsified function, and its results back."""

    def __init__(self, name: str, signature: ir.FunctionType, loc: ir.Location) -> None:
        self._name, self._signature, self._loc = name, signature, loc

    @cached_property
    def _passings(self) -> list[list[Passing | None]]:
        """The converters for the arguments and for the results, with None for a dense value."""
        signature = self._signature
        check_passable(self._name, signature, self._loc)
        try:
            groups = signature.inputs, signature.results
            return [[Passing(type) if is_sparse(type) else None for type in g] for g in groups]
        except ir.Error as error:
            raise ir.Error(error.message, self._loc) from None

    def fields_of(self, arguments: Sequence[object]) -> list[Any]:
        if len(arguments) != len(self._signature.inputs):
            check_all(self._name, self._signature.inputs, arguments)
        fields: list[Any] = []
        for number, (way, given) in enumerate(zip(self._passings[0], arguments, strict=True)):
            what = f"argument {number} of @{self._name}"
            try:
                fields += way.to_fields(what, given) if way else [given]
            except ir.Error as error:
                raise ir.Error(f"{what} {error.message}", self._loc) from None
            except MemoryError:
                raise ir.Error(f"there is not enough memory to store {what}", self._loc) from None
        return fields

    def results_of(self, fields: Sequence[Any]) -> list[Any]:
        rest = iter(fields)
        return [
            way.from_fields([*islice(rest, way.field_count)]) if way else next(rest)
            for way in self._passings[1]
        ]


class SparseFunction(SparseSignature, Picklable):
    """Wraps the function that takes and gives the fields of the sparse tensors."""

    def __init__(
        self, name: str, signature: ir.FunctionType, loc: ir.Location, dense: Callable[..., Any]
    ) -> None:
        super().__init__(name, signature, loc)
        self.dense, self.__name__ = dense, name

    def __repr__(self) -> str:
        return f"<lamina function @{self._name}: {self._signature}>"

    def __call__(self, *arguments: object) -> Any:
        fields = self.fields_of(arguments)
        try:
            returned = self.dense(*fields)
        except (TypeError, ValueError) as error:
            failure = error
        else:
            results = self.results_of(returned if isinstance(returned, tuple) else [returned])
            return tuple(results) if len(results) > 1 else results[0] if results else None
        # Check again, so that the error numbers the arguments as the caller does, and not by field.
        check_all(self._name, self._signature.inputs, arguments)
        raise failure
