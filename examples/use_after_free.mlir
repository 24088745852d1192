// lamina run examples/use_after_free.mlir --sanitize --as-written
func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %buffer = memref.alloc() : memref<4xf32>
  memref.dealloc %buffer : memref<4xf32>
  memref.store %one, %buffer[%c0] : memref<4xf32>
  return
}
