"""`lamina check` finds planted faults, and blames no sound pass."""

from pathlib import Path

import pytest

from lamina import ir
from lamina.cli.main import main
from lamina.dialects import arith, memref
from lamina.driver.checking import passes as checking
from lamina.rewrite import CANONICAL, passes, replace, rules
from lamina.spec import constant, constant_int

EXAMPLES = Path(__file__).parents[2] / "examples"
QUARTER = """func.func @f(%x: i32) -> i32 {
  %four = arith.constant 4 : i32
  %q = arith.divsi %x, %four : i32
  return %q : i32
}"""
LOOKUP = """func.func @f(%table: tensor<6xi32>, %at: index) -> i32 {
  %x = tensor.extract %table[%at] : tensor<6xi32>
  %four = arith.constant 4 : i32
  %q = arith.divsi %x, %four : i32
  return %q : i32
}"""
LARGE = """func.func @f(%x: tensor<9000xi32>) -> tensor<9000xi32> {
  %four = arith.constant dense<4> : tensor<9000xi32>
  %q = arith.divsi %x, %four : tensor<9000xi32>
  return %q : tensor<9000xi32>
}"""


def binary(name, type):
    return f"func.func @f(%x: {type}, %y: {type}) -> {type} {{ %r = arith.{name} %x, %y : {type} return %r : {type} }}"


def shift_for_division(root):
    for op in root.collect(arith.DivSI):
        if constant_int(op.rhs) == 4:
            replace(op, arith.ShRSI(op.lhs, constant(ir.Builder.before(op), 2, op.rhs.type)))


def ignore_nans(root):
    for op in root.collect(arith.MaximumF):
        replace(op, arith.MaxNumF(*op.operands))


def compare_by_subtracting(root):
    for op in root.collect(arith.MaxSI):
        b = ir.Builder.before(op)
        is_less = b(arith.CmpI("slt", b(arith.SubI(*op.operands)), constant(b, 0, op.lhs.type)))
        replace(op, arith.Select(is_less, op.rhs, op.lhs))


def forget_frees(root):
    for op in root.collect(memref.Dealloc):
        ir.edit.erase(op)


@pytest.fixture
def check(tmp_path, monkeypatch, capfd):
    def run(text, fault=None, *steps):
        monkeypatch.setitem(passes._passes, "faulty", passes.Pass("faulty", fault, None))
        (path := tmp_path / "x.mlir").write_text(text)
        status = main(
            ["check", str(path), *(steps or ["cse", "faulty", "canonicalize"] * bool(fault))]
        )
        return status, *capfd.readouterr()

    return run


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        *((text, shift_for_division) for text in (QUARTER, LOOKUP, LARGE)),
        (binary("maximumf", "f32"), ignore_nans),
        (binary("maximumf", "tensor<9000xf32>"), ignore_nans),
        (binary("maxsi", "i32"), compare_by_subtracting),
    ],
)
def test_a_planted_fault_is_found(check, text, fault):
    status, out, err = check(text, fault)
    assert (status, out) == (1, "cse: ok\n") and "the pass 'faulty' changes the result" in err
    assert ("so it is compiled" in err) == ("9000" in text)


def test_a_leak_in_a_large_program_is_found(check):
    text = LARGE.replace(
        "  return", "  %s = arith.muli %q, %q : tensor<9000xi32>\n  return"
    ).replace("return %q", "return %s")
    steps = (
        "convert-elementwise-to-linalg",
        "one-shot-bufferize{bufferize-function-boundaries copy-before-write}",
    )
    status, _, err = check(text, forget_frees, *steps, "buffer-deallocation", "faulty", "cse")
    assert status == 1 and "the pass 'faulty' breaks memory safety: memory leak" in err


@pytest.mark.parametrize("type", ["i32", "tensor<?xi8>", "tensor<9000xi32>"])
@pytest.mark.parametrize("name", ["divsi", "shli", "remui"])
def test_inputs_that_the_program_refuses_blame_no_pass(check, name, type):
    text = binary(name, type)
    status, out, err = check(text)
    assert status == 0 or ("before any pass" in err and not out), err


def test_an_endless_draw_is_dropped(check):
    status, out, _ = check("""func.func @f(%n: index) -> index {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %c0) -> index { scf.yield %i : index }
      return %r : index
    }""")
    assert status == 0 and "convert-scf-to-cf: ok" in out


def test_a_model_is_compiled_and_shows_its_progress(check, monkeypatch):
    monkeypatch.setattr(checking, "_MAX_STEPS", 10)
    status, out, err = check((EXAMPLES / "models/dynamic_batch.mlir").read_text())
    assert status == 0 and "auto-vectorize: ok" in out and "draw 2 of" in err


def test_the_first_op_that_departs_from_pytorch_is_named(tmp_path, monkeypatch, capfd):
    torch = pytest.importorskip("torch")

    class Model(torch.nn.Module):
        def forward(self, x, y):
            quarter = torch.div(x + 1, 4, rounding_mode="trunc")
            return (quarter * y).relu().sum(0)

    arguments = torch.arange(24).reshape(4, 6), torch.ones(6)
    torch.export.save(torch.export.export(Model(), arguments), path := tmp_path / "m.pt2")
    assert main(["check", str(path)]) == 0
    assert "agree with PyTorch on 3 sets" in capfd.readouterr().out

    CANONICAL.for_class(arith.DivSI)
    planted = rules.RuleSet()
    planted.add(arith.DivSI)(lambda op, rw: arith.ShRSI(op.lhs, constant(rw, 2, op.rhs.type)))
    monkeypatch.setattr(rules.canonical_rules("arith"), "_included", (planted,))
    assert main(["check", str(path)]) == 1
    error = capfd.readouterr().err.splitlines()[-1]
    assert "test_check.py" in error and "aten.div.Tensor_mode is the first op that departs" in error
