// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.
module {
  func.func @tiles(%arg0: memref<?x?xf32>, %arg1: index, %arg2: f32, %arg3: vector<[4]x[4]xi1>, %arg4: vector<[4]xi1>, %arg5: vector<[4]xf32>) {
    %0 = arm_sme.get_tile : vector<[4]x[4]xf32>
    %1 = arm_sme.zero {tile_id = 1 : i32} : vector<[1]x[1]xi128>
    %2 = arm_sme.copy_tile %0 : vector<[4]x[4]xf32>
    %3 = arm_sme.tile_load %arg0[%arg1, %arg1] : memref<?x?xf32>, vector<[4]x[4]xf32>
    %4 = arm_sme.tile_load %arg0[%arg1, %arg1], %arg2, %arg3 layout<vertical> : memref<?x?xf32>, vector<[4]x[4]xf32>
    arm_sme.tile_store %3, %arg0[%arg1, %arg1] : memref<?x?xf32>, vector<[4]x[4]xf32>
    arm_sme.tile_store %3, %arg0[%arg1, %arg1], %arg3 layout<vertical> : memref<?x?xf32>, vector<[4]x[4]xf32>
    %5 = arm_sme.load_tile_slice %arg0[%arg1, %arg1], %arg4, %0, %arg1 layout<vertical> : memref<?x?xf32>, vector<[4]xi1>, vector<[4]x[4]xf32>
    arm_sme.store_tile_slice %5, %arg1, %arg4, %arg0[%arg1, %arg1] : memref<?x?xf32>, vector<[4]xi1>, vector<[4]x[4]xf32>
    %6 = arm_sme.insert_tile_slice %arg5, %5[%arg1] layout<vertical> : vector<[4]xf32> into vector<[4]x[4]xf32>
    %7 = arm_sme.extract_tile_slice %6[%arg1] : vector<[4]xf32> from vector<[4]x[4]xf32>
    %8 = arm_sme.streaming_vl <word>
    %9 = arm_sme.outerproduct %arg5, %arg5 : vector<[4]xf32>, vector<[4]xf32>
    %10 = arm_sme.outerproduct %arg5, %arg5 kind<sub> acc(%9) masks(%arg4, %arg4) : vector<[4]xf32>, vector<[4]xf32>
    return
  }
  func.func @widening(%arg0: vector<[8]xf16>, %arg1: vector<[8]xi16>, %arg2: vector<[16]xi8>, %arg3: vector<[8]xi1>, %arg4: vector<[4]x[4]xf32>) {
    %0 = arm_sme.fmopa_2way %arg0, %arg0 acc(%arg4) masks(%arg3, %arg3) : vector<[8]xf16>, vector<[8]xf16> into vector<[4]x[4]xf32>
    %1 = arm_sme.fmops_2way %arg0, %arg0 : vector<[8]xf16>, vector<[8]xf16> into vector<[4]x[4]xf32>
    %2 = arm_sme.smopa_2way %arg1, %arg1 : vector<[8]xi16>, vector<[8]xi16> into vector<[4]x[4]xi32>
    %3 = arm_sme.umopa_2way %arg1, %arg1 : vector<[8]xi16>, vector<[8]xi16> into vector<[4]x[4]xi32>
    %4 = arm_sme.smopa_4way %arg2, %arg2 : vector<[16]xi8>, vector<[16]xi8> into vector<[4]x[4]xi32>
    %5 = arm_sme.umopa_4way %arg2, %arg2 : vector<[16]xi8>, vector<[16]xi8> into vector<[4]x[4]xi32>
    %6 = arm_sme.sumopa_4way %arg2, %arg2 : vector<[16]xi8>, vector<[16]xi8> into vector<[4]x[4]xi32>
    %7 = arm_sme.usmopa_4way %arg2, %arg2 : vector<[16]xi8>, vector<[16]xi8> into vector<[4]x[4]xi32>
    %8 = arm_sme.smops_2way %arg1, %arg1 : vector<[8]xi16>, vector<[8]xi16> into vector<[4]x[4]xi32>
    %9 = arm_sme.umops_2way %arg1, %arg1 : vector<[8]xi16>, vector<[8]xi16> into vector<[4]x[4]xi32>
    %10 = arm_sme.smops_4way %arg1, %arg1 : vector<[8]xi16>, vector<[8]xi16> into vector<[2]x[2]xi64>
    %11 = arm_sme.umops_4way %arg1, %arg1 : vector<[8]xi16>, vector<[8]xi16> into vector<[2]x[2]xi64>
    %12 = arm_sme.sumops_4way %arg1, %arg1 : vector<[8]xi16>, vector<[8]xi16> into vector<[2]x[2]xi64>
    %13 = arm_sme.usmops_4way %arg1, %arg1 : vector<[8]xi16>, vector<[8]xi16> into vector<[2]x[2]xi64>
    return
  }
  llvm.func @intrinsics(%arg0: !llvm.ptr, %arg1: i32, %arg2: vector<[4]xf32>, %arg3: vector<[8]xf16>, %arg4: vector<[8]xi16>, %arg5: vector<[16]xi1>, %arg6: vector<[8]xi1>, %arg7: vector<[4]xi1>, %arg8: vector<[2]xi1>, %arg9: vector<[1]xi1>) {
    "arm_sme.intr.zero"() <{tile_mask = 17 : i32}> : () -> ()
    "arm_sme.intr.mopa"(%arg7, %arg7, %arg2, %arg2) <{tile_id = 0 : i32}> : (vector<[4]xi1>, vector<[4]xi1>, vector<[4]xf32>, vector<[4]xf32>) -> ()
    "arm_sme.intr.mopa.wide"(%arg6, %arg6, %arg3, %arg3) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xf16>, vector<[8]xf16>) -> ()
    "arm_sme.intr.smopa.za32"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.umopa.za32"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.smopa.wide"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.umopa.wide"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.sumopa.wide"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.usmopa.wide"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.mops"(%arg7, %arg7, %arg2, %arg2) <{tile_id = 0 : i32}> : (vector<[4]xi1>, vector<[4]xi1>, vector<[4]xf32>, vector<[4]xf32>) -> ()
    "arm_sme.intr.mops.wide"(%arg6, %arg6, %arg3, %arg3) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xf16>, vector<[8]xf16>) -> ()
    "arm_sme.intr.smops.za32"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.umops.za32"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.smops.wide"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.umops.wide"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.sumops.wide"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.usmops.wide"(%arg6, %arg6, %arg4, %arg4) <{tile_id = 0 : i32}> : (vector<[8]xi1>, vector<[8]xi1>, vector<[8]xi16>, vector<[8]xi16>) -> ()
    "arm_sme.intr.ld1b.horiz"(%arg5, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[16]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1b.vert"(%arg5, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[16]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1h.horiz"(%arg6, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[8]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1h.vert"(%arg6, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[8]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1w.horiz"(%arg7, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[4]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1w.vert"(%arg7, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[4]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1d.horiz"(%arg8, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[2]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1d.vert"(%arg8, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[2]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1q.horiz"(%arg9, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[1]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.ld1q.vert"(%arg9, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[1]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1b.horiz"(%arg5, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[16]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1b.vert"(%arg5, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[16]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1h.horiz"(%arg6, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[8]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1h.vert"(%arg6, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[8]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1w.horiz"(%arg7, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[4]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1w.vert"(%arg7, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[4]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1d.horiz"(%arg8, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[2]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1d.vert"(%arg8, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[2]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1q.horiz"(%arg9, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[1]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.st1q.vert"(%arg9, %arg0, %arg1) <{tile_id = 0 : i32}> : (vector<[1]xi1>, !llvm.ptr, i32) -> ()
    "arm_sme.intr.str"(%arg1, %arg0, %arg1) : (i32, !llvm.ptr, i32) -> ()
    "arm_sme.intr.write.horiz"(%arg1, %arg7, %arg2) <{tile_id = 0 : i32}> : (i32, vector<[4]xi1>, vector<[4]xf32>) -> ()
    %0 = "arm_sme.intr.read.horiz"(%arg2, %arg7, %arg1) <{tile_id = 0 : i32}> : (vector<[4]xf32>, vector<[4]xi1>, i32) -> vector<[4]xf32>
    "arm_sme.intr.write.vert"(%arg1, %arg7, %arg2) <{tile_id = 0 : i32}> : (i32, vector<[4]xi1>, vector<[4]xf32>) -> ()
    %1 = "arm_sme.intr.read.vert"(%arg2, %arg7, %arg1) <{tile_id = 0 : i32}> : (vector<[4]xf32>, vector<[4]xi1>, i32) -> vector<[4]xf32>
    %2 = "arm_sme.intr.cntsd"() : () -> i64
    llvm.return
  }
}

