"""`lamina.compile` of exported programs, and the commands on `.pt2` files."""

import copy
import ctypes
import inspect
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from torch_models import (
    Dim,
    F,
    assert_same,
    check,
    compiled,
    exported,
    nn,
    randn,
    small_cnn,
    torch,
    transformer,
)

import lamina
from lamina.cli.main import main
from lamina.driver import cache
from lamina.driver.requests import Request


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if text in line)


@pytest.mark.parametrize(
    "options", [{}, {"sanitize": True}, {"strict_order": True}, {"gpu": "host"}]
)
def test_models(options):
    check(small_cnn().eval(), randn(2, 3, 16, 16), **options)


def test_a_transformer():
    check(transformer(3).eval(), randn(2, 9, 32))


class Structured(nn.Module):
    def forward(self, x, items, *, scale, mode):
        return {"sum": x + items["b"][0] * scale, "rest": (items["a"].T, None, mode, x.shape[0])}


def test_arguments_and_results_keep_their_structure():
    model, x, items = Structured(), randn(3), {"a": randn(2, 4), "b": [randn(3) + 1]}
    program = lamina.compile(torch.export.export(model, (x, items), {"scale": x + 1, "mode": 2}))
    want, turned = model(x, items, scale=x * 2, mode=2), dict(reversed(items.items()))
    for got in (
        program.forward(x, turned, mode=2, scale=x * 2),
        program.forward(items=items, x=x.numpy(), scale=x * 2, mode=2),
    ):
        assert_same(got, want)
        assert (list(got), type(got["rest"])) == (["sum", "rest"], tuple)
    for error, message, changes in [
        (ValueError, "exported for mode=2, not 3", {"mode": 3}),
        (
            TypeError,
            "'scale' must have the dtype torch.float32, not torch.float64",
            {"scale": x.double()},
        ),
        (
            ValueError,
            r"'items\['a'\]' must have the shape \[2, 4\], not \[3\]",
            {"items": items | {"a": x}},
        ),
        (TypeError, "not nested as they were", {"items": [x]}),
        (TypeError, "'x' must be a tensor, not a list", {"x": [1.0]}),
        (TypeError, r"exported as forward\(x, items, scale=..., mode=...\)", {"other": 1}),
    ]:
        with pytest.raises(error, match=message):
            program.forward(**{"x": x, "items": items, "scale": x, "mode": 2} | changes)


def test_inputs_of_any_layout():
    function = compiled(lambda x: x * 2, randn(3, 4))
    for x in (
        randn(4, 3).T,
        randn(3, 8)[:, ::2],
        randn(4).expand(3, 4),
        randn(3, 4).requires_grad_(),
    ):
        assert_same(function(x), x.detach() * 2)


def test_dynamic_sizes_and_their_constraints():
    class Model(nn.Module):
        def forward(self, x, y):
            return x + y[::2], x.shape[0] * 3

    n = Dim("n", min=3, max=8)
    program = lamina.compile(
        torch.export.export(Model(), (randn(4), randn(8)), dynamic_shapes=({0: n}, {0: 2 * n}))
    )
    assert_same(program.forward(randn(7), randn(14)), Model()(randn(7), randn(14)))
    for sizes, fault in {
        (2, 4): "'x' is too small",
        (9, 18): "'x' is too large",
        (4, 7): "'y' has the wrong size",
    }.items():
        with pytest.raises(ValueError, match=fault):
            program.forward(*map(randn, sizes))


def test_a_branch_that_tracing_took_is_checked(tmp_path):
    program = exported(
        lambda x, y: x + 1 if len(x.shape) and x.shape[0] > y.shape[0] else x,
        randn(5),
        randn(3),
        dynamic=True,
    )
    torch.export.save(program, path := tmp_path / "a.pt2")
    for function in lamina.compile(program).forward, lamina.compile(path).forward:
        assert_same(function(randn(9), randn(4)), randn(9) + 1)
        with pytest.raises(ValueError, match="exported for sizes with"):
            function(randn(3), randn(4))


def test_a_transformer_of_any_batch_and_length():
    model = transformer(3).eval()
    function = compiled(model, randn(2, 9, 32), dynamic=True)
    for shape in (1, 1), (1, 40), (5, 3):
        assert_same(function(x := randn(*shape, 32)), model(x).detach())


