// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  module @inner attributes {my.flag} {
  }

  func.func @casts(%arg0: i32, %arg1: f32) {
    %0 = builtin.unrealized_conversion_cast %arg0, %arg1 : i32, f32 to tuple<i32, f32> {my.note}
    %1 = builtin.unrealized_conversion_cast to index
    return
  }
}
