// RUN: lamina run %s --sanitize | FileCheck %s
// RUN: lamina-opt %s -sparsifier="vl=4 enable-runtime-library=false" | lamina-runner -entry-point-result=void | FileCheck %s

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton) }>
#Heap = #sparse_tensor.encoding<{
  map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonunique, nonordered))
}>
#Batch = #sparse_tensor.encoding<{ map = (i, j) -> (i : batch, j : compressed) }>
#Pairs = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4])
}>
#List = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!csr = tensor<3x4xf32, #CSR>

func.func private @printMemrefF32(memref<*xf32>) attributes {llvm.emit_c_interface}

func.func private @show(%a: !csr) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %dense = sparse_tensor.convert %a : !csr to tensor<3x4xf32>
  %all = vector.transfer_read %dense[%c0, %c0], %zero : tensor<3x4xf32>, vector<3x4xf32>
  vector.print %all : vector<3x4xf32>
  return
}

// In reverse order, and with no `load`.
func.func private @fill(%a: !csr) -> !csr {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %filled = scf.for %n = %c0 to %c3 step %c1 iter_args(%t = %a) -> !csr {
    %i = arith.subi %c2, %n : index
    %number = arith.index_cast %n : index to i32
    %value = arith.sitofp %number : i32 to f32
    %is_later = arith.cmpi ne, %n, %c0 : index
    %next = scf.if %is_later -> !csr {
      %u = tensor.insert %value into %t[%i, %n] : !csr
      scf.yield %u : !csr
    } else {
      scf.yield %t : !csr
    }
    scf.yield %next : !csr
  }
  return %filled : !csr
}

func.func private @insertions() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9.0 : f32
  %empty = tensor.empty() : !csr
  %filled = call @fill(%empty) : (!csr) -> !csr
  %changed = tensor.insert %nine into %filled[%c1, %c1] : !csr
  // CHECK: ( ( 0, 0, 2, 0 ), ( 0, 9, 0, 0 ), ( 0, 0, 0, 0 ) )
  call @show(%changed) : (!csr) -> ()
  // CHECK-NEXT: ( ( 0, 0, 2, 0 ), ( 0, 1, 0, 0 ), ( 0, 0, 0, 0 ) )
  call @show(%filled) : (!csr) -> ()
  // CHECK-NEXT: ( ( 0, 0, 0, 0 ), ( 0, 0, 0, 0 ), ( 0, 0, 0, 0 ) )
  call @show(%empty) : (!csr) -> ()

  %values, %set, %added, %count = sparse_tensor.expand %empty : !csr to memref<?xf32>, memref<?xi1>, memref<?xindex>
  memref.store %nine, %values[%c1] : memref<?xf32>
  memref.store %c1, %added[%c0] : memref<?xindex>
  %row = sparse_tensor.compress %values, %set, %added, %c1 into %empty[%c0] : memref<?xf32>, memref<?xi1>, memref<?xindex>, !csr
  %loaded = sparse_tensor.load %row hasInserts : !csr
  // CHECK-NEXT: ( ( 0, 9, 0, 0 ), ( 0, 0, 0, 0 ), ( 0, 0, 0, 0 ) )
  call @show(%loaded) : (!csr) -> ()
  return
}

func.func private @conversions() -> !csr {
  %pos = arith.constant dense<[0, 4]> : tensor<2xindex>
  %crd = arith.constant dense<[[2, 3], [0, 1], [2, 3], [2, 0]]> : tensor<4x2xindex>
  %val = arith.constant dense<[1.0, 2.0, 3.0, 5.0]> : tensor<4xf32>
  %heap = sparse_tensor.assemble (%pos, %crd), %val : (tensor<2xindex>, tensor<4x2xindex>), tensor<4xf32> to tensor<3x4xf32, #Heap>
  %coo = sparse_tensor.convert %heap : tensor<3x4xf32, #Heap> to tensor<3x4xf32, #COO>
  // CHECK: crd[0] : ( 0, 1, 2, 0, 2, 3 )
  // CHECK-NEXT: values : ( 2, 5, 4 )
  sparse_tensor.print %coo : tensor<3x4xf32, #COO>
  // CHECK: values : ( 1, 2, 3, 5 )
  sparse_tensor.print %heap : tensor<3x4xf32, #Heap>

  %batch = sparse_tensor.convert %coo : tensor<3x4xf32, #COO> to tensor<3x4xf32, #Batch>
  // CHECK: pos[1] : ( ( 0, 1 )( 0, 0 )( 0, 2 ) )
  // CHECK-NEXT: crd[1] : ( ( 1, 0 )( 0, 0 )( 0, 3 ) )
  sparse_tensor.print %batch : tensor<3x4xf32, #Batch>

  %pairs = sparse_tensor.convert %batch : tensor<3x4xf32, #Batch> to tensor<3x4xf32, #Pairs>
  %padded = sparse_tensor.values %pairs : tensor<3x4xf32, #Pairs> to memref<?xf32>
  %unranked = memref.cast %padded : memref<?xf32> to memref<*xf32>
  // CHECK: [0, 2, 0, 0, 5, 4]
  call @printMemrefF32(%unranked) : (memref<*xf32>) -> ()
  %csr = sparse_tensor.convert %pairs : tensor<3x4xf32, #Pairs> to !csr
  return %csr : !csr
}

