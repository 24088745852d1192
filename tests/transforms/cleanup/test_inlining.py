"""Inlining stays quick and small on call graphs that could blow it up."""

from lamina import ir
from lamina.dialects import func
from lamina.text import parse_module
from lamina.transforms.cleanup.inlining import inline


def chain(length, calls):
    """Each function calls the one before it `calls` times."""
    text = "func.func private @f0()\n"
    for n in range(1, length + 1):
        body = f"call @f{n - 1}() : () -> ()\n" * calls + "call @f0() : () -> ()"
        text += f"func.func {'private' * (n < length)} @f{n}() {{ {body} return }}\n"
    return parse_module(text)


def test_long_chain_takes_linear_work():
    module = chain(1500, calls=1)
    with ir.Transaction() as transaction:
        inline(module, default_pipeline="")
        assert len(transaction.journal) < 30 * 1500
    assert [function.sym_name for function in module.collect(func.Func)] == ["f0", "f1500"]


def test_doubling_chain_stays_small():
    module = chain(40, calls=2)
    inline(module, default_pipeline="")
    assert len(list(module.collect(func.Func))) < 10
    assert len(module.walk()) < 10_000
