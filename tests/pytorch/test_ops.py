"""ATen's ops against PyTorch, on the cases that its own samples seldom reach."""

import pytest
from torch_models import F, assert_same, check, compiled, nn, randn, torch

from lamina.frontends.torch import decompositions, registry, rules  # noqa: F401

aten, nan, inf = torch.ops.aten, float("nan"), float("inf")
EDGES = torch.tensor([-inf, -7.5, -2.0, -0.0, 0.0, 0.1, 1.0, 3.0, inf, nan])
WHOLE = torch.tensor([-7, -3, -1, 1, 2, 7, 70])
IDS = torch.tensor([[2, 0, 2], [1, -1, 0]])

CASES = {
    "division": (
        lambda x, y: (x // y, x % y, x.fmod(y), x.div(y, rounding_mode="trunc")),
        EDGES[:, None].clone(),
        EDGES,
    ),
    "integer division": (
        lambda x, y: (x // y, x % y, x.fmod(y), x / y),
        WHOLE[:, None].clone(),
        WHOLE,
    ),
    "shifts": (lambda x, y: (x << y, x >> y), WHOLE[:, None].clone(), WHOLE),
    "unsigned": (
        lambda x: (x // 3, x > 100, x.float(), x.max(), x.sort()[0], x.clamp(max=200), ~x),
        torch.tensor([250, 3, 128, 127], dtype=torch.uint8),
    ),
    "promotion": (
        lambda x, y, z: (x + y, x * 2.5, y + z, y == z, torch.where(x > 0, y, 0.1)),
        WHOLE.int(),
        randn(7, dtype=torch.float16),
        torch.tensor(0.1, dtype=torch.float64),
    ),
    "nan": (lambda x: (x.relu(), x.sort(), x.argmax(), x.amax(), x.cummax(0), x.topk(3)), EDGES),
    "narrow sums": (lambda x: (x.sum(), x @ x, x.mean()), torch.ones(3000, dtype=torch.bfloat16)),
    "float8": (
        lambda x: (x.to(torch.float8_e4m3fn).float() * 2).to(torch.float8_e5m2).float(),
        randn(9),
    ),
    "bits": (
        lambda x: (x.view(torch.int32), x.view(torch.uint8), x.view(torch.float64)),
        randn(3, 4),
    ),
    "complex": (
        lambda z: (z.asin(), z.acosh(), z.atan(), z.sinh(), z.conj() * z, z.angle(), z @ z.T),
        torch.view_as_complex(randn(3, 4, 2)),
    ),
    "indexing": (lambda x, i: (x[i], x[:, i, :, i], x[..., i], x[i, i]), randn(3, 3, 4, 3), IDS),
    "masks": (
        lambda x: (x[x > 0], x.nonzero(), x.masked_scatter(x > 0, x * 2)),
        randn(4, 5).relu(),
    ),
    "scatters": (
        lambda x, i: (
            x.index_put([i], x[:1], accumulate=True),
            x.scatter_reduce(1, i.abs(), x, "mean", include_self=False),
            x.index_copy(0, i[1, ::2], x[:2] * 3),
        ),
        randn(3, 3),
        IDS,
    ),
    "sorts": (
        lambda x: (x.sort(dim=0, stable=True), x.sort(descending=True, stable=True)),
        randn(37, 21).round(),
    ),
    "top-k": (lambda x: x.topk(5, 1, largest=False), randn(3, 1000, 2)),
    "fft": (
        lambda x: (torch.fft.rfft2(x), torch.fft.ifft(x, dim=0), torch.fft.irfft(x + 0j, 21)),
        randn(16, 101),
    ),
    "strided": (lambda x: (x[1:].as_strided((3, 2), (1, 3), 1), x.T.unfold(0, 2, 2)), randn(4, 5)),
    "pools": (
        lambda x: (
            F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
            F.adaptive_avg_pool2d(x, (3, 5)),
            F.adaptive_max_pool2d(x, (4, 3), return_indices=True),
        ),
        randn(2, 3, 10, 7),
    ),
    "convolutions": (
        lambda x, w: (
            F.conv2d(x, w, stride=2, padding=(1, 2), dilation=(2, 1), groups=2),
            F.conv2d(x, w[:, :1], groups=4),
            F.conv_transpose2d(x, w, stride=2, padding=1, output_padding=1, groups=2),
        ),
        randn(2, 4, 9, 8),
        randn(4, 2, 3, 3),
    ),
    "attention": (
        lambda q, k, mask: (
            F.scaled_dot_product_attention(q, k, k, mask, enable_gqa=True),
            F.scaled_dot_product_attention(q, q, q, is_causal=True, scale=0.3),
        ),
        randn(2, 6, 5, 8),
        randn(2, 2, 7, 8),
        torch.ones(5, 7).tril(-1).bool(),
    ),
    "bags": (
        lambda i, w: [
            F.embedding_bag(i[1:], w, i[:3], mode=mode) for mode in ("sum", "mean", "max")
        ],
        torch.tensor([0, 2, 2, 4, 1, 3]),
        randn(5, 3),
    ),
    "empty": (
        lambda x, y: (x.T @ x, x.sum(0), torch.cat([x, y]), x.sort()),
        randn(0, 3),
        randn(2, 3),
    ),
    "circular pad": (lambda x: F.pad(x, (1, 2), mode="circular"), randn(1, 2, 4)),
}


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_what_pytorch_gives(name):
    check(*CASES[name], tolerance=2e-3 if name == "promotion" else 1e-4)


@pytest.mark.parametrize("name", ["top-k", "fft", "pools", "convolutions", "sorts", "indexing"])
def test_with_dynamic_sizes(name):
    check(*CASES[name], dynamic=True)


def test_a_transform_of_any_length_from_one_program():
    transform = compiled(torch.fft.fft, randn(12), dynamic=True)
    for size in 2, 64, 97, 100_003:
        x = randn(size)
        assert_same(transform(x), torch.fft.fft(x.double()).cfloat())


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_recurrent_networks(cell):
    check(cell(4, 6, bidirectional=True).eval(), randn(3, 2, 4))


def test_all_of_core_aten_has_a_rule_or_a_decomposition():
    names = (
        name[6:].partition(".")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    )
    ops = (getattr(getattr(aten, name), overload or "default") for name, _, overload in names)
    # Sizes come from the graph's symbols, and `as_strided` needs the graph itself.
    core = {
        op
        for op in ops
        if torch.Tag.core in op.tags and not op.__name__.startswith(("sym_", "as_strided"))
    }
    assert len(core) > 150
    assert {
        op for op in core if not (registry.rule_for(op) or decompositions._definition(op))
    } == set()


def test_random_numbers_follow_their_distributions_and_the_seed():
    def draw(x):
        return torch.rand_like(x), torch.randn_like(x), F.dropout(x, 0.25), torch.randperm(50)

    function, x = compiled(draw, x := torch.ones(20_000)), x
    torch.manual_seed(1)
    uniform, normal, dropped, order = first = function(x)
    measured = torch.stack(
        [uniform.mean(), uniform.var(), normal.mean(), normal.var(), dropped.mean()]
    )
    assert_same(measured, torch.tensor([0.5, 1 / 12, 0, 1, 1]), 0.04)
    assert sorted(order.tolist()) == [*range(50)] != order.tolist()
    assert not torch.equal(function(x)[0], uniform)
    torch.manual_seed(1)
    assert_same(function(x), first, 0)
