import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import lamina
from lamina import extend as ex
from lamina.cli import opt
from lamina.extend import arith, func, linalg, scf, tensor

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/extending.md").read_text()


@pytest.mark.parametrize("code", re.findall(r"```python\n(.*?)```", PAGE, re.S), ids=lambda _: "")
def test_the_examples_of_the_manual_hold(code):
    assert "assert " in code
    exec(code, {"__name__": "manual"})


def test_the_manual_gives_each_public_name():
    quoted = " ".join(re.findall(r"`+([^`]+)`+", PAGE))
    assert [name for name in ex.__all__ if not re.search(rf"\b{name}\b", quoted)] == []


def test_the_example_dialect(capsys):
    runpy.run_path(str(ROOT / "examples/polynomials.py"), run_name="__main__")
    assert capsys.readouterr().out == "[ 1.  3.  9. 19.]\n"


def function_in_a_module(inputs, results):
    module = ex.new_module()
    top = ex.Builder.at_end(module.regions[0].entry)
    function = top.insert(func.Func.build("f", inputs, results))
    return module, function.arguments, ex.Builder.at_end(function.body.entry)


def test_a_built_loop_runs():
    module, (count,), b = function_in_a_module([ex.INDEX], [ex.INDEX])
    zero, one = ex.constant(b, 0, ex.INDEX), ex.constant(b, 1, ex.INDEX)
    loop = b.insert(scf.For.build(zero, count, one, [zero]))
    inner = ex.Builder.at_end(loop.body.entry)
    inner.insert(scf.Yield([inner(arith.AddI(*loop.body.entry.arguments))]))
    b.insert(func.Return(loop.results))
    assert lamina.compile(ex.print_ir(module)).f(10) == 45


def test_a_constant_of_dynamic_shape_is_refused():
    _, _, b = function_in_a_module([], [])
    with pytest.raises(ex.Refusal, match="needs a static shape"):
        ex.constant(b, 1.0, ex.TensorType((ex.DYNAMIC,), ex.F32))


def test_built_ir_is_verified():
    module, _, _ = function_in_a_module([], [])
    with pytest.raises(lamina.Error, match="terminator"):
        ex.print_ir(module)
    assert '"func.func"' in ex.print_ir(module, generic=True)


def test_a_schedule_tiles_a_built_op():
    type, (i, j) = ex.TensorType((8, 8), ex.F32), ex.affine_dims(2)
    module, (x,), b = function_in_a_module([type], [type])
    maps = [ex.AffineMap.of(2, [j, i]), ex.AffineMap.of(2, [i, j])]
    empty = b(tensor.Empty([], type))
    negated = linalg.Generic.build(
        [x], [empty], maps, ["parallel"] * 2, lambda b, elements: [b(arith.NegF(elements[0]))]
    )
    b.insert(func.Return([b(negated)]))
    ex.run_schedule(
        module,
        """module attributes {transform.with_named_sequence} {
          transform.named_sequence @__transform_main(%root: !transform.any_op) {
            %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
            %tile, %loop = transform.structured.tile_using_for %op tile_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
            transform.yield
          }
        }""",
    )
    assert len([*module.collect(scf.For)]) == 1
    data = np.arange(64, dtype=np.float32).reshape(8, 8)
    assert np.array_equal(lamina.compile(ex.print_ir(module)).f(data), -data.T)


class Fixed(ex.DialectType, name="fixed.q"):
    bits: int

    @classmethod
    def parse_body(cls, p):
        p.expect("<")
        bits = p.integer()
        p.expect(">")
        return cls(bits)

    def body(self, show):
        return f"<{self.bits}>"


FIXED = ex.Constraint("a fixed-point number", lambda type: isinstance(type, Fixed))


class Encode(ex.Pure, name="fixed.encode"):
    source, result = ex.Operand(ex.F32), ex.Result(FIXED)
    syntax = "$source attr-dict `:` type($result)"


class Raw(ex.Pure, name="fixed.raw"):
    source, result = ex.Operand(FIXED), ex.Result(ex.I32)
    syntax = "$source attr-dict `:` type($source)"


class AsIntegers(ex.TypeConverter):
    def conversion_of(self, type):
        return ex.I32 if isinstance(type, Fixed) else type


@ex.define_pass("fixed-to-arith")
def fixed_to_arith(module):
    rules = ex.RuleSet()
    rules.add(Raw)(lambda op, rw: rw.converted(op.source))

    @rules.add(Encode)
    def encode(op, rw):
        scale = ex.constant(rw, SETTINGS["base"] ** op.result.type.bits, ex.F32)
        return arith.FPToSI(rw(arith.MulF(op.source, scale)), ex.I32)

    ex.convert(module, rules, AsIntegers())


ex.register_lowering("fixed", "fixed-to-arith")
SETTINGS = {"base": 2.0}
PROGRAM = """func.func @f(%x: f32) -> i32 {
  %q = fixed.encode %x : !fixed.q<4>
  %r = fixed.raw %q : !fixed.q<4>
  return %r : i32
}"""


def test_a_dialect_with_a_type_is_lowered_and_never_cached(monkeypatch):
    assert "!fixed.q<4>" in str(lamina.parse(PROGRAM))
    assert lamina.compile(PROGRAM).f(1.5) == 24
    monkeypatch.setitem(SETTINGS, "base", 10.0)
    assert lamina.compile(lamina.parse(PROGRAM)).f(1.5) == 15000


def test_the_commands_know_what_this_process_has_defined(tmp_path, capfd):
    (path := tmp_path / "in.mlir").write_text(PROGRAM)
    assert opt.main([str(path), "-fixed-to-arith"]) == 0
    assert "arith.fptosi" in capfd.readouterr().out
