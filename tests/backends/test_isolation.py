"""What would end or stall the process inside LLVM."""

import gc
import multiprocessing
import platform
import threading
import time
import weakref

import llvmlite.binding as llvm
import pytest

import lamina
from lamina.runtime import jit
from lamina.targets.machine_code import optimized

SMALL = "func.func @main() -> i32 { %x = arith.constant 3 : i32 return %x : i32 }"
ASSEMBLY = """llvm.func @main(%x: i32) -> i32 {
  %r = llvm.inline_asm "INSTRUCTION $0", "=r,0" %x : (i32) -> i32
  llvm.return %r : i32
}"""
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86's instructions")


@on_x86
def test_bad_assembly_is_an_error():
    assert lamina.compile(ASSEMBLY.replace("INSTRUCTION", "negl"), cache=False).main(4) == -4
    with pytest.raises(lamina.Error, match="invalid instruction mnemonic 'bogus'"):
        lamina.compile(ASSEMBLY.replace("INSTRUCTION", "bogus"), cache=False)


@on_x86
def test_an_intrinsic_that_the_target_lacks_is_an_error():
    text = """llvm.func @main(%x: i32) -> i32 {
      %r = llvm.call_intrinsic "llvm.x86.bmi.pext.32"(%x, %x) : (i32, i32) -> i32
      llvm.return %r : i32
    }"""
    with pytest.raises(lamina.Error, match="cannot generate this code for 'x86-64'"):
        lamina.compile(text, target="x86-64", cache=False)


def _compile():
    assert lamina.compile(SMALL, cache=False).main() == 3


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("locks", [[llvm.ffi.lib._lock], [jit._lock, llvm.ffi.lib._lock]])
def test_a_fork_waits_for_a_thread_that_is_in_llvm(locks):
    entered = threading.Event()

    def hold():
        with locks[0]:
            entered.set()
            time.sleep(0.1)
            with locks[-1]:
                pass

    _compile()
    (thread := threading.Thread(target=hold)).start()
    entered.wait()
    (child := multiprocessing.get_context("fork").Process(target=_compile, daemon=True)).start()
    child.join(60)
    thread.join()
    assert child.exitcode == 0


def test_llvm_modules_may_die_in_a_cycle():
    """As they do when a caught error keeps the frames that hold them."""
    for _ in range(20):
        cycle = [*optimized("define i32 @f() { ret i32 1 }", level=0)]
        cycle.append(cycle)
        module = weakref.ref(cycle[0])
        del cycle
        gc.collect(1)
    gc.collect()
    assert module() is None
