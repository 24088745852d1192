"""What each op does. Importing a module registers its ops with the machine."""

from lamina.interpreter.ops import (  # noqa: F401
    affine,
    arm,
    bufferization,
    control,
    linalg,
    memref,
    printing,
    scalars,
    tasks,
    tensor,
    vector_arithmetic,
    vector_memory,
    vector_shapes,
    views,
)
