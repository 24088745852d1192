// RUN: lamina-runner %s -entry-point-result=i32 | FileCheck %s
// RUN: lamina-opt %s | lamina-opt -mlir-print-op-generic | lamina-runner -O0 -entry-point-result i32 | FileCheck %s
// RUN: lamina-translate -mlir-to-llvmir %s | FileCheck %s --check-prefix=IR

!entry = !llvm.struct<(i32, array<2 x ptr>, vector<2xi16>)>
llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func @puts(!llvm.ptr) -> i32
llvm.mlir.global internal constant @format("%d %s %d\0A\00")
llvm.mlir.global internal constant @words("first second\00")

// IR: @table = internal global {{.*}} i32 7, [2 x ptr] [ptr null, ptr getelementptr
llvm.mlir.global internal @table() : !entry {
  %zero = llvm.mlir.zero : !entry
  %words = llvm.mlir.addressof @words : !llvm.ptr
  %second = llvm.getelementptr %words[6] : (!llvm.ptr) -> !llvm.ptr, i8
  %one = llvm.mlir.constant(1 : i32) : i32
  %seven = llvm.mlir.constant(7 : i32) : i32
  %lane = llvm.mlir.constant(9 : i16) : i16
  %blank = llvm.mlir.undef : vector<2xi16>
  %pair = llvm.insertelement %lane, %blank[%one : i32] : vector<2xi16>
  %0 = llvm.insertvalue %one, %zero[0] : !entry
  %1 = llvm.insertvalue %second, %0[1, 1] : !entry
  %2 = llvm.insertvalue %seven, %1[0] : !entry
  %3 = llvm.insertvalue %pair, %2[2] : !entry
  llvm.return %3 : !entry
}

// IR: @llvm.global_ctors = appending global [1 x
llvm.mlir.global_ctors ctors = [@greet], priorities = [0 : i32], data = [#llvm.zero]
llvm.mlir.global_dtors dtors = [@greet], priorities = [0 : i32], data = [#llvm.zero]
llvm.func @greet() {
  %words = llvm.mlir.addressof @words : !llvm.ptr
  llvm.call @puts(%words) : (!llvm.ptr) -> i32
  llvm.return
}

llvm.func @second(%first: i32, ...) -> i32 {
  %room = llvm.mlir.constant(4 : i32) : i32
  %list = llvm.alloca %room x i64 : (i32) -> !llvm.ptr
  llvm.intr.vastart %list : !llvm.ptr
  %next = llvm.va_arg %list : (!llvm.ptr) -> i32
  llvm.intr.vaend %list : !llvm.ptr
  llvm.return %next : i32
}

// CHECK: first second
// CHECK-NEXT: 7 second 21
// CHECK-NEXT: first second
// CHECK-NEXT: 3
llvm.func @main() -> i32 {
  %table = llvm.mlir.addressof @table : !llvm.ptr
  %entry = llvm.load %table : !llvm.ptr -> !entry
  %number = llvm.extractvalue %entry[0] : !entry
  %word = llvm.extractvalue %entry[1, 1] : !entry
  %matrix = llvm.mlir.constant(dense<[1, 2, 3, 4]> : vector<4xi32>) : vector<4xi32>
  %mask = llvm.mlir.constant(dense<[true, false, true, true]> : vector<4xi1>) : vector<4xi1>
  %three = llvm.call_intrinsic "llvm.ctpop"(%number) : (i32) -> i32
  %turned = llvm.intr.matrix.transpose %matrix {columns = 2 : i32, rows = 2 : i32} : vector<4xi32> into vector<4xi32>
  // 5, 11, 11, 25, of which the mask and the length leave 5 and 11.
  %product = llvm.intr.matrix.multiply %turned, %matrix {lhs_columns = 2 : i32, lhs_rows = 2 : i32, rhs_columns = 2 : i32} : (vector<4xi32>, vector<4xi32>) -> vector<4xi32>
  %five = llvm.mlir.constant(5 : i32) : i32
  %sum = "llvm.intr.vp.reduce.add"(%five, %product, %mask, %three) : (i32, vector<4xi32>, vector<4xi1>, i32) -> i32
  %same = llvm.inline_asm has_side_effects "", "=r,0" %sum : (i32) -> i32
  %format = llvm.mlir.addressof @format : !llvm.ptr
  llvm.call @printf(%format, %number, %word, %same) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32, !llvm.ptr, i32) -> i32
  %result = llvm.call @second(%five, %three) vararg(!llvm.func<i32 (i32, ...)>) : (i32, i32) -> i32
  llvm.return %result : i32
}
