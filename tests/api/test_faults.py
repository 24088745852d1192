"""Without the sanitizer, a fault raises with its line, and the same function then works."""

import re
import threading
from contextlib import suppress

import numpy as np
import pytest
from api.heap import bytes_in_use

import lamina

ROWS = "affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>"
TABLE, V = np.arange(12, dtype=np.float32).reshape(4, 3), np.arange(8, dtype=np.float32)
LEAST = -(2**31)


def ints(*numbers):
    return np.array(numbers, np.int32)


def bools(*flags):
    return np.array(flags, bool)


# For each function: its signature and body, in which `// !` marks the line at fault; arguments that
# work, and their result; and arguments that do not, each with words of the message.
CASES = {
    "embedding": (
        f"""(%t: tensor<?x3xf32>, %ids: tensor<2xi32>) -> tensor<2x3xf32> {{
        %e = tensor.empty() : tensor<2x3xf32>
        %r = linalg.generic {{indexing_maps = [{ROWS}], iterator_types = ["parallel", "parallel"]}} ins(%ids : tensor<2xi32>) outs(%e : tensor<2x3xf32>) {{
        ^bb0(%id: i32, %o: f32):
          %i = arith.index_cast %id : i32 to index
          %j = linalg.index 1 : index
          %x = tensor.extract %t[%i, %j] : tensor<?x3xf32> // !
          linalg.yield %x : f32
        }} -> tensor<2x3xf32>
        return %r : tensor<2x3xf32>""",
        (TABLE, ints(3, 0)),
        TABLE[[3, 0]],
        [((TABLE, ints(0, 4)), "4 is out of range for the size 4"), ((TABLE, ints(-1, 0)), "-1 is out"), ((TABLE[:0], ints(0, 0)), "size 0")],
    ),
    "insert": (
        """(%t: tensor<8xf32>, %i: index, %x: f32) -> tensor<8xf32> {
        %r = tensor.insert %x into %t[%i] : tensor<8xf32> // !
        return %r : tensor<8xf32>""",
        (V, 7, 7.0),
        V,
        [((V, 8, 0.0), "out-of-bounds"), ((V, 2**40, 0.0), "1099511627776")],
    ),
    "inner_dimension": (
        """(%m: memref<4x3xf32>, %j: index) -> f32 {
        %c0 = arith.constant 0 : index
        %x = memref.load %m[%c0, %j] : memref<4x3xf32> // !
        return %x : f32""",
        (TABLE, 2),
        2,
        [((TABLE, 3), "dimension 1")],
    ),
    "loop": (
        """(%m: memref<?xf32>, %first: index, %end: index) -> f32 {
        %c2 = arith.constant 2 : index
        %zero = arith.constant 0.0 : f32
        %r = scf.for %i = %first to %end step %c2 iter_args(%s = %zero) -> f32 {
          %x = memref.load %m[%i] : memref<?xf32> // !
          %t = arith.addf %s, %x : f32
          scf.yield %t : f32
        }
        return %r : f32""",
        (V, 1, 9),
        16,
        [((V, 0, 9), "8 is out"), ((V, -2, 4), "-2 is out")],
    ),
    "wrapping_loop": (
        """(%m: memref<?xf32>, %n: index, %x: f32) {
        affine.for %i = 0 to %n {
          affine.store %x, %m[%i * 4] : memref<?xf32> // !
        }
        return""",
        (V.copy(), 2, 1.0),
        None,
        [((V.copy(), 2**62 + 1, 1.0), "out-of-bounds")],
    ),
    "wrapping_slice": (
        """(%t: tensor<?xf32>, %n: index) -> tensor<?xf32> {
        %r = tensor.extract_slice %t[0] [%n] [4] : tensor<?xf32> to tensor<?xf32> // !
        return %r : tensor<?xf32>""",
        (V, 2),
        V[::4],
        [((V, 2**62 + 1), "slice")],
    ),
    "wrapping_reshape": (
        """(%t: tensor<?xf32>, %n: index) -> tensor<?x?xf32> {
        %r = tensor.expand_shape %t [[0, 1]] output_shape [%n, %n] : tensor<?xf32> into tensor<?x?xf32> // !
        return %r : tensor<?x?xf32>""",
        (V[:4], 2),
        [[0, 1], [2, 3]],
        [((V[:0], 2**32), "size mismatch")],
    ),
    "static_reinterpretation": (
        """(%m: memref<?xf32>) -> memref<2x4xf32> {
        %r = memref.reinterpret_cast %m to offset: [0], sizes: [2, 4], strides: [4, 1] : memref<?xf32> to memref<2x4xf32> // !
        return %r : memref<2x4xf32>""",
        (V,),
        V.reshape(2, 4),
        [((V[:7],), "out-of-bounds view")],
    ),
    "use_after_free": (
        """(%n: index, %uses: i1, %x: f32) {
        %m = memref.alloc(%n) : memref<?xf32>
        %view = memref.subview %m[0] [1] [1] : memref<?xf32> to memref<f32, strided<[]>>
        memref.dealloc %m : memref<?xf32>
        scf.if %uses {
          memref.store %x, %view[] : memref<f32, strided<[]>> // !
        }
        return""",
        (8, False, 1.0),
        None,
        [((10**7, True, 1.0), "use after free")],
    ),
    "freed_result": (
        """(%n: index) -> memref<?xf32> {
        %m = memref.alloc(%n) : memref<?xf32>
        memref.dealloc %m : memref<?xf32>
        return %m : memref<?xf32> // !""",
        None,
        None,
        [((10**7,), "use after free")],
    ),
    "unreachable": (
        """() {
        ub.unreachable // !""",
        None,
        None,
        [((), "must not be reached")],
    ),
    "idle_loop": (
        """(%m: memref<?xf32>, %n: index, %k: index, %x: f32) {
        affine.for %i = 0 to %n {
          affine.store %x, %m[%i + symbol(%k)] : memref<?xf32> // !
        }
        return""",
        (V.copy(), 0, 100, 1.0),
        None,
        [((V.copy(), 1, 100, 1.0), "100 is out")],
    ),
    "step": (
        """(%m: memref<8xf32>, %step: index, %x: f32) {
        %c0 = arith.constant 0 : index
        %c8 = arith.constant 8 : index
        scf.for %i = %c0 to %c8 step %step { // !
          memref.store %x, %m[%i] : memref<8xf32>
        }
        return""",
        (V.copy(), 3, 1.0),
        None,
        [((V.copy(), step, 1.0), "must be positive") for step in (0, -1)],
    ),
    "slice": (
        """(%t: tensor<?xf32>, %at: index, %n: index, %step: index) -> tensor<?xf32> {
        %r = tensor.extract_slice %t[%at] [%n] [%step] : tensor<?xf32> to tensor<?xf32> // !
        return %r : tensor<?xf32>""",
        (V, 7, 4, -2),
        V[::-2],
        [((V, 6, 3, 1), "slice"), ((V, -1, 1, 1), "slice"), ((V, 0, -1, 1), "negative"), ((V, 0, 5, 2**62), "slice")],
    ),
    "computed_into_a_slice": (
        """(%m: memref<8xf32>, %at: index, %x: f32) -> tensor<8xf32> {
        %t = bufferization.to_tensor %m restrict writable : memref<8xf32> to tensor<8xf32>
        %e = tensor.empty() : tensor<2xf32>
        %f = linalg.fill ins(%x : f32) outs(%e : tensor<2xf32>) -> tensor<2xf32>
        %true = arith.cmpf oeq, %x, %x : f32
        cf.assert %true, "a number"
        %r = tensor.insert_slice %f into %t[%at] [2] [1] : tensor<2xf32> into tensor<8xf32> // !
        return %r : tensor<8xf32>""",
        (V.copy(), 6, 0.0),
        [0, 1, 2, 3, 4, 5, 0, 0],
        [((V.copy(), 2**44, 0.0), "slice")],
    ),
    "subview": (
        """(%m: memref<8xf32>, %at: index, %x: f32) {
        %v = memref.subview %m[%at] [2] [1] : memref<8xf32> to memref<2xf32, strided<[1], offset: ?>> // !
        linalg.fill ins(%x : f32) outs(%v : memref<2xf32, strided<[1], offset: ?>>)
        return""",
        (V.copy(), 6, 0.0),
        None,
        [((V.copy(), 7, 0.0), "8 is out")],
    ),
    "tensor_gather": (
        """(%t: tensor<8xf32>, %ids: tensor<2x1xi32>) -> tensor<2xf32> {
        %r = tensor.gather %t[%ids] gather_dims([0]) : (tensor<8xf32>, tensor<2x1xi32>) -> tensor<2xf32> // !
        return %r : tensor<2xf32>""",
        (V, ints([7], [1])),
        [7, 1],
        [((V, ints([7], [8])), "8 is out")],
    ),
    "vector_load": (
        """(%m: memref<?xf32>, %i: index) -> f32 {
        %v = vector.load %m[%i] : memref<?xf32>, vector<4xf32> // !
        %r = vector.reduction <add>, %v : vector<4xf32> into f32
        return %r : f32""",
        (V, 4),
        22,
        [((V, 5), "8 is out")],
    ),
    "masked_load": (
        """(%m: memref<?xf32>, %i: index, %flags: memref<4xi1>) -> f32 {
        %c0 = arith.constant 0 : index
        %zeros = arith.constant dense<0.0> : vector<4xf32>
        %mask = vector.load %flags[%c0] : memref<4xi1>, vector<4xi1>
        %v = vector.maskedload %m[%i], %mask, %zeros : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32> // !
        %r = vector.reduction <add>, %v : vector<4xf32> into f32
        return %r : f32""",
        (V, 6, bools(0, 1, 0, 0)),
        7,
        [((V, 6, bools(0, 0, 1, 0)), "lane")],
    ),
    "transfer": (
        """(%m: memref<4x3xf32>, %i: index, %n: index) -> f32 {
        %c0 = arith.constant 0 : index
        %pad = arith.constant 0.0 : f32
        %mask = vector.create_mask %n, %n : vector<2x4xi1>
        %v = vector.transfer_read %m[%i, %c0], %pad, %mask {in_bounds = [true, false]} : memref<4x3xf32>, vector<2x4xf32> // !
        %r = vector.multi_reduction <add>, %v, %pad [0, 1] : vector<2x4xf32> to f32
        return %r : f32""",
        (TABLE, 3, 1),
        9,
        [((TABLE, 3, 2), "4 is out")],
    ),
    "vector_gather": (
        """(%m: memref<4x3xf32>, %ids: memref<2xi32>, %n: index) -> f32 {
        %c0 = arith.constant 0 : index
        %zeros = arith.constant dense<0.0> : vector<2xf32>
        %mask = vector.create_mask %n : vector<2xi1>
        %at = vector.load %ids[%c0] : memref<2xi32>, vector<2xi32>
        %v = vector.gather %m[%c0, %c0] [%at], %mask, %zeros : memref<4x3xf32>, vector<2xi32>, vector<2xi1>, vector<2xf32> into vector<2xf32> // !
        %r = vector.reduction <add>, %v : vector<2xf32> into f32
        return %r : f32""",
        (TABLE, ints(11, 99), 1),
        11,
        [((TABLE, ints(11, 12), 2), "lane"), ((TABLE, ints(-1, 0), 1), "lane")],
    ),
    "vector_scatter": (
        """(%m: memref<?xf32, strided<[?], offset: ?>>, %ids: memref<2xi32>) {
        %c0 = arith.constant 0 : index
        %zeros = arith.constant dense<0.0> : vector<2xf32>
        %mask = vector.constant_mask [2] : vector<2xi1>
        %at = vector.load %ids[%c0] : memref<2xi32>, vector<2xi32>
        vector.scatter %m[%c0] [%at], %mask, %zeros : memref<?xf32, strided<[?], offset: ?>>, vector<2xi32>, vector<2xi1>, vector<2xf32> // !
        return""",
        (V.copy()[::-2], ints(0, 3)),
        None,
        [((V.copy()[::-2], ints(0, 4)), "lane"), ((V.copy()[:0], ints(0, 0)), "lane")],
    ),
    "on_the_pool": (
        """(%m: memref<8xf32>, %ids: memref<2xi32>, %x: f32) {
        scf.forall (%k) in (2) {
          %id = memref.load %ids[%k] : memref<2xi32>
          %i = arith.index_cast %id : i32 to index
          memref.store %x, %m[%i] : memref<8xf32> // !
        } {lamina.worthwhile}
        return""",
        (V.copy(), ints(0, 7), 0.0),
        None,
        [((V.copy(), ints(0, 8), 0.0), "8 is out"), ((V.copy(), ints(9, 0), 0.0), "9 is out")],
    ),
    "in_a_task": (
        """(%m: memref<8xf32>, %i: index) -> f32 {
        %token, %value = async.execute -> !async.value<f32> {
          %x = memref.load %m[%i] : memref<8xf32> // !
          async.yield %x : f32
        }
        %r = async.await %value : !async.value<f32>
        return %r : f32""",
        (V, 5),
        5,
        [((V, 8), "8 is out")],
    ),
    "matmul": (
        """(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
        %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32> // !
        return %r : tensor<?x?xf32>""",
        (TABLE, TABLE[:3], TABLE),
        TABLE @ TABLE[:3] + TABLE,
        [((TABLE, TABLE, TABLE), "size mismatch.* 4 != 3"), ((TABLE, TABLE[:3], TABLE[:2]), "2 != 4")],
    ),
    "window": (
        """(%x: memref<?xf32>, %w: memref<2xf32>, %y: memref<?xf32>) {
        linalg.conv_1d ins(%x, %w : memref<?xf32>, memref<2xf32>) outs(%y : memref<?xf32>) // !
        return""",
        (V, np.ones(2, "f"), np.ones(7, "f")),
        None,
        [((V, np.ones(2, "f"), np.ones(8, "f")), "8 is out")],
    ),
    "elementwise": (
        """(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
        %r = arith.addf %a, %b : tensor<?xf32> // !
        return %r : tensor<?xf32>""",
        (V, V),
        2 * V,
        [((V, V[:7]), "8 != 7"), ((V[:0], V), "0 != 8")],
    ),
    "cast": (
        """(%t: tensor<*xf32>) -> tensor<8xf32> {
        %r = tensor.cast %t : tensor<*xf32> to tensor<8xf32> // !
        return %r : tensor<8xf32>""",
        (V,),
        V,
        [((V[:7],), "7 != 8"), ((TABLE,), "rank mismatch")],
    ),
    "strides": (
        """(%m: memref<?xf32, strided<[?], offset: ?>>, %i: index) -> f32 {
        %d = memref.cast %m : memref<?xf32, strided<[?], offset: ?>> to memref<?xf32> // !
        %r = memref.load %d[%i] : memref<?xf32>
        return %r : f32""",
        (V, 3),
        3,
        [((V[::-1], 3), "stride mismatch")],
    ),
    "expansion": (
        """(%t: tensor<?xf32>, %n: index) -> tensor<?x2xf32> {
        %r = tensor.expand_shape %t [[0, 1]] output_shape [%n, 2] : tensor<?xf32> into tensor<?x2xf32> // !
        return %r : tensor<?x2xf32>""",
        (V, 4),
        V.reshape(4, 2),
        [((V, 5), "8 != 10"), ((V[:7], 3), "7 != 6")],
    ),
    "reshape": (
        """(%t: tensor<?xf32>, %shape: tensor<2xi32>) -> tensor<?x?xf32> {
        %r = tensor.reshape %t(%shape) : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32> // !
        return %r : tensor<?x?xf32>""",
        (V, ints(2, 4)),
        V.reshape(2, 4),
        [((V, ints(3, 4)), "8 != 12"), ((V, ints(-2, -4)), "negative")],
    ),
    "concat": (
        """(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
        %r = tensor.concat dim(0) %a, %b : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32> // !
        return %r : tensor<?x?xf32>""",
        (TABLE, TABLE[:1]),
        np.vstack([TABLE, TABLE[:1]]),
        [((TABLE, TABLE.T), "dimension 1.* 3 != 4")],
    ),
    "pad": (
        """(%t: tensor<?xf32>, %n: index, %x: f32) -> tensor<?xf32> {
        %r = tensor.pad %t low[%n] high[%n] { ^bb0(%i: index): tensor.yield %x : f32 } : tensor<?xf32> to tensor<?xf32> // !
        return %r : tensor<?xf32>""",
        (V, 1, 0.0),
        np.pad(V, 1),
        [((V, -1, 0.0), "negative"), ((V, 2**63 - 1, 0.0), "overflows")],
    ),
    "copy": (
        """(%a: memref<?xf32>, %b: memref<?xf32>) {
        memref.copy %a, %b : memref<?xf32> to memref<?xf32> // !
        return""",
        (V, V.copy()),
        None,
        [((V, np.ones(2, "f")), "8 != 2")],
    ),
    "allocation": (
        """(%m: index, %n: index, %x: f32) -> memref<?x?xf32> {
        %r = memref.alloc(%m, %n) : memref<?x?xf32> // !
        linalg.fill ins(%x : f32) outs(%r : memref<?x?xf32>)
        return %r : memref<?x?xf32>""",
        (1, 2, 5.0),
        [[5, 5]],
        [((2**30, 2**28, 0.0), "cannot allocate 1152"), ((2**32, 2**32, 0.0), "overflows"), ((2**62, 1, 0.0), "overflows"), ((-2, -2, 0.0), "negative")],
    ),
    "huge_result": (
        """(%x: f32) -> tensor<1000000x1000000x100xf32> {
        %r = tensor.empty() : tensor<1000000x1000000x100xf32> // !
        return %r : tensor<1000000x1000000x100xf32>""",
        None,
        None,
        [((0.0,), "cannot allocate 4000")],
    ),
    "huge_copy": (
        """(%t: tensor<?xf32>) -> index { // !
        %c0 = arith.constant 0 : index
        %n = tensor.dim %t, %c0 : tensor<?xf32>
        return %n : index""",
        (V,),
        8,
        [((np.broadcast_to(V[0], 2**50),), "cannot allocate")],
    ),
    "division": (
        """(%a: i32, %b: i32) -> i32 {
        %r = arith.divsi %a, %b : i32 // !
        return %r : i32""",
        (7, -1),
        -7,
        [((7, 0), "division by zero"), ((LEAST, -1), "overflow")],
    ),
    "remainders": (
        """(%a: tensor<?xi32>, %b: tensor<?xi32>) -> tensor<?xi32> {
        %r = arith.remsi %a, %b : tensor<?xi32> // !
        return %r : tensor<?xi32>""",
        (ints(LEAST, 7, 9), ints(-1, 4, 5)),
        [0, 3, 4],
        [((ints(1, 2, 3), ints(1, 1, 0)), "division by zero")],
    ),
    "vector_division": (
        """(%a: i32, %b: i32) -> i32 {
        %v = vector.from_elements %a, %a, %a, %b : vector<2x2xi32>
        %all = vector.broadcast %a : i32 to vector<2x2xi32>
        %q = arith.ceildivui %all, %v : vector<2x2xi32> // !
        %r = vector.extract %q[1, 1] : i32 from vector<2x2xi32>
        return %r : i32""",
        (6, 4),
        2,
        [((6, 0), "division by zero")],
    ),
    "stack_buffer": (
        """(%n: index, %x: f32) -> f32 {
        %c0 = arith.constant 0 : index
        %m = memref.alloca(%n) : memref<?xf32> // !
        linalg.fill ins(%x : f32) outs(%m : memref<?xf32>)
        %r = memref.load %m[%c0] : memref<?xf32>
        return %r : f32""",
        (1000, 2.0),
        2,
        [((2**32, 0.0), "stack overflow")],
    ),
    "recursion": (
        """(%n: i64) -> f64 { // !
        %c0 = arith.constant 0 : i64
        %c1 = arith.constant 1 : i64
        %one = arith.constant 1.0 : f64
        %ends = arith.cmpi eq, %n, %c0 : i64
        %r = scf.if %ends -> f64 { scf.yield %one : f64 } else {
          %m = arith.subi %n, %c1 : i64
          %x = func.call @recursion(%m) : (i64) -> f64
          %y = arith.addf %x, %one : f64
          scf.yield %y : f64
        }
        return %r : f64""",
        (1000,),
        1001,
        [((-1,), "calls nest too deeply")],
    ),
}  # fmt: skip
SOURCE = "".join(f"func.func @{name}{case[0]}\n}}\n" for name, case in CASES.items())
LINES = dict(zip(CASES, (n for n, line in enumerate(SOURCE.split("\n"), 1) if "// !" in line), strict=True))  # fmt: skip


