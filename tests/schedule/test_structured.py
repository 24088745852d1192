"""Each transformation of linalg's ops keeps the results, and does what it is named for."""

import numpy as np
import pytest
from schedule.harness import arguments, check, load, match, observe, patterns, transformed
from schedule.programs import (
    BUFFER_MATMUL,
    CONVOLUTION,
    DYNAMIC_MATMUL,
    DYNAMIC_PACK,
    DYNAMIC_UNPACK,
    LAYER,
    LOOKUP,
    MATMUL,
    PACK,
    ROW_MINIMA,
    SHAPES,
    UNPACK,
    structured,
)

import lamina
from lamina.text import print_op

EVERY_OP = "%op = transform.structured.match interface{TilingInterface} in %root : (H) -> H\n"
MATMULS = match("linalg.matmul")
PACKED, PLAIN = (3, 3, 4), (9, 3)
RELAYOUTS = {
    "pack": (PACK, None),
    "unpack": (UNPACK, None),
    "dynamic-pack": (DYNAMIC_PACK, [PLAIN, PACKED]),
    "dynamic-unpack": (DYNAMIC_UNPACK, [PACKED, PLAIN]),
}
TILEABLE = RELAYOUTS | {
    "matmul": (MATMUL, None),
    "dynamic": (DYNAMIC_MATMUL, SHAPES),
    "buffers": (BUFFER_MATMUL, SHAPES),
    "convolution": (CONVOLUTION, None),
}


def tile(sizes, loops, extra=""):
    return (
        f"%t, %loops:{loops} = transform.structured.tile_using_for %op tile_sizes {sizes} {extra}"
        f" : (H) -> {loops + 1}H\n"
    )


def forall(how):
    return f"%t, %loop = transform.structured.tile_using_forall %op {how} : (H) -> 2H\n"


def vectorize(sizes="", handle="%op"):
    return f"transform.structured.vectorize {handle} {sizes and 'vector_sizes'} {sizes} : H\n"


@pytest.mark.parametrize("name", TILEABLE)
@pytest.mark.parametrize("sizes", ["[1, 1]", "[4, 3]", "[3, [2]]"])
def test_tiling_with_for(name, sizes):
    program, shapes = TILEABLE[name]
    text = check(program, EVERY_OP + tile(sizes, 2, "interchange = [1, 0]"), shapes)
    assert text.count("scf.for ") == 2


@pytest.mark.parametrize("name", TILEABLE)
@pytest.mark.parametrize("how", ["tile_sizes [2, 3]", "num_threads [4, 2]"])
def test_tiling_with_forall(name, how):
    program, shapes = TILEABLE[name]
    assert "scf.forall" in check(program, EVERY_OP + forall(how), shapes)


def test_idle_threads_of_a_strided_convolution():
    strides = "{strides = dense<3> : tensor<1xi64>}"
    program = structured("conv_1d_nwc_wcf", ["1 10 1", "1 1 1", "1 4 1"], strides)
    assert "in (3)" in check(program, EVERY_OP + forall("num_threads [0, 3]"))


def test_forall_refuses_a_reduction():
    with pytest.raises(lamina.Error, match="loop 2 cannot run in parallel"):
        transformed(MATMUL, MATMULS + forall("tile_sizes [0, 0, 2]"))


def test_one_handle_may_hold_all_sizes():
    steps = """%n = transform.param.constant 3 : i64 -> !transform.any_param
      %all = transform.merge_handles %n, %n : !transform.any_param
      %t, %l = transform.structured.tile_using_forall %op tile_sizes *(%all)
        : (H, !transform.any_param) -> 2H"""
    assert "in (2, 3)" in check(MATMUL, MATMULS + steps)


@pytest.mark.parametrize(
    ("program", "sizes", "shapes"),
    [(MATMUL, "[0, 0, 4]", None), (ROW_MINIMA, "[0, 4]", [(3, 9), (3,)])],
    ids=["matmul", "minima"],
)
def test_tiling_a_reduction(program, sizes, shapes):
    step = f"%n:4 = transform.structured.tile_reduction_using_for %op by tile_sizes = {sizes}"
    assert "x4xi32>) outs(%arg" in check(program, EVERY_OP + step + " : (H) -> 4H", shapes)


def test_sizes_come_from_parameters():
    size = "%n = transform.param.constant 3 : i64 -> !transform.param<i64>\n"
    step = "%t, %l = transform.structured.tile_using_for %op tile_sizes [%n]"
    assert "step %c3" in check(
        MATMUL, MATMULS + size + step + " : (H, !transform.param<i64>) -> 2H"
    )


