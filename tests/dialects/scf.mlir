// RUN: lamina-opt %s -mlir-print-op-generic | lamina-opt
// test_round_trip.py also holds the output to this very text.

module {
  func.func @conditionals(%arg0: i1, %arg1: f32, %arg2: index) {
    scf.if %arg0 {
    }
    %0 = scf.if %arg0 -> (f32) {
      scf.yield %arg1 : f32
    } else {
      scf.yield %arg1 : f32
    } {my.note}
    %1 = scf.index_switch %arg2 -> f32
    case 2 {
      scf.yield %arg1 : f32
    }
    default {
      scf.yield %arg1 : f32
    }
    %2 = scf.execute_region -> f32 no_inline {
      cf.br ^bb1
    ^bb1:  // pred: ^bb0
      scf.yield %arg1 : f32
    }
    return
  }

  func.func @loops(%arg0: index, %arg1: f32, %arg2: i16, %arg3: i1) {
    scf.for %arg4 = %arg0 to %arg0 step %arg0 {
    }
    %0 = scf.for unsigned %arg4 = %arg2 to %arg2 step %arg2 iter_args(%arg5 = %arg1) -> (f32)  : i16 {
      scf.yield %arg5 : f32
    }
    %1 = scf.while (%arg4 = %arg1) : (f32) -> i16 {
      scf.condition(%arg3) %arg2 : i16
    } do {
    ^bb0(%arg4: i16):
      scf.yield %arg1 : f32
    } attributes {my.note}
    return
  }

  func.func @parallel(%arg0: index, %arg1: f32, %arg2: tensor<4xf32>, %arg3: tensor<f32>) {
    %0 = scf.parallel (%arg4, %arg5) = (%arg0, %arg0) to (%arg0, %arg0) step (%arg0, %arg0) init (%arg1) -> f32 {
      scf.reduce(%arg1 : f32) {
      ^bb0(%arg6: f32, %arg7: f32):
        scf.reduce.return %arg6 : f32
      }
    }
    scf.forall (%arg4, %arg5) = (1, %arg0) to (8, %arg0) step (2, 1) {
    }
    %1 = scf.forall (%arg4) in (4) shared_outs(%arg5 = %arg2) -> (tensor<4xf32>) {
      scf.forall.in_parallel {
        tensor.parallel_insert_slice %arg3 into %arg5[%arg4] [1] [1] : tensor<f32> into tensor<4xf32>
      }
    }
    return
  }
}
