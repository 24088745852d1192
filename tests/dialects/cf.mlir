// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @branches(%arg0: i1, %arg1: i32) {
    cf.assert %arg0, "must hold"
    cf.cond_br %arg0 weights([3, 1]), ^bb1(%arg1 : i32), ^bb2
  ^bb1(%0: i32):  // 3 preds: ^bb0, ^bb1, ^bb2
    cf.switch %0 : i32, [
      default: ^bb2,
      1: ^bb1(%0 : i32),
      70: ^bb3
    ]
  ^bb2:  // 2 preds: ^bb0, ^bb1
    cf.br ^bb1(%arg1 : i32)
  ^bb3:  // pred: ^bb1
    return
  }
}
