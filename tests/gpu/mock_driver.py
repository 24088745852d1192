"""A stand-in for libcuda.so.1 under the real cuda-bindings, with the signatures of cuda.h.

It cannot run PTX. It runs the optimized LLVM IR that the PTX was made from, with a Python thread
for each thread of a block and NVIDIA's intrinsics as callbacks. It is strict about what the driver
is strict about: the context, the bounds of buffers, and shared memory.
"""
# ruff: noqa: N802

import ctypes
import itertools
import re
import subprocess
import threading
from ctypes import CFUNCTYPE, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

from lamina.runtime import jit
from lamina.targets.machine_code import compile_object

SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_CONTEXT = 0, 1, 2, 100, 201
INVALID_PTX, NOT_FOUND, ASSERT = 218, 500, 710
CONTEXT, CAPACITY = 0xC0, 2**28
SHIM = """
int (*resolve)(const char *, void **);
int cuGetProcAddress_v2(const char *name, void **found, int version, unsigned long flags, int *how) {
  return resolve(name, found);
}
"""
P, U = c_void_p, c_uint
SIGNATURES = {
    "cuInit": [U],
    "cuGetErrorString": [c_int, P],
    "cuDeviceGetCount": [P],
    "cuDeviceGet": [P, c_int],
    "cuDeviceGetName": [P, c_int, c_int],
    "cuDevicePrimaryCtxRetain": [P, c_int],
    "cuCtxPushCurrent": [P],
    "cuCtxPopCurrent": [P],
}
IN_CONTEXT = {
    "cuCtxSynchronize": [],
    "cuMemAlloc": [P, c_size_t],
    "cuMemFree": [c_uint64],
    "cuMemcpyHtoD": [c_uint64, P, c_size_t],
    "cuMemcpyDtoH": [P, c_uint64, c_size_t],
    "cuMemcpyDtoD": [c_uint64, c_uint64, c_size_t],
    "cuMemsetD8": [c_uint64, ctypes.c_uint8, c_size_t],
    "cuMemsetD16": [c_uint64, ctypes.c_uint16, c_size_t],
    "cuMemsetD32": [c_uint64, U, c_size_t],
    "cuModuleLoadDataEx": [P, c_char_p, U, P, P],
    "cuModuleGetFunction": [P, P, c_char_p],
    "cuModuleGetGlobal": [P, P, P, c_char_p],
    "cuModuleUnload": [P],
    "cuFuncSetAttribute": [P, c_int, c_int],
    "cuLaunchKernel": [P, *[U] * 7, P, P, P],
    "cuLaunchKernelEx": [P, P, P, P],
}


def put(address, value, type=c_uint64):
    type.from_address(address).value = value
    return SUCCESS


