"""Maps a kernel over the blocks of a Dask array, on workers that get it in a pickle."""

import dask.array as da
import numpy as np
from distributed import Client

import lamina

SOURCE = """
func.func @softmax(%x: tensor<?x64xf32>) -> tensor<?x64xf32> {
  %r = linalg.softmax dimension(1) ins(%x : tensor<?x64xf32>) outs(%x : tensor<?x64xf32>)
       -> tensor<?x64xf32>
  return %r : tensor<?x64xf32>
}
"""

if __name__ == "__main__":
    # Dask gives each core a block, so a call needs no threads of its own.
    program = lamina.compile(SOURCE, threads=1)
    x = da.random.default_rng(0).random((10_000, 64), np.float32, chunks=(3_000, 64))
    y = x.map_blocks(program.softmax, meta=np.empty((0, 64), np.float32))
    expected = da.exp(x) / da.exp(x).sum(axis=1, keepdims=True)

    # For a real cluster, give Client the scheduler's address instead.
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        print("matches Dask:", da.allclose(y, expected).compute())
