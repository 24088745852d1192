import runpy
from pathlib import Path
from typing import Literal

import pytest

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.dialects import arith
from lamina.driver.catalog import announce_builtin_passes
from lamina.driver.pass_index import PASS_MODULES
from lamina.rewrite import (
    RuleSet,
    Step,
    TypeConverter,
    apply_greedily,
    convert,
    parse_pipeline,
    run_pipeline,
)
from lamina.rewrite.passes import Pass, find_pass
from lamina.spec import Const, Var, constant
from lamina.text import parse_module, print_op

SOURCE = """
func.func @f(%a: i32, %b: i32) -> i32 {
  %two = arith.constant 2 : i32
  %x = arith.muli %two, %a : i32
  %y = arith.addi %x, %b : i32
  return %y : i32
}
"""
x = Var("x")


@pytest.fixture
def module():
    announce_builtin_passes()
    return parse_module(SOURCE)


def names(module):
    return [op.name.removeprefix("arith.") for op in module.walk()[2:-1]]


def test_a_pattern_matches_a_commutative_op_either_way_round(module):
    rules = RuleSet()
    rules.add(arith.MulI.of(x, Const("c")))(lambda x, c: arith.AddI(x, x) if c == 2 else None)
    assert apply_greedily(module, rules)
    assert names(module) == ["addi", "addi"]


@pytest.mark.parametrize("refuse", [False, True])
def test_a_rule_that_gives_up_leaves_nothing(module, refuse):
    rules, text = RuleSet(), print_op(module)

    @rules.add(arith.AddI)
    def give_up(op, rw):
        ir.edit.set_operand(op, 0, constant(rw, 5, ir.I32))
        if refuse:
            raise ir.Refusal("no")

    assert not apply_greedily(module, rules)
    assert print_op(module) == text


def test_rules_that_never_settle_are_reported_and_undone(module):
    rules, text = RuleSet(), print_op(module)
    rules.add(arith.AddI)(lambda op, rw: arith.AddI(op.rhs, op.lhs))
    with pytest.raises(ir.MisuseError, match="do not converge"):
        apply_greedily(module, rules)
    assert print_op(module) == text


def test_a_conversion_casts_only_at_its_borders(module):
    class Widening(TypeConverter):
        def conversion_of(self, type):
            return ir.I64

    rules = RuleSet()
    rules.add(arith.AddI, arith.MulI)(lambda op, rw: type(op)(*rw.all_converted(op.operands)))
    convert(
        module,
        rules,
        Widening(),
        is_illegal=lambda op: isinstance(op, (arith.AddI, arith.MulI)) and op.lhs.type is ir.I32,
    )
    verify(module)
    assert next(module.collect(arith.AddI)).lhs.op is next(module.collect(arith.MulI))
    assert names(module).count("builtin.unrealized_conversion_cast") == 4


def test_a_pass_that_breaks_the_ir_is_undone_and_named(module):
    def vandal(root):
        ir.edit.set_type(next(root.collect(arith.AddI)).result, ir.F32)

    text = print_op(module)
    with pytest.raises(ir.Error, match="the pass 'vandal' left this behind"):
        run_pipeline(module, [Step(Pass("vandal", vandal, None), {})])
    assert print_op(module) == text


def test_options_follow_from_the_signature():
    def job(
        root,
        *,
        size: int = 1,
        on: bool = False,
        dims: tuple[int, ...] = (),
        mode: Literal["a", "b"] = "a",
    ):
        pass

    parse = Pass("job", job, None).parse_options
    assert parse("size=3 on dims=4,5 mode=b") == {
        "size": 3,
        "on": True,
        "dims": (4, 5),
        "mode": "b",
    }
    for text, message in (("sise=3", "did you mean 'size'"), ("mode=c", "'c' is not a value")):
        with pytest.raises(ir.Error, match=message):
            parse(text)


def test_nested_pipelines(module):
    (nested, last) = parse_pipeline("func.func(cse, canonicalize{max-iterations=2}), cse")
    assert (nested.op_name, nested.steps[1].options) == ("func.func", {"max_iterations": 2})
    assert last.definition.name == "cse"
    for text in ("func.func(cse", "cse)", "cse{", "canonicalise"):
        with pytest.raises(ir.Error):
            parse_pipeline(text)


def test_the_index_lists_each_pass_under_its_module(module):
    found = runpy.run_path(str(Path(__file__).parents[2] / "tools/pass_index.py"))["found_passes"]()
    assert found == PASS_MODULES, "run tools/pass_index.py"
    assert all(find_pass(name).summary for names in PASS_MODULES.values() for name in names.split())


def test_a_late_edit_reaches_a_rule_that_looks_far_back():
    module = parse_module("""func.func @f(%a: i32, %b: i32) -> i32 {
      %x = arith.muli %a, %b : i32
      %y = arith.addi %x, %b : i32
      %z = arith.subi %y, %a : i32
      %w = arith.xori %z, %a : i32
      return %w : i32
    }""")
    rules, product = RuleSet(), next(module.collect(arith.MulI))

    @rules.add(arith.XOrI)
    def after_a_square(op, rw):
        return arith.OrI(op.lhs, op.rhs) if product.lhs is product.rhs else None

    @rules.add(type(product.block.terminator))
    def make_a_square(op, rw):
        if product.lhs is not product.rhs:
            ir.edit.set_operand(product, 1, product.lhs)
            return True
        return None

    apply_greedily(module, rules, fold=False)
    assert names(module) == ["muli", "addi", "subi", "ori"]
