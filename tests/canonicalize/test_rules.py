"""Canonicalization keeps what programs compute, reaches a fixed point, and takes linear time."""

import os
import random

import numpy as np
import pytest
from canonicalize.random_programs import Control, Indices, Scalars, Vectors
from canonicalize.random_shaped import Buffers, Tensors

from lamina import ir
from lamina.analysis.verifier import verify
from lamina.dialects import func
from lamina.interpreter import interpret
from lamina.text import parse_module, print_op
from lamina.transforms.cleanup.canonicalize import canonicalize

SEEDS = range(int(os.environ.get("LAMINA_SEEDS", "60")))


def count_edits(module):
    with ir.Transaction() as transaction:
        canonicalize(module)
        verify(module)
        return len(transaction.journal)


def random_module(kind, seed):
    types = ["index"] * 5 + list(kind.arguments)
    arguments = ", ".join(f"%a{at}: {type}" for at, type in enumerate(types))
    module = parse_module(f"func.func @main({arguments}) {{ return }}")
    (main,) = module.collect(func.Func)
    block = main.regions[0].entry
    ir.edit.erase(block.terminator)
    returned = ir.Builder.at_end(block)
    results = kind(seed, block).run(14)
    returned.insert(func.Return(results))
    signature = ir.FunctionType(block.argument_types, tuple(value.type for value in results))
    ir.set_attr(main, "function_type", ir.TypeAttr(signature))
    verify(module)
    return module, block.argument_types[5:]


def behaviour(module, types, seed):
    rng, printed = random.Random(seed), []

    def draw(type):
        if isinstance(type, ir.ShapedType):
            numbers = rng.sample(range(1000), type.element_count)
            return np.array(numbers, np.int32).reshape(type.shape)
        return rng.choice([0, 1, -1, 2, 127, -128, rng.randrange(1000)])

    arguments = [*range(5), *map(draw, types)]
    results = interpret(module, "main", arguments, write=printed.append)
    return [np.asarray(value).tolist() for value in (*results, *arguments)], printed


@pytest.mark.parametrize("kind", [Scalars, Control, Indices, Vectors, Tensors, Buffers])
def test_keeps_behaviour(kind):
    for seed in SEEDS:
        module, types = random_module(kind, seed)
        text, expected = print_op(module), [behaviour(module, types, run) for run in range(3)]
        count_edits(module)
        report = f"seed {seed}\n{text}\n{print_op(module)}"
        assert [behaviour(module, types, run) for run in range(3)] == expected, report
        assert count_edits(module) == 0, report


def chain(link, count, backwards):
    links = [f"^b{n}(%x{n}: i32):\n{link.format(n=n, next=n + 1)}" for n in range(count)]
    return parse_module(f"""
        func.func @main(%a: i32, %c: i1) -> i32 {{
          %true = arith.constant true
          cf.br ^b0(%a : i32)
          {chr(10).join(links[:: -1 if backwards else 1])}
        ^b{count}(%r: i32):
          return %r : i32
        }}""")


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    "link",
    [
        "cf.br ^b{next}(%x{n} : i32)",
        "%y{n} = arith.addi %x{n}, %a : i32 cf.br ^b{next}(%y{n} : i32)",
        "%y{n} = arith.addi %x{n}, %a : i32 cf.cond_br %true, ^b{next}(%y{n} : i32), ^b0(%a : i32)",
        "cf.cond_br %c, ^b{next}(%x{n} : i32), ^b{next}(%a : i32)",
    ],
)
def test_chains_of_blocks_take_linear_work(link, backwards):
    module = chain(link, 400, backwards)
    assert count_edits(module) < 2.2 * count_edits(chain(link, 200, backwards))
    assert "cf." not in print_op(module)


@pytest.mark.parametrize("kind", [Scalars, Control, Indices, Vectors])
def test_folding_ahead_keeps_behaviour(kind, monkeypatch):
    monkeypatch.setattr("lamina.rewrite.greedy.MIN_OPS", 1)
    test_keeps_behaviour(kind)
