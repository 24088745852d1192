// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @constants() {
    %true = arith.constant true
    %c-3_i8 = arith.constant -3 : i8
    %c4 = arith.constant 4 : index
    %cst = arith.constant 0x7FC00000 : f32
    %cst_0 = arith.constant dense<[1, 2]> : tensor<2xui8>
    %cst_1 = arith.constant dense<5.000000e-01> : vector<[4]xf16>
    return
  }

  func.func @integers(%arg0: i32, %arg1: index, %arg2: vector<4xi8>) {
    %0 = arith.addi %arg0, %arg0 overflow<nsw, nuw> : i32
    %1 = arith.subi %arg0, %arg0 overflow<nsw, nuw> : i32
    %2 = arith.muli %arg0, %arg0 overflow<nsw, nuw> : i32
    %3 = arith.shli %arg0, %arg0 overflow<nsw, nuw> : i32
    %4 = arith.divsi %arg1, %arg1 exact : index
    %5 = arith.divui %arg1, %arg1 exact : index
    %6 = arith.shrsi %arg1, %arg1 exact : index
    %7 = arith.shrui %arg1, %arg1 exact : index
    %8 = arith.ceildivsi %arg2, %arg2 : vector<4xi8>
    %9 = arith.ceildivui %arg2, %arg2 : vector<4xi8>
    %10 = arith.floordivsi %arg2, %arg2 : vector<4xi8>
    %11 = arith.remsi %arg2, %arg2 : vector<4xi8>
    %12 = arith.remui %arg2, %arg2 : vector<4xi8>
    %13 = arith.maxsi %arg2, %arg2 : vector<4xi8>
    %14 = arith.maxui %arg2, %arg2 : vector<4xi8>
    %15 = arith.minsi %arg2, %arg2 : vector<4xi8>
    %16 = arith.minui %arg2, %arg2 : vector<4xi8>
    %17 = arith.andi %arg2, %arg2 : vector<4xi8>
    %18 = arith.ori %arg2, %arg2 : vector<4xi8>
    %19 = arith.xori %arg2, %arg2 : vector<4xi8>
    %low, %high = arith.mulsi_extended %arg2, %arg2 : vector<4xi8>
    %low_0, %high_1 = arith.mului_extended %arg2, %arg2 : vector<4xi8>
    %sum, %overflow = arith.addui_extended %arg2, %arg2 : vector<4xi8>, vector<4xi1>
    return
  }

  func.func @floats(%arg0: f32, %arg1: tensor<?xf64>) {
    %0 = arith.addf %arg0, %arg0 fastmath<nnan,ninf> : f32
    %1 = arith.subf %arg0, %arg0 fastmath<nnan,ninf> : f32
    %2 = arith.mulf %arg0, %arg0 fastmath<nnan,ninf> : f32
    %3 = arith.divf %arg0, %arg0 fastmath<nnan,ninf> : f32
    %4 = arith.remf %arg0, %arg0 fastmath<nnan,ninf> : f32
    %5 = arith.maximumf %arg1, %arg1 : tensor<?xf64>
    %6 = arith.minimumf %arg1, %arg1 : tensor<?xf64>
    %7 = arith.maxnumf %arg1, %arg1 : tensor<?xf64>
    %8 = arith.minnumf %arg1, %arg1 : tensor<?xf64>
    %9 = arith.negf %arg0 fastmath<fast> : f32
    return
  }

  func.func @comparisons(%arg0: index, %arg1: vector<2xf32>, %arg2: i1, %arg3: memref<f32>, %arg4: vector<2xi1>) {
    %0 = arith.cmpi ule, %arg0, %arg0 : index
    %1 = arith.cmpf uno, %arg1, %arg1 fastmath<nsz> : vector<2xf32>
    %2 = arith.select %arg2, %arg3, %arg3 : memref<f32>
    %3 = arith.select %arg4, %arg1, %arg1 : vector<2xi1>, vector<2xf32>
    return
  }

  func.func @casts(%arg0: i8, %arg1: f32, %arg2: f4E2M1FN, %arg3: f8E8M0FNU) {
    %0 = arith.extsi %arg0 : i8 to i64
    %1 = arith.extui %arg0 : i8 to i64
    %2 = arith.sitofp %arg0 : i8 to f32
    %3 = arith.uitofp %arg0 : i8 to f32
    %4 = arith.fptosi %arg1 : f32 to i32
    %5 = arith.fptoui %arg1 : f32 to i32
    %6 = arith.bitcast %arg1 : f32 to i32
    %7 = arith.index_cast %arg0 : i8 to index
    %8 = arith.index_castui %arg0 : i8 to index
    %9 = arith.trunci %arg0 overflow<nuw> : i8 to i1
    %10 = arith.extf %arg1 fastmath<contract> : f32 to f64
    %11 = arith.truncf %arg1 toward_zero : f32 to bf16
    %12 = arith.scaling_extf %arg2, %arg3 : f4E2M1FN, f8E8M0FNU to f32
    %13 = arith.scaling_truncf %arg1, %arg3 : f32, f8E8M0FNU to f4E2M1FN
    return
  }
}