@pytest.fixture(scope="module")
def program():
    return lamina.compile(SOURCE, threads=2)


@pytest.mark.parametrize("name", CASES)
def test_a_fault_names_its_line_and_the_function_lives_on(program, name):
    _, good, result, faults = CASES[name]
    for arguments, words in faults:
        with pytest.raises(lamina.Error, match=rf"^<string>:{LINES[name]}:\d+: error: .*{words}"):
            program[name](*arguments)
        if good:
            np.testing.assert_array_equal(program[name](*good), result)


def test_sizes_that_disagree_are_also_a_value_error(program):
    with pytest.raises(ValueError, match="size mismatch"):
        program.elementwise(V, V[:7])


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        ("memref.store %x, %g[] : memref<f32>", "write to a constant"),
        ("memref.dealloc %g : memref<f32>", "invalid free"),
    ],
)
def test_misuses_of_a_global(misuse, words):
    source = f"""memref.global constant @g : memref<f32> = dense<1.0>
    func.func @f(%x: f32) {{ %g = memref.get_global @g : memref<f32>
      {misuse} return }}"""
    with pytest.raises(lamina.Error, match=rf":3:\d+: error: {words}"):
        lamina.compile(source).f(0.0)


def test_a_printer_that_is_declared_with_a_rank():
    source = """func.func private @printMemrefF32(tensor<3xf32>)
    func.func @f(%t: tensor<3xf32>) { call @printMemrefF32(%t) : (tensor<3xf32>) -> () return }"""
    with pytest.raises(lamina.Error, match=r":2:\d+: error: .*cast it to an unranked type"):
        lamina.compile(source)


