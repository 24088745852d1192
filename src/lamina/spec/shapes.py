"""Interfaces of ops on tensors and buffers: views, slices, destinations and result shapes."""

from collections.abc import Sequence

from lamina import ir
from lamina.spec import kinds
from lamina.spec.constants import Index, mixed, unmixed
from lamina.spec.op import OpDef, once_per_blueprint


class ViewLike(OpDef):
    """The first result shares the storage of `view_source`."""

    @property
    def view_source(self) -> ir.Value:
        return self.operands[0]


class KnowsShape(OpDef):
    """Can give its results' sizes in terms of its operands."""

    def result_size(self, b: ir.Builder, result: int, dim: int) -> Index:
        """A size that the result's type leaves dynamic. May raise `ir.Refusal`."""
        raise NotImplementedError


class DestinationStyle(OpDef):
    """Writes into its `destinations`. A tensor among them is tied to a result, in order."""

    @property
    def destination_span(self) -> range:
        raise NotImplementedError

    @property
    def destinations(self) -> tuple[ir.Value, ...]:
        span = self.destination_span
        return self.operands[span.start : span.stop]

    def _tied_operands(self) -> list[int]:
        return [i for i in self.destination_span if ir.is_tensor(self.operands[i].type)]

    def tied_operand(self, result: ir.Value) -> int:
        """The position of the operand that a result is the updated value of."""
        return self._tied_operands()[result.index]

    def tied_result(self, operand: int) -> ir.Value | None:
        return dict(zip(self._tied_operands(), self.results, strict=False)).get(operand)

    @once_per_blueprint
    def verify_regions(self) -> None:
        shaped = all(ir.is_tensor(v.type) or ir.is_memref(v.type) for v in self.destinations)
        self.require(shaped, "needs tensors or memrefs as its destinations")
        tied = tuple(self.operands[index].type for index in self._tied_operands())
        self.require(
            tied == self.result_types,
            "needs one result of the same type for each tensor destination",
        )


class Slice(OpDef):
    """Selects a part by offsets, sizes and strides, each a mix of numbers and values.

    The op declares the operands `dynamic_offsets`, `dynamic_sizes` and `dynamic_strides`, and the
    attributes `static_offsets`, `static_sizes` and `static_strides`.
    """

    def _mixed(self, what: str) -> list[Index]:
        static = kinds.I64_ARRAY.decode(self.attrs[f"static_{what}"])
        return mixed(static, getattr(self, f"dynamic_{what}"))

    @property
    def offsets(self) -> list[Index]:
        return self._mixed("offsets")

    @property
    def sizes(self) -> list[Index]:
        return self._mixed("sizes")

    @property
    def strides(self) -> list[Index]:
        return self._mixed("strides")

    @staticmethod
    def slice_fields(
        offsets: Sequence[Index], sizes: Sequence[Index], strides: Sequence[Index] | None = None
    ) -> dict[str, object]:
        """The six fields, for the constructor, `update` or `rebuilt`. Strides default to 1."""
        fields: dict[str, object] = {}
        strides = [1] * len(sizes) if strides is None else strides
        for what, indices in (("offsets", offsets), ("sizes", sizes), ("strides", strides)):
            fields[f"static_{what}"], fields[f"dynamic_{what}"] = unmixed(indices)
        return fields

    def verify(self) -> None:
        for what in ("offsets", "sizes", "strides"):
            static = kinds.I64_ARRAY.decode(self.attrs[f"static_{what}"])
            matches = static.count(ir.DYNAMIC) == len(getattr(self, f"dynamic_{what}"))
            self.require(matches, f"needs one operand for each of its dynamic {what}")
            if what != "strides":
                valid = all(number >= 0 or number == ir.DYNAMIC for number in static)
                self.require(valid, f"cannot have negative {what}")
        self.require(len(self.sizes) == len(self.strides), "needs as many strides as sizes")
