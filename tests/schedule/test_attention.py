"""Attention as one loop over blocks of queries."""

import re

import pytest
from torch_models import Call, Dim, F, assert_same, compiled, exported, randn, torch

import lamina


def kernels(function, *arguments):
    return "\n".join(each.description for each in lamina.profile(function, *arguments).kernels)


def by_hand(hidden):
    def attend(q, k, v, mask):
        return (q @ k.mT / 4).masked_fill(~mask, hidden).softmax(-1) @ v

    return attend


def band(queries, keys):
    """Row 3 is wholly masked, and no row sees the last keys."""
    mask = torch.ones(queries, keys, dtype=torch.bool).tril(20).triu(-30)
    mask[3] = False
    return mask


@pytest.mark.parametrize(
    "attend",
    [
        F.scaled_dot_product_attention,
        by_hand(-torch.inf),
        by_hand(torch.finfo(torch.float32).min),
        by_hand(-1e4),
        lambda q, k, v, mask: (q @ k.mT + torch.where(mask, 0, -3e38)).softmax(-1) @ v,
    ],
)
def test_a_masked_row_gives_what_the_source_gives(attend):
    arguments = randn(2, 3, 70, 16), randn(2, 3, 210, 16), randn(2, 3, 210, 24), band(70, 210)
    function = compiled(attend, *arguments)
    assert_same(function(*arguments), attend(*arguments))
    assert kernels(function, *arguments).startswith("attention")


@pytest.mark.parametrize("threads", [1, 2])
def test_causal_attention_with_grouped_heads_and_any_length(threads):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    def draw(length):
        return randn(2, 6, length, 16), randn(2, 2, length, 16), randn(2, 2, length, 16).flip(2)

    shapes = (({2: Dim("length")},) * 3,)
    program = torch.export.export(Call(attend), draw(40), dynamic_shapes=shapes)
    function = lamina.compile(program, threads=threads).forward
    for length in 1, 17, 300:
        assert_same(function(*draw(length)), attend(*draw(length)))
    assert "masked keys are skipped" in kernels(function, *draw(300))


def test_other_ops_along_the_rows_join_the_kernel():
    def attend(q, k, v, bias):
        scores = (torch.einsum("qhd,khd->hqk", q, k) / 20).tanh() * 20 + bias
        weights = scores.sigmoid() / scores.abs().amax(-1, keepdim=True)
        return torch.einsum("hqk,khd->qhd", weights, v)

    arguments = randn(50, 3, 8), randn(40, 3, 8), randn(40, 3, 12), randn(3, 50, 40)
    function = compiled(attend, *arguments)
    assert_same(function(*arguments), attend(*arguments))
    assert "attention" in kernels(function, *arguments)


def test_weights_that_are_also_returned_stay_whole():
    def attend(q, k, v):
        return (weights := (q @ k.mT).softmax(-1)) @ v, weights

    arguments = randn(2, 40, 8), randn(2, 50, 8), randn(2, 50, 9)
    assert_same(compiled(attend, *arguments)(*arguments), attend(*arguments))


def test_memory_is_linear_in_the_length(tmp_path, capsys):
    from lamina.cli.main import main

    def attend(x):
        return F.scaled_dot_product_attention(x, x, x, is_causal=True)

    torch.export.save(exported(attend, randn(1, 8, 2048, 64)), tmp_path / "model.pt2")
    assert main(["explain", str(tmp_path / "model.pt2")]) == 0
    assert float(re.search(r"peak (\S+) MiB", capsys.readouterr().out)[1]) < 20


def test_long_attention_gathers_each_head_of_interleaved_keys():
    def attend(*qkv):
        return F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in qkv))

    arguments = randn(2, 1200, 3, 8), randn(2, 50, 3, 8), randn(2, 50, 3, 16)
    assert_same(compiled(attend, *arguments)(*arguments), attend(*arguments))


def test_a_profile_gives_no_rate_for_work_that_the_mask_decides():
    arguments = randn(1, 2, 70, 16), randn(1, 2, 210, 16), randn(1, 2, 210, 16), band(70, 210)

    def operations(*given):
        found = lamina.profile(compiled(F.scaled_dot_product_attention, *given), *given).kernels
        return next(x.operations for x in found if x.description.startswith("attention"))

    assert operations(*arguments) == 0
    assert operations(*arguments[:3]) >= 4 * 2 * 70 * 210 * 16