class Block:
    """One thread runs at a time, until it waits."""

    def __init__(self, count, run):
        self.waits, self.answers, self.current = {}, {}, 0
        self.turns, self.paused = (
            [threading.Semaphore(0) for _ in range(count)],
            threading.Semaphore(0),
        )

        def thread(number):
            self.turns[number].acquire()
            run()
            self.paused.release()

        for number in range(count):
            threading.Thread(target=thread, args=[number], daemon=True).start()

    def wait(self, *reason):
        self.waits[own := self.current] = reason
        self.paused.release()
        self.turns[own].acquire()
        return self.answers[own]

    def _released(self):
        for thread, (kind, *given) in self.waits.items():
            base = thread // 32 * 32
            if kind == "vote":
                members = [base + lane for lane in range(32) if given[0] >> lane & 1]
                assert thread in members
                if all(self.waits.get(other, ())[:2] == (kind, given[0]) for other in members):
                    return dict.fromkeys(members, sum(self.waits[t][2] << t % 32 for t in members))
            if kind == "shuffle":
                members = [base + lane for lane in range(32) if given[0] >> lane & 1]
                assert thread in members
                if all(self.waits.get(other, ())[:2] == (kind, given[0]) for other in members):
                    assert all(base + self.waits[t][3] in members for t in members)
                    return {t: self.waits[base + self.waits[t][3]][2] for t in members}
        asking = [thread for thread, (kind, *_) in self.waits.items() if kind == "active"]
        if together := [thread for thread in asking if thread // 32 == asking[0] // 32]:
            return dict.fromkeys(together, sum(1 << thread % 32 for thread in together))
        assert all(reason == ("barrier",) for reason in self.waits.values()), "the block is stuck"
        return dict.fromkeys(self.waits, 0)

    def run(self):
        """Whether no assertion failed."""
        self.answers = dict.fromkeys(range(len(self.turns)))
        while self.answers:
            for thread in sorted(self.answers):
                self.current = thread
                self.waits.pop(self.current, None)
                self.turns[self.current].release()
                self.paused.acquire()
            if ("failed",) in self.waits.values():
                return False
            self.answers = self._released()
        return True


class Driver:
    def __init__(self, folder):
        self.is_on, self.depth, self.sticky = True, 0, SUCCESS
        #: The LLVM IR of each PTX text; the status to give for a function, once; the calls so far.
        self.sources, self.failures, self.calls = {}, {}, []
        self.buffers, self.handles, self.allowed, self.printed = {}, [None], {}, []
        self._shared = (ctypes.c_char * 2**18)()
        self._kept = {
            name: self._entry(name, types) for name, types in (SIGNATURES | IN_CONTEXT).items()
        }
        (source := folder / "shim.c").write_text(SHIM)
        flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"]
        subprocess.run(["cc", *flags, source, "-o", folder / "libcuda.so.1"], check=True)
        self._resolve = CFUNCTYPE(c_int, c_char_p, P)(
            lambda name, found: put(found, ctypes.cast(self._kept.get(name.decode()), P).value or 0)
        )
        library = ctypes.CDLL(folder / "libcuda.so.1", ctypes.RTLD_GLOBAL)
        P.in_dll(library, "resolve").value = ctypes.cast(self._resolve, P).value

    def _entry(self, name, types):
        def entry(*arguments):
            self.calls.append(name)
            if name in IN_CONTEXT and (not self.depth or self.sticky):
                return self.sticky or INVALID_CONTEXT
            try:
                return self.failures.pop(name, None) or getattr(self, name)(*arguments) or SUCCESS
            except Exception as error:
                print(f"{name}: {error!r}")
                return INVALID_VALUE

        return CFUNCTYPE(c_int, *types)(entry)

    def cuInit(self, flags):
        return SUCCESS if self.is_on else NO_DEVICE

    def cuGetErrorString(self, status, text):
        self._text = ctypes.create_string_buffer(b"status %d" % status)
        return put(text, ctypes.addressof(self._text))

    def cuDeviceGetCount(self, count):
        return put(count, 2, c_int)

    def cuDeviceGet(self, device, index):
        return put(device, index, c_int)

    def cuDeviceGetName(self, name, length, device):
        ctypes.memmove(name, b"Mock GPU\0", 9)

    def cuDevicePrimaryCtxRetain(self, context, device):
        return put(context, CONTEXT + device)

    def cuCtxPushCurrent(self, context):
        assert context in (CONTEXT, CONTEXT + 1)
        self.depth += 1

    def cuCtxPopCurrent(self, context):
        assert self.depth
        self.depth -= 1

    def cuCtxSynchronize(self):
        pass

    def cuMemAlloc(self, address, size):
        assert size
        if size + sum(map(len, self.buffers.values())) > CAPACITY:
            return OUT_OF_MEMORY
        buffer = ctypes.create_string_buffer(b"\xa5" * size, size)
        self.buffers[ctypes.addressof(buffer)] = buffer
        return put(address, ctypes.addressof(buffer))

    def cuMemFree(self, address):
        del self.buffers[address]

    def _is_device(self, address, size):
        return any(0 <= address - start <= len(b) - size for start, b in self.buffers.items())

    def _copy(self, target, source, size, sides):
        assert (self._is_device(target, size), self._is_device(source, size)) == sides
        ctypes.memmove(target, source, size)

    def cuMemcpyHtoD(self, *arguments):
        self._copy(*arguments, (True, False))

    def cuMemcpyDtoH(self, *arguments):
        self._copy(*arguments, (False, True))

    def cuMemcpyDtoD(self, *arguments):
        self._copy(*arguments, (True, True))

    def cuMemsetD8(self, address, value, count, size=1):
        assert self._is_device(address, count * size) and address % size == 0
        ctypes.memmove(address, value.to_bytes(size, "little") * count, count * size)

    def cuMemsetD16(self, *arguments):
        self.cuMemsetD8(*arguments, 2)

    def cuMemsetD32(self, *arguments):
        self.cuMemsetD8(*arguments, 4)

    def _handle(self, place, value):
        self.handles.append(value)
        return put(place, len(self.handles) - 1)

    def cuModuleLoadDataEx(self, module, image, count, options, values):
        if (text := self.sources.get(image.decode())) is None:
            given = dict(
                zip(
                    (c_int * count).from_address(options),
                    (P * count).from_address(values),
                    strict=True,
                )
            )
            assert given[6] > 100  # The size of the log, which is option 5.
            ctypes.memmove(given[5], b"ptxas: bad syntax\0", 18)
            return INVALID_PTX
        return self._handle(module, self._compiled(text))

    def _compiled(self, text):
        kernels = re.findall(
            r'^define ptx_kernel void (@\w+|@"[^"]*")\((.*)\)[^()\n]*\{$', text, re.M
        )
        for number, (name, parameters) in enumerate(kernels):
            types = re.findall(r"(?:^|(?<=\d), )(<.*?>|\w+)[^%]*%\w+", parameters)
            lines = [
                f"%at{i} = getelementptr ptr, ptr %all, i64 {i}\n%p{i} = load ptr, ptr %at{i}\n"
                f"%v{i} = load {type}, ptr %p{i}, align 1\n"
                for i, type in enumerate(types)
            ]
            listed = ", ".join(f"{type} %v{i}" for i, type in enumerate(types))
            call = f"call void {name}({listed})"
            text += f"\ndefine void @run{number}(ptr %all) {{\n{''.join(lines)}{call}\nret void\n}}"
        text = re.sub(r"^target .*|ptx_kernel |immarg", "", text, flags=re.M)
        text = re.sub(r"@(?:llvm\.nvvm\.|(?=vprintf|__assertfail))", "@mock.", text)
        callbacks = {
            name: self._intrinsic(name) for name in set(re.findall(r"@mock\.([\w.]+)", text))
        }
        imported = {f"mock.{name}": ctypes.cast(each, P).value for name, each in callbacks.items()}
        imported |= dict.fromkeys(
            re.findall(r"@(dynamic_shared\w*)", text), ctypes.addressof(self._shared)
        )
        names = [f"run{number}" for number in range(len(kernels))]
        words = re.findall(r"^@(\w+) = .*global i32", text, re.M)
        library = jit.load(compile_object(text, level=0), names + words, imported)
        entries = {
            k.strip('@"'): CFUNCTYPE(None, P)(library[n])
            for (k, _), n in zip(kernels, names, strict=True)
        }
        return entries, library, callbacks

    def _intrinsic(self, name):
        if register := name.partition("read.ptx.sreg.")[2]:
            return CFUNCTYPE(c_int)(lambda: self._register(register))
        return {
            "activemask": CFUNCTYPE(U)(lambda: self._block.wait("active")),
            "barrier.cta.sync.aligned.all": CFUNCTYPE(U, U)(lambda _: self._block.wait("barrier")),
            "shfl.sync.idx.i32": CFUNCTYPE(U, U, U, U, U)(
                lambda members, word, lane, _: self._block.wait("shuffle", members, word, lane % 32)
            ),
            "vote.ballot.sync": CFUNCTYPE(U, U, U)(
                lambda members, holds: self._block.wait("vote", members, holds & 1)
            ),
            "vprintf": CFUNCTYPE(c_int, c_char_p, P)(self._printf),
            "__assertfail": CFUNCTYPE(None)(lambda: self._block.wait("failed")),
        }[name]

    def _printf(self, format, address):
        arguments = []
        for length, letter in re.findall(rb"%[^a-z%]*(l*)([a-z])", format):
            type = ctypes.c_double if letter in b"efg" else ctypes.c_int64 if length else c_int
            address += -address % ctypes.sizeof(type)
            arguments.append(type.from_address(address).value)
            address += ctypes.sizeof(type)
        self.printed.append(format.decode().replace("%ll", "%") % tuple(arguments))
        return 0

    def _register(self, name):
        grid, block, cluster, place, shared = self._launch
        if name == "dynamic_smem_size":
            return shared
        axis, number = "xyz".index(name[-1]), self._block.current
        return {
            "tid": number // (1, block[0], block[0] * block[1])[axis] % block[axis],
            "ntid": block[axis],
            "ctaid": place[axis],
            "nctaid": grid[axis],
            "clusterid": place[axis] // cluster[axis],
            "nclusterid": grid[axis] // cluster[axis],
            "cluster.ctaid": place[axis] % cluster[axis],
            "cluster.nctaid": cluster[axis],
        }[name[:-2]]

    def cuModuleGetFunction(self, function, module, name):
        entry = self.handles[module][0].get(name.decode())
        return self._handle(function, entry) if entry else NOT_FOUND

    def cuModuleGetGlobal(self, address, size, module, name):
        word = self.handles[module][1][name.decode()]
        self.buffers[word] = (ctypes.c_char * 4).from_address(word)
        return put(address, word) or put(size, 4)

    def cuModuleUnload(self, module):
        assert self.handles[module]
        self.handles[module] = None

    def cuFuncSetAttribute(self, function, attribute, value):
        assert attribute == 8 and value <= len(self._shared)
        self.allowed[function] = value

    def cuLaunchKernel(self, function, *rest, cluster=(1, 1, 1)):
        grid, block, (shared, stream, parameters, extra) = rest[:3], rest[3:6], rest[6:]
        assert min(*grid, *block) > 0 and not stream and not extra
        assert shared <= self.allowed.get(function, 48 * 1024)
        for place in itertools.product(*map(range, grid)):
            self._launch = grid, block, cluster, place, shared
            self._block = Block(
                block[0] * block[1] * block[2], lambda: self.handles[function](parameters)
            )
            if not self._block.run():
                self.sticky = ASSERT  # A launch returns before its kernel runs.
                break

    def cuLaunchKernelEx(self, settings, function, parameters, extra):
        sizes = (U * 7).from_address(settings)
        stream, attributes = (P * 2).from_address(settings + 32)
        assert (U.from_address(settings + 48).value, U.from_address(attributes).value) == (1, 4)
        cluster = tuple((U * 3).from_address(attributes + 8))
        return self.cuLaunchKernel(function, *sizes, stream, parameters, extra, cluster=cluster)
