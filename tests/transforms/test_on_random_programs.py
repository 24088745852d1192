"""Each optimizing pass keeps the interpreter's result on the project's generated programs."""

import os

import numpy as np
import pytest
from canonicalize.random_programs import Control, Indices, Scalars, Vectors
from canonicalize.random_shaped import Buffers, Tensors
from canonicalize.test_rules import behaviour, random_module
from fuzz import campaign, generator, loop_nests, schedule_campaign, structured

from lamina.api.module import load
from lamina.driver.catalog import announce_builtin_passes
from lamina.driver.pipeline import interpretable
from lamina.interpreter import interpret
from lamina.rewrite import parse_pipeline, run_pipeline

announce_builtin_passes()
SEEDS = range(int(os.environ.get("LAMINA_SEEDS", "12")))
GENERAL = [
    *("sccp", "mem2reg", "sroa, mem2reg", "int-range-optimizations", "remove-dead-values"),
    *("arith-unsigned-when-equivalent", "control-flow-sink", "duplicate-function-elimination"),
    *("lift-cf-to-scf", "convert-scf-to-cf, sccp, int-range-optimizations, lift-cf-to-scf"),
    *("fold-tensor-subset-ops", "convert-tensor-to-linalg", "resolve-shaped-type-result-dims"),
    *(
        "lower-vector-multi-reduction",
        "lower-vector-multi-reduction{lowering-strategy=inner-reduction}",
    ),
]
FREED = f"{campaign.BUFFERIZE % ''}, {campaign.FREE}"
ON_BUFFERS = [
    f"{campaign.BUFFERIZE % ''}, drop-equivalent-buffer-results, {campaign.FREE}",
    f"{FREED}, optimize-allocation-liveness",
    f"{campaign.BUFFERIZE % ''}, promote-buffers-to-stack, sroa, mem2reg, {campaign.FREE}",
]
ON_LINALG = [
    "linalg-generalize-named-ops, linalg-fold-unit-extent-dims",
    "linalg-generalize-named-ops, linalg-fold-unit-extent-dims{use-rank-reducing-slices}",
    "linalg-generalize-named-ops, linalg-specialize-generic-ops",
    "linalg-generalize-named-ops, linalg-fold-unit-extent-dims, linalg-inline-scalar-operands",
    "linalg-block-pack-matmul{block-factors=2,4,3}",
    "linalg-block-pack-matmul{block-factors=4,2,3 mnk-order=2,0,1 lhs-transpose-inner-blocks}",
    "convert-tensor-to-linalg, fold-tensor-subset-ops, resolve-shaped-type-result-dims",
]


def applied(module, passes):
    if any(op.name == "scf.forall" and op.results for op in module.walk()):
        passes = passes.removeprefix("convert-scf-to-cf,")  # It refuses shared tensors.
    run_pipeline(module, parse_pipeline(passes))
    return module


@pytest.mark.parametrize("passes", GENERAL)
@pytest.mark.parametrize("kind", [Scalars, Control, Indices, Vectors, Tensors, Buffers])
def test_expressions(kind, passes):
    for seed in SEEDS:
        module, types = random_module(kind, seed)
        expected = [behaviour(module, types, run) for run in range(2)]
        applied(module, passes)
        assert [behaviour(module, types, run) for run in range(2)] == expected, seed


@pytest.mark.parametrize("passes", GENERAL[:10] + ON_BUFFERS)
def test_control_flow_and_calls(passes):
    for seed in SEEDS:
        expected = campaign.printed(module := load(generator.generate(seed)))
        found = campaign.printed(applied(module, passes), check_leaks=campaign.FREE in passes)
        assert found == expected, seed


@pytest.mark.parametrize("passes", GENERAL[:10])
def test_loop_nests(passes):
    for seed in SEEDS[::4]:
        expected = loop_nests.interpreted(module := load(loop_nests.generate(seed)), seed)
        assert (
            loop_nests.interpreted(applied(module, f"lower-affine, {passes}"), seed) == expected
        ), seed


@pytest.mark.parametrize("passes", ON_LINALG)
def test_structured_ops(passes):
    def outcome(passes):
        module = applied(load(program.text), passes)
        arguments = schedule_campaign.draw(module, program, seed)
        results = interpret(interpretable(module), "f", arguments, write=print)
        return [np.asarray(x) * 1.0 for x in (*results, *arguments)]

    for seed in range(2 * len(SEEDS)):
        program = structured.generate(seed)
        np.testing.assert_equal(outcome(passes), outcome(""), str(seed))
