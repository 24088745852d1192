"""Compiles a function with a dynamic size, and calls it on NumPy arrays."""

import numpy as np

import lamina

program = lamina.compile("""
func.func @affine(%x: tensor<?x256xf32>, %w: tensor<256x64xf32>, %y: tensor<?x64xf32>)
    -> tensor<?x64xf32> {
  %r = linalg.matmul ins(%x, %w : tensor<?x256xf32>, tensor<256x64xf32>)
                     outs(%y : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %r : tensor<?x64xf32>
}
""")

rng = np.random.default_rng(0)
x, w, y = (rng.random(shape, np.float32) for shape in [(10, 256), (256, 64), (10, 64)])
print("matches NumPy:", np.allclose(program.affine(x, w, y), x @ w + y))
