"""Named convolutions. A name ends with the layouts of the input and the filter.

In the notation, n is the batch, g the group, c the input's channel, f the output's, and m the
channel multiplier. The window's offsets i, j and k go with the positions d, h and w.
"""

from lamina.dialects.linalg.contractions import SumOfProducts
from lamina.dialects.linalg.named import Indexed
from lamina.dialects.linalg.windows import Windowed


class Convolution(SumOfProducts, Windowed):
    """Sums the products of a filter and each window of the input."""


class Conv1D(SumOfProducts, Indexed, name="linalg.conv_1d"):
    """A 1-D convolution with no channels."""

    notation = "wk: w+k, k -> w"


class Conv2D(SumOfProducts, Indexed, name="linalg.conv_2d"):
    """A 2-D convolution with no channels."""

    notation = "hwjk: h+j w+k, j k -> h w"


class Conv3D(SumOfProducts, Indexed, name="linalg.conv_3d"):
    """A 3-D convolution with no channels."""

    notation = "dhwijk: d+i h+j w+k, i j k -> d h w"


class Conv1DNwcWcf(Convolution, name="linalg.conv_1d_nwc_wcf"):
    """A 1-D convolution with channels last."""

    notation = "nwfkc: n w+k c, k c f -> n w f"


class Conv1DNcwFcw(Convolution, name="linalg.conv_1d_ncw_fcw"):
    """A 1-D convolution with channels first."""

    notation = "nfwck: n c w+k, f c k -> n f w"


class Conv2DNhwcHwcf(Convolution, name="linalg.conv_2d_nhwc_hwcf"):
    """A 2-D convolution with channels last."""

    notation = "nhwfjkc: n h+j w+k c, j k c f -> n h w f"


class Conv2DNhwcHwcfQ(Convolution, name="linalg.conv_2d_nhwc_hwcf_q"):
    """`conv_2d_nhwc_hwcf` with zero points."""

    notation = "nhwfjkc: n h+j w+k c, j k c f, _, _ -> n h w f"


class Conv2DNhwcFhwc(Convolution, name="linalg.conv_2d_nhwc_fhwc"):
    """A 2-D convolution with channels last and filters first."""

    notation = "nhwfjkc: n h+j w+k c, f j k c -> n h w f"


class Conv2DNhwcFhwcQ(Convolution, name="linalg.conv_2d_nhwc_fhwc_q"):
    """`conv_2d_nhwc_fhwc` with zero points."""

    notation = "nhwfjkc: n h+j w+k c, f j k c, _, _ -> n h w f"


class Conv2DNchwFchw(Convolution, name="linalg.conv_2d_nchw_fchw"):
    """A 2-D convolution with channels first."""

    notation = "nfhwcjk: n c h+j w+k, f c j k -> n f h w"


class Conv2DNchwFchwQ(Convolution, name="linalg.conv_2d_nchw_fchw_q"):
    """`conv_2d_nchw_fchw` with zero points."""

    notation = "nfhwcjk: n c h+j w+k, f c j k, _, _ -> n f h w"


class Conv2DNgchwFgchw(Convolution, name="linalg.conv_2d_ngchw_fgchw"):
    """A grouped 2-D convolution with channels first and filters before groups."""

    notation = "ngfhwcjk: n g c h+j w+k, f g c j k -> n g f h w"


class Conv2DNgchwGfchw(Convolution, name="linalg.conv_2d_ngchw_gfchw"):
    """A grouped 2-D convolution with channels first."""

    notation = "ngfhwcjk: n g c h+j w+k, g f c j k -> n g f h w"


class Conv2DNgchwGfchwQ(Convolution, name="linalg.conv_2d_ngchw_gfchw_q"):
    """`conv_2d_ngchw_gfchw` with zero points."""

    notation = "ngfhwcjk: n g c h+j w+k, g f c j k, _, _ -> n g f h w"


class Conv2DNhwgcGfhwc(Convolution, name="linalg.conv_2d_nhwgc_gfhwc"):
    """A grouped 2-D convolution with channels last."""

    notation = "nhwgfjkc: n h+j w+k g c, g f j k c -> n h w g f"


