"""Replaces each TOSA op, in place, by what the rule for it builds."""

import operator
from collections.abc import Callable, Container
from typing import Any, Literal, TypeVar

from lamina import ir
from lamina.analysis.effects import is_dead
from lamina.build.dtypes import signless
from lamina.build.functions import larger, leading_zeros, smaller
from lamina.build.scope import at, emit, unsupported
from lamina.build.tensors import Size, Tensor, as_tensor, full, is_shaped
from lamina.dialects import tensor
from lamina.dialects.tosa.attributes import MxInt8, ShapeType
from lamina.dialects.tosa.base import Bare, constant_numbers
from lamina.ranges.sizes import Sizes
from lamina.rewrite import replace

#: Which of upstream's passes lowers an op.
Group = Literal["named", "linalg", "tensor", "constants", "scaling", "scf"]
#: Takes the op, and for each operand a `Tensor`, or a list of sizes for a shape operand.
Rule = Callable[..., Any]
RuleT = TypeVar("RuleT", bound=Rule)
_RULES: dict[str, tuple[Group, Rule]] = {}


def lowers(group: Group, *names: str) -> Callable[[RuleT], RuleT]:
    def register(rule: RuleT) -> RuleT:
        _RULES.update({f"tosa.{name}": (group, rule) for name in names})
        return rule

    return register


def has_rule(name: str) -> bool:
    return name in _RULES


def result_dtype(op: ir.Op, number: int = 0) -> ir.Type:
    return ir.element_type(op.results[number].type)


def only_element(op: ir.Op, x: Tensor, field: str) -> Tensor:
    """Return the element of an operand of shape 1, as a constant if it is one."""
    numbers = constant_numbers(getattr(op, field))
    return as_tensor(numbers[0], x.dtype) if numbers else x[0]


def is_zero(value: ir.Value) -> bool:
    return constant_numbers(value) == [0]


def _bit_length(size: Size) -> Size:
    return size.bit_length() if isinstance(size, int) else 64 - leading_zeros(size.to(ir.I64))


_ON_SIZES: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mod": lambda x, y: x - x // y * y,
    "min": smaller,
    "max": larger,
    "div_floor": operator.floordiv,
    "div_ceil": lambda x, y: (x + y - 1) // y,
    "exp2": lambda x: 1 << min(x, 62) if isinstance(x, int) else as_tensor(1, x.dtype) << x,
    "log2_floor": lambda x: _bit_length(x) - 1,
    "log2_ceil": lambda x: _bit_length(x - 1),
}


class _Lowering:
    def __init__(self) -> None:
        self._sizes, self._scalars = Sizes(), dict[ir.Value, Tensor]()
        self._shapes: dict[ir.Value, list[Size]] = {}

    def _size(self, value: ir.Value, dim: int) -> Size:
        """Return a size. Sizes known to be equal are one object, which avoids broadcast checks."""
        size = self._sizes.of(value, dim)
        return size if isinstance(size, int) else self._scalars.setdefault(size, Tensor(size))

    def _tensor(self, value: ir.Value) -> Tensor:
        type, element = value.type, ir.element_type(value.type)
        if isinstance(element, MxInt8):
            raise unsupported(f"Lamina cannot compute with {element}")
        if isinstance(type, ir.UnrankedTensorType):
            if not isinstance(value.op, tensor.Cast):
                raise unsupported("the rank of an operand is not known")
            return self._tensor(value.op.operands[0])
        if not isinstance(type, ir.TensorType):
            return Tensor(value)
        if signless(element) is not element:
            plain = ir.with_element_type(type, signless(element))
            is_cast = isinstance(value.op, tensor.Bitcast) and value.op.operand_types == (plain,)
            value = (
                value.op.operands[0] if is_cast and value.op else emit(tensor.Bitcast(value, plain))
            )
        return Tensor(value, element, [self._size(value, dim) for dim in range(type.rank)])

    def _shape(self, op: Any) -> list[Size]:
        if op.name == "tosa.const_shape":
            return [*op.values.values()][: op.output.type.rank]
        if op.name == "tosa.dim":
            return [self._tensor(op.input).shape[op.axis]]
        lists = [self._shapes[x] for x in op.operands if isinstance(x.type, ShapeType)]
        if op.name == "tosa.concat_shape":
            return [size for each in lists for size in each]
        if op.name == "tosa.slice_shape":
            if not (start := constant_numbers(op.start)):
                raise unsupported("its start must be a constant")
            return lists[0][start[0] : start[0] + op.output.type.rank]
        sizes = map(_ON_SIZES[op.name.removeprefix("tosa.").removesuffix("_shape")], *lists)
        return [size if isinstance(size, int) else size.to(ir.INDEX) for size in sizes]

    def lower(self, op: ir.Op, groups: Container[Group]) -> None:
        if any(isinstance(type, ShapeType) for type in op.result_types):
            self._shapes[op.results[0]] = self._shape(op)
        elif op.name in _RULES and _RULES[op.name][0] in groups:
            operands = [
                self._shapes[x] if x in self._shapes else self._tensor(x) for x in op.operands
            ]
            made = _RULES[op.name][1](op, *operands)
            results = made if isinstance(made, list) else [made]
            replace(op, [*map(_fitted, results, op.result_types)])


def _fitted(x: Tensor, type: ir.Type) -> ir.Value:
    if not ir.is_tensor(type):
        return x.value
    element = ir.element_type(type)
    x = (x if is_shaped(x) else full([], x)).to(element)
    plain, value = ir.with_element_type(type, signless(element)), x.value
    assert isinstance(value.type, ir.TensorType)
    if isinstance(type, ir.TensorType) and not ir.sizes_agree(value.type.shape, type.shape):
        raise unsupported(f"its operands give a {value.type}, and not a {type}")
    value = value if value.type is plain else emit(tensor.Cast(value, plain))
    return value if plain is type else emit(tensor.Bitcast(value, type))


def lower(root: ir.Op, groups: Container[Group]) -> None:
    lowering = _Lowering()
    for op in root.collect(Bare):
        try:
            with at(ir.Builder.before(op)):
                lowering.lower(op, groups)
        except ir.Refusal as refusal:
            raise ir.Error(f"cannot lower '{op.name}': {refusal.message}", op.loc) from None
        except (ValueError, IndexError, KeyError, ZeroDivisionError):
            reason = "its operands, attributes and results do not fit each other"
            raise ir.Error(f"cannot lower '{op.name}': {reason}", op.loc) from None
    for left in reversed(root.walk()[1:]):
        if not left.is_erased and left.dialect in ("arith", "tensor", "tosa") and is_dead(left):
            ir.edit.erase(left)
