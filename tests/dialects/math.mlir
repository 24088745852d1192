// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @floats(%arg0: f32, %arg1: vector<4xf64>, %arg2: i32) {
    %0 = math.absf %arg0 : f32
    %1 = math.acos %arg0 : f32
    %2 = math.acosh %arg0 : f32
    %3 = math.asin %arg0 : f32
    %4 = math.asinh %arg0 : f32
    %5 = math.atan %arg0 : f32
    %6 = math.atanh %arg0 : f32
    %7 = math.cbrt %arg0 : f32
    %8 = math.cos %arg0 : f32
    %9 = math.cosh %arg0 : f32
    %10 = math.erf %arg0 : f32
    %11 = math.erfc %arg0 : f32
    %12 = math.exp %arg0 : f32
    %13 = math.exp2 %arg0 : f32
    %14 = math.expm1 %arg0 : f32
    %15 = math.log %arg0 : f32
    %16 = math.log10 %arg0 : f32
    %17 = math.log1p %arg0 : f32
    %18 = math.log2 %arg0 : f32
    %19 = math.rsqrt %arg0 : f32
    %20 = math.sin %arg0 : f32
    %21 = math.sinh %arg0 : f32
    %22 = math.sqrt %arg0 : f32
    %23 = math.tan %arg0 : f32
    %24 = math.tanh %arg0 : f32
    %sin, %cos = math.sincos %arg0 : f32
    %25 = math.ceil %arg1 fastmath<afn> : vector<4xf64>
    %26 = math.floor %arg1 fastmath<afn> : vector<4xf64>
    %27 = math.round %arg1 fastmath<afn> : vector<4xf64>
    %28 = math.roundeven %arg1 fastmath<afn> : vector<4xf64>
    %29 = math.trunc %arg1 fastmath<afn> : vector<4xf64>
    %30 = math.atan2 %arg0, %arg0 : f32
    %31 = math.copysign %arg0, %arg0 : f32
    %32 = math.powf %arg0, %arg0 : f32
    %33 = math.isfinite %arg1 : vector<4xf64>
    %34 = math.isinf %arg1 : vector<4xf64>
    %35 = math.isnan %arg1 : vector<4xf64>
    %36 = math.isnormal %arg1 : vector<4xf64>
    %37 = math.fma %arg0, %arg0, %arg0 fastmath<contract> : f32
    %38 = math.clampf %arg0 to [%arg0, %arg0] : f32
    %39 = math.fpowi %arg0, %arg2 : f32, i32
    return
  }

  func.func @integers(%arg0: i32, %arg1: tensor<2xi64>) {
    %0 = math.absi %arg0 : i32
    %1 = math.ctlz %arg0 : i32
    %2 = math.cttz %arg0 : i32
    %3 = math.ctpop %arg0 : i32
    %4 = math.ipowi %arg1, %arg1 : tensor<2xi64>
    return
  }
}