def test_promises_that_do_not_hold_end_no_process():
    program = lamina.compile("""func.func @poison(%m: memref<8xf32>, %x: f32) {
      %i = ub.poison : index
      memref.store %x, %m[%i] : memref<8xf32>
      return
    }
    func.func @aligned(%m: memref<4xf32>) {
      %c0 = arith.constant 0 : index
      %v = vector.load %m[%c0] {alignment = 16} : memref<4xf32>, vector<4xf32>
      %w = arith.addf %v, %v : vector<4xf32>
      vector.store %w, %m[%c0] {alignment = 16} : memref<4xf32>, vector<4xf32>
      return
    }""")
    with suppress(lamina.Error):
        program.poison(V.copy(), 0.0)
    program.aligned((data := V.copy())[1:5])
    assert data.tolist() == [0, 2, 4, 6, 8, 5, 6, 7]


def test_a_small_stack_is_guarded_too(program):
    errors = []

    def call():
        with pytest.raises(lamina.Error, match="stack overflow") as caught:
            program.stack_buffer(2**18, 0.0)
        errors.append(caught.value)

    threading.stack_size(512 * 1024)
    try:
        (thread := threading.Thread(target=call)).start()
    finally:
        threading.stack_size(0)
    thread.join()
    assert len(errors) == 1
    assert program.stack_buffer(2**18, 3.0) == 3


