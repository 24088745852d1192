"""Ops that stand for several structured ops: softmax and the Winograd transforms."""

from collections.abc import Callable, Iterable, Sequence

from lamina import ir
from lamina.dialects._shaped.extents import size as size_of
from lamina.dialects.linalg import winograd
from lamina.dialects.linalg.structured import shape_of
from lamina.spec import (
    RANKED_MEMREF,
    RANKED_TENSOR,
    READ,
    WRITE,
    DestinationStyle,
    Effect,
    Index,
    KnowsShape,
    NoEffects,
    Operand,
    Prop,
    Result,
    Results,
    kinds,
)

_OPERANDS = "`ins` `(` $input `:` type($input) `)` `outs` `(` $output `:` type($output) `)`"
#: The size of a tile of the result, and of the filter.
_WINOGRAD_SIZES = {"F_2_3": (2, 3), "F_4_3": (4, 3), "F_2_5": (2, 5)}
_RANK_4, _RANK_6 = RANKED_TENSOR.of_rank(4), RANKED_TENSOR.of_rank(6)


class _Aggregate(DestinationStyle, KnowsShape):
    """Has one input and then one output, of one element type."""

    @property
    def destination_span(self) -> range:
        return range(1, 2)

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        return size_of(b, self.operands[1], dim)

    def verify(self) -> None:
        same = len(set(map(ir.element_type, self.operand_types))) == 1
        self.require(same, "needs one element type for its input and output")

    def _require_output(self, shape: Sequence[int]) -> None:
        output = self.operands[1]
        if len(shape) != len(shape_of(output)) or not ir.sizes_agree(shape, shape_of(output)):
            type = ir.TensorType(tuple(shape), ir.element_type(output.type))
            raise self.error(f"needs an output with the shape of {type}")


class Softmax(_Aggregate, name="linalg.softmax"):
    """The exponentials of the elements, scaled so that they sum to 1 along `dimension`."""

    input = Operand(RANKED_TENSOR | RANKED_MEMREF)
    output = Operand(RANKED_TENSOR | RANKED_MEMREF)
    dimension = Prop(kinds.I64)
    result_tensors = Results(RANKED_TENSOR)
    syntax = f"attr-dict `dimension` `(` $dimension `)` {_OPERANDS} (`->` type($result_tensors)^)?"

    def effects(self) -> Iterable[Effect]:
        accesses = (READ, self.input), (READ, self.output), (WRITE, self.output)
        return [Effect(access, value) for access, value in accesses if ir.is_memref(value.type)]

    def verify(self) -> None:
        shape = shape_of(self.input)
        self._require_output(shape)
        self.require(0 <= self.dimension < len(shape), f"needs a dimension of {self.input.type}")


class Winograd(_Aggregate, NoEffects):
    """Each element is the sum over i and j of `left[a, i] * right[b, j] * input[...]`."""

    #: Whether the output's element is a term of the sum.
    accumulates = False
    fmr = Prop(kinds.Keywords(*_WINOGRAD_SIZES, type=ir.I32))
    syntax = f"attr-dict `fmr` `(` $fmr `)` {_OPERANDS} `->` type($result)"

    def terms(self) -> tuple[list[winograd.Matrix], ir.AffineMap]:
        """The two matrices, and a map from the result's indices, i, j to a, b, the input's."""
        raise NotImplementedError

    def _sides(
        self, matrix: Callable[[int, int], winograd.Matrix], tiles: ir.Value
    ) -> list[winograd.Matrix]:
        """A side of 1 is not transformed."""
        whole = matrix(*_WINOGRAD_SIZES[self.fmr])
        return [[[1.0]] if side == 1 else whole for side in shape_of(tiles)[:2]]


class WinogradFilterTransform(Winograd, name="linalg.winograd_filter_transform"):
    """Takes the filter of a convolution to the Winograd domain."""

    input, output, result = Operand(_RANK_4), Operand(_RANK_4), Result(_RANK_4)

    def verify(self) -> None:
        m, r = _WINOGRAD_SIZES[self.fmr]
        filters, height, width, channels = shape_of(self.input)
        valid = {height, width} <= {1, r} and r in (height, width)
        self.require(valid, f"needs a filter of {r}x{r}, {r}x1 or 1x{r}")
        tile = (m + r - 1 if size == r else 1 for size in (height, width))
        self._require_output([*tile, channels, filters])

    def terms(self) -> tuple[list[winograd.Matrix], ir.AffineMap]:
        a, b, channel, filter, i, j = ir.affine_dims(6)
        sides = self._sides(winograd.filter_matrix, self.output)
        return sides, ir.AffineMap.of(6, [a, b, filter, i, j, channel])


class WinogradInputTransform(Winograd, name="linalg.winograd_input_transform"):
    """Cuts the input of a convolution into tiles and takes them to the Winograd domain."""

    input, output, result = Operand(_RANK_4), Operand(_RANK_6), Result(_RANK_6)

    def verify(self) -> None:
        m, r = _WINOGRAD_SIZES[self.fmr]
        batch, *image, channels = shape_of(self.input)
        tile, counts = [], []
        for size, given in zip(image, shape_of(self.output), strict=False):
            is_whole = given == 1 and size != ir.DYNAMIC
            tile.append(1 if is_whole else m + r - 1)
            counts.append(size if is_whole or size == ir.DYNAMIC else (size - r + 1) // m)
        self._require_output([*tile, *counts, batch, channels])

    def terms(self) -> tuple[list[winograd.Matrix], ir.AffineMap]:
        a, b, y, x, batch, channel, i, j = ir.affine_dims(8)
        sides = self._sides(winograd.input_matrix, self.output)
        down, across = (min(len(side), _WINOGRAD_SIZES[self.fmr][0]) for side in sides)
        return sides, ir.AffineMap.of(8, [a, b, batch, y * down + i, x * across + j, channel])


class WinogradOutputTransform(Winograd, name="linalg.winograd_output_transform"):
    """Takes tiles back from the Winograd domain and joins them into a convolution's result."""

    input, output, result = Operand(_RANK_6), Operand(_RANK_4), Result(_RANK_4)
    accumulates = True

    def verify(self) -> None:
        m, r = _WINOGRAD_SIZES[self.fmr]
        shape, image = shape_of(self.input), []
        for tile, count in zip(shape[:2], shape[2:4], strict=True):
            if ir.DYNAMIC in (tile, count):
                image.append(ir.DYNAMIC)
            else:
                self.require(
                    tile in (1, m + r - 1), f"needs tiles whose sides are {m + r - 1} or 1"
                )
                image.append(count * (1 if tile == 1 else m))
        self._require_output([shape[4], *image, shape[5]])

    def terms(self) -> tuple[list[winograd.Matrix], ir.AffineMap]:
        batch, y, x, filter, i, j = ir.affine_dims(6)
        sides = self._sides(winograd.output_matrix, self.input)
        down, across = map(len, sides)
        place = [y % down, x % across, i, j, y // down, x // across, batch, filter]
        return sides, ir.AffineMap.of(6, place)
