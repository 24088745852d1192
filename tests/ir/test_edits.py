import pytest

from lamina import ir
from lamina.analysis.dominance import Dominance
from lamina.analysis.verifier import verify
from lamina.dialects import arith, func
from lamina.rewrite import Rewriter
from lamina.text import parse_module, print_op

SOURCE = """
func.func @f(%a: i32, %b: i32) -> i32 {
  %sum = arith.addi %a, %b : i32
  %unused = arith.muli %sum, %sum : i32
  return %sum : i32
}
func.func @g(%a: i32) -> i32 {
  return %a : i32
}
"""


@pytest.fixture
def module():
    return parse_module(SOURCE)


def test_an_op_is_a_user_only_once_inserted(module):
    add = next(module.collect(arith.AddI))
    before = len(add.lhs.uses)
    new = arith.SubI(add.lhs, add.lhs)
    assert len(add.lhs.uses) == before
    ir.Builder.before(add).insert(new)
    assert len(add.lhs.uses) == before + 2


def test_an_erased_op_and_its_results_raise(module):
    mul = next(module.collect(arith.MulI))
    result, b = mul.result, ir.Builder.after(mul)
    ir.edit.erase(mul)
    assert mul.is_erased
    for misuse in (lambda: mul.lhs, lambda: mul.next, lambda: result.type, lambda: b.insert(mul)):
        with pytest.raises(ir.MisuseError, match="erased"):
            misuse()
    with pytest.raises(ir.MisuseError, match="erased"):
        b.insert(arith.AddI.create([result, result], [ir.I32]))


def test_erasing_a_function_erases_what_is_in_it(module):
    function, add = next(module.collect(func.Func)), next(module.collect(arith.AddI))
    block = function.body.entry
    ir.edit.erase(function)
    assert add.is_erased and block.is_erased


def test_an_op_in_use_cannot_be_erased(module):
    text = print_op(module)
    with pytest.raises(ir.MisuseError, match="still uses"):
        ir.edit.erase(next(module.collect(arith.AddI)))
    assert print_op(module) == text


def test_an_analysis_raises_after_an_edit_to_its_function_only(module):
    f, g = module.collect(func.Func)
    add, mul, _ = f.body.entry.ops
    of_f, of_g, of_module = Dominance(f), Dominance(g), Dominance(module)
    assert of_f.precedes(add, mul)
    ir.edit.set_operand(mul, 0, add.lhs)
    for stale in (of_f, of_module):
        with pytest.raises(ir.MisuseError, match="after an edit"):
            stale.precedes(add, mul)
    assert of_g.is_reachable(g.body.entry)


def test_an_analysis_made_during_an_undone_attempt_raises(module):
    f = next(module.collect(func.Func))
    with ir.Attempt():
        ir.edit.erase(next(f.collect(arith.MulI)))
        dominance = Dominance(f)
        raise ir.Refusal("no")
    with pytest.raises(ir.MisuseError):
        dominance.is_reachable(f.body.entry)


def test_a_refusal_undoes_only_its_own_attempt_and_says_why(module):
    add, mul, _ = next(module.collect(func.Func)).body.entry.ops
    rw = Rewriter.before(mul)
    with rw.attempt() as outer:
        rw(arith.SubI(add.lhs, add.rhs))
        with rw.attempt() as inner:
            rw.erase(mul)
            raise ir.Refusal("changed my mind")
        rw(arith.AddI(add.rhs, add.rhs))
    assert outer.refusal is None and inner.refusal.message == "changed my mind"
    assert [op.name for op in add.block.ops[1:4]] == ["arith.subi", "arith.addi", "arith.muli"]
    verify(module)


def test_order_stays_right_under_many_insertions_at_one_point(module):
    add, mul, _ = next(module.collect(func.Func)).body.entry.ops
    latest = add
    for _ in range(200):
        new = ir.Builder.before(mul).insert(arith.SubI(add.lhs, add.rhs))
        assert latest.is_before(new) and new.is_before(mul) and not new.is_before(latest)
        latest = new


def test_the_verifier_finds_a_use_of_an_op_that_was_never_inserted(module):
    add = next(module.collect(arith.AddI))
    ir.edit.set_operand(add, 0, arith.SubI(add.rhs, add.rhs).result)
    with pytest.raises(ir.Error, match="never inserted"):
        verify(module)


def test_a_clone_maps_uses_that_come_before_their_definitions():
    module = parse_module(
        '"x.graph"() ({ %a = "x.op"(%b) : (i32) -> i32 %b = "x.op"(%a) : (i32) -> i32 }) : () -> ()',
        allow_unregistered=True,
    )
    copy = ir.clone(module)
    assert print_op(copy) == print_op(module)
    assert not {v for op in copy.walk() for v in op.operands} & {
        v for op in module.walk() for v in op.results
    }
