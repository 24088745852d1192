"""The greedy driver offers an op only to the rules that its operands could satisfy."""

from lamina.dialects import arith
from lamina.rewrite import RuleSet, apply_greedily
from lamina.text import parse_module


def test_fed_by_skips_other_ops():
    module = parse_module("""func.func @f(%a: f32) -> f32 {
      %0 = arith.negf %a : f32
      %1 = arith.addf %a, %0 : f32
      %2 = arith.addf %1, %a : f32
      return %2 : f32
    }""")
    rules, offered = RuleSet(), []
    rules.add(arith.AddF, fed_by=arith.NegF)(lambda op, rw: offered.append(op))
    apply_greedily(module, rules)
    assert offered == [next(module.collect(arith.AddF))]
