// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @ops(%arg0: vector<[4]xi32>, %arg1: vector<[16]xi8>, %arg2: vector<[4]xi1>, %arg3: vector<[4]xf32>, %arg4: index, %arg5: vector<2x[8]xi1>) {
    %0 = arm_sve.sdot %arg0, %arg1, %arg1 : vector<[16]xi8> to vector<[4]xi32>
    %1 = arm_sve.udot %arg0, %arg1, %arg1 : vector<[16]xi8> to vector<[4]xi32>
    %2 = arm_sve.smmla %arg0, %arg1, %arg1 : vector<[16]xi8> to vector<[4]xi32>
    %3 = arm_sve.ummla %arg0, %arg1, %arg1 : vector<[16]xi8> to vector<[4]xi32>
    %4 = arm_sve.usmmla %arg0, %arg1, %arg1 : vector<[16]xi8> to vector<[4]xi32>
    %5 = arm_sve.masked.addi %arg2, %arg0, %arg0 : vector<[4]xi1>, vector<[4]xi32>
    %6 = arm_sve.masked.subi %arg2, %arg0, %arg0 : vector<[4]xi1>, vector<[4]xi32>
    %7 = arm_sve.masked.muli %arg2, %arg0, %arg0 : vector<[4]xi1>, vector<[4]xi32>
    %8 = arm_sve.masked.divi_signed %arg2, %arg0, %arg0 : vector<[4]xi1>, vector<[4]xi32>
    %9 = arm_sve.masked.divi_unsigned %arg2, %arg0, %arg0 : vector<[4]xi1>, vector<[4]xi32>
    %10 = arm_sve.masked.addf %arg2, %arg3, %arg3 : vector<[4]xi1>, vector<[4]xf32>
    %11 = arm_sve.masked.subf %arg2, %arg3, %arg3 : vector<[4]xi1>, vector<[4]xf32>
    %12 = arm_sve.masked.mulf %arg2, %arg3, %arg3 : vector<[4]xi1>, vector<[4]xf32>
    %13 = arm_sve.masked.divf %arg2, %arg3, %arg3 : vector<[4]xi1>, vector<[4]xf32>
    %14 = arm_sve.convert_to_svbool %arg5 : vector<2x[8]xi1>
    %15 = arm_sve.convert_from_svbool %14 : vector<2x[4]xi1>
    %resultV1, %resultV2 = arm_sve.zip.x2 %arg3, %arg3 : vector<[4]xf32>
    %resultV1_0, %resultV2_1, %resultV3, %resultV4 = arm_sve.zip.x4 %arg1, %arg1, %arg1, %arg1 : vector<[16]xi8>
    %16 = arm_sve.psel %arg2, %arg2[%arg4] : vector<[4]xi1>, vector<[4]xi1>
    %17 = arm_sve.dupq_lane %arg3[1] : vector<[4]xf32>
    return
  }
  func.func @intrinsics(%arg0: vector<[4]xi32>, %arg1: vector<[16]xi8>, %arg2: vector<[4]xi1>, %arg3: vector<[4]xf32>, %arg4: vector<[8]xbf16>, %arg5: i64, %arg6: i32) {
    %0 = arm_sve.intr.bfmmla %arg3, %arg4, %arg4 : vector<[8]xbf16> to vector<[4]xf32>
    %1 = "arm_sve.intr.sdot"(%arg0, %arg1, %arg1) : (vector<[4]xi32>, vector<[16]xi8>, vector<[16]xi8>) -> vector<[4]xi32>
    %2 = "arm_sve.intr.udot"(%arg0, %arg1, %arg1) : (vector<[4]xi32>, vector<[16]xi8>, vector<[16]xi8>) -> vector<[4]xi32>
    %3 = "arm_sve.intr.smmla"(%arg0, %arg1, %arg1) : (vector<[4]xi32>, vector<[16]xi8>, vector<[16]xi8>) -> vector<[4]xi32>
    %4 = "arm_sve.intr.ummla"(%arg0, %arg1, %arg1) : (vector<[4]xi32>, vector<[16]xi8>, vector<[16]xi8>) -> vector<[4]xi32>
    %5 = "arm_sve.intr.usmmla"(%arg0, %arg1, %arg1) : (vector<[4]xi32>, vector<[16]xi8>, vector<[16]xi8>) -> vector<[4]xi32>
    %6 = "arm_sve.intr.add"(%arg2, %arg0, %arg0) : (vector<[4]xi1>, vector<[4]xi32>, vector<[4]xi32>) -> vector<[4]xi32>
    %7 = "arm_sve.intr.sub"(%arg2, %arg0, %arg0) : (vector<[4]xi1>, vector<[4]xi32>, vector<[4]xi32>) -> vector<[4]xi32>
    %8 = "arm_sve.intr.mul"(%arg2, %arg0, %arg0) : (vector<[4]xi1>, vector<[4]xi32>, vector<[4]xi32>) -> vector<[4]xi32>
    %9 = "arm_sve.intr.sdiv"(%arg2, %arg0, %arg0) : (vector<[4]xi1>, vector<[4]xi32>, vector<[4]xi32>) -> vector<[4]xi32>
    %10 = "arm_sve.intr.udiv"(%arg2, %arg0, %arg0) : (vector<[4]xi1>, vector<[4]xi32>, vector<[4]xi32>) -> vector<[4]xi32>
    %11 = "arm_sve.intr.fadd"(%arg2, %arg3, %arg3) : (vector<[4]xi1>, vector<[4]xf32>, vector<[4]xf32>) -> vector<[4]xf32>
    %12 = "arm_sve.intr.fsub"(%arg2, %arg3, %arg3) : (vector<[4]xi1>, vector<[4]xf32>, vector<[4]xf32>) -> vector<[4]xf32>
    %13 = "arm_sve.intr.fmul"(%arg2, %arg3, %arg3) : (vector<[4]xi1>, vector<[4]xf32>, vector<[4]xf32>) -> vector<[4]xf32>
    %14 = "arm_sve.intr.fdiv"(%arg2, %arg3, %arg3) : (vector<[4]xi1>, vector<[4]xf32>, vector<[4]xf32>) -> vector<[4]xf32>
    %15 = "arm_sve.intr.convert.to.svbool"(%arg2) : (vector<[4]xi1>) -> vector<[16]xi1>
    %16 = "arm_sve.intr.convert.from.svbool"(%15) : (vector<[16]xi1>) -> vector<[4]xi1>
    %17 = "arm_sve.intr.zip.x2"(%arg3, %arg3) : (vector<[4]xf32>, vector<[4]xf32>) -> !llvm.struct<(vector<[4]xf32>, vector<[4]xf32>)>
    %18 = "arm_sve.intr.zip.x4"(%arg3, %arg3, %arg3, %arg3) : (vector<[4]xf32>, vector<[4]xf32>, vector<[4]xf32>, vector<[4]xf32>) -> !llvm.struct<(vector<[4]xf32>, vector<[4]xf32>, vector<[4]xf32>, vector<[4]xf32>)>
    %19 = "arm_sve.intr.psel"(%15, %arg2, %arg6) : (vector<[16]xi1>, vector<[4]xi1>, i32) -> vector<[16]xi1>
    %20 = "arm_sve.intr.whilelt"(%arg5, %arg5) : (i64, i64) -> vector<[4]xi1>
    %21 = "arm_sve.intr.dupq_lane"(%arg3) <{lane = 0 : i64}> : (vector<[4]xf32>) -> vector<[4]xf32>
    return
  }
}
