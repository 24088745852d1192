"""A conversion that fails at any point leaves nothing behind."""

import gc

import pytest

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.dialects import linalg, memref
from lamina.driver.catalog import announce_builtin_passes
from lamina.ir.journal import OPEN_JOURNAL, Journal
from lamina.rewrite import RuleSet, convert, parse_pipeline, run_pipeline
from lamina.text import parse_module, print_op

LOOP = """
func.func @sum(%m: memref<?xf32>, %n: index, %c0: index, %c1: index, %zero: f32) -> f32 {
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 {
    %x = memref.load %m[%i] : memref<?xf32>
    %square = arith.mulf %x, %x : f32
    %next = arith.addf %sum, %square : f32
    scf.yield %next : f32
  }
  return %total : f32
}
"""
COPY = """
func.func @copy(%a: memref<4xf32>, %b: memref<4xf32>) {
  memref.copy %a, %b : memref<4xf32> to memref<4xf32>
  memref.copy %b, %a : memref<4xf32> to memref<4xf32>
  return
}
"""


class FailingJournal(Journal):
    """Raises in place of logging edit number `position`."""

    def __init__(self, position):
        self.remaining = position

    def append(self, entry):
        self.remaining -= 1
        if self.remaining == -1:
            raise KeyboardInterrupt("injected")
        super().append(entry)


def live_ops():
    gc.collect()
    return sum(isinstance(item, ir.Op) for item in gc.get_objects())


@pytest.fixture(autouse=True)
def only_new_objects_are_counted():
    announce_builtin_passes()
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


def state(module):
    ops = module.walk()
    blocks = [block for op in ops for region in op.regions for block in region.blocks]
    used = [
        *blocks,
        *(a for b in blocks for a in b.arguments),
        *(r for op in ops for r in op.results),
    ]
    uses = [(id(item), [(id(use.op), use.index) for use in item.uses]) for item in used]
    return print_op(module, generic=True), uses, live_ops()


def fails_at(position, job):
    token = OPEN_JOURNAL.set(FailingJournal(position))
    try:
        job()
    except KeyboardInterrupt:
        return True
    finally:
        OPEN_JOURNAL.reset(token)
    return False


def check_every_position(module, job):
    before, position = state(module), 0
    while fails_at(position, job):
        assert state(module) == before, f"after a failure at journal position {position}"
        position += 1
    verify(module)
    return position


@pytest.mark.parametrize(
    ("prepare", "conversion", "evidence"),
    [
        ("", "convert-scf-to-cf", "cf.cond_br"),
        ("convert-scf-to-cf", "convert-to-llvm", "llvm.func"),
    ],
)
def test_a_real_conversion_fails_at_every_journal_position(prepare, conversion, evidence):
    module = parse_module(LOOP)
    run_pipeline(module, parse_pipeline(prepare))
    assert (
        check_every_position(module, lambda: run_pipeline(module, parse_pipeline(conversion))) > 10
    )
    assert evidence in print_op(module)


def copy_rules():
    rules = RuleSet()

    @rules.add(memref.Copy)
    def to_linalg(op, rw):
        return linalg.Copy.build(op.source, op.target)

    return rules


def test_ops_made_by_a_region_builder_are_undone_at_every_position():
    module = parse_module(COPY)

    def job():
        with ir.Transaction():
            convert(module, copy_rules())
            run_pipeline(module, parse_pipeline("convert-linalg-to-loops"))

    assert check_every_position(module, job) > 10
    assert "memref.store" in print_op(module)


def test_a_rule_whose_product_stays_illegal_is_undone_and_the_next_is_tried():
    module, rules = parse_module(COPY), copy_rules()

    def is_illegal(op):
        return isinstance(op, (memref.Copy, linalg.Copy))

    before = state(module)
    with pytest.raises(ir.Refusal, match=r"3:3: error: cannot convert 'memref.copy'"):
        convert(module, rules, is_illegal=is_illegal)
    assert state(module) == before

    rules.add(memref.Copy)(lambda op, rw: [])
    convert(module, rules, is_illegal=is_illegal)
    assert [op.name for op in module.walk()] == ["builtin.module", "func.func", "func.return"]
