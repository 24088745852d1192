"""The named ops that linalg no longer has."""

from typing import ClassVar

from lamina import ir
from lamina.dialects import linalg
from lamina.dialects.linalg import scalars
from lamina.dialects.linalg.attributes import BinaryFn, UnaryFn
from lamina.dialects.linalg.contractions import SumOfProducts
from lamina.dialects.linalg.elementwise import Pointwise
from lamina.dialects.linalg.named import Casting, Indexed, Named
from lamina.frontends.legacy.ops import OldOp
from lamina.spec import Prop


class _Matmul(OldOp, Casting, SumOfProducts, Indexed):
    successor: ClassVar[type[Named]] = linalg.Matmul
    new = "'linalg.matmul' with 'indexing_maps'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        cast = {"cast": self.cast} if self.cast != "cast_signed" else {}
        return self.successor.build(*self.operands, indexing_maps=self.indexing_maps, **cast)


class _BatchMatmul(_Matmul):
    successor = linalg.BatchMatmul
    new = "'linalg.batch_matmul' with 'indexing_maps'"


class MatmulTransposeA(_Matmul, name="linalg.matmul_transpose_a"):
    notation = "mnk: k m, k n -> m n"


class MatmulTransposeB(_Matmul, name="linalg.matmul_transpose_b"):
    notation = "mnk: m k, n k -> m n"


class BatchMatmulTransposeA(_BatchMatmul, name="linalg.batch_matmul_transpose_a"):
    notation = "bmnk: b k m, b k n -> b m n"


class BatchMatmulTransposeB(_BatchMatmul, name="linalg.batch_matmul_transpose_b"):
    notation = "bmnk: b m k, b n k -> b m n"


class MatmulUnsigned(_Matmul, name="linalg.matmul_unsigned"):
    notation = linalg.Matmul.notation
    new = "'linalg.matmul' with 'cast = #linalg.type_fn<cast_unsigned>'"

    def upgraded(self, b: ir.Builder) -> ir.Op:
        return linalg.Matmul.build(*self.operands, cast="cast_unsigned")


class _Elemwise(OldOp, Casting, Pointwise):
    """An elementwise op that first casts its inputs, even scalars, to the output's element type."""

    fun: Prop[str]
    new = "'linalg.elementwise'"

    @property
    def input_count(self) -> int:
        return scalars.arity(self.fun)

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        *inputs, old = elements
        converted = [scalars.convert(b, input, old.type, self.cast) for input in inputs]
        return scalars.apply(b, self.fun, *converted)

    def upgraded(self, b: ir.Builder) -> ir.Op:
        maps, types = self.indexing_maps, self.operand_types
        is_shaped = all(isinstance(type, ir.ShapedType) for type in types)
        if is_shaped and len(set(map(ir.element_type, types))) == 1:
            return linalg.Elementwise.build(*self.operands, kind=self.fun, indexing_maps=maps)
        return linalg.Generic.build(
            self.inputs,
            self.outputs,
            maps,
            self.iterator_types,
            lambda inner, elements: [self.compute(inner, *elements)],
        )


class ElemwiseUnary(_Elemwise, name="linalg.elemwise_unary"):
    fun = Prop(UnaryFn.kind(), "exp")


class ElemwiseBinary(_Elemwise, name="linalg.elemwise_binary"):
    fun = Prop(BinaryFn.kind(), "add")


def fill(b: ir.Builder, value: ir.Value, output: ir.Value) -> ir.Op:
    """Build a `linalg.fill`, with the conversion of its value that the old op did implicitly."""
    return linalg.Fill.build(scalars.convert(b, value, ir.element_type(output.type)), output)


def copy(source: ir.Value, target: ir.Value, attrs: dict[str, ir.Attribute]) -> ir.Op:
    """Build the equivalent of an old `linalg.copy`, which could permute its input or output."""
    given = [attrs.get(key) for key in ("inputPermutation", "outputPermutation")]
    if not any(given):
        return linalg.Copy.build(source, target)
    rank = getattr(target.type, "rank", 0)
    maps = [map if isinstance(map, ir.AffineMap) else ir.AffineMap.identity(rank) for map in given]
    loops = ["parallel"] * rank
    return linalg.Generic.build([source], [target], maps, loops, lambda _, values: values[:1])
