// RUN: lamina-opt %s -arith-emulate-wide-int | FileCheck %s --check-prefix=WIDE
// RUN: lamina-opt %s -test-arith-emulate-wide-int=function-prefix=sum | FileCheck %s --check-prefix=SOME
// RUN: not lamina-opt %s -arith-emulate-wide-int=widest-int-supported=8 2>&1 | FileCheck %s --check-prefix=NARROW
// RUN: lamina-opt %s -convert-math-to-libm | FileCheck %s --check-prefix=LIBM
// RUN: lamina-opt %s -math-expand-ops=ops=tan | FileCheck %s --check-prefix=TAN
// RUN: not lamina-opt %s -math-expand-ops=ops=tann 2>&1 | FileCheck %s --check-prefix=TYPO
// RUN: lamina-opt %s -arith-emulate-unsupported-floats=source-types=f8E4M3FN | FileCheck %s --check-prefix=WIDER
// RUN: lamina-opt %s -convert-math-to-apfloat | FileCheck %s --check-prefix=SOFT
// RUN: lamina-opt %s -arith-expand | FileCheck %s --check-prefix=SCALE

// NARROW: error: 'func.func' {{.*}}i64 cannot be split into halves of i8
// TYPO: cannot expand 'tann'; did you mean 'tan'?
// LIBM-DAG: func.func private @tanf(f32) -> f32
// LIBM-DAG: func.func private @tanh(f64) -> f64

// WIDE: @sum(%arg0: vector<2xi32>) -> vector<2xi32>
// WIDE: arith.addi {{.*}} : i32
// SOME: @sum(%arg0: i64) -> i64
// SOME: vector.bitcast {{.*}} : vector<1xi64> to vector<2xi32>
// SOME: arith.addi {{.*}} : i32
func.func @sum(%x: i64) -> i64 {
  %r = arith.addi %x, %x : i64
  return %r : i64
}

// WIDE: call @sum(%{{\w+}}) : (vector<2xi32>) -> vector<2xi32>
// SOME: @caller
// SOME-NEXT: arith.constant 4294967298 : i64
func.func @caller() -> i64 {
  %k = arith.constant 4294967298 : i64
  %r = call @sum(%k) : (i64) -> i64
  return %r : i64
}

// LIBM: arith.extf %arg0 : f16 to f32
// LIBM-NEXT: call @tanf
// LIBM-NEXT: arith.truncf
// LIBM: call @tanh
// LIBM-NEXT: call @tanh
// LIBM-NEXT: vector.from_elements
// TAN: math.sin
// TAN-NEXT: math.cos
// TAN-NEXT: arith.divf
// TAN-NEXT: math.tanh
func.func @functions(%h: f16, %v: vector<2xf64>) -> (f16, vector<2xf64>) {
  %a = math.tan %h : f16
  %b = math.tanh %v : vector<2xf64>
  return %a, %b : f16, vector<2xf64>
}

// WIDER: arith.mulf {{.*}} : f32
// WIDER-NEXT: arith.truncf {{.*}} : f32 to f8E4M3FN
// SOFT: arith.mulf {{.*}} : f8E4M3FN
// SOFT: math.sqrt {{.*}} : f64
// SCALE: arith.extf %arg1 : f8E8M0FNU to f32
// SCALE-NEXT: arith.mulf
func.func @bytes(%x: f8E4M3FN, %scale: f8E8M0FNU) -> f32 {
  %square = arith.mulf %x, %x : f8E4M3FN
  %root = math.sqrt %square : f8E4M3FN
  %r = arith.scaling_extf %root, %scale : f8E4M3FN, f8E8M0FNU to f32
  return %r : f32
}
