"""What convolutions and pooling share: windows that slide with strides and dilations."""

from lamina import ir
from lamina.dialects.linalg.named import Indexed, maps_from_notation
from lamina.spec import OptionalProp, kinds

_STEPS: kinds.Kind[tuple[int, ...]] = kinds.Kind(
    "dense i64 elements of rank 1",
    ir.DenseAttr,
    lambda steps: steps.type.element_type is ir.I64 and steps.type.rank == 1,
    lambda steps: tuple(steps.values()),
    lambda steps: ir.DenseAttr.of(ir.TensorType((len(steps),), ir.I64), steps),
)


class Windowed(Indexed):
    """Has a stride and a dilation for each window. Those that are not given are 1."""

    strides = OptionalProp(_STEPS)
    dilations = OptionalProp(_STEPS)

    @property
    def indexing_maps(self) -> tuple[ir.AffineMap, ...]:
        return maps_from_notation(self.notation, self.strides or (), self.dilations or ())

    def verify(self) -> None:
        windows = self.notation.count("+")
        for key in ("strides", "dilations"):
            if isinstance(steps := self.attrs.get(key), ir.DenseAttr):
                self.require(steps.type.shape == (windows,), f"needs {windows} {key}")
                self.require(all(steps.values()), f"cannot have {key} of 0")
