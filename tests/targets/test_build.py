import ctypes
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from lamina.cli.main import main
from lamina.codegen.c.header import SIGNATURE
from lamina.targets import toolchain
from lamina.targets.named import target_named
from targets.tools import needs_cc, needs_emulation, output_of

pytestmark = needs_cc
CC = ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror"]
KERNELS = """\
func.func @product(%a: tensor<?x64xf32>, %b: tensor<64x64xf32>) -> tensor<?x64xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %a, %c0 : tensor<?x64xf32>
  %empty = tensor.empty(%rows) : tensor<?x64xf32>
  %c = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x64xf32>) -> tensor<?x64xf32>
  %r = linalg.matmul ins(%a, %b : tensor<?x64xf32>, tensor<64x64xf32>) outs(%c : tensor<?x64xf32>) -> tensor<?x64xf32>
  return %r : tensor<?x64xf32>
}
func.func @half(%x: i32) -> i32 {
  %one = arith.constant 1 : i32
  %odd = arith.trunci %x : i32 to i1
  %true = arith.constant true
  %even = arith.xori %odd, %true : i1
  cf.assert %even, "100%s even"
  %y = arith.shrsi %x, %one : i32
  return %y : i32
}
"""
CALLS_PRODUCT = """
#include <stdio.h>
#include <stdlib.h>
#include "k.h"
static float a[300 * 64], b[64 * 64];
static void complain(const char *message) { puts(message); }
int main(int count, char **words) {
  (void)words;
  for (int i = 0; i < 300 * 64; i++) a[i] = i % 7, b[i % 4096] = i % 4096 % 5;
  lamina_memref_2d_f32 x = {a, a, 0, {300, 64}, {64, 1}}, y = {b, b, 0, {64, 64}, {64, 1}}, z;
  _mlir_ciface_product(&z, &x, &y);
  double sum = 0;
  for (int i = 0; i < z.sizes[0]; i++)
    for (int j = 0; j < z.sizes[1]; j++) sum += z.aligned[z.offset + i * z.strides[0] + j] * (j + 1);
  free(z.allocated);
  printf("%.0f\\n", sum);
  if (count == 1) lamina_fault_handler = complain;
  printf("%d\\n", _mlir_ciface_half(7));
  printf("%d\\n", _mlir_ciface_half(8));
}
"""
FAULT = "k.mlir:15:3: error: assertion failed: 100%s even\n"
_A, _B = (np.arange(300 * 64) % 7).reshape(300, 64), (np.arange(4096) % 5).reshape(64, 64)
PRINTED = f"{(_A @ _B * np.arange(1, 65)).sum()}\n{FAULT}0\n4\n"
SMALL = "func.func @main() -> i32 { %x = arith.constant 3 : i32 return %x : i32 }"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(text, output, *flags):
    source = Path(output).with_suffix(".mlir")
    source.write_text(text)
    return main(["build", str(source), "-o", output, *flags])


def run_c(text, *inputs):
    Path("main.c").write_text(text)
    output_of(*CC, "main.c", *inputs, "-lm", "-o", "main")
    return output_of("./main")


@pytest.mark.parametrize("name", ["k.so", "k.o", "k.s"])
def test_a_c_program_calls_what_is_built(name):
    assert build(KERNELS, name, "--threads", "2") == 0
    assert run_c(CALLS_PRODUCT, f"./{name}") == PRINTED
    unhandled = subprocess.run(["./main", "abort"], capture_output=True, text=True, timeout=60)
    assert (unhandled.returncode, unhandled.stderr) == (-signal.SIGABRT, FAULT)


@needs_emulation
@pytest.mark.parametrize(("name", "target"), [("k.so", "aarch64+sve"), ("k.s", "aarch64+sme")])
def test_a_c_program_for_arm(name, target):
    assert build(KERNELS, name, "--target", target) == 0
    Path("main.c").write_text(CALLS_PRODUCT)
    arm = target_named(target)
    output_of(*toolchain.linker(arm), "main.c", f"./{name}", "-lm", *toolchain.loader_options(arm))
    assert output_of(*toolchain.emulator(), "./a.out") == PRINTED


