// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @parts(%arg0: f32, %arg1: complex<f32>) {
    %cst = complex.constant [1.500000e+00 : f32, -2.000000e+00 : f32] {my.same = #complex.number<:f32 1.500000e+00, -2.000000e+00> : complex<f32>} : complex<f32>
    %cst_0 = complex.constant [1 : i8, 2 : i8] : complex<i8>
    %0 = complex.create %arg0, %arg0 : complex<f32>
    %1 = complex.bitcast %arg1 : complex<f32> to i64
    %2 = complex.re %arg1 : complex<f32>
    %3 = complex.im %arg1 : complex<f32>
    %4 = complex.abs %arg1 : complex<f32>
    %5 = complex.angle %arg1 : complex<f32>
    return
  }

  func.func @arithmetic(%arg0: complex<f64>, %arg1: i32) {
    %0 = complex.add %arg0, %arg0 fastmath<nnan> : complex<f64>
    %1 = complex.sub %arg0, %arg0 fastmath<nnan> : complex<f64>
    %2 = complex.mul %arg0, %arg0 fastmath<nnan> : complex<f64>
    %3 = complex.div %arg0, %arg0 fastmath<nnan> : complex<f64>
    %4 = complex.pow %arg0, %arg0 fastmath<nnan> : complex<f64>
    %5 = complex.atan2 %arg0, %arg0 fastmath<nnan> : complex<f64>
    %6 = complex.eq %arg0, %arg0 : complex<f64>
    %7 = complex.neq %arg0, %arg0 : complex<f64>
    %8 = complex.neg %arg0 : complex<f64>
    %9 = complex.conj %arg0 : complex<f64>
    %10 = complex.sign %arg0 : complex<f64>
    %11 = complex.cos %arg0 : complex<f64>
    %12 = complex.sin %arg0 : complex<f64>
    %13 = complex.tan %arg0 : complex<f64>
    %14 = complex.tanh %arg0 : complex<f64>
    %15 = complex.exp %arg0 : complex<f64>
    %16 = complex.expm1 %arg0 : complex<f64>
    %17 = complex.log %arg0 : complex<f64>
    %18 = complex.log1p %arg0 : complex<f64>
    %19 = complex.sqrt %arg0 : complex<f64>
    %20 = complex.rsqrt %arg0 : complex<f64>
    %21 = complex.powi %arg0, %arg1 : complex<f64>, i32
    return
  }
}
