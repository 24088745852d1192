"""Named pooling ops. The second input gives only the shape of the window."""

from typing import ClassVar

from lamina import ir
from lamina.dialects.linalg import scalars
from lamina.dialects.linalg.windows import Windowed

_NWC = "nwck: n w+k c, k -> n w c"
_NCW = "ncwk: n c w+k, k -> n c w"
_NHWC = "nhwcjk: n h+j w+k c, j k -> n h w c"
_NCHW = "nchwjk: n c h+j w+k, j k -> n c h w"
_NDHWC = "ndhwcijk: n d+i h+j w+k c, i j k -> n d h w c"


class Pooling(Windowed):
    """Combines each window of the input with the output, by `function`."""

    function: ClassVar[str]

    def compute(self, b: ir.Builder, *elements: ir.Value) -> ir.Value:
        value, _, total = elements
        cast = "cast_unsigned" if self.function.endswith("unsigned") else "cast_signed"
        return scalars.apply(b, self.function, total, scalars.convert(b, value, total.type, cast))


class PoolingNwcSum(Pooling, name="linalg.pooling_nwc_sum"):
    """The sum of each 1-D window, with channels last."""

    notation, function = _NWC, "add"


class PoolingNwcMax(Pooling, name="linalg.pooling_nwc_max"):
    """The maximum of each 1-D window, with channels last."""

    notation, function = _NWC, "max_signed"


class PoolingNwcMin(Pooling, name="linalg.pooling_nwc_min"):
    """The minimum of each 1-D window, with channels last."""

    notation, function = _NWC, "min_signed"


class PoolingNwcMaxUnsigned(Pooling, name="linalg.pooling_nwc_max_unsigned"):
    """The unsigned maximum of each 1-D window, with channels last."""

    notation, function = _NWC, "max_unsigned"


class PoolingNwcMinUnsigned(Pooling, name="linalg.pooling_nwc_min_unsigned"):
    """The unsigned minimum of each 1-D window, with channels last."""

    notation, function = _NWC, "min_unsigned"


class PoolingNcwSum(Pooling, name="linalg.pooling_ncw_sum"):
    """The sum of each 1-D window, with channels first."""

    notation, function = _NCW, "add"


class PoolingNcwMax(Pooling, name="linalg.pooling_ncw_max"):
    """The maximum of each 1-D window, with channels first."""

    notation, function = _NCW, "max_signed"


class PoolingNhwcSum(Pooling, name="linalg.pooling_nhwc_sum"):
    """The sum of each 2-D window, with channels last."""

    notation, function = _NHWC, "add"


class PoolingNhwcMax(Pooling, name="linalg.pooling_nhwc_max"):
    """The maximum of each 2-D window, with channels last."""

    notation, function = _NHWC, "max_signed"


class PoolingNhwcMin(Pooling, name="linalg.pooling_nhwc_min"):
    """The minimum of each 2-D window, with channels last."""

    notation, function = _NHWC, "min_signed"


class PoolingNhwcMaxUnsigned(Pooling, name="linalg.pooling_nhwc_max_unsigned"):
    """The unsigned maximum of each 2-D window, with channels last."""

    notation, function = _NHWC, "max_unsigned"


class PoolingNhwcMinUnsigned(Pooling, name="linalg.pooling_nhwc_min_unsigned"):
    """The unsigned minimum of each 2-D window, with channels last."""

    notation, function = _NHWC, "min_unsigned"


class PoolingNchwSum(Pooling, name="linalg.pooling_nchw_sum"):
    """The sum of each 2-D window, with channels first."""

    notation, function = _NCHW, "add"


class PoolingNchwMax(Pooling, name="linalg.pooling_nchw_max"):
    """The maximum of each 2-D window, with channels first."""

    notation, function = _NCHW, "max_signed"


class PoolingNdhwcSum(Pooling, name="linalg.pooling_ndhwc_sum"):
    """The sum of each 3-D window, with channels last."""

    notation, function = _NDHWC, "add"


class PoolingNdhwcMax(Pooling, name="linalg.pooling_ndhwc_max"):
    """The maximum of each 3-D window, with channels last."""

    notation, function = _NDHWC, "max_signed"


class PoolingNdhwcMin(Pooling, name="linalg.pooling_ndhwc_min"):
    """The minimum of each 3-D window, with channels last."""

    notation, function = _NDHWC, "min_signed"
