// The sparse kernels that benchmarks/sparse.py times. They differ from dense ones only in types.

#CSR = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32
}>
!csr = tensor<?x?xf64, #CSR>
!matrix = tensor<?x?xf64>
!vector = tensor<?xf64>

func.func @spmv(%a: !csr, %x: !vector) -> !vector {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %rows = tensor.dim %a, %c0 : !csr
  %empty = tensor.empty(%rows) : !vector
  %zeros = linalg.fill ins(%zero : f64) outs(%empty : !vector) -> !vector
  %y = linalg.matvec ins(%a, %x : !csr, !vector) outs(%zeros : !vector) -> !vector
  return %y : !vector
}

func.func @spmm(%a: !csr, %b: !matrix) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %rows = tensor.dim %a, %c0 : !csr
  %columns = tensor.dim %b, %c1 : !matrix
  %empty = tensor.empty(%rows, %columns) : !matrix
  %zeros = linalg.fill ins(%zero : f64) outs(%empty : !matrix) -> !matrix
  %c = linalg.matmul ins(%a, %b : !csr, !matrix) outs(%zeros : !matrix) -> !matrix
  return %c : !matrix
}

func.func @add(%a: !csr, %b: !csr) -> !csr {
  %sum = arith.addf %a, %b : !csr
  return %sum : !csr
}

func.func @spgemm(%a: !csr, %b: !csr) -> !csr {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %a, %c0 : !csr
  %columns = tensor.dim %b, %c1 : !csr
  %empty = tensor.empty(%rows, %columns) : !csr
  %c = linalg.matmul ins(%a, %b : !csr, !csr) outs(%empty : !csr) -> !csr
  return %c : !csr
}

// s * (u @ v.T), computed only where s has entries.
func.func @sddmm(%s: !csr, %u: !matrix, %v: !matrix) -> !csr {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %s, %c0 : !csr
  %columns = tensor.dim %s, %c1 : !csr
  %empty = tensor.empty(%rows, %columns) : !csr
  %sampled = linalg.generic {
    indexing_maps = [
      affine_map<(i, j, k) -> (i, j)>, affine_map<(i, j, k) -> (i, k)>,
      affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>
    ],
    iterator_types = ["parallel", "parallel", "reduction"]
  } ins(%s, %u, %v : !csr, !matrix, !matrix) outs(%empty : !csr) {
  ^bb0(%weight: f64, %left: f64, %right: f64, %sum: f64):
    %product = arith.mulf %left, %right : f64
    %term = arith.mulf %weight, %product : f64
    %next = arith.addf %sum, %term : f64
    linalg.yield %next : f64
  } -> !csr
  return %sampled : !csr
}
