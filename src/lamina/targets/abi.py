"""The numbers and names that lowered code, the runtime and Python agree on."""

#: The allocated pointer of a global, by which a caller knows not to free it.
GLOBAL_POINTER = 0xDEADBEEF
#: The kinds of storage, as the runtime numbers them.
STORAGE = ("heap", "stack", "global", "constant", "argument")
#: The seats of the pool.
MAX_THREADS = 256
#: The i32 global of a CUDA module that has the number of an assertion that failed, or 0.
FAILURE_WORD = "lamina_failure"
#: Of a kernel, on every back end.
MAX_THREADS_PER_BLOCK = 1024
#: The attribute that asks for a function's C interface, and the start of that one's name.
C_INTERFACE, C_PREFIX = "llvm.emit_c_interface", "_mlir_ciface_"
#: The function that returns the totals of `time-kernels`.
PROFILE_READER = "lamina.profile"
