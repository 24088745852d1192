"""The table of rules, each of which says what an ATen op means in terms of `lamina.build`.

A rule takes the op's positional arguments in the order of its schema, with defaults filled in, and
the keyword-only arguments that it names. If it has a keyword `out`, that gets the `Result` that
PyTorch inferred. The rule's result is converted to the inferred dtype. A rule returns
`NotImplemented` to leave a case to PyTorch's decomposition.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch

from lamina import ir
from lamina.build import dtypes
from lamina.build.scope import unsupported
from lamina.build.tensors import Operand, Size, Tensor, as_tensor, is_shaped, pointwise
from lamina.frontends.torch.dtypes import DTYPES, TORCH_DTYPES

aten, prims = torch.ops.aten, torch.ops.prims
F = TypeVar("F", bound=Callable[..., Any])


class Result(NamedTuple):
    """The dtype and the sizes that PyTorch inferred for an op's result."""

    dtype: ir.Type
    #: None if a size depends on the data.
    sizes: list[Size] | None

    @property
    def shape(self) -> list[Size]:
        if self.sizes is None:
            raise unsupported("a size of the result cannot be derived from those of the inputs")
        return self.sizes


class Rule(NamedTuple):
    function: Callable[..., Any]
    keywords: frozenset[str]


RULES: dict[object, Rule] = {}


def _keywords(function: Callable[..., Any]) -> frozenset[str]:
    parameters = inspect.signature(function).parameters.values()
    return frozenset(each.name for each in parameters if each.kind is each.KEYWORD_ONLY)


def _add(ops: tuple[Any, ...], rule: Rule) -> None:
    RULES.update(dict.fromkeys(ops, rule))


@cache
def rule_for(op: Any) -> Rule | None:
    """Find an op's rule. A rule for a packet, such as `aten.add`, covers non-mutating overloads."""
    if op in RULES or not isinstance(op, torch._ops.OpOverload):
        return RULES.get(op)
    return None if op._schema.is_mutable else RULES.get(op.overloadpacket)


def lowers(*ops: Any) -> Callable[[F], F]:
    def register(function: F) -> F:
        _add(ops, Rule(function, _keywords(function)))
        return function

    return register


def promoted(*operands: Operand) -> ir.Type:
    """Promote as PyTorch does: a number or 0-d tensor counts only if it is of a higher kind."""

    def stand_in(x: Operand) -> Any:
        if not isinstance(x, Tensor):
            return x
        if not is_shaped(x):
            return {"bool": True, "float": 1.0}.get(x.kind, 1)
        return torch.empty([1] * bool(x.rank), dtype=TORCH_DTYPES[x.dtype], device="meta")

    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        return DTYPES[torch.result_type(*map(stand_in, operands))]


def _cast(operand: Any, dtype: ir.Type) -> Any:
    return operand.to(dtype) if isinstance(operand, Tensor) else operand


def lowers_pointwise(*ops: Any, converts: bool = True) -> Callable[[F], F]:
    """Register a rule on scalars, which is mapped over the broadcast operands.

    The operands are converted to the dtype of the result, or to f32 if that is a narrower float.
    With `converts=False`, they keep their dtypes.
    """

    def register(function: F) -> F:
        def rule(*operands: Any, out: Result, **options: Any) -> Tensor:
            def element(*scalars: Any) -> Operand:
                if converts:
                    scalars = tuple(_cast(x, dtypes.widened(out.dtype)) for x in scalars)
                return as_tensor(function(*scalars, **options), out.dtype)

            return pointwise(element, *operands)

        _add(ops, Rule(rule, _keywords(function) | {"out"}))
        return function

    return register


def axis_of(x: Tensor, dim: int) -> int:
    """Normalise a dimension that may be negative. A tensor of rank 0 accepts 0 and -1."""
    return dim % max(1, x.rank)


def axes_of(x: Tensor, dims: int | list[int] | None) -> list[int]:
    """Normalise and sort a list of dimensions. None and an empty list both mean all of them."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(axis_of(x, dim) for dim in listed) if x.rank else []


def repeated(values: Any, count: int) -> list[Any]:
    """Expand a single value, or a list of one, to `count` entries. Other lists are only copied."""
    values = values if isinstance(values, list | tuple) else [values]
    return [*values] * count if len(values) == 1 else [*values]
