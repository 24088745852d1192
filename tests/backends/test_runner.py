import ctypes.util

import pytest

from lamina.cli import runner, translate

PROGRAM = """
func.func private @cbrtf(f32) -> f32
func.func @main() -> f32 {
  %x = arith.constant 27.0 : f32
  %y = call @cbrtf(%x) : (f32) -> f32
  return %y : f32
}
func.func @takes(%x: i32) { return }
"""
HALF_LOWERED = """
llvm.func @free(!llvm.ptr)
!descriptor = !llvm.struct<(ptr, ptr, i64)>
func.func @main() -> i32 {
  %five = llvm.mlir.constant(5 : i32) : i32
  %buffer = memref.alloc() : memref<i32>
  memref.store %five, %buffer[] : memref<i32>
  %struct = builtin.unrealized_conversion_cast %buffer : memref<i32> to !descriptor
  %block = llvm.extractvalue %struct[0] : !descriptor
  %result = llvm.load %block : !llvm.ptr -> i32
  llvm.call @free(%block) : (!llvm.ptr) -> ()
  return %result : i32
}
"""
OVERRUN = """
func.func @main() -> f32 {
  %buffer = memref.alloc() : memref<2xf32, 1>
  %two = arith.constant 2 : index
  %x = memref.load %buffer[%two] : memref<2xf32, 1>
  return %x : f32
}
"""
PRINTS_FREED = """
func.func private @printMemrefF32(memref<*xf32>)
func.func @main() {
  %buffer = memref.alloc() : memref<2xf32>
  %any = memref.cast %buffer : memref<2xf32> to memref<*xf32>
  memref.dealloc %buffer : memref<2xf32>
  call @printMemrefF32(%any) : (memref<*xf32>) -> ()
  return
}
"""


@pytest.fixture
def run(tmp_path, capfd):
    def run(text, *flags, command=runner):
        (path := tmp_path / "input.mlir").write_text(text)
        return command.main([str(path), *flags]), *capfd.readouterr()

    return run


def test_prints_the_result(run):
    assert run(PROGRAM) == (0, "3.000000e+00\n", "")


def test_leaves_half_lowered_buffers_to_the_program(run):
    assert run(HALF_LOWERED, "--entry-point-result", "i32", "-O0") == (0, "5\n", "")


def test_dumps_an_object_with_the_public_functions(run, tmp_path):
    assert run(PROGRAM, "-dump-object-file")[0] == 0
    code = (tmp_path / "input.mlir.o").read_bytes()
    assert code.startswith(b"\x7fELF")
    assert b"\0takes\0" in code


def test_loads_a_library(run):
    if not (library := ctypes.util.find_library("z")):
        pytest.skip("needs zlib")
    text = """llvm.func @compressBound(i64) -> i64
    llvm.func @main() -> i64 {
      %size = llvm.mlir.constant(1000 : i64) : i64
      %bound = llvm.call @compressBound(%size) : (i64) -> i64
      llvm.return %bound : i64
    }"""
    status, output, _ = run(text, "-entry-point-result=i64", f"-shared-libs={library}")
    assert (status, int(output) > 1000) == (0, True)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (PROGRAM, ["-e", "mian"], "did you mean 'main'"),
        (PROGRAM, ["-e=takes"], "input.mlir:8:1: error: @takes has the type (i32) -> ()"),
        (PROGRAM, ["-entry-point-result=void"], "Error: expected void function"),
        (PROGRAM, ["-entry-point-result=f64"], "is one of f32, i32, i64, void, not 'f64'"),
        (PROGRAM, ["-shared-lib=a"], "did you mean 'shared-libs'"),
        (PROGRAM, ["-e"], "needs a value"),
        (PROGRAM, [f"-shared-libs={__file__}"], "error: cannot load the library"),
        (PROGRAM.replace("cbrtf", "absent"), ["-shared-libs=./no.so"], "warning: cannot load the"),
        (PROGRAM, ["-march=sparc"], "cannot run code for sparc"),
        (PROGRAM, ["-no-implicit-module"], "must be a module"),
        (PROGRAM.replace("cbrtf", "absent"), [], "5:8: error: @absent is declared, but no library"),
        (PRINTS_FREED, ["-sanitize", "-entry-point-result=void"], "7:3: error: use after free"),
        (OVERRUN, ["-sanitize"], "5:8: error: out-of-bounds access at index 2"),
    ],
)
def test_refuses(run, text, flags, message):
    status, output, errors = run(text, *flags)
    assert (status, output) == (1, "")
    assert message in errors


def test_translation_names_an_op_that_is_not_lowered(run):
    status, _, errors = run(PROGRAM, "-mlir-to-llvmir", command=translate)
    assert status == 1
    assert "2:1: error: 'func.func' op is not of the llvm dialect" in errors