def test_a_gather_that_a_schedule_vectorized_is_checked(tmp_path, capfd):
    from lamina.cli.main import main

    (path := tmp_path / "p.mlir").write_text(f"func.func @main{CASES['embedding'][0]}\n}}")
    (
        script := tmp_path / "s.mlir"
    ).write_text("""module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
        transform.structured.vectorize %op {vectorize_nd_extract} : !transform.any_op
        transform.yield
      }
    }""")
    np.save(tmp_path / "table.npy", TABLE)
    for ids, status in ((ints(3, 0), 0), (ints(3, 4), 1)):
        np.save(tmp_path / "ids.npy", ids)
        inputs = [f"--input={tmp_path / name}.npy" for name in ("table", "ids")]
        assert main(["run", str(path), "--schedule", str(script), *inputs]) == status
    assert re.search(r"p.mlir:\d+:\d+: error: out-of-bounds index", capfd.readouterr().err)


# Fills a list with buffers, frees every other one, and then fails.
HOARD = """
func.func private @hoard(%ok: i1) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.constant 200 : index
  %list = memref.alloc(%n) : memref<?xmemref<1000xf32>>
  scf.for %i = %c0 to %n step %c1 {{
    %m = memref.alloc() : memref<1000xf32>
    memref.store %m, %list[%i] : memref<?xmemref<1000xf32>>
  }}
  scf.for %i = %c0 to %n step %c2 {{
    %m = memref.load %list[%i] : memref<?xmemref<1000xf32>>
    memref.dealloc %m : memref<1000xf32>
  }}
  cf.assert %ok, "no"
  scf.for %i = %c1 to %n step %c2 {{
    %m = memref.load %list[%i] : memref<?xmemref<1000xf32>>
    memref.dealloc %m : memref<1000xf32>
  }}
  return
}}
func.func @alone(%ok: i1) {{
  {call}
  return
}}
func.func @pool(%ok: i1) {{
  scf.forall (%k) in (2) {{ {call} }} {{lamina.worthwhile}}
  return
}}
func.func @tasks(%ok: i1) {{
  %a = async.execute {{ {call} async.yield }}
  %b = async.execute [%a] {{ {call} async.yield }}
  async.await %b : !async.token
  return
}}
""".format(call="func.call @hoard(%ok) : (i1) -> ()")


