// RUN: lamina run %s --sanitize | FileCheck %s --match-full-lines

#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton(soa)) }>
#Vector = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!coo = tensor<3x4xi32, #COO>
!vector = tensor<6xi32, #Vector>
!rows = !sparse_tensor.iter_space<#COO, lvls = 0>
!entries = !sparse_tensor.iter_space<#Vector, lvls = 0>
!record = !sparse_tensor.storage_specifier<#COO>

func.func private @row_sums(%a: !coo) {
  %zero = arith.constant 0 : i32
  %rows = sparse_tensor.extract_iteration_space %a lvls = 0 : !coo -> !rows
  sparse_tensor.iterate %row in %rows at(%i) : !rows {
    %columns = sparse_tensor.extract_iteration_space %a at %row lvls = 1
      : !coo, !sparse_tensor.iterator<#COO, lvls = 0> -> !sparse_tensor.iter_space<#COO, lvls = 1>
    %sum = sparse_tensor.iterate %entry in %columns iter_args(%partial = %zero)
        : !sparse_tensor.iter_space<#COO, lvls = 1> -> i32 {
      %value = sparse_tensor.extract_value %a at %entry : !coo, !sparse_tensor.iterator<#COO, lvls = 1>
      %next = arith.addi %partial, %value : i32
      sparse_tensor.yield %next : i32
    }
    vector.print %i : index punctuation <comma>
    vector.print %sum : i32
  }
  %all = sparse_tensor.extract_iteration_space %a lvls = 0 to 2
    : !coo -> !sparse_tensor.iter_space<#COO, lvls = 0 to 2>
  sparse_tensor.iterate %entry in %all at(_, %j) : !sparse_tensor.iter_space<#COO, lvls = 0 to 2> {
    vector.print %j : index punctuation <comma>
  }
  vector.print
  return
}

// The product where both have an entry, and the left one's where only that has.
func.func private @merge(%x: !vector, %y: !vector) -> !vector {
  %empty = tensor.empty() : !vector
  %xs = sparse_tensor.extract_iteration_space %x lvls = 0 : !vector -> !entries
  %ys = sparse_tensor.extract_iteration_space %y lvls = 0 : !vector -> !entries
  %result = sparse_tensor.coiterate (%xs, %ys) at(%i) iter_args(%out = %empty) : (!entries, !entries) -> !vector
  case %left, _ {
    %u = sparse_tensor.extract_value %x at %left : !vector, !sparse_tensor.iterator<#Vector, lvls = 0>
    %next = tensor.insert %u into %out[%i] : !vector
    sparse_tensor.yield %next : !vector
  }
  case %left, %right {
    %u = sparse_tensor.extract_value %x at %left : !vector, !sparse_tensor.iterator<#Vector, lvls = 0>
    %v = sparse_tensor.extract_value %y at %right : !vector, !sparse_tensor.iterator<#Vector, lvls = 0>
    %product = arith.muli %u, %v : i32
    %next = tensor.insert %product into %out[%i] : !vector
    sparse_tensor.yield %next : !vector
  }
  return %result : !vector
}

func.func private @with_size(%record: !record, %size: index) -> !record attributes {no_inline} {
  %new = sparse_tensor.storage_specifier.set %record lvl_sz at 1 with %size : !record
  return %new : !record
}

func.func @main() {
  // CHECK:      0, 3
  // CHECK-NEXT: 2, 7
  // CHECK-NEXT: 1, 3, 0, 2,
  %dense = arith.constant dense<[[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 4, 0]]> : tensor<3x4xi32>
  %a = sparse_tensor.convert %dense : tensor<3x4xi32> to !coo
  call @row_sums(%a) : (!coo) -> ()

  // CHECK:      crd[0] : ( 1, 3, 5 )
  // CHECK-NEXT: values : ( 2, 15, 4 )
  %u = arith.constant dense<[0, 2, 0, 3, 0, 4]> : tensor<6xi32>
  %v = arith.constant dense<[7, 0, 0, 5, 6, 0]> : tensor<6xi32>
  %x = sparse_tensor.convert %u : tensor<6xi32> to !vector
  %y = sparse_tensor.convert %v : tensor<6xi32> to !vector
  %z = call @merge(%x, %y) : (!vector, !vector) -> !vector
  sparse_tensor.print %z : !vector

  // CHECK:      0, 9
  %c9 = arith.constant 9 : index
  %blank = sparse_tensor.storage_specifier.init : !record
  %record = call @with_size(%blank, %c9) : (!record, index) -> !record
  %first = sparse_tensor.storage_specifier.get %record lvl_sz at 0 : !record
  %second = sparse_tensor.storage_specifier.get %record lvl_sz at 1 : !record
  vector.print %first : index punctuation <comma>
  vector.print %second : index
  return
}
