import sys
import threading

import numpy as np
import pytest

import lamina
from lamina import ir
from lamina.api.module import load
from lamina.driver.catalog import announce_builtin_passes
from lamina.rewrite import Step, parse_pipeline, run_pipeline
from lamina.rewrite.passes import find_pass, pass_names
from lamina.text import limits, raised_recursion_limit

from . import programs

REFUSED = """modules ifs tuples function_types structs llvm_arrays async_values arrays dictionaries
    dense_rows call_sites location_aliases doubling_aliases copied_aliases repeated_aliases
    parentheses negations quotients digits rank wide_integer splat_written splat_summed splat_returned
    sparse_read splat_global llvm_global long_vector vector_rows vector_splat vector_mask
    vector_transfer"""
CHAINS = programs.BLOCK_CHAINS | programs.OP_CHAINS


def result_of(text):
    return lamina.compile(text, cache=False).main()


@pytest.mark.parametrize("name", REFUSED.split())
def test_past_a_limit_the_message_names_it(name):
    with pytest.raises(lamina.Error, match=r"^<string>:\d+:\d+: error: .*past the limit"):
        result_of(programs.EXCESSES[name](3100))


@pytest.mark.parametrize(
    "name", ["convert-to-llvm", "convert-vector-to-llvm", "convert-vector-to-scf"]
)
def test_passes_refuse_a_huge_vector(name):
    announce_builtin_passes()
    with pytest.raises(lamina.Error, match="past the limit"):
        run_pipeline(load(programs.EXCESSES["vector_mask"](0)), [Step.named(name)])


def test_a_splat_that_is_only_read_is_never_stored():
    assert result_of(programs.EXCESSES["splat_read"](0)) == 2


@pytest.mark.parametrize(
    ("element", "literal", "value"),
    [("f32", "2.5", 2.5), ("i1", "true", True), ("complex<f64>", "(1.0, -2.0)", 1 - 2j)],
)
def test_a_large_splat_is_filled_in_on_loading(element, literal, value):
    type = f"tensor<1100x1000x{element}>"
    text = f"""func.func @main() -> {type} {{
      %t = arith.constant dense<{literal}> : {type}
      return %t : {type}
    }}"""
    for _ in "compiled", "cached":
        assert np.array_equal(lamina.compile(text).main(), np.full((1100, 1000), value))


@pytest.mark.parametrize(
    ("name", "depth"),
    [("if", 1000), ("tensor_if", 1000), ("for", 140), ("tensor_for", 140), ("parallel", 60)],
)
def test_deep_nests_run_on_another_thread(name, depth):
    results = []
    thread = threading.Thread(target=lambda: results.append(result_of(programs.NESTS[name](depth))))
    thread.start()
    thread.join()
    assert results == [2]


def test_inlining_does_not_turn_a_chain_of_calls_into_a_deep_nest():
    module = load(CHAINS["guarded_calls"](200))
    announce_builtin_passes()
    run_pipeline(module, [Step.named("inline", "default-pipeline=")])
    assert 50 < max(len([*op.ancestors()]) for op in module.walk()) < 70


def frames_in_use():
    frame, count = sys._getframe(), 0
    while frame := frame.f_back:
        count += 1
    return count


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", ["exits", "buffer_blocks", "calls", "inserts", "views"])
def test_no_pass_recurses_along_a_chain(name, monkeypatch):
    announce_builtin_passes()
    steps = [Step(find_pass(each), {}) for each in pass_names()]
    steps.append(Step.named("one-shot-bufferize", "bufferize-function-boundaries"))
    module, limit = load(CHAINS[name](130)), sys.getrecursionlimit()
    monkeypatch.setattr(limits, "_FRAMES_PER_REGION", 0)
    for step in steps:
        sys.setrecursionlimit(frames_in_use() + 120)
        try:
            with ir.Transaction() as transaction:
                run_pipeline(module, [step], verify_each=False)
                transaction.roll_back()
        except ir.Error as error:  # A pass may refuse such IR, but not for its length.
            assert "stack" not in error.message, step.definition.name
        finally:
            sys.setrecursionlimit(limit)


@pytest.mark.parametrize("error", [MemoryError, RecursionError])
def test_running_out_is_an_error(error):
    with pytest.raises(lamina.Error, match="the limit of"), raised_recursion_limit():
        raise error


@pytest.mark.parametrize("shape", [(2, 1, 3, 1, 2, 2, 1, 1, 2, 3, 1, 2, 5), (2, 0, *[1] * 11)])
def test_a_high_dynamic_rank_gets_a_shallow_nest(shape):
    type = f"tensor<{'?x' * 13}f32>"
    text = f"""func.func @f(%a: {type}, %b: {type}) -> {type} {{
      %r = linalg.transpose ins(%a : {type}) outs(%b : {type}) permutation = {[*range(13)][::-1]}
      return %r : {type}
    }}"""
    x = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_array_equal(lamina.compile(text).f(x, np.zeros_like(x.T)), x.T)
    announce_builtin_passes()
    passes = "one-shot-bufferize{bufferize-function-boundaries}, convert-linalg-to-loops"
    run_pipeline(module := load(text), parse_pipeline(f"{passes}, coalesce-deep-nests"))
    assert sum(op.name == "scf.for" for op in module.walk()) == 5


def test_only_the_innermost_levels_of_a_deep_nest_are_analysed(monkeypatch):
    from lamina.schedule.loops import nests

    sizes, raise_all = [], nests.raise_all
    monkeypatch.setattr(
        nests, "raise_all", lambda op: sizes.append(len(op.walk())) or raise_all(op)
    )
    assert result_of(programs.NESTS["for"](60)) == 2
    assert 0 < len(sizes) <= 10 and max(sizes) < 50
