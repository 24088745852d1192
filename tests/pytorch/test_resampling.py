"""The rules that take the place of slow decompositions."""

import pytest
from torch_models import F, check, randn, torch


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("mode", "shape", "options"),
    [
        ("bilinear", (2, 3, 9, 20), {"scale_factor": 2.3}),
        ("bilinear", (2, 3, 9, 20), {"size": (4, 20), "align_corners": True}),
        ("bicubic", (2, 3, 9, 20), {"size": (17, 13)}),
        ("linear", (2, 3, 9), {"size": 1, "align_corners": True}),
        ("trilinear", (2, 2, 3, 4, 5), {"scale_factor": (2, 1.5, 0.5)}),
    ],
)
def test_interpolation(mode, shape, options, dynamic):
    check(lambda x: F.interpolate(x, mode=mode, **options), randn(*shape), dynamic=dynamic)


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
@pytest.mark.parametrize("amounts", [(2, 0, 1, 3), (9, 9, 0, 0), (-1, 2, 2, 2)])
def test_padding_from_the_edges(mode, amounts):
    check(lambda x: F.pad(x, amounts, mode), randn(2, 3, 5, 20), dynamic=amounts[0] == 2)


@pytest.mark.parametrize(
    ("kernel", "stride", "padding", "extra", "groups"),
    [(4, 2, 1, 0, 1), (3, 2, 1, 1, 2), (2, 3, 0, 2, 1)],
)
def test_transposed_convolution(kernel, stride, padding, extra, groups):
    model = torch.nn.ConvTranspose2d(6, 4, (kernel, 3), (stride, 2), padding, (extra, 0), groups)
    check(model, randn(2, 6, 5, 7))


def test_the_first_few_of_a_long_row():
    x = randn(3, 500)
    x[1, 7] = torch.nan
    check(lambda x: (x.topk(5), x[::2].topk(3, largest=False)), x)


def test_whole_rows_are_scattered():
    ids = torch.tensor([3, -1, 3])
    check(lambda x, y, i: x.index_put((i,), y, accumulate=True), randn(5, 40), randn(3, 40), ids)


def test_a_complex_product():
    x, y = (torch.complex(each, each.flip(0)) for each in (randn(40, 50), randn(50, 30)))
    check(torch.matmul, x, y)
