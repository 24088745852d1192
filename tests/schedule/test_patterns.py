"""Each set of patterns rewrites what it is for, and keeps the results."""

import pytest
from schedule.harness import check, patterns

PRELUDE = """
#ijk = affine_map<(i, j, k) -> (i, k)>
#kj = affine_map<(i, j, k) -> (k, j)>
#ji = affine_map<(i, j, k) -> (j, i)>
#product = {indexing_maps = [#ijk, #kj, #ji], iterator_types = ["parallel", "parallel", "reduction"]}
!m = vector<3x3xi32>
!t = tensor<6x6xi32>
func.func @f(%t: !t, %buffer: memref<1x6x1xi32>) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %p = arith.constant 9 : i32
  %a = vector.transfer_read %t[%c0, %c0], %p : !t, !m
  %b = vector.transfer_read %t[%c2, %c2], %p : !t, !m
  %v = vector.transfer_read %t[%c2, %c0], %p : !t, vector<3xi32>
"""
SHOW = """%r = vector.transfer_read %u[%c0, %c0], %p : !t, vector<6x6xi32>
  vector.print %r : vector<6x6xi32>"""
CONTRACT = "vector.contract #product %a, %b, %a : !m, !m into !m"
MASKED_CONTRACT = f"""%m = vector.create_mask %c2, %c2, %c2 : vector<3x3x3xi1>
  %r = vector.mask %m {{ {CONTRACT} }} : vector<3x3x3xi1> -> !m
  vector.print %r : !m"""
TRANSPOSE = "%r = vector.transpose %a, [1, 0] : !m to !m\n vector.print %r : !m"
UNIT = """%x = vector.transfer_read %buffer[%c0, %c2, %c0], %p {in_bounds = [true, true, true]}
    : memref<1x6x1xi32>, vector<1x3x1xi32>
  %y = arith.muli %x, %x : vector<1x3x1xi32>
  vector.transfer_write %y, %buffer[%c0, %c0, %c0] {in_bounds = [true, true, true]}
    : vector<1x3x1xi32>, memref<1x6x1xi32>"""
