"""Ctrl-C and a closed pipe, while compiled code runs."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import lamina

# Raises its flag, and runs until another thread raises the second.
SOURCE = """
func.func private @spin(%flags: memref<2xi64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %held = memref.alloc() : memref<1000000xi64>
  memref.atomic_rmw addi %one, %flags[%c0] : (i64, memref<2xi64>) -> i64
  scf.while : () -> () {
    %stop = memref.atomic_rmw addi %zero, %flags[%c1] : (i64, memref<2xi64>) -> i64
    memref.atomic_rmw addi %stop, %held[%c0] : (i64, memref<1000000xi64>) -> i64
    %goes_on = arith.cmpi eq, %stop, %zero : i64
    scf.condition(%goes_on)
  } do { scf.yield }
  return
}
func.func @alone(%flags: memref<2xi64>) {
  func.call @spin(%flags) : (memref<2xi64>) -> ()
  return
}
func.func @pool(%flags: memref<2xi64>) {
  scf.forall (%k) in (2) { func.call @spin(%flags) : (memref<2xi64>) -> () } {lamina.worthwhile}
  return
}
func.func @tasks(%flags: memref<2xi64>) {
  %a = async.execute { func.call @spin(%flags) : (memref<2xi64>) -> () async.yield }
  %b = async.execute { func.call @spin(%flags) : (memref<2xi64>) -> () async.yield }
  async.await %a : !async.token
  async.await %b : !async.token
  return
}
"""
CHATTER = """
func.func @main() {
  cf.br ^again
^again:
  vector.print str "still here\\n"
  cf.br ^again
}
"""


@pytest.fixture(scope="module")
def program():
    return lamina.compile(SOURCE, threads=2)


@pytest.fixture
def interrupt():
    """Gives flags. Once a call has raised the first, this sends SIGINT, and later stops the call."""
    before, done = signal.signal(signal.SIGINT, signal.default_int_handler), threading.Event()
    flags = np.zeros(2, np.int64)

    def send():
        while not flags[0] and not done.wait(0.001):
            pass
        os.kill(os.getpid(), signal.SIGINT)
        done.wait(20 if signal.getsignal(signal.SIGINT) is signal.default_int_handler else 0.05)
        flags[1] = 1

    (sender := threading.Thread(target=send)).start()
    yield flags
    done.set()
    sender.join()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("name", ["alone", "pool", "tasks"])
def test_ctrl_c_raises_and_the_program_lives_on(program, interrupt, name):
    with pytest.raises(KeyboardInterrupt):
        program[name](interrupt)
    assert not interrupt[1]
    program[name](again := np.array([0, 1]))
    assert again[0] == (1 if name == "alone" else 2)
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


def test_ctrl_c_spares_the_calls_of_other_threads(program, interrupt):
    flags, ends = np.zeros(2, np.int64), []
    (other := threading.Thread(target=lambda: ends.append(program.alone(flags)))).start()
    while not flags[0]:
        other.join(0.001)
    with pytest.raises(KeyboardInterrupt):
        program.alone(interrupt)
    flags[1] = 1
    other.join()
    assert ends == [None]


def test_a_handler_of_the_caller_runs_when_the_call_has_ended(program, interrupt):
    seen = []
    signal.signal(signal.SIGINT, lambda *_: seen.append(interrupt[1]))
    program.alone(interrupt)
    assert seen == [1]


@pytest.mark.parametrize(
    ("command", "flags"), [("main", ["run"]), ("runner", ["-entry-point-result=void"])]
)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGPIPE])
def test_a_command_ends_quietly(tmp_path, command, flags, number):
    (path := tmp_path / "p.mlir").write_text(CHATTER)
    code = f"import sys; from lamina.cli.{command} import main; sys.exit(main())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, *flags, path], **pipes) as process:
        try:
            assert process.stdout.readline() == b"still here\n"
            if number == signal.SIGINT:
                process.send_signal(number)
            else:
                process.stdout.close()
            assert process.wait(60) in (-number, 128 + number)
            assert process.stderr.read() == b""
        finally:
            process.kill()