@pytest.mark.parametrize("options", ["", "{use_forall}"])
def test_fuse_brings_every_producer_inside(options):
    results = "%t, %l = {} -> 2H" if options else "%t, %l:2 = {} -> 3H"
    step = results.format(f"transform.structured.fuse %op tile_sizes [2, 3] {options} : (H)")
    text = check(LAYER, match("linalg.generic") + step)
    assert text.index("scf.for") < text.index("linalg.")


@pytest.mark.parametrize(("sizes", "is_inside"), [("[2, 3]", True), ("[2, 0, 4]", False)])
def test_a_fill_is_not_fused_into_a_reduction_loop(sizes, is_inside):
    step = f"%t, %l:2 = transform.structured.fuse %op tile_sizes {sizes} : (H) -> 3H"
    text = check(LAYER, MATMULS + step)
    assert (text.index("scf.for") < text.index("linalg.fill")) == is_inside


@pytest.mark.parametrize(
    ("consumer", "producers"),
    [
        ("generic", '"linalg.fill", "linalg.matmul", "linalg.broadcast"'),
        ("matmul", '"linalg.fill"'),
    ],
)
def test_fusion_into_a_containing_loop(consumer, producers):
    steps = f"""{match(f"linalg.{consumer}")} {forall("tile_sizes [2, 3]")}
      %p = transform.structured.match ops{{[{producers}]}} in %root : (H) -> H
      %f, %l = transform.structured.fuse_into_containing_op %p into %loop : (H, H) -> 2H"""
    text = check(LAYER, steps)
    assert text.index("scf.forall") < text.index("linalg.")


@pytest.mark.parametrize(
    "copy", ["none", "linalg.copy", "bufferization.materialize_in_destination"]
)
def test_padded_tiles_are_static(copy):
    pad = f"""%p:3 = transform.structured.pad %t
      {{padding_dimensions = [0, 1, 2], copy_back_op = "{copy}"}} : (H) -> 3H\n"""
    steps = MATMULS + tile("[2, 3, 4]", 3) + pad
    assert "tensor<2x4xi32>, tensor<4x3xi32>" in check(DYNAMIC_MATMUL, steps, SHAPES)
    steps += vectorize(handle="%p#0") + patterns("linalg.pad_vectorization")
    assert "tensor.pad" not in check(DYNAMIC_MATMUL, steps, SHAPES)


@pytest.mark.parametrize("program", [MATMUL, DYNAMIC_MATMUL], ids=["static", "dynamic"])
def test_padding_to_a_multiple(program):
    pad = """%p:3 = transform.structured.pad %op pad_to_multiple_of [4, 4]
      {padding_dimensions = [0, 2]} : (H) -> 3H\n"""
    assert check(program, MATMULS + pad, SHAPES).count("tensor.pad") == 3
    assert "linalg.fill" in check(program, MATMULS + pad + patterns("linalg.decompose_pad"), SHAPES)


PACKING = MATMULS + "%p = transform.structured.pack %op packed_sizes = [2, 3, 4] : (H) -> H\n"


@pytest.mark.parametrize("program", [MATMUL, DYNAMIC_MATMUL], ids=["static", "dynamic"])
@pytest.mark.parametrize("operand", [1, 2])
def test_packing_and_transposing(program, operand):
    steps = f"""{PACKING}
      %pack = transform.get_producer_of_operand %p[{operand}] : (H) -> H
      %n:3 = transform.structured.pack_transpose %pack with_compute_op(%p)
        outer_perm = [1, 0] inner_perm = [1, 0] : (H, H) -> 3H"""
    text = check(program, steps, SHAPES)
    assert (text.count("linalg.pack"), text.count("outer_dims_perm")) == (3, operand)


def test_packing_refuses_padding_that_changes_a_reduction():
    step = "%p = transform.structured.pack %op packed_sizes = [0, 4] : (H) -> H"
    with pytest.raises(lamina.Error, match="would change the result"):
        transformed(ROW_MINIMA, EVERY_OP + step)