@needs_emulation
def test_scalable_vectors_are_passed_as_c_passes_them():
    text = """
    func.func @pick(%m: vector<[4]xi1>, %x: vector<[4]xi32>, %y: vector<[4]xi32>) -> vector<[4]xi32> {
      %r = arith.select %m, %x, %y : vector<[4]xi1>, vector<[4]xi32>
      return %r : vector<[4]xi32>
    }
    func.func @rows(%v: vector<4x[8]xi32>) -> vector<4x[8]xi32> { return %v : vector<4x[8]xi32> }"""
    assert build(text, "k.o", "--target", "aarch64+sve") == 0
    Path("main.c").write_text("""
    #include <arm_sve.h>
    #include <stdio.h>
    svint32_t _mlir_ciface_pick(svbool_t, svint32_t, svint32_t);
    int main(void) {
      svint32_t r = _mlir_ciface_pick(svwhilelt_b32(0, 3), svdup_s32(5), svdup_s32(0));
      printf("%ld", svaddv(svptrue_b32(), r));
    }""")
    arm = target_named("aarch64")
    flags = ["-march=armv8-a+sve", *toolchain.loader_options(arm)]
    output_of(*toolchain.linker(arm), "main.c", "k.o", *flags)
    assert output_of(*toolchain.emulator(), "./a.out") == "15"


def test_types_and_ownership():
    text = """
    func.func private @callback(memref<2xi16>) -> i16 attributes {llvm.emit_c_interface}
    func.func @"odd name */"(%flag: i1, %z: complex<f32>, %x: i8) -> i1 { return %flag : i1 }
    func.func @conjugate(%z: complex<f64>) -> complex<f64> {
      %r = complex.conj %z : complex<f64>
      return %r : complex<f64>
    }
    func.func @aliases(%t: tensor<2xi16>) -> (tensor<2xi16>, i8, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<*xi16>) {
      %k = arith.constant dense<[5, 6]> : tensor<2xi16>
      %byte = arith.constant -3 : i8
      %sum = arith.addi %t, %k : tensor<2xi16>
      %any = tensor.cast %sum : tensor<2xi16> to tensor<*xi16>
      return %t, %byte, %k, %sum, %sum, %any : tensor<2xi16>, i8, tensor<2xi16>, tensor<2xi16>, tensor<2xi16>, tensor<*xi16>
    }
    func.func @main(%m: memref<2xi16>) -> i16 attributes {llvm.emit_c_interface} {
      %r = call @callback(%m) : (memref<2xi16>) -> i16
      return %r : i16
    }
    func.func @rounds(%m: memref<bf16>, %x: f64) {
      %y = arith.truncf %x : f64 to bf16
      memref.store %y, %m[] : memref<bf16>
      return
    }
    func.func @wide(%v: vector<4xf32>, %h: f16) -> vector<4xf32> { return %v : vector<4xf32> }
    """
    assert build(text, "k.o") == 0
    program = """
    #include <stdio.h>
    #include <stdlib.h>
    #include "k.h"
    #include "k.h"
    int16_t _mlir_ciface_callback(lamina_memref_1d_i16 *m) { return -m->aligned[1]; }
    static void show(lamina_memref_1d_i16 m) { printf("%d ", m.aligned[m.offset + 1]); free(m.allocated); }
    int main(void) {
      int16_t data[2] = {1, 2};
      uint16_t bits;
      lamina_memref_1d_i16 t = {data, data, 0, {2}, {1}};
      lamina_results_1d_i16_i8_1d_i16_1d_i16_1d_i16_unranked r;
      _mlir_ciface_aliases(&r, &t);
      show(r.result0), show(r.result2), show(r.result3), show(r.result4);
      show(*(lamina_memref_1d_i16 *)r.result5.descriptor), free(r.result5.descriptor);
      lamina_complex_f64 z;
      _mlir_ciface_conjugate(&z, 1, 2);
      _mlir_ciface_rounds(&(lamina_memref_0d_bf16){0, (void *)&bits, 0}, 1.5);
      printf("%d %g %d %d %x", r.result1, z.imaginary, _mlir_ciface_odd_name___(true, 0, 0, 0), _mlir_ciface_main(&t), bits);
    }
    """
    assert run_c(program, "k.o") == "2 6 8 8 8 -3 -2 1 -2 3fc0"


@pytest.mark.parametrize("suffix", [".o", ".so"])
def test_two_units_share_a_program(suffix):
    for name, number in ("a", 1), ("b", 2):
        text = f"""
        memref.global @state : memref<i32> = dense<{number}>
        func.func @{name}() {{
          %m = memref.get_global @state : memref<i32>
          %x = memref.load %m[] : memref<i32>
          vector.print %x : i32
          return
        }}"""
        assert build(text, name + suffix) == 0
    program = (
        '#include "a.h"\n#include "b.h"\nint main(void) { _mlir_ciface_a(); _mlir_ciface_b(); }'
    )
    assert run_c(program, f"./a{suffix}", f"./b{suffix}") == "1\n2\n"


