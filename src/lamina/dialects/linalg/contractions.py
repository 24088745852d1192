"""Named ops that sum products: matrix multiplication and its relatives."""

from lamina import ir
from lamina.dialects.linalg import scalars
from lamina.dialects.linalg.attributes import MAPS
from lamina.dialects.linalg.named import (
    Casting,
    Indexed,
    Named,
    iterators_writing,
    maps_from_notation,
)
from lamina.spec import Prop
from lamina.spec.op import once_per_blueprint
from lamina.text import Parser


class SumOfProducts(Named):
    """Adds the product of two inputs to the output. Two more inputs are their zero points."""

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        *inputs, total = elements
        cast = self.cast if isinstance(self, Casting) else "cast_signed"

        def factor(value: ir.Value, zero_point: ir.Value | None = None) -> ir.Value:
            value = scalars.convert(b, value, total.type, cast)
            return scalars.apply(b, "sub", value, factor(zero_point)) if zero_point else value

        product = scalars.apply(b, "mul", factor(*inputs[0::2]), factor(*inputs[1::2]))
        return scalars.apply(b, "add", total, product)


class Contract(Casting, SumOfProducts, name="linalg.contract"):
    """Any contraction of two inputs, as its indexing maps say."""

    indexing_maps = Prop(MAPS)

    @classmethod
    def parse_clauses(cls, p: Parser) -> dict[str, ir.Attribute]:
        if p.token != "indexing_maps":
            raise p.error("expected 'indexing_maps' before the operands")
        return super().parse_clauses(p)

    @property
    def input_count(self) -> int:
        return 2

    @property
    def iterator_types(self) -> tuple[str, ...]:
        return iterators_writing(self.indexing_maps[-1])

    def verify(self) -> None:
        maps = self.indexing_maps
        self.require(len(maps) == 3, "needs three indexing maps")
        plain = all(map.is_projected_permutation() for map in maps)
        self.require(plain, "needs maps whose results are distinct loops")
        lhs, rhs, output = (map.dims for map in maps)
        summed = (lhs | rhs) - output
        self.require(summed and summed <= lhs & rhs, "must sum over loops that both inputs have")


class _Remappable(Casting, SumOfProducts, Indexed):
    """Its inputs may be transposed or broadcast by other maps than those of its notation."""

    @once_per_blueprint
    def verify(self) -> None:
        maps, defaults = self.indexing_maps, maps_from_notation(self.notation)
        self.require(len(maps) == 3, "needs three indexing maps")
        is_batched, summed = defaults[0].dim_count == 4, defaults[0].results[-1]
        for map, default in zip(maps[:2], defaults, strict=False):
            given, usual = map.results, default.results
            if len(given) < len(usual):
                is_valid = summed in given and given == tuple(r for r in usual if r in given)
            else:
                is_valid = set(given) <= set(usual) and (not is_batched or given[0] is usual[0])
            self.require(is_valid, f"cannot read an input by the map {map.bare_text()}")
        self.require(maps[2].is_projected_permutation(), "must write its output along its loops")
        if is_batched:
            self.require(maps[2] is defaults[2], "cannot transpose or broadcast its output")


class Matmul(_Remappable, name="linalg.matmul"):
    """Multiplies two matrices."""

    notation = "mnk: m k, k n -> m n"
    indexing_maps = Prop(MAPS, maps_from_notation(notation))


class BatchMatmul(_Remappable, name="linalg.batch_matmul"):
    """Multiplies each pair of matrices in a batch."""

    notation = "bmnk: b m k, b k n -> b m n"
    indexing_maps = Prop(MAPS, maps_from_notation(notation))


class BatchReduceMatmul(_Remappable, name="linalg.batch_reduce_matmul"):
    """Sums the products of a batch of pairs of matrices."""

    notation = "bmnk: b m k, b k n -> m n"
    indexing_maps = Prop(MAPS, maps_from_notation(notation))


class QuantizedMatmul(SumOfProducts, Indexed, name="linalg.quantized_matmul"):
    """Multiplies two matrices, less their zero points."""

    notation = "mnk: m k, k n, _, _ -> m n"


class QuantizedBatchMatmul(SumOfProducts, Indexed, name="linalg.quantized_batch_matmul"):
    """Multiplies each pair of matrices in a batch, less their zero points."""

    notation = "bmnk: b m k, b k n, _, _ -> b m n"


class Mmt4D(SumOfProducts, Indexed, name="linalg.mmt4d"):
    """Multiplies a tiled matrix by the transpose of another."""

    notation = "MNKmnk: M K m k, N K n k -> M N m n"


class BatchMmt4D(SumOfProducts, Indexed, name="linalg.batch_mmt4d"):
    """A batch of `mmt4d`."""

    notation = "bMNKmnk: b M K m k, b N K n k -> b M N m n"


class Matvec(SumOfProducts, Indexed, name="linalg.matvec"):
    """Multiplies a matrix by a vector."""

    notation = "mk: m k, k -> m"


class Vecmat(SumOfProducts, Indexed, name="linalg.vecmat"):
    """Multiplies a vector by a matrix."""

    notation = "nk: k, k n -> n"


class BatchMatvec(SumOfProducts, Indexed, name="linalg.batch_matvec"):
    """A batch of `matvec`."""

    notation = "bmk: b m k, b k -> b m"


class BatchVecmat(SumOfProducts, Indexed, name="linalg.batch_vecmat"):
    """A batch of `vecmat`."""

    notation = "bnk: b k, b k n -> b n"


class Dot(SumOfProducts, Indexed, name="linalg.dot"):
    """The dot product of two vectors."""

    notation = "k: k, k ->"