class Conv2DNhwgcGfhwcQ(Convolution, name="linalg.conv_2d_nhwgc_gfhwc_q"):
    """`conv_2d_nhwgc_gfhwc` with zero points."""

    notation = "nhwgfjkc: n h+j w+k g c, g f j k c, _, _ -> n h w g f"


class Conv3DNdhwcDhwcf(Convolution, name="linalg.conv_3d_ndhwc_dhwcf"):
    """A 3-D convolution with channels last."""

    notation = "ndhwfijkc: n d+i h+j w+k c, i j k c f -> n d h w f"


class Conv3DNdhwcDhwcfQ(Convolution, name="linalg.conv_3d_ndhwc_dhwcf_q"):
    """`conv_3d_ndhwc_dhwcf` with zero points."""

    notation = "ndhwfijkc: n d+i h+j w+k c, i j k c f, _, _ -> n d h w f"


class Conv3DNcdhwFcdhw(Convolution, name="linalg.conv_3d_ncdhw_fcdhw"):
    """A 3-D convolution with channels first."""

    notation = "nfdhwcijk: n c d+i h+j w+k, f c i j k -> n f d h w"


class DepthwiseConv1DNwcWc(Convolution, name="linalg.depthwise_conv_1d_nwc_wc"):
    """A 1-D convolution of each channel, with channels last."""

    notation = "nwck: n w+k c, k c -> n w c"


class DepthwiseConv1DNcwCw(Convolution, name="linalg.depthwise_conv_1d_ncw_cw"):
    """A 1-D convolution of each channel, with channels first."""

    notation = "nwck: n c w+k, c k -> n c w"


class DepthwiseConv1DNwcWcm(Convolution, name="linalg.depthwise_conv_1d_nwc_wcm"):
    """A 1-D convolution of each channel by several filters."""

    notation = "nwcmk: n w+k c, k c m -> n w c m"


class DepthwiseConv2DNhwcHwc(Convolution, name="linalg.depthwise_conv_2d_nhwc_hwc"):
    """A 2-D convolution of each channel, with channels last."""

    notation = "nhwcjk: n h+j w+k c, j k c -> n h w c"


class DepthwiseConv2DNhwcHwcQ(Convolution, name="linalg.depthwise_conv_2d_nhwc_hwc_q"):
    """`depthwise_conv_2d_nhwc_hwc` with zero points."""

    notation = "nhwcjk: n h+j w+k c, j k c, _, _ -> n h w c"


class DepthwiseConv2DNchwChw(Convolution, name="linalg.depthwise_conv_2d_nchw_chw"):
    """A 2-D convolution of each channel, with channels first."""

    notation = "nhwcjk: n c h+j w+k, c j k -> n c h w"


class DepthwiseConv2DNhwcHwcm(Convolution, name="linalg.depthwise_conv_2d_nhwc_hwcm"):
    """A 2-D convolution of each channel by several filters."""

    notation = "nhwcmjk: n h+j w+k c, j k c m -> n h w c m"


class DepthwiseConv2DNhwcHwcmQ(Convolution, name="linalg.depthwise_conv_2d_nhwc_hwcm_q"):
    """`depthwise_conv_2d_nhwc_hwcm` with zero points."""

    notation = "nhwcmjk: n h+j w+k c, j k c m, _, _ -> n h w c m"


class DepthwiseConv3DNdhwcDhwc(Convolution, name="linalg.depthwise_conv_3d_ndhwc_dhwc"):
    """A 3-D convolution of each channel, with channels last."""

    notation = "ndhwijkc: n d+i h+j w+k c, i j k c -> n d h w c"


class DepthwiseConv3DNcdhwCdhw(Convolution, name="linalg.depthwise_conv_3d_ncdhw_cdhw"):
    """A 3-D convolution of each channel, with channels first."""

    notation = "ndhwijkc: n c d+i h+j w+k, c i j k -> n c d h w"


class DepthwiseConv3DNdhwcDhwcm(Convolution, name="linalg.depthwise_conv_3d_ndhwc_dhwcm"):
    """A 3-D convolution of each channel by several filters."""

    notation = "ndhwmijkc: n d+i h+j w+k c, i j k c m -> n d h w c m"
