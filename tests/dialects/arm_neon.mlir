// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @ops(%arg0: vector<4xi32>, %arg1: vector<16xi8>, %arg2: vector<4x4xi8>, %arg3: vector<4xf32>, %arg4: vector<8xbf16>, %arg5: vector<4xi16>) {
    %0 = arm_neon.intr.smull %arg5, %arg5 : vector<4xi16> to vector<4xi32>
    %1 = arm_neon.intr.sdot %arg0, %arg1, %arg1 : vector<16xi8>, vector<16xi8> to vector<4xi32>
    %2 = arm_neon.2d.sdot %arg0, %arg2, %arg2 : vector<4x4xi8>, vector<4x4xi8> to vector<4xi32>
    %3 = arm_neon.intr.smmla %arg0, %arg1, %arg1 : vector<16xi8> to vector<4xi32>
    %4 = arm_neon.intr.ummla %arg0, %arg1, %arg1 : vector<16xi8> to vector<4xi32>
    %5 = arm_neon.intr.usmmla %arg0, %arg1, %arg1 : vector<16xi8> to vector<4xi32>
    %6 = arm_neon.intr.bfmmla %arg3, %arg4, %arg4 : vector<8xbf16> to vector<4xf32>
    return
  }
}
