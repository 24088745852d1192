import random

from lamina import ir
from lamina.analysis.dominance import acyclic_blocks
from lamina.spec import registry


def reached_from(blocks):
    found, pending = set(), list(blocks)
    while pending:
        if (block := pending.pop()) not in found:
            found.add(block)
            pending += block.successors
    return found


def test_acyclic_blocks_of_random_graphs():
    rng, jump = random.Random(0), registry.unregistered_op("a.jump")
    for _ in range(200):
        region = ir.region_of(*(blocks := [ir.Block() for _ in range(7)]))
        for block in blocks:
            targets = rng.choices(blocks[1:], k=rng.randrange(3))
            ir.Builder.at_end(block).insert(jump.create(successors=targets))
        expected = {b for b in reached_from(blocks[:1]) if b not in reached_from(b.successors)}
        assert acyclic_blocks(region) == expected
