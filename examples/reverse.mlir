func.func @reverse(%data: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c64, %sy = %c1, %sz = %c1)
             workgroup(%shared : memref<64xf32, #gpu.address_space<workgroup>>) {
    %own = memref.load %data[%x] : memref<64xf32>
    memref.store %own, %shared[%x] : memref<64xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %mirrored = affine.apply affine_map<(x) -> (63 - x)>(%x)
    %other = memref.load %shared[%mirrored] : memref<64xf32, #gpu.address_space<workgroup>>
    memref.store %other, %data[%x] : memref<64xf32>
    gpu.terminator
  }
  return
}