#: The set, a body, and what its result must show. A leading `-` says what must be gone.
CASES = [
    (
        "vector.reduction_to_contract",
        """%x = vector.broadcast %a : !m to vector<3x3x3xi32>
        %z = vector.broadcast %b : !m to vector<3x3x3xi32>
        %y = vector.transpose %z, [2, 0, 1] : vector<3x3x3xi32> to vector<3x3x3xi32>
        %m = arith.muli %x, %y : vector<3x3x3xi32>
        %r = vector.multi_reduction <add>, %m, %a [1] : vector<3x3x3xi32> to !m
        vector.print %r : !m""",
        "vector.contract",
    ),
    ("vector.lower_contraction", f"%r = {CONTRACT}\n vector.print %r : !m", "outerproduct"),
    ("vector.lower_contraction", MASKED_CONTRACT, "outerproduct"),
    ('vector.lower_contraction lowering_strategy = "dot"', MASKED_CONTRACT, "-vector.contract"),
    (
        "vector.lower_outerproduct",
        "%r = vector.outerproduct %v, %v, %a : vector<3xi32>, vector<3xi32>\n vector.print %r : !m",
        "-outerproduct",
    ),
    (
        "vector.lower_multi_reduction",
        """%r = vector.multi_reduction <maxsi>, %a, %v [1] : !m to vector<3xi32>
        vector.print %r : vector<3xi32>""",
        "-multi_reduction",
    ),
    ("vector.lower_masks", MASKED_CONTRACT, "-create_mask"),
    ("vector.lower_transpose", TRANSPOSE, "-transpose"),
    ('vector.lower_transpose lowering_strategy = "shuffle_1d"', TRANSPOSE, "vector.shuffle"),
    (
        "vector.lower_broadcast",
        "%r = vector.broadcast %v : vector<3xi32> to !m\n vector.print %r : !m",
        "-broadcast",
    ),
    (
        "vector.lower_masked_transfers",
        """%m = vector.create_mask %c2 : vector<3xi1>
        %u = vector.mask %m { vector.transfer_write %v, %t[%c2, %c2] : vector<3xi32>, !t }
          : vector<3xi1> -> !t\n"""
        + SHOW,
        "-vector.mask",
    ),
    (
        "vector.transfer_permutation_patterns",
        """%x = vector.transfer_read %t[%c2, %c0], %p
          {permutation_map = affine_map<(i, j) -> (j, 0)>} : !t, vector<2x5xi32>
        %u = vector.transfer_write %x, %t[%c2, %c2]
          {permutation_map = affine_map<(i, j) -> (j, i)>} : vector<2x5xi32>, !t\n"""
        + SHOW,
        "-permutation_map",
    ),
    (
        "vector.sink_ops",
        """%x = vector.broadcast %v : vector<3xi32> to !m
        %k = arith.constant dense<5> : !m
        %r = arith.subi %x, %k : !m
        vector.print %r : !m""",
        "dense<5> : vector<3xi32>",
    ),
    ("vector.cast_away_vector_leading_one_dim", UNIT, " : vector<3x1xi32>\n"),
    ("vector.drop_unit_dims_with_shape_cast", UNIT, " : vector<3xi32>\n"),
    ("vector.rank_reducing_subview_patterns", UNIT, "vector<3xi32>, memref<6xi32"),
    ("vector.drop_inner_most_unit_dims_from_xfer_ops", UNIT, "vector<1x3xi32>, memref<1x6xi32"),
    *(
        (
            "vector.rewrite_narrow_types",
            f"""%x = vector.transfer_read %t[%c0, %c0], %p : !t, vector<{count}xi32>
            %n = arith.trunci %x : vector<{count}xi32> to vector<{count}xi{width}>
            %c = vector.bitcast %n : vector<{count}xi{width}> to vector<{result}>
            vector.print %c : vector<{result}>""",
            "-bitcast",
        )
        for count, width, result in [(8, 5, "5xi8"), (3, 8, "8xi3"), (6, 24, "9xi16")]
    ),
    (
        "tensor.fold_tensor_subset_ops",
        """%s = tensor.extract_slice %t[1, 2] [4, 4] [1, 1] : !t to tensor<4x4xi32>
        %w = tensor.extract_slice %s[0, 1] [4, 1] [1, 1] : tensor<4x4xi32> to tensor<4xi32>
        %x = vector.transfer_read %w[%c2], %p {in_bounds = [true]} : tensor<4xi32>, vector<2xi32>
        %e = tensor.empty() : tensor<2xi32>
        %y = vector.transfer_write %x, %e[%c0] : vector<2xi32>, tensor<2xi32>
        %u = tensor.insert_slice %y into %t[3, 1] [1, 2] [1, 1] : tensor<2xi32> into !t\n"""
        + SHOW,
        "-_slice",
    ),
    (
        "tensor.decompose_concat",
        """%x = tensor.extract_slice %t[0, 2] [6, 4] [1, 1] : !t to tensor<6x4xi32>
        %y = tensor.extract_slice %t[0, 0] [6, 2] [1, 1] : !t to tensor<6x2xi32>
        %u = tensor.concat dim(1) %x, %y : (tensor<6x4xi32>, tensor<6x2xi32>) -> !t\n"""
        + SHOW,
        "-concat",
    ),
    (
        "linalg.decompose_pad",
        """%x = tensor.extract_slice %t[0, 2] [3, 4] [1, 1] : !t to tensor<3x4xi32>
        %u = tensor.pad %x low[1, 2] high[2, 0] {
        ^bb0(%i: index, %j: index):
          %n = arith.index_cast %i : index to i32
          tensor.yield %n : i32
        } : tensor<3x4xi32> to !t\n"""
        + SHOW,
        "-tensor.pad",
    ),
]


@pytest.mark.parametrize(("name", "body", "sign"), CASES, ids=[case[0] for case in CASES])
def test_set(name, body, sign):
    program = f"{PRELUDE} {body}\n return\n}}\n"
    is_wanted, sign = not sign.startswith("-"), sign.removeprefix("-")
    assert (sign in check(program, patterns(name))) == is_wanted
    assert (sign in check(program, patterns())) != is_wanted
