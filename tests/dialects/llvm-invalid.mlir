// RUN: lamina-opt %s -split-input-file -verify-diagnostics

func.func @index_arithmetic(%a: index) {
  // expected-error @+1 {{operand 'lhs' must be a signless integer, or a 1-D vector of that, not}}
  llvm.add %a, %a : index
  return
}

// -----

func.func @narrowing_extension(%a: i32) {
  // expected-error @+1 {{needs a wider result}}
  llvm.zext %a : i32 to i8
  return
}

// -----

func.func @bitcast_to_pointer(%a: i64) {
  // expected-error @+1 {{needs types of one size, and cannot make or change a pointer}}
  llvm.bitcast %a : i64 to !llvm.ptr
  return
}

// -----

func.func @constant_type() {
  // expected-error @+1 {{has a value that does not fit the type f64}}
  llvm.mlir.constant(1.0 : f32) : f64
  return
}

// -----

func.func @missing_member(%a: !llvm.struct<(i32, i32)>) {
  // expected-error @+1 {{!llvm.struct<(i32, i32)> has no member 2}}
  llvm.extractvalue %a[2] : !llvm.struct<(i32, i32)>
  return
}

// -----

func.func @dynamic_field(%a: !llvm.ptr, %b: i32) {
  // expected-error @+1 {{needs the number of a field of !llvm.struct<(i32)>}}
  llvm.getelementptr %a[0, %b] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.struct<(i32)>
  return
}

// -----

func.func @atomic_without_alignment(%a: !llvm.ptr) {
  // expected-error @+1 {{needs an alignment, since it is atomic}}
  llvm.load %a atomic acquire : !llvm.ptr -> i32
  return
}

// -----

func.func @float_update_of_integer(%a: !llvm.ptr, %b: i32) {
  // expected-error @+1 {{needs a float that LLVM has, or a 1-D vector of that}}
  llvm.atomicrmw fadd %a, %b monotonic : !llvm.ptr, i32
  return
}

// -----

func.func @missing_callee() {
  // expected-error @+1 {{refers to @nowhere, which is not an LLVM function}}
  llvm.call @nowhere() : () -> ()
  return
}

// -----

func.func @missing_global() {
  // expected-error @+1 {{refers to @nowhere, which is no LLVM global or function}}
  llvm.mlir.addressof @nowhere : !llvm.ptr
  return
}

// -----

// expected-error @+1 {{has no body, so its linkage must be external or extern_weak}}
llvm.func internal @internal_without_body()

// -----

llvm.func @missing_result() -> i32 {
  // expected-error @+1 {{must give (i32)}}
  llvm.return
}

// -----

// expected-error @+1 {{has a value that does not fit the type !llvm.array<2 x i8>}}
llvm.mlir.global @string_length("abc") : !llvm.array<2 x i8>
