"""The numbers and names that lowered code, the runtime and Python agree on."""

#: A sentinel for the allocated pointer in a global's memref, which tells a caller not to free it.
GLOBAL_POINTER = 0xDEADBEEF
#: The kinds of storage, as the runtime numbers them.
STORAGE = ("heap", "stack", "global", "constant", "argument")
#: The maximum size of the runtime's thread pool.
MAX_THREADS = 256
#: The i32 global of a CUDA module that has the number of an assertion that failed, or 0.
FAILURE_WORD = "lamina_failure"
#: The maximum block size of a GPU kernel, on every back end.
MAX_THREADS_PER_BLOCK = 1024
#: The attribute that requests a function's C interface, and the prefix of that interface's name.
C_INTERFACE, C_PREFIX = "llvm.emit_c_interface", "_mlir_ciface_"
#: The function that returns the totals of `time-kernels`.
PROFILE_READER = "lamina.profile"
#: The runtime's fault codes for Ctrl-C, and for an error whose detail is the whole message.
INTERRUPT_FAULT, MESSAGE_FAULT = 11, -1
