"""Translates StableHLO ops one by one, each through the rule that is registered for it.

A tensor of rank 0 becomes a scalar, a tuple becomes a Python tuple, and a token an empty tuple.
Calls are inlined, since this changes the types of their operands.
"""

from collections import ChainMap
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias, TypeVar

from lamina import ir
from lamina.build.dtypes import signless
from lamina.build.scope import at, emit, here, unsupported
from lamina.build.tensors import Scalar, Shape, Size, Tensor, full, is_shaped, with_shape
from lamina.dialects import func, tensor
from lamina.dialects.stablehlo import Operation
from lamina.ir.location import file_position, location_attr
from lamina.rewrite import replace
from lamina.spec import SymbolResolver

Item: TypeAlias = "Tensor | tuple[Item, ...]"
#: Takes the translator, the op and its operands. Returns the result, or a list of the results.
Rule = Callable[..., Any]
RuleT = TypeVar("RuleT", bound=Rule)
_RULES: dict[str, Rule] = {}
#: Limits on inlining, since a chain of functions that each call the next twice grows exponentially.
_MAX_OPS, _MAX_CALL_DEPTH = 2_000_000, 100


def lowers(*names: str) -> Callable[[RuleT], RuleT]:
    """Register a rule for the named ops. A name without a dialect is in stablehlo."""

    def register(rule: RuleT) -> RuleT:
        _RULES.update({name if "." in name else f"stablehlo.{name}": rule for name in names})
        return rule

    return register


def shaped(x: Tensor) -> Tensor:
    """Wrap a scalar in a tensor of rank 0. Return a tensor unchanged."""
    return x if is_shaped(x) else full([], x)


def result_type(op: ir.Op, number: int = 0) -> ir.TensorType:
    type = op.results[number].type
    assert isinstance(type, ir.TensorType)
    return type


def as_item(value: ir.Value, stated: ir.Type) -> Tensor:
    x = Tensor(value, ir.element_type(stated))
    return x[()] if isinstance(stated, ir.TensorType) and not stated.rank else x


def lowered_type(type: ir.Type) -> ir.Type:
    return (
        ir.with_element_type(type, signless(ir.element_type(type))) if ir.is_tensor(type) else type
    )


def as_value(x: Item, type: ir.Type) -> ir.Value:
    """Convert an item to a value of exactly this type, for a user outside StableHLO."""
    if not isinstance(x, Tensor):
        raise unsupported(f"a {type} can be used only by StableHLO's ops and private functions")
    if not ir.is_tensor(type):
        return x.value
    value = shaped(x).value
    if value.type is not lowered_type(type):
        value = emit(tensor.Cast(value, lowered_type(type)))
    return value if value.type is type else emit(tensor.Bitcast(value, type))


def _fitted(x: Item, type: ir.Type) -> Item:
    """Check a rule's result against the op's result type, and adopt that type's static sizes."""
    if not isinstance(x, Tensor) or not isinstance(type, ir.TensorType):
        return x
    if not type.rank and not x.rank:
        return x[()]
    found = x.value.type.shape if isinstance(x.value.type, ir.ShapedType) else ()
    if not ir.sizes_agree(found, type.shape):
        raise unsupported(f"its operands give the shape {list(found)}, and not that of {type}")
    if all(size in (ir.DYNAMIC, own) for size, own in zip(type.shape, found, strict=True)):
        return x
    return with_shape(
        x, [own if n == ir.DYNAMIC else n for n, own in zip(type.shape, x.shape, strict=True)]
    )


def has_rule(name: str) -> bool:
    return name in _RULES


