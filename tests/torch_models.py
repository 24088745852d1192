"""What the tests of the PyTorch front end share. Importing this skips a test without PyTorch."""

import pytest

import lamina

torch = pytest.importorskip("torch", reason="PyTorch is not installed")
nn, F, Dim = torch.nn, torch.nn.functional, torch.export.Dim
leaves = torch.utils._pytree.tree_leaves


class Call(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *arguments):
        return self.function(*arguments)


def randn(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape) + len(shape))
    return torch.randn(shape, generator=generator).to(dtype)


def exported(model, *arguments, dynamic=False):
    model = model if isinstance(model, nn.Module) else Call(model)
    sizes = tuple(dict.fromkeys(range(x.ndim), Dim.AUTO) for x in arguments) if dynamic else None
    shapes = (sizes,) if dynamic and isinstance(model, Call) else sizes
    return torch.export.export(model, arguments, dynamic_shapes=shapes)


def compiled(model, *arguments, dynamic=False, **options):
    return lamina.compile(exported(model, *arguments, dynamic=dynamic), **options).forward


def assert_same(got, want, tolerance=1e-4):
    assert len(leaves(got)) == len(leaves(want))
    for x, y in zip(leaves(got), leaves(want), strict=True):
        is_exact = not isinstance(y, torch.Tensor) or not (y.is_floating_point() or y.is_complex())
        limit = 0 if is_exact else tolerance
        torch.testing.assert_close(x, y, rtol=limit, atol=limit, equal_nan=True)


def check(model, *arguments, tolerance=1e-4, **options):
    function = compiled(model, *arguments, **options)
    with torch.no_grad():
        assert_same(function(*arguments), model(*arguments), tolerance)
    return function


def small_cnn():
    torch.manual_seed(0)
    model = nn.Sequential(
        *(
            nn.Conv2d(3, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2),
        ),
        *(nn.Conv2d(16, 24, 3, stride=2, bias=False), nn.BatchNorm2d(24), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(24, 5)),
    )
    for norm in model[1], model[5]:
        for values in norm.running_mean, norm.running_var, norm.weight.data, norm.bias.data:
            values.uniform_(0.5, 2)
    return model


def transformer(layers=1, dropout=0.0):
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.TransformerEncoderLayer(32, 4, 48, dropout, batch_first=True) for _ in range(layers))
    )
