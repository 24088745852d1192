import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import lamina
from lamina.cli import runner
from lamina.cli.main import main
from lamina.runtime import parts
from lamina.targets import toolchain
from lamina.targets.named import target_for_flags, target_named
from targets.tools import needs_emulation, output_of

pytestmark = needs_emulation
PROGRAM = """\
func.func private @exit(i32)
func.func private @sleep(i32) -> i32
memref.global @count : memref<i32> = dense<0>
func.func @scale(%t: tensor<?x?xbf16>, %k: f64) -> (tensor<?x?xbf16>, f64, tensor<*xbf16>, tensor<2xi8>) {
  %r = arith.addf %t, %t : tensor<?x?xbf16>
  %n = arith.negf %k : f64
  %any = tensor.cast %t : tensor<?x?xbf16> to tensor<*xbf16>
  %fixed = arith.constant dense<[1, -2]> : tensor<2xi8>
  return %r, %n, %any, %fixed : tensor<?x?xbf16>, f64, tensor<*xbf16>, tensor<2xi8>
}
func.func @swap(%a: memref<?xi32, strided<[?], offset: ?>>, %b: memref<?xi32, strided<[?], offset: ?>>, %i: index, %ok: i1) {
  %x = memref.load %a[%i] : memref<?xi32, strided<[?], offset: ?>>
  %y = memref.load %b[%i] : memref<?xi32, strided<[?], offset: ?>>
  memref.store %y, %a[%i] : memref<?xi32, strided<[?], offset: ?>>
  cf.assert %ok, "half way"
  memref.store %x, %b[%i] : memref<?xi32, strided<[?], offset: ?>>
  return
}
func.func @count_up() -> i32 {
  %m = memref.get_global @count : memref<i32>
  %x = memref.load %m[] : memref<i32>
  %one = arith.constant 1 : i32
  %y = arith.addi %x, %one : i32
  memref.store %y, %m[] : memref<i32>
  return %y : i32
}
func.func @show(%h: f16) { vector.print %h : f16 return }
func.func @leave(%status: i32) { vector.print %status : i32 call @exit(%status) : (i32) -> () return }
func.func @wait(%seconds: i32) { %left = call @sleep(%seconds) : (i32) -> i32 return }
"""
LENGTHS = """
func.func private @setArmVLBits(i32)
func.func private @show() { %v = vector.vscale vector.print %v : index return }
func.func @main() -> i32 {
  call @show() : () -> ()
  %bits = arith.constant 1024 : i32
  call @setArmVLBits(%bits) : (i32) -> ()
  call @show() : () -> ()
  return %bits : i32
}
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.mlir").write_text(PROGRAM)


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "sanitized"])
def program(request):
    return lamina.compile(PROGRAM, target="aarch64", sanitize=request.param)


@pytest.mark.parametrize("shape", [(3, 5), (0, 2), (300, 400)])
def test_arguments_and_results(program, shape):
    t = np.random.default_rng(0).random(shape).astype(ml_dtypes.bfloat16)
    doubled, negated, same, fixed = program.scale(t, 2.5)
    np.testing.assert_array_equal(doubled, t + t)
    np.testing.assert_array_equal(same, t)
    assert (negated, fixed.tolist()) == (-2.5, [1, -2])


def test_buffers_are_written_back_even_at_a_fault(program):
    data = np.arange(6, dtype=np.int32)
    program.swap(data[::2], data[::-2], 0, True)
    assert data.tolist() == [5, 1, 2, 3, 4, 0]
    with pytest.raises(lamina.Error, match=":15:3: error: assertion failed: half way"):
        program.swap(data[::2], data[1::2], 1, False)
    assert data.tolist() == [5, 1, 3, 3, 4, 0]
    with pytest.raises(lamina.Error, match=r":12:8: error: .*bounds"):
        program.swap(data[::2], data[1::2], 3, True)


def test_a_read_only_buffer_is_not_written_back():
    text = """func.func @main(%m: memref<i32>) -> i32 {
      %x = memref.load %m[] : memref<i32>
      return %x : i32
    }"""
    np.save("m.npy", np.int32(4))
    program = lamina.compile(text, target="aarch64+sve", vector_bits=128)
    assert pickle.loads(pickle.dumps(program)).main(np.load("m.npy", mmap_mode="r")) == 4


def test_globals_last_and_threads_take_turns(program):
    first = program.count_up()
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda _: program.count_up() - first, range(20))
    assert sorted(counts) == [*range(1, 21)]


def test_printing_follows_the_stream_of_the_moment(program, capfd):
    program.show(1.5)
    assert capfd.readouterr().out == "1.5\n"


def test_an_interrupted_program_starts_anew():
    program = lamina.compile(PROGRAM, target="aarch64")
    assert program.count_up() == 1
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        program.wait(60)
    assert program.count_up() == 1


def test_exit_status(capfd):
    with pytest.raises(SystemExit) as exit:
        main(["run", "p.mlir", "-e", "leave", "--input", "7", "--target", "aarch64"])
    assert (exit.value.code, capfd.readouterr().out) == (7, "7\n")


def test_a_crash_ends_a_command_by_its_signal_and_loses_no_line():
    Path("p.mlir").write_text(
        'func.func private @abort()\nfunc.func @main() { vector.print str "last\\n"\n'
        "call @abort() : () -> () return }"
    )
    script = "from lamina.cli.main import main; main(['run', 'p.mlir', '--target', 'aarch64'])"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout) == (-signal.SIGABRT, b"last\n")


def test_a_leak_is_found(capfd):
    Path("p.mlir").write_text("func.func @main() {\n%m = memref.alloc() : memref<2xi8>\nreturn }")
    assert main(["run", "p.mlir", "--sanitize", "--as-written", "--target", "aarch64"]) == 1
    assert "p.mlir:2:6: error: memory leak: 2 bytes" in capfd.readouterr().err


def test_the_runner_sets_the_vector_length(capfd):
    Path("p.mlir").write_text(LENGTHS)
    flags = ["--march=aarch64", "-mattr=+sve", "-vector-bits=256", "-entry-point-result=i32"]
    assert runner.main(["p.mlir", *flags, "-shared-libs=libmlir_arm_runner_utils.so"]) == 0
    assert capfd.readouterr() == ("2\n8\n1024\n", "")


def test_the_threads_of_a_loop_have_the_length_of_its_caller():
    text = """
    func.func private @setArmVLBits(i32)
    func.func @set(%bits: i32) { call @setArmVLBits(%bits) : (i32) -> () return }
    func.func private @scale() -> index { %v = vector.vscale return %v : index }
    func.func @lengths(%m: memref<400000xindex>) {
      scf.forall (%i) in (400000) {
        %v = func.call @scale() : () -> index
        memref.store %v, %m[%i] : memref<400000xindex>
      }
      return
    }
    func.func @same(%v: vector<[4]xf32>) -> vector<[4]xf32> { return %v : vector<[4]xf32> }"""
    program, seen = lamina.compile(text, threads=2, target="aarch64+sve"), np.zeros(400000, int)
    for bits in 128, 512:
        program.set(bits)
        program.lengths(seen)
        assert set(seen) == {bits // 128}
    with pytest.raises(lamina.Error, match="a vector has no array form"):
        program.same(seen)


def test_a_fault_leaves_no_save_of_tiles_pending():
    text = """
    func.func @tiles(%m: memref<?x?xf32>, %ok: i1) {
      %c0 = arith.constant 0 : index
      %nothing = arith.constant 0.0 : f32
      %tile = vector.transfer_read %m[%c0, %c0], %nothing : memref<?x?xf32>, vector<[4]x[4]xf32>
      cf.assert %ok, "with a tile in use"
      %flipped = vector.transpose %tile, [1, 0] : vector<[4]x[4]xf32> to vector<[4]x[4]xf32>
      vector.transfer_write %flipped, %m[%c0, %c0] : vector<[4]x[4]xf32>, memref<?x?xf32>
      return
    }
    func.func private @pending() -> i64 attributes {no_inline}  {
      %block = llvm.call_intrinsic "llvm.aarch64.sme.get.tpidr2"() : () -> i64
      return %block : i64
    }
    func.func @is_pending() -> i64 { %block = call @pending() : () -> i64 return %block : i64 }
    """
    program = lamina.compile(text, target="aarch64+sme")
    matrix = np.arange(9, dtype=np.float32).reshape(3, 3)
    with pytest.raises(lamina.Error, match="with a tile in use"):
        program.tiles(matrix, False)
    assert program.is_pending() == 0
    program.tiles(matrix, True)
    assert matrix[0].tolist() == [0, 3, 6]


def test_wide_numbers():
    text = """func.func @main(%x: f64) -> f64 {
      %wide = arith.fptosi %x : f64 to i256
      %square = arith.muli %wide, %wide : i256
      %y = arith.sitofp %square : i256 to TYPE
      %z = arith.extf %y : TYPE to f64
      return %z : f64
    }"""
    assert lamina.compile(text.replace("TYPE", "f32"), target="aarch64").main(2**50) == 2**100
    with pytest.raises(lamina.Error, match="LLVM cannot generate this code for 'aarch64'"):
        lamina.compile(text.replace("TYPE", "bf16").replace("i256", "i128"), target="aarch64")
    with pytest.raises(lamina.Error, match=":4:12: error: only x86 computes with f80"):
        lamina.compile(text.replace("TYPE", "f80").replace("extf", "truncf"), target="aarch64")


def test_the_runner_links_a_library_for_arm(capfd):
    Path("own.c").write_text("float own(void) { return 2; }")
    output_of(*toolchain.linker(target_named("aarch64")), "-shared", "own.c", "-o", "own.so")
    Path("p.mlir").write_text(
        "func.func private @own() -> f32\n"
        "func.func @main() -> f32 { %x = call @own() : () -> f32 return %x : f32 }"
    )
    assert (
        runner.main(["p.mlir", "-march=aarch64", "-shared-libs=own.so", "-dump-object-file"]) == 0
    )
    assert capfd.readouterr().out == "2.000000e+00\n"


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("PATH", "", "package qemu-user.*package gcc-aarch64-linux-gnu"),
        ("LAMINA_EMULATOR", "no-such-emulator", "'no-such-emulator' that LAMINA_EMULATOR names"),
        ("LAMINA_EMULATOR", "false", "false' ended with status 1 before the program started"),
        ("LAMINA_EMULATOR_OPTIONS", "-cpu cortex-a57", "the emulator's processor lacks .*sve"),
        ("LAMINA_EMULATOR_OPTIONS", "-cpu max,sve-max-vq=1", "no SVE vectors of 256 bits"),
        ("LAMINA_LINKER", "'open", "LAMINA_LINKER cannot be read"),
    ],
)
def test_settings(monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    with pytest.raises(lamina.Error, match=message):
        lamina.compile("func.func @main() { return }", target="aarch64+sve", vector_bits=256)


@pytest.mark.parametrize(("target", "bits"), [("aarch64", 256), ("aarch64+sve", 384)])
def test_a_vector_length_must_suit_the_target(target, bits):
    with pytest.raises(lamina.Error, match="length"):
        lamina.compile(PROGRAM, target=target, vector_bits=bits)


def test_the_interpreter_has_one_vector_length(capfd):
    Path("p.mlir").write_text("func.func @main() { return }")
    assert main(["run", "p.mlir", "--interpret", "--target=aarch64+sve", "--vector-bits=512"]) == 1
    assert "have 128 bits" in capfd.readouterr().err


def test_features():
    assert target_named("AArch64+SVE2,+fp16").needs == target_named("aarch64+sve2").needs
    assert target_for_flags("", ["+sme-f64f64"]).machine.sme
    machine = target_for_flags("aarch64", ["+sme", "+i8mm", "-sve"]).machine
    assert (machine.scalable, machine.sme, "i8mm" in machine.features) == (False, False, True)


def test_the_list_of_targets(monkeypatch, capsys):
    assert main(["targets"]) == 0
    assert re.search(
        r"^host +native .*^aarch64\+sve +emulated", capsys.readouterr().out, re.M | re.S
    )
    monkeypatch.setenv("PATH", "")
    assert main(["targets"]) == 0
    assert re.search(r"^aarch64 +unavailable .*qemu-user", capsys.readouterr().out, re.M)


def test_the_words_of_the_sme_routines_are_what_their_comments_say():
    rows = re.findall(r"i32 u0x(\w{8}),? +; (.*)", parts.text_of("sme"))
    Path("words.s").write_text("".join(f"{text}\n" for _, text in rows))
    output_of(*toolchain.linker(target_named("aarch64")), "-Wa,-march=armv8-a+sme", "-c", "words.s")
    words = b"".join(int(word, 16).to_bytes(4, "little") for word, _ in rows)
    assert len(rows) > 40
    assert words in Path("words.o").read_bytes()