@pytest.fixture(scope="module")
def hoard():
    return lamina.compile(HOARD, threads=2)


@pytest.mark.parametrize("name", ["alone", "pool", "tasks"])
def test_a_fault_frees_what_the_call_had_allocated(hoard, name):
    def fail_and_work(count):
        for _ in range(count):
            with pytest.raises(lamina.Error, match="assertion failed: no"):
                hoard[name](False)
            hoard[name](True)
        return bytes_in_use()

    before = fail_and_work(5)
    assert fail_and_work(100) - before < 200_000  # One call's buffers take 400,000.


def test_a_fault_spares_a_buffer_that_a_global_keeps():
    program = lamina.compile("""
    memref.global "private" @kept : memref<memref<1xf32>> = uninitialized
    func.func @keep(%x: f32, %ok: i1) {
      %c0 = arith.constant 0 : index
      %g = memref.get_global @kept : memref<memref<1xf32>>
      %m = memref.alloc() : memref<1xf32>
      memref.store %x, %m[%c0] : memref<1xf32>
      memref.store %m, %g[] : memref<memref<1xf32>>
      cf.assert %ok, "no"
      return
    }
    func.func @read() -> f32 {
      %c0 = arith.constant 0 : index
      %g = memref.get_global @kept : memref<memref<1xf32>>
      %m = memref.load %g[] : memref<memref<1xf32>>
      %x = memref.load %m[%c0] : memref<1xf32>
      return %x : f32
    }""")
    with pytest.raises(lamina.Error):
        program.keep(5.0, False)
    assert program.read() == 5
