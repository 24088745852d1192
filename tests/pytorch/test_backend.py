"""`torch.compile(model, backend="lamina")`."""

import copy
import subprocess
import sys
import warnings

import pytest
from torch_models import F, assert_same, nn, randn, small_cnn, torch, transformer

from lamina.driver.requests import Request


@pytest.fixture(autouse=True)
def _fresh_and_whole():
    torch._dynamo.reset()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*runs in PyTorch")
        yield


def fast(model, **options):
    return torch.compile(model, backend="lamina", **options)


def test_it_is_found_without_an_import():
    script = "import torch; print(torch.compile(lambda x: x * 2, backend='lamina')(torch.ones(1)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "tensor([2.])\n"


@pytest.mark.parametrize(
    ("model", "shape"),
    [(small_cnn, (4, 3, 16, 16)), (transformer, (2, 7, 32))],
    ids=["cnn", "transformer"],
)
def test_three_steps_of_sgd(model, shape):
    plain, own = model(), model()
    for each, forward in (plain, plain), (own, fast(own)):
        optimizer = torch.optim.SGD(each.parameters(), 0.1, 0.9)
        for step in range(3):
            optimizer.zero_grad()
            y = forward(randn(*shape) + step)
            F.mse_loss(y, randn(*y.shape)).backward()
            optimizer.step()
    assert_same(own.state_dict(), plain.state_dict())


def test_dropout_draws_what_pytorch_would():
    def model(x):
        return F.dropout(F.dropout(x.sin(), 0.3) + 1, 0.5).cos()

    results = []
    for function in model, fast(model):
        torch.manual_seed(0)
        y = function(x := randn(50).requires_grad_())
        results.append((y, torch.autograd.grad(y.sum(), x)))
    assert_same(*results)


@torch.no_grad()
def test_changed_weights_are_seen_unless_frozen():
    model, other, x = small_cnn().eval(), small_cnn().eval(), randn(2, 3, 12, 12)
    other[0].weight.mul_(3)
    live, frozen, before = fast(model), fast(model, options={"freeze": True}), model(x)
    assert_same([live(x), frozen(x)], [before, before])
    assert_same(fast(other, options={"freeze": True})(x), other(x))
    model[0].weight.data.mul_(2)
    model[1].running_mean.add_(1)
    assert_same([live(x), frozen(x)], [model(x), before])


def test_dynamic_sizes_compile_once(monkeypatch):
    made, compile = [], Request.compile
    monkeypatch.setattr(Request, "compile", lambda *a: made.append(a) or compile(*a))
    model = nn.Sequential(nn.Linear(8, 6), nn.LayerNorm(6), nn.Flatten())
    function = fast(model, dynamic=True, options={"cache": False})
    for shape in (2, 3), (5, 9), (4, 4):
        x = randn(*shape, 8).requires_grad_()
        results = [(y := f(x), torch.autograd.grad(y.sin().sum(), x)) for f in (function, model)]
        assert_same(*results)
    assert len(made) == 2


def test_mutated_inputs_and_views_of_them():
    def model(x, y):
        x[1].add_(y)
        z = x * 2
        return x.T, z, z[0]

    mine, theirs = (randn(3, 8)[:, ::2] for _ in range(2))
    got, want = fast(model)(mine, randn(4)), model(theirs, randn(4))
    for view, _, row in got, want:
        view.mul_(3)
        row.zero_()
    assert_same([mine, got], [theirs, want])


def test_results_keep_their_strides():
    x = randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    got, want = fast(torch.relu)(x), x.relu()
    assert_same(got, want)
    assert got.stride() == want.stride()


def test_an_op_without_a_rule_runs_in_pytorch():
    def model(x, total):
        y = torch.linalg.eigh(x @ x.T)[0] * 2
        total.add_(y.sum())
        return torch.linalg.eigh(y[:2].diag())[0].exp()

    totals = torch.zeros(1), torch.zeros(1)
    with pytest.warns(UserWarning, match="runs in PyTorch") as caught:
        assert_same(fast(model)(randn(3, 3) / 3, totals[0]), model(randn(3, 3) / 3, totals[1]))
    (warning,) = (str(each.message) for each in caught if "Lamina" in str(each.message))
    assert "test_backend.py:" in warning and "aten._linalg_eigh" in warning
    assert_same(*totals)


def test_it_follows_the_number_of_threads(monkeypatch):
    asked, compile, before = [], Request.compile, torch.get_num_threads()
    monkeypatch.setattr(Request, "compile", lambda *a: asked.append(a[0].threads) or compile(*a))
    function = fast(lambda x: x + 1, options={"cache": False})
    try:
        for count in 1, 3:
            torch.set_num_threads(count)
            assert_same(function(randn(4)), randn(4) + 1)
    finally:
        torch.set_num_threads(before)
    assert asked == [1, 3]


def test_a_misspelt_option():
    with pytest.raises(Exception, match="no option 'frezee'; did you mean 'freeze'"):
        fast(lambda x: x + 1, options={"frezee": True})(randn(2))


def test_generation_with_a_static_cache():
    transformers = pytest.importorskip("transformers", reason="transformers is not installed")
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=100,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=3,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
    )
    plain = transformers.LlamaForCausalLM(config).eval()
    own = copy.deepcopy(plain)
    own.forward = fast(own.forward)
    options = {"max_new_tokens": 8, "do_sample": False, "cache_implementation": "static"}
    ids = torch.tensor([[5, 17, 42]])
    assert own.generate(ids, **options).tolist() == plain.generate(ids, **options).tolist()