func.func private @shapes(%a: !csr) {
  %zero = arith.constant 0.0 : f32
  %flat = tensor.collapse_shape %a [[0, 1]] : !csr into tensor<12xf32, #List>
  // CHECK: crd[0] : ( 1, 8, 11 )
  sparse_tensor.print %flat : tensor<12xf32, #List>
  %odd = tensor.extract_slice %flat[1] [6] [2] : tensor<12xf32, #List> to tensor<6xf32, #List>
  %padded = tensor.pad %odd low[2] high[0] {
  ^bb0(%i: index):
    tensor.yield %zero : f32
  } : tensor<6xf32, #List> to tensor<8xf32, #List>
  %tail = arith.constant dense<[0.0, 0.0, 0.0, 7.0]> : tensor<4xf32>
  %both = sparse_tensor.concatenate %padded, %tail {dimension = 0 : index} : tensor<8xf32, #List>, tensor<4xf32> to tensor<12xf32, #List>
  %square = tensor.expand_shape %both [[0, 1]] output_shape [3, 4] : tensor<12xf32, #List> into !csr
  // CHECK: ( ( 0, 0, 2, 0 ), ( 0, 0, 0, 4 ), ( 0, 0, 0, 7 ) )
  call @show(%square) : (!csr) -> ()

  // This op has no sparse form.
  %corner = arith.constant dense<6.0> : tensor<1x1xf32>
  %marked = tensor.insert_slice %corner into %square[0, 0] [1, 1] [1, 1] : tensor<1x1xf32> into !csr
  // CHECK-NEXT: ( ( 6, 0, 2, 0 ), ( 0, 0, 0, 4 ), ( 0, 0, 0, 7 ) )
  call @show(%marked) : (!csr) -> ()
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %stored = tensor.extract %marked[%c1, %c3] : !csr
  %absent = tensor.extract %marked[%c1, %c1] : !csr
  // CHECK-NEXT: 4
  // CHECK-NEXT: 0
  vector.print %stored : f32
  vector.print %absent : f32
  return
}

// The least of each row's entries above 2, or -2 for a row that has none.
func.func private @semirings(%a: !csr) {
  %two = arith.constant 2.0 : f32
  %large = arith.constant 99.0 : f32
  %empty = tensor.empty() : tensor<3xf32, #List>
  %least = linalg.generic {
    indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } ins(%a : !csr) outs(%empty : tensor<3xf32, #List>) {
  ^bb0(%x: f32, %old: f32):
    %kept = sparse_tensor.select %x : f32 {
    ^bb0(%y: f32):
      %is_large = arith.cmpf ogt, %y, %two : f32
      sparse_tensor.yield %is_large : i1
    }
    %new = sparse_tensor.reduce %kept, %old, %large : f32 {
    ^bb0(%y: f32, %z: f32):
      %smaller = arith.minimumf %y, %z : f32
      sparse_tensor.yield %smaller : f32
    }
    linalg.yield %new : f32
  } -> tensor<3xf32, #List>
  %result = linalg.generic {
    indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]
  } ins(%least : tensor<3xf32, #List>) outs(%empty : tensor<3xf32, #List>) {
  ^bb0(%x: f32, %old: f32):
    %holes = sparse_tensor.unary %x : f32 to f32 present = {} absent = {
      sparse_tensor.yield %two : f32
    }
    %either = sparse_tensor.binary %x, %holes : f32, f32 to f32 overlap = {} left = identity right = {
    ^bb0(%y: f32):
      %negative = arith.negf %y : f32
      sparse_tensor.yield %negative : f32
    }
    linalg.yield %either : f32
  } -> tensor<3xf32, #List>
  // CHECK: values : ( -2, -2, 4 )
  sparse_tensor.print %result : tensor<3xf32, #List>
  return
}

func.func @main() {
  call @insertions() : () -> ()
  %a = call @conversions() : () -> !csr
  call @shapes(%a) : (!csr) -> ()
  call @semirings(%a) : (!csr) -> ()
  return
}