def test_control_flow():
    def model(x, n):
        y = torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x @ x, [x])
        return torch._higher_order_ops.while_loop(
            lambda i, y: i < n, lambda i, y: (i + 1, y * 2 + i), [n * 0, y]
        )

    function = compiled(model, randn(3, 3), torch.tensor(2))
    for sign, trips in (1, 0), (-1, 3):
        x, n = randn(3, 3).abs() * sign, torch.tensor(trips)
        y = x.sin() if sign > 0 else x @ x
        assert_same(function(x, n), (n, y * 8 + 4 if trips else y))


class Cache(nn.Module):
    def __init__(self, through_view):
        super().__init__()
        self.through_view = through_view
        self.register_buffer("keys", randn(6, 4), persistent=False)
        self.register_buffer("older", randn(6, 4) * 2)
        self.register_buffer("count", torch.tensor(0))

    def forward(self, x):
        before, older = self.keys.clone(), self.older.clone()
        self.older.copy_(self.keys)
        self.keys.copy_(older)
        self.keys.index_copy_(0, self.count[None], x)
        if self.through_view:
            self.keys[:, 1].mul_(2)
            x[0, 0] += 1
        self.count += 1
        x.relu_()
        return before, self.keys, self.count * 1


@pytest.mark.parametrize("through_view", [False, True])
def test_updated_buffers_live_in_the_program(through_view):
    model = Cache(through_view)
    program = exported(copy.deepcopy(model), randn(1, 4))
    function, results = lamina.compile(program).forward, []
    for step in range(3):
        mine, theirs = ((randn(4, 2)[:, :1] + step).expand(4, 2).clone()[:, :1].T for _ in range(2))
        results.append((function(mine), copy.deepcopy(model(theirs))))
        assert_same(mine, theirs)
    for got, want in results:
        assert_same(got, want)
    assert lamina.compile(program).forward(randn(1, 4))[2] == 1


def test_a_cache_is_updated_without_a_copy(tmp_path, capsys):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("keys", torch.zeros(1, 2, 512, 8))

        def forward(self, at, key):
            return self.keys.index_copy_(2, at, key) @ key.mT

    torch.export.save(
        exported(Model(), torch.tensor([3]), randn(1, 2, 1, 8)), path := tmp_path / "a.pt2"
    )
    assert main(["explain", str(path)]) == 0
    assert ", 0 copies" in capsys.readouterr().out


def test_batch_norm_in_training_keeps_its_statistics():
    model, x = nn.BatchNorm1d(3), randn(8, 3)
    function = compiled(nn.Sequential(copy.deepcopy(model)), x)
    assert_same(function(x), model(x).detach())


def test_weights_are_taken_at_compile_time_and_key_the_cache(monkeypatch):
    made, compile = [], Request.compile
    monkeypatch.setattr(Request, "compile", lambda *a: made.append(a) or compile(*a))
    model, ids = nn.Sequential(nn.Embedding(300, 64), nn.Linear(64, 300)), torch.arange(8)
    model[1].weight = model[0].weight
    program, want = exported(model, ids), model(ids).detach()
    functions = [lamina.compile(program, cache=cache).forward for cache in (True, True, False)]
    assert len(made) == 2
    model[0].weight.data[3, 5] += 1
    assert_same(lamina.compile(program).forward(ids), model(ids).detach())
    monkeypatch.setattr(cache, "portable_stamp", lambda _: None)  # As on another machine.
    for function in functions:
        assert_same(function(ids), want)
        assert_same(pickle.loads(pickle.dumps(function))(ids), want)


def test_a_pickle_brings_its_code(monkeypatch):
    model, x = small_cnn().eval(), randn(1, 3, 12, 12)
    data = pickle.dumps(lamina.compile(exported(model, x), cache=False))
    monkeypatch.setattr(Request, "compile", None)
    assert_same(pickle.loads(data).forward(x), model(x).detach())


