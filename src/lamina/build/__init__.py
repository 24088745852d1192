"""Writing IR: loops, scalar expressions, and whole tensors with broadcasting.

Functions on `Tensor` insert linalg, tensor and scf ops at the point that `scope.at` has set. A size
is an `int` where it is static. Only a static size of 1 broadcasts.
"""
