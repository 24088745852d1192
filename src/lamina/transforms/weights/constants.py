"""Defines which constants count as weights, and the `weights-to-resources` pass."""

from lamina import ir
from lamina.build.scope import at, emit
from lamina.build.shapes import reshape
from lamina.build.tensors import Tensor, compute, loop_index
from lamina.dialects import arith, func, memref
from lamina.ir.elements import is_bulk_data
from lamina.rewrite import define_pass, replace
from lamina.spec import SymbolResolver, constant_of

#: Marks an argument of a private function for which every call passes a constant.
WEIGHT = "lamina.weight"
#: Marks an `scf.execute_region` that fills a new buffer from weights alone, and yields it.
PRECOMPUTED = "lamina.precomputed"
#: Marks an op on weights to be precomputed at load even though its result is larger than they are.
MAY_GROW = "lamina.may_grow"


def is_weight_argument(value: ir.Value) -> bool:
    function = None if value.op or not value.block.is_entry else value.block.parent_op
    return isinstance(function, func.Func) and bool(function.argument_attr(value.index, WEIGHT))


def elements_of(value: ir.Value, symbols: SymbolResolver) -> ir.ElementsAttr | None:
    """Return the elements of a constant tensor or of a constant global's buffer, or else None."""
    found = constant_of(value)
    if isinstance(value.op, memref.GetGlobal) and memref.type_of(value).layout is None:
        symbol = symbols.lookup(value.op, value.op.symbol)
        is_constant = isinstance(symbol, memref.Global) and symbol.constant
        found = symbol.initial_value if isinstance(symbol, memref.Global) and is_constant else None
    return found if isinstance(found, ir.ElementsAttr) else None


def has_plain_elements(type: ir.Type) -> bool:
    """Return whether a type is a static array of numbers, laid out in memory as in a constant."""
    if not isinstance(type, ir.TensorType | ir.MemRefType) or not type.is_static:
        return False
    if getattr(type, "encoding", None) or getattr(type, "memory_space", None):
        return False
    element = type.element_type
    if isinstance(element, ir.ComplexType):
        return element.element_type in (ir.F32, ir.F64)
    is_number = isinstance(element, ir.IntegralType | ir.FloatType)
    return is_number and ir.bit_width(element) in (1, 8, 16, 32, 64) and type.element_count > 0


def is_weight(value: ir.Value, symbols: SymbolResolver | None = None) -> bool:
    """Return whether a value is a large constant array, or an argument that always receives one."""
    return has_plain_elements(value.type) and (
        is_weight_argument(value) or is_bulk_data(elements_of(value, symbols or SymbolResolver()))
    )


def _has_nibbles(value: ir.Attribute) -> bool:
    type = getattr(value, "type", None)
    if not isinstance(type, ir.TensorType) or type.element_type is not ir.IntegerType(4):
        return False
    return is_bulk_data(value) and type.rank > 0 and type.shape[-1] % 2 == 0


def _pack_nibbles(op: arith.Constant) -> None:
    """Pack an i4 constant with two elements a byte. A contraction unpacks them in registers."""
    import numpy as np  # Slow to load, and `lamina-opt` seldom needs it.

    assert isinstance(op.value, ir.ElementsAttr)
    *outer, length = shape = op.value.type.shape
    nibbles = np.frombuffer(op.value.stored(), np.uint8)
    data = ir.Resource("weight", (nibbles[::2] & 15 | nibbles[1::2] << 4).data)
    packed = ir.DenseResourceAttr(ir.TensorType((*outer, length // 2), ir.I8), data)

    def unpack(pair: Tensor) -> Tensor:
        shift = (loop_index(len(shape)) * 4).to(ir.I32)
        return (pair.to(ir.I32) >> shift).to(ir.IntegerType(4))

    with at(ir.Builder.before(op)):
        pairs = Tensor(emit(arith.Constant(packed))), ir.affine_dims(len(shape))
        replace(op, reshape(compute([*outer, length // 2, 2], unpack, pairs), shape).value)


@define_pass("weights-to-resources")
def weights_to_resources(root: ir.Op) -> None:
    """Make each large `dense` tensor a `dense_resource`, which no fold reads.

    A large i4 tensor whose last dimension is even is also packed, with two elements in each byte.
    """
    resources: dict[ir.Attribute, ir.Resource] = {}
    for op in root.collect(arith.Constant):
        if _has_nibbles(op.value):
            _pack_nibbles(op)
    for op in root.collect(arith.Constant):
        dense = op.value
        if isinstance(dense, ir.DenseAttr) and is_weight(op.result):
            resource = resources.setdefault(dense, ir.Resource("weight", dense.data))
            op.update(value=ir.DenseResourceAttr(dense.type, resource))