def test_a_lowered_program_with_constructors():
    text = """
    llvm.func @printI64(i64)
    llvm.func internal @show() {
      %x = llvm.mlir.constant(7 : i64) : i64
      llvm.call @printI64(%x) : (i64) -> ()
      llvm.return
    }
    llvm.mlir.global_ctors ctors = [@show], priorities = [0 : i32], data = [#llvm.zero]
    llvm.mlir.global_dtors dtors = [@show], priorities = [0 : i32], data = [#llvm.zero]
    llvm.func @f(%x: i64) { llvm.call @printI64(%x) : (i64) -> () llvm.return }
    llvm.func @_mlir_ciface_f(%x: i64) { llvm.call @f(%x) : (i64) -> () llvm.return }
    """
    assert build(text, "k.o") == 0
    assert run_c('#include "k.h"\nint main(void) { _mlir_ciface_f(1); }', "k.o") == "717"


def test_ctypes_loads_a_library_that_is_then_built_again():
    assert build(SMALL, "k.so", "--header", "other.h") == 0
    function = ctypes.CDLL("./k.so")._mlir_ciface_main
    assert build(SMALL.replace("constant 3", "constant 4"), "k.so") == 0
    assert function() == 3
    assert "int32_t _mlir_ciface_main(void);" in Path("other.h").read_text()


def test_llvm_ir_states_its_processor():
    assert build(SMALL, "k.ll", "--target", "aarch64+sve") == 0
    text = Path("k.ll").read_text()
    assert 'target triple = "aarch64-unknown-linux-gnu"' in text
    assert "+sve" in text
    assert "@_mlir_ciface_main(" in text


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("func.func @f() { oops }", ["k.so"], "k.mlir:1:18: error:"),
        ("func.func private @f()", ["k.o"], "no public function"),
        (SMALL, ["k.exe"], "must end in one of .o, .so, .s, .ll"),
        (SMALL, ["k.o", "--target", "aarch64+sev"], "no feature 'sev'"),
        (SMALL, ["k.o", "--header", "k.mlir"], "'k.mlir' would be overwritten"),
        (SMALL, ["k.o", "--header", "nowhere/k.h"], "cannot write 'nowhere/k.h'"),
    ],
)
def test_a_failed_build_changes_nothing(text, arguments, message, capsys):
    old = dict.fromkeys((arguments[0], "k.h"), f"{SIGNATURE} long ago")
    for name, contents in old.items():
        Path(name).write_text(contents)
    assert build(text, *arguments) == 1
    assert message in capsys.readouterr().err
    assert {path.name for path in Path().iterdir()} == {*old, "k.mlir"}
    assert {name: Path(name).read_text() for name in old} == old


def test_a_failing_linker_is_reported(monkeypatch, capsys):
    monkeypatch.setenv("LAMINA_LINKER", "false")
    assert build(SMALL, "k.so") == 1
    assert "false' failed" in capsys.readouterr().err
    assert not Path("k.so").exists()


def test_a_status_reports_a_fault():
    assert build(KERNELS, "k.o") == 0
    caller = """#include <stdio.h>
    #include "k.h"
    int main(void) {
      lamina_error error;
      int32_t half = 1;
      int status = lamina_try_half(&half, 7, &error);
      printf("%d %d %s\\n", status, half, error.message);
      printf("%d ", lamina_try_half(&half, 7, NULL));
      status = lamina_try_half(&half, 8, NULL);
      printf("%d %d\\n", status, half);
    }"""
    assert run_c(caller, "k.o") == f"1 0 {FAULT}1 0 4\n"


@pytest.mark.parametrize("suffix", [".o", ".so"])
def test_prefixes_let_two_models_link(suffix):
    assert build(SMALL, f"a{suffix}", "--prefix", "first") == 0
    assert build(SMALL.replace("3 :", "4 :"), f"b{suffix}", "--prefix", "second_") == 0
    caller = """#include <stdio.h>
    #include "a.h"
    #include "b.h"
    int main(void) {
      int32_t y;
      return second_lamina_try_main(&y, NULL) || printf("%d %d", first_mlir_ciface_main(), y) < 0;
    }"""
    assert run_c(caller, f"./a{suffix}", f"./b{suffix}") == "3 4"


def test_a_prefix_must_start_a_name(capfd):
    assert build(SMALL, "a.o", "--prefix", "1 */") == 1
    assert "cannot start a name in C" in capfd.readouterr().err