class Translator:
    """Maps StableHLO values to the items built for them. Calls to `inlined` are inlined."""

    def __init__(self, inlined: Container[func.Func]) -> None:
        self.inlined, self.known = inlined, ChainMap[ir.Value, Item]()
        self.symbols, self._ops, self._depth = SymbolResolver(), 0, 0
        #: Maps each tensor that is known to be a splat to its element.
        self.splats: dict[Tensor, Scalar] = {}
        #: The elements of small tensors of integers, which mostly are shapes.
        self.elements: dict[Tensor, list[Size]] = {}

    def splat(self, shape: Shape, element: Scalar) -> Tensor:
        if not shape:
            return element
        filled = full(shape, element)
        self.splats[filled] = element
        return filled

    def sizes(self, x: Tensor) -> list[Size]:
        """Return the elements of a small integer tensor as sizes, in row-major order."""
        if x in self.elements:
            return [n if isinstance(n, int) else n.to(ir.INDEX) for n in self.elements[x]]
        positions: list[list[Size]] = [[]]
        for size in x.shape:
            if not isinstance(size, int):
                raise unsupported("a list of sizes must have a static length")
            positions = [[*position, n] for position in positions for n in range(size)]
        return [x[position].to(ir.INDEX) for position in positions]

    def shape(self, op: ir.Op, given: Tensor, number: int = 0) -> list[Size]:
        """Return a result's shape, taking its dynamic sizes from the shape operand `given`."""
        pairs = zip(result_type(op, number).shape, self.sizes(given), strict=True)
        return [size if static == ir.DYNAMIC else static for static, size in pairs]

    def run(self, region: ir.Region, *arguments: Any) -> list[Any]:
        """Translate a region with these arguments, and return its terminator's operands."""
        if not region.has_one_block:
            raise unsupported("a function with StableHLO's ops must have one block")
        known: dict[ir.Value, Item] = dict(zip(region.entry.arguments, arguments, strict=True))
        outer = self.known
        self.known = outer.new_child(known)
        for op in region.entry.ops[:-1]:
            with at(ir.Builder(here().block, here().anchor, op.loc)):
                known.update(zip(op.results, self.translate(op), strict=True))
        results = [*map(self.item, region.entry.terminator.operands)]
        self.known = outer
        return results

    def call(self, op: ir.Op, name: str, *arguments: Any) -> list[Any]:
        callee = self.symbols.lookup(op, name)
        if not isinstance(callee, func.Func) or callee.is_declaration:
            raise unsupported(f"the module does not define @{name}")
        if self._depth >= _MAX_CALL_DEPTH:
            raise unsupported(f"calls nest past the limit of {_MAX_CALL_DEPTH} levels")
        self._depth += 1
        results = self.run(callee.body, *arguments)
        self._depth -= 1
        return results

    def item(self, value: ir.Value) -> Item:
        if value in self.known:
            return self.known[value]
        own = lowered_type(value.type)
        return as_item(value if own is value.type else emit(tensor.Bitcast(value, own)), value.type)

    def is_translated(self, op: ir.Op) -> bool:
        if not isinstance(op, func.Call):
            return isinstance(op, Operation)
        callee = self.symbols.lookup(op, op.callee)
        return isinstance(callee, func.Func) and callee in self.inlined

    def translate(self, op: ir.Op) -> Sequence[Item]:
        self._ops += 1
        if self._ops > _MAX_OPS:
            raise ir.Error(f"inlining takes the program past the limit of {_MAX_OPS:,} ops", op.loc)
        if not self.is_translated(op):
            return self._copy(op)
        operands = [*map(self.item, op.operands)]
        try:
            if isinstance(op, func.Call):
                return self.call(op, op.callee, *operands)
            if op.name not in _RULES:
                raise unsupported("Lamina runs on one device, with no transfers to or from a host")
            made = _RULES[op.name](self, op, *operands)
            results = made if isinstance(made, list) else [made]
            return [_fitted(*pair) for pair in zip(results, op.result_types, strict=True)]
        except ir.Refusal as refusal:
            raise _located(op, refusal.message) from None
        except (ValueError, IndexError, TypeError, KeyError, ZeroDivisionError):
            raise _located(
                op, "its operands, attributes and results do not fit each other"
            ) from None

    def _copy(self, op: ir.Op) -> Sequence[Item]:
        """Clone an op of another dialect, and translate any StableHLO ops in its regions."""
        used = {*op.operands, *(v for region in op.regions for v in region.captured_values())}
        mapping = {v: as_value(self.known[v], v.type) for v in used if v in self.known}
        copy = here().clone(op, mapping)
        for inner in copy.walk()[1:]:
            if not inner.is_erased and self.is_translated(inner):
                with at(ir.Builder.before(inner)):
                    pairs = zip(self.translate(inner), inner.result_types, strict=True)
                    replace(inner, [as_value(*pair) for pair in pairs])
        return [*map(self.item, copy.results)]


def _located(op: ir.Op, reason: str) -> ir.Error:
    error = ir.Error(f"cannot lower '{op.name}': {reason}", op.loc)
    written = file_position(location_attr(op.loc))
    return (
        error.note("it comes from here", written)
        if written and written != file_position(op.loc)
        else error
    )