def test_errors_name_the_line_of_the_model():
    class Unsupported(nn.Module):
        def forward(self, x):
            return torch.linalg.eigvalsh(x + 1)

    class Lookup(nn.Module):
        def forward(self, ids, table):
            table = table * 2
            return F.embedding(ids, table)

    unsupported, lookup = Unsupported(), Lookup()

    place = f"test_exported.py:{line_of(unsupported.forward, 'eigvalsh')}:"
    with pytest.raises(lamina.Error, match=rf"{place}.*cannot lower aten.linalg_eigvalsh"):
        compiled(unsupported, randn(3, 3))
    function = compiled(lookup, torch.tensor([1]), randn(3, 2))
    with pytest.raises(
        lamina.Error,
        match=rf"test_exported.py:{line_of(lookup.forward, 'F.emb')}:.*3 is out of range",
    ):
        function(torch.tensor([3]), randn(3, 2))
    with pytest.raises(TypeError, match="must be exported first"):
        lamina.compile(nn.ReLU())


def test_twelve_layers_are_compiled_as_one():
    def size(layers):
        program = lamina.compile(exported(transformer(layers).eval(), randn(1, 16, 32)), threads=1)
        return len(program._made_by[0]._image.binary.code)

    assert size(12) < 2 * size(2)


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, x = small_cnn().eval(), randn(1, 3, 12, 12)
    torch.export.save(exported(model, x), "model.pt2")
    np.save("x.npy", x.numpy())
    return model(x).detach().numpy()


def test_run_and_import(saved):
    assert main(["import", "model.pt2", "-o", "model.mlir"]) == 0
    assert main(["run", "model.pt2", "--input", "x.npy", "--output", "y.npy"]) == 0
    np.testing.assert_allclose(np.load("y.npy"), saved, atol=1e-4)
    script = """
import sys
sys.modules["torch"] = None
from lamina.cli.main import main
sys.exit(main(["run", "model.mlir", "--input", "x.npy", "--output", "z.npy"]))"""
    subprocess.run([sys.executable, "-c", script], check=True)
    np.testing.assert_allclose(np.load("z.npy"), saved, atol=1e-4)
    if shutil.which("mlir-opt-22"):
        subprocess.run(["mlir-opt-22", "model.mlir", "-o", "/dev/null"], check=True)


def test_explain(saved, tmp_path, capsys):
    assert main(["explain", "model.pt2"]) == main(["explain", "model.pt2", "-o", "a.html"]) == 0
    kernels = [
        line for line in capsys.readouterr().out.splitlines() if "packed once at load" in line
    ]
    assert kernels and all("conv.py:" in line for line in kernels)
    assert 'data-line="conv.py:' in (tmp_path / "a.html").read_text()


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_build(saved, tmp_path):
    assert main(["build", "model.pt2", "-o", "model.so"]) == 0
    x, result = np.load("x.npy"), (ctypes.c_int64 * 7)()
    strides = [stride // 4 for stride in x.strides]
    argument = (ctypes.c_int64 * 11)(x.ctypes.data, x.ctypes.data, 0, *x.shape, *strides)
    ctypes.CDLL(str(tmp_path / "model.so"))._mlir_ciface_forward(result, argument)
    np.testing.assert_allclose((ctypes.c_float * 5).from_address(result[1]), saved[0], atol=1e-4)


@pytest.mark.parametrize("data", [b"", b"PK\x03\x04 not a zip", None])
def test_a_bad_file(tmp_path, data, capfd):
    if (path := tmp_path / "a.PT2") and data is not None:
        path.write_bytes(data)
    assert main(["run", str(path)]) == 1
    errors = capfd.readouterr().err
    assert errors.startswith(f"error: cannot read '{path}'") and errors.count("\n") == 1


def test_results_of_a_class_that_the_reader_lacks(tmp_path):
    script = f"""
import dataclasses, torch
@dataclasses.dataclass
class Output:
    logits: torch.Tensor
torch.export.register_dataclass(Output, serialized_type_name="elsewhere.Output")
class Model(torch.nn.Module):
    def forward(self, x):
        return Output(x + 1)
torch.export.save(torch.export.export(Model(), (torch.ones(2),)), {str(tmp_path / "a.pt2")!r})"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert_same(
        lamina.compile(tmp_path / "a.pt2").forward(torch.ones(2))["logits"], torch.full([2], 2.0)
    )
