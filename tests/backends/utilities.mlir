// RUN: lamina-runner %s -entry-point-result=void -shared-libs=none/libmlir_runner_utils.so,libmlir_c_runner_utils.so | FileCheck %s
// RUN: lamina run %s --sanitize | FileCheck %s
// RUN: lamina-runner %s -e compare -entry-point-result=i64 2>&1 | FileCheck %s --check-prefix=COMPARE

func.func private @printMemrefI32(memref<*xi32>)
func.func private @printMemrefC32(memref<*xcomplex<f32>>)
func.func private @printMemrefBF16(memref<*xbf16>) attributes {llvm.emit_c_interface}
func.func private @printMemrefShapeI32(memref<*xi32>) attributes {llvm.emit_c_interface}
func.func private @printMemref1dF64(memref<?xf64>) attributes {llvm.emit_c_interface}
func.func private @printMemref1dI64(memref<?xi64>) attributes {llvm.emit_c_interface}
func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 attributes {llvm.emit_c_interface}
func.func private @stdSortF64(index, memref<?xf64>) attributes {llvm.emit_c_interface}
func.func private @shuffle(memref<?xi64>, !llvm.ptr) attributes {llvm.emit_c_interface}
func.func private @rtsrand(i64) -> !llvm.ptr
func.func private @rtrand(!llvm.ptr, i64) -> i64
func.func private @rtdrand(!llvm.ptr)
func.func private @rtclock() -> f64
func.func private @printF16(i16)
func.func private @printNewline()

memref.global "private" constant @grid : memref<2x3xi32> = dense<[[1, -2, 3], [4, 5, 6]]>
memref.global "private" constant @half : memref<bf16> = dense<1.5>
memref.global "private" constant @pairs : memref<2xcomplex<f32>> = dense<[(1.0, -2.5), (0.0, 1.0e10)]>
memref.global "private" @unsorted : memref<3xf64> = dense<[2.0, -1.0, 0.5]>
memref.global "private" constant @actual : memref<3xf32> = dense<[1.0000001, 2.0, 0x7F800000]>
memref.global "private" constant @expected : memref<3xf32> = dense<[1.0, 2.5, 0x7F800000]>

func.func @main() {
  // CHECK: Unranked Memref base@ = 0x{{[0-9a-f]+}} rank = 2 offset = 0 sizes = [3, 2] strides = [1, 3] data =
  // CHECK-NEXT{LITERAL}: [[1, 4],
  // CHECK-NEXT: [-2, 5],
  // CHECK-NEXT{LITERAL}: [3, 6]]
  // CHECK-NEXT: strides = [1, 3]{{$}}
  %grid = memref.get_global @grid : memref<2x3xi32>
  %turned = memref.transpose %grid (i, j) -> (j, i) : memref<2x3xi32> to memref<3x2xi32, strided<[1, 3]>>
  %integers = memref.cast %turned : memref<3x2xi32, strided<[1, 3]>> to memref<*xi32>
  call @printMemrefI32(%integers) : (memref<*xi32>) -> ()
  call @printMemrefShapeI32(%integers) : (memref<*xi32>) -> ()

  // CHECK-NEXT: rank = 0 offset = 0 sizes = [] strides = [] data =
  // CHECK-NEXT: [1.5]
  %half = memref.get_global @half : memref<bf16>
  %halves = memref.cast %half : memref<bf16> to memref<*xbf16>
  call @printMemrefBF16(%halves) : (memref<*xbf16>) -> ()

  // CHECK: [(1,-2.5), (0,1e+10)]
  %pairs = memref.get_global @pairs : memref<2xcomplex<f32>>
  %numbers = memref.cast %pairs : memref<2xcomplex<f32>> to memref<*xcomplex<f32>>
  call @printMemrefC32(%numbers) : (memref<*xcomplex<f32>>) -> ()

  // CHECK-NEXT: {{^}}Memref base@
  // CHECK-NEXT: [-1, 0.5, 2]
  %unsorted = memref.get_global @unsorted : memref<3xf64>
  %line = memref.cast %unsorted : memref<3xf64> to memref<?xf64>
  %three = arith.constant 3 : index
  call @stdSortF64(%three, %line) : (index, memref<?xf64>) -> ()
  call @printMemref1dF64(%line) : (memref<?xf64>) -> ()

  // CHECK-NEXT: -2
  %bits = arith.constant 0xC000 : i16
  call @printF16(%bits) : (i16) -> ()
  call @printNewline() : () -> ()

  // CHECK-NEXT: 1
  %now = call @rtclock() : () -> f64
  %past = arith.constant 1.0e9 : f64
  %is_later = arith.cmpf ogt, %now, %past : f64
  vector.print %is_later : i1

  // The 10,000th number from this seed is in the C++ standard.
  // CHECK-NEXT: 4123659995
  %seed = arith.constant 5489 : i64
  %word = arith.constant 0xFFFFFFFF : i64
  %state = call @rtsrand(%seed) : (i64) -> !llvm.ptr
  %last = affine.for %i = 0 to 10000 iter_args(%before = %seed) -> i64 {
    %drawn = func.call @rtrand(%state, %word) : (!llvm.ptr, i64) -> i64
    affine.yield %drawn : i64
  }
  vector.print %last : i64

  // CHECK-NEXT: 17431256480
  %far = arith.constant 100000000000 : i64
  %wide = call @rtrand(%state, %far) : (!llvm.ptr, i64) -> i64
  vector.print %wide : i64

  // CHECK: [0,  2,  7,  1,  6,  4,  3,  5]
  %count = arith.constant 8 : index
  %order = memref.alloc(%count) : memref<?xi64>
  call @shuffle(%order, %state) : (memref<?xi64>, !llvm.ptr) -> ()
  call @printMemref1dI64(%order) : (memref<?xi64>) -> ()
  // CHECK-NEXT: 5
  %end = arith.constant 7 : index
  %written = memref.load %order[%end] : memref<?xi64>
  vector.print %written : i64
  call @rtdrand(%state) : (!llvm.ptr) -> ()
  return
}

// COMPARE: {{^}}2{{$}}
// COMPARE-NEXT: 2 != 2.5 offset = 1
// COMPARE-NEXT: inf != inf offset = 2
func.func @compare() -> i64 {
  %actual = memref.get_global @actual : memref<3xf32>
  %expected = memref.get_global @expected : memref<3xf32>
  %left = memref.cast %actual : memref<3xf32> to memref<*xf32>
  %right = memref.cast %expected : memref<3xf32> to memref<*xf32>
  %count = call @verifyMemRefF32(%left, %right) : (memref<*xf32>, memref<*xf32>) -> i64
  return %count : i64
}
