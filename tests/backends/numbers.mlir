// RUN: lamina-runner %s -entry-point-result=void -O0 | FileCheck %s
// RUN: lamina-opt %s -convert-vector-to-scf | lamina-opt -convert-scf-to-cf -convert-to-llvm | lamina-runner -entry-point-result=void | FileCheck %s

func.func @cbrt(%x: f64) -> f64 {
  %root = math.cbrt %x : f64
  return %root : f64
}

func.func @main() {
  // CHECK: ( ( 0, 1, 2 ), ( 3, 4, 5 ), ( 6, 7, 8 ) ){{$}}
  %square = arith.constant dense<[[0, 1, 2], [3, 4, 5], [6, 7, 8]]> : vector<3x3xi8>
  vector.print %square : vector<3x3xi8>

  // A function may have the name of the C function that it needs.
  // CHECK: {{^}}2{{$}}
  %eight = arith.constant 8.0 : f64
  %two = call @cbrt(%eight) : (f64) -> f64
  vector.print %two : f64

  // CHECK: -170141183460469231731687303715884105728
  // CHECK-NEXT: 1000000000000000000000000007
  // CHECK-NEXT: 64
  %least = arith.constant -170141183460469231731687303715884105728 : i128
  %sparse = arith.constant 1000000000000000000000000007 : i300
  %bits = index.sizeof
  vector.print %least : i128
  vector.print %sparse : i300
  vector.print %bits : index

  // CHECK-NEXT: 1e+27
  // CHECK-NEXT: 2.03704e+90
  %negated = arith.constant -1 : i300
  %near = arith.sitofp %sparse : i300 to f32
  %far = arith.uitofp %negated : i300 to f128
  vector.print %near : f32
  vector.print %far : f128

  // The first is a hair above a tie of the narrow type, which f64 cannot tell from the tie.
  // CHECK-NEXT: 1.125
  // CHECK-NEXT: 1.0625
  %tie = arith.constant 1.0625 : f128
  %hair = arith.constant 1.0e-25 : f128
  %above = arith.addf %tie, %hair : f128
  %narrow = arith.truncf %above : f128 to f8E4M3FN
  vector.print %narrow : f8E4M3FN
  vector.print %above : f128

  // CHECK-NEXT: ( 0, nan, 2, -0, nan, 1 )
  %left = arith.constant dense<[-0.0, 1.0, 2.0]> : vector<3xf80>
  %right = arith.constant dense<[0.0, 0x7FFFC000000000000000, 1.0]> : vector<3xf80>
  %most = arith.maximumf %left, %right : vector<3xf80>
  %fewest = arith.minimumf %left, %right : vector<3xf80>
  %both = vector.shuffle %most, %fewest [0, 1, 2, 3, 4, 5] : vector<3xf80>, vector<3xf80>
  vector.print %both : vector<6xf80>

  // CHECK-NEXT: -4611686017362034688
  // CHECK-NEXT: -2
  %number = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
  %word = complex.bitcast %number : complex<f32> to i64
  %back = complex.bitcast %word : i64 to complex<f32>
  %imaginary = complex.im %back : complex<f32>
  vector.print %word : i64
  vector.print %imaginary : f32
  return
}