@pytest.mark.parametrize("name", RELAYOUTS)
def test_lowering_relayouts(name):
    (program, shapes), kind = RELAYOUTS[name], name.removeprefix("dynamic-")
    count = 3 if kind == "pack" else 4
    step = f"%n:{count} = transform.structured.lower_{kind} %op : (H) -> {count}H"
    assert f"linalg.{kind}" not in check(program, EVERY_OP + step, shapes)
    steps = tile("[1, 2]", 2) + patterns("linalg.decompose_pack_unpack", "canonicalization")
    assert f"linalg.{kind}" not in check(program, EVERY_OP + steps, shapes)


VECTORIZABLE = {
    "static": (MATMUL, "", None),
    "longer": (MATMUL, "[8, 8, 8]", None),
    "dynamic": (DYNAMIC_MATMUL, "[8, 7, 8]", SHAPES),
    "scalable": (DYNAMIC_MATMUL, "[5, [8], 6]", SHAPES),
    "buffers": (BUFFER_MATMUL, "[6, 8, 6]", SHAPES),
    "minima": (ROW_MINIMA, "[4, 8]", [(3, 5), (3,)]),
    "convolution": (CONVOLUTION, "", None),
    "masked-convolution": (CONVOLUTION, "[1, 6, 4, 3, 2]", None),
    "lookup": (LOOKUP, "[4]", None),
    "layer": (LAYER, "", None),
    "pack": (PACK, "", None),
    "unpack": (UNPACK, "[4, 2, 2, 4]", None),
    "dynamic-pack": (DYNAMIC_PACK, "[4, 3]", [PLAIN, PACKED]),
}


@pytest.mark.parametrize("name", VECTORIZABLE)
def test_vectorization(name):
    program, sizes, shapes = VECTORIZABLE[name]
    text = check(program, EVERY_OP + vectorize(sizes), shapes)
    assert "linalg." not in text
    assert ("x[8]x" in text) == (name == "scalable")


def test_idle_lanes_do_not_divide_by_zero():
    assert "arith.select" in check(LAYER, match("linalg.generic") + vectorize("[8, 8]"))


@pytest.mark.parametrize(
    ("program", "sizes", "message"),
    [
        (MATMUL, "[4, 7, 6]", "at least the op's"),
        (MATMUL, "[8, 8]", "needs 3 vector sizes"),
        (DYNAMIC_MATMUL, "", "needs vector sizes"),
        (MATMUL, "[9999, 9999, 9999]", "too large"),
    ],
    ids=["short", "few", "none", "huge"],
)
def test_vectorization_refuses_bad_sizes(program, sizes, message):
    with pytest.raises(lamina.Error, match=message):
        transformed(program, MATMULS + vectorize(sizes))


def test_vectorizing_a_whole_function():
    step = "%f = transform.structured.vectorize_children_and_apply_patterns %op : (H) -> H"
    text = check(LAYER, match("func.func") + step)
    assert "vector.contract" in text
    assert "linalg." not in text


@pytest.mark.parametrize(
    ("program", "step", "shapes", "expected"),
    [
        (MATMUL, "generalize %op", None, "linalg.generic"),
        (MATMUL, "interchange %op iterator_interchange = [2, 0, 1]", None, '["reduction", "par'),
        (DYNAMIC_MATMUL, "scalarize %op", SHAPES, "tensor<1x1xi32>"),
        (BUFFER_MATMUL, "convert_to_loops %op", SHAPES, "memref.store"),
    ],
    ids=["generalize", "interchange", "scalarize", "loops"],
)
def test_restating(program, step, shapes, expected):
    assert expected in check(
        program, f"{MATMULS} %n = transform.structured.{step} : (H) -> H", shapes
    )


def test_interchange_renumbers_indices():
    step = "%n = transform.structured.interchange %op iterator_interchange = [1, 0] : (H) -> H"
    assert "linalg.index 0" in check(LAYER, match("linalg.generic") + step)


def test_unit_loops_are_dropped():
    steps = MATMULS + "%n = transform.structured.generalize %op : (H) -> H\n"
    steps += patterns("linalg.fold_unit_extent_dims_via_slices")
    program = structured("matmul", ["1 6", "6 7", "1 7"])
    assert '["parallel", "reduction"]' in check(program, steps)


KERNEL = (
    MATMULS
    + tile("[2, 4, 3]", 3)
    + vectorize("[2, 4, 3]", "%t")
    + patterns(
        "vector.lower_contraction",
        "vector.transfer_permutation_patterns",
        "tensor.fold_tensor_subset_ops",
        "canonicalization",
    )
)


