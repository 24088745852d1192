// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @undefined() {
    %0 = ub.poison : i32
    %1 = ub.poison : vector<2xf32>
    ub.unreachable
  ^bb1:  // no predecessors
    return
  }
}
