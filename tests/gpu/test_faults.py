"""What is wrong with a kernel or a launch is an error at its line."""

import pytest

import lamina

SHARED = "memref<8xi32, #gpu.address_space<workgroup>>"


def launching(body, threads=8, before=""):
    """The body is on line 7."""
    return f"""func.func @main() {{
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %n = arith.constant {threads} : index
      {before}
      gpu.launch blocks(%b, %by, %bz) in (%g = %c4, %gy = %c1, %gz = %c1) threads(%t, %y, %z) in (%s = %n, %sy = %c1, %sz = %c1) workgroup(%w: {SHARED}) {{
        {body}
        gpu.terminator
      }}
      return
    }}"""


@pytest.mark.parametrize(
    "body",
    [
        "%low = arith.cmpi ult, %t, %c4 : index scf.if %low { gpu.barrier }",
        "%low = arith.cmpi ult, %t, %c4 : index scf.if %low { gpu.barrier } else { gpu.barrier }",
        "scf.for %i = %c1 to %t step %c4 { gpu.barrier }",
        "%x = arith.index_cast %t : index to i32 %low = arith.cmpi ult, %t, %c4 : index"
        " scf.if %low { %sum = gpu.all_reduce add %x {} : (i32) -> i32 }",
    ],
)
def test_a_divergent_barrier(body):
    with pytest.raises(lamina.Error, match=r":7:\d+: error: .*the others do not reach"):
        lamina.compile(launching(body), gpu="host", threads=2).main()


def test_lanes_meet_again_on_each_trip_of_a_loop(capfd):
    body = """%one = arith.constant 1 : i32
      scf.for %i = %c1 to %c4 step %c1 {
        %all = gpu.subgroup_reduce add %one : (i32) -> i32
        %is_early = arith.cmpi ult, %t, %i : index
        scf.if %is_early {
          %some = gpu.subgroup_reduce add %one : (i32) -> i32
          gpu.printf "%d/%d ", %some, %all : i32, i32
        }
      }"""
    lamina.compile(launching(body), gpu="host").main()
    assert capfd.readouterr().out == "1/8 2/8 2/8 3/8 3/8 3/8 " * 4


@pytest.mark.parametrize(
    ("before", "body", "message"),
    [
        ("", f"%x = memref.load %w[%t] : {SHARED}", "read of uninitialised memory"),
        ("", f"gpu.barrier memref.store %x, %w[%s] : {SHARED}", "index 8 of dimension 0"),
        (
            "%m = gpu.alloc () : memref<8xi32> gpu.dealloc %m : memref<8xi32>",
            "memref.store %x, %m[%t] : memref<8xi32>",
            "use after free",
        ),
    ],
)
def test_the_sanitizer_sees_into_kernels(before, body, message):
    before += " %x = arith.constant 0 : i32" * ("store" in body)
    with pytest.raises(lamina.Error, match=rf":7:\d+: error: .*{message}"):
        lamina.compile(launching(body, before=before), gpu="host", sanitize=True).main()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('gpu.printf "%s", %t : index', "cannot print with '%s'"),
        ('gpu.printf "%n", %t : index', "cannot print with '%n'"),
        ('gpu.printf "50%"', "cannot print with '%'"),
        ('gpu.printf "%d %*d", %t, %t : index, index', r"no argument for '%\*d'"),
        ('gpu.printf "%f", %t : index', "cannot print a value of the type index with '%f'"),
        ("%m = gpu.alloc () : memref<f32>", "is for the host"),
        ("gpu.barrier %m = memref.alloca(%t) : memref<?xf32> gpu.printf \"\" memref.dealloc %m : memref<?xf32>", "static size"),
    ],
)  # fmt: skip
def test_refused_kernels(body, message):
    with pytest.raises(lamina.Error, match=rf":7:\d+: error: .*{message}"):
        lamina.compile(launching(body), gpu="host", sanitize=True)


def test_the_host_checks_indices_without_the_sanitizer():
    body = f"memref.store %x, %w[%t] : {SHARED} gpu.barrier"
    program = lamina.compile(launching(body, 9, "%x = arith.constant 0 : i32"), gpu="host")
    with pytest.raises(lamina.Error, match=r":7:\d+: error: .*8 is out of range for the size 8"):
        program.main()


def test_an_id_outside_a_kernel():
    with pytest.raises(lamina.Error, match=r":1:\d+: error: .*must be in a kernel"):
        lamina.compile(
            "func.func @f() -> index { %t = gpu.thread_id x return %t : index }", gpu="host"
        )


def test_a_negative_size():
    with pytest.raises(lamina.Error, match=r":6:\d+: error: .*negative size"):
        lamina.compile(launching('gpu.printf ""', threads=-1), gpu="host").main()