@pytest.mark.parametrize(
    "steps",
    [KERNEL, PACKING, MATMULS + forall("num_threads [4, 2]") + vectorize("[2, 4, 8]", "%t")],
    ids=["kernel", "packed", "forall"],
)
def test_scheduled_code_compiles(steps):
    module = load(DYNAMIC_MATMUL)
    program = lamina.compile(print_op(transformed(DYNAMIC_MATMUL, steps)))
    np.testing.assert_equal(program.f(*arguments(module, SHAPES)), observe(module, SHAPES)[0])


def test_specializing():
    steps = (
        MATMULS
        + """%g = transform.structured.generalize %op : (H) -> H
      %s = transform.structured.specialize %g : (H) -> H"""
    )
    assert "linalg.matmul" in check(MATMUL, steps)


@pytest.mark.parametrize("program", [MATMUL, DYNAMIC_MATMUL, BUFFER_MATMUL])
@pytest.mark.parametrize("loop", range(3))
def test_splitting(program, loop):
    steps = f"%parts = transform.structured.split %op after 4 {{dimension = {loop}}} : H"
    assert check(program, MATMULS + steps, SHAPES).count("linalg.matmul") == 2


@pytest.mark.parametrize("options", ["", ", inner_parallel", ", insert_split_dimension = 2"])
def test_splitting_a_reduction(options):
    steps = (
        f"%r:4 = transform.structured.split_reduction %op {{split_factor = 3{options}}} : (H) -> 4H"
    )
    assert "linalg.reduce" in check(MATMUL, MATMULS + steps)


@pytest.mark.parametrize(
    "options", ["", "use_alloca", "use_full_tiles_by_default", "use_original_subview_size"]
)
def test_promotion(options):
    steps = tile("[2, 4, 4]", 3) + f"%p = transform.structured.promote %t {{{options}}} : (H) -> H"
    assert check(BUFFER_MATMUL, MATMULS + steps, SHAPES).count("memref.alloc") == 3


@pytest.mark.parametrize("how", ["by 1 loops", "by 2 loops", "by 2 loops, transpose by [1, 0]"])
def test_hoisting_a_pad(how):
    steps = f"""{MATMULS}{tile("[2, 4]", 2)}
      %padded, %pads, %back = transform.structured.pad %t {{padding_dimensions = [0, 1, 2],
        padding_values = [0 : i32, 0 : i32, 0 : i32]}} : (H) -> 3H
      %pad = transform.get_producer_of_operand %padded[1] : (H) -> H
      %hoisted = transform.structured.hoist_pad %pad {how} : (H) -> H"""
    assert check(MATMUL, steps).count("scf.for ") == 3


def test_coalescing():
    steps = MATMULS + tile("[2, 4]", 2) + "%one = transform.loop.coalesce %loops#0 : (H) -> H"
    assert check(DYNAMIC_MATMUL, steps, SHAPES).count("scf.for ") == 1


@pytest.mark.parametrize(
    ("predicate", "holds"),
    [
        ('body %x {contraction = ["arith.muli", "arith.addi"]} : H', True),
        ("body %x {elementwise} : H", False),
        ("body %x {reduction_position = 0} : H", True),
        ("dim %x[except(-1)] {parallel} : H", True),
        ("dim %x[all] {parallel} : H", False),
        ("input %x[all] {projected_permutation} : H", True),
        ("init %x[0] {permutation} : H", False),
    ],
)
def test_matching_structured_ops(predicate, holds):
    steps = f"""{MATMULS}
      %found = transform.match.structured failures(suppress) %op : (H) -> H {{
      ^bb0(%x: H):
        transform.match.structured.{predicate}
        %y = transform.match.structured.result %x[0] single : (H) -> H
        transform.match.structured.yield %y : H
      }}
      transform.annotate %found "seen" : H"""
    assert ("seen" in check(MATMUL, steps)) == holds


def test_an_unknown_attribute_is_refused():
    with pytest.raises(lamina.Error, match="'unheard_of'"):
        check(MATMUL, MATMULS + "%g = transform.structured.generalize %op {unheard_of} : (H) -> H")


@pytest.mark.parametrize("strategy", ["dot", "outerproduct", "parallelarith"])
def test_strategies_for_contractions(strategy):
    steps = MATMULS + "transform.structured.vectorize %op {create_named_contraction} : H\n"
    assert "vector.contract" in check(MATMUL, steps)
    text = check(
        MATMUL, steps + patterns(f"vector.lower_contraction lowering_strategy = {strategy}")
    )
    assert "vector.contract" not in text and ("vector.reduction" in text) == (strategy == "dot")
