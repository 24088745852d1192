"""Random programs in which the host and kernels share buffers mean the same with twins."""

import random

import numpy as np
import pytest
from schedule import harness

from lamina.analysis.verifier import verify
from lamina.dialects import gpu, memref
from lamina.rewrite import replace
from lamina.schedule.auto.gpu.placement import place_buffers
from lamina.schedule.auto.gpu.selection import adopt_copies
from lamina.text import print_op

M, HALF = "memref<4xi32>", "memref<2xi32, strided<[1], offset: 2>>"
SYMBOLS = f"""
memref.global @state : {M} = dense<[1, 2, 3, 4]>
memref.global constant @table : {M} = dense<[5, 6, 7, 8]>
func.func private @stir(%m: {M}) {{
  %g = memref.get_global @state : {M}
  %i = arith.constant 3 : index
  %x = memref.load %m[%i] : {M}
  %y = memref.load %g[%i] : {M}
  %z = arith.addi %x, %y : i32
  memref.store %z, %g[%i] : {M}
  memref.store %y, %m[%i] : {M}
  return
}}"""
STEPS = (
    ["add"] * 4
    + ["alloc", "loop"] * 2
    + ["half", "copy", "print", "store", "call", "select", "if", "global"]
)


class Writer:
    def __init__(self, rng):
        self.rng, self.lines = rng, []
        # Without some kinds of step, more buffers can stay on the device.
        self.steps = [step for step in STEPS if step == "add" or rng.random() < 0.6]

    def __call__(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def block(self, buffers, depth):
        """Gives one of the buffers that there are at the end."""
        buffers, rng, line = list(buffers), self.rng, self.lines.append
        for step in rng.choices(self.steps, k=rng.randint(2, 7)):
            x, y, z = (rng.choice(buffers[-4:]) for _ in range(3))
            flag = rng.choice(["%yes", "%no"])
            if step == "add":
                line(f"linalg.add ins({x}, {rng.choice([y, '%table'])} : {M}, {M}) outs({z} : {M})")
            elif step == "alloc":
                buffers.append(self(f"memref.alloc() : {M}"))
                line(f"linalg.sub ins({x}, %table : {M}, {M}) outs({buffers[-1]} : {M})")
            elif step == "half":
                half = self(f"memref.subview {x}[2] [2] [1] : {M} to {HALF}")
                line(f"linalg.fill ins(%seven : i32) outs({half} : {HALF})")
            elif step == "copy":
                line(f"memref.copy %table, {x} : {M} to {M}")
            elif step == "print":
                line(f"vector.print {self(f'memref.load {x}[%i3] : {M}')} : i32")
            elif step == "store":
                line(f"memref.store %seven, {x}[%i1] : {M}")
            elif step == "call":
                line(f"func.call @stir({x}) : ({M}) -> ()")
            elif step == "select":
                buffers.append(self(f"arith.select {flag}, {x}, {y} : {M}"))
            elif step == "global":
                buffers.append(self(f"memref.get_global @state : {M}"))
            elif step == "if" and depth:
                result = self(f"scf.if {flag} -> {M} {{")
                line(f"scf.yield {self.block(buffers, depth - 1)} : {M} }} else {{")
                line(f"scf.yield {self.block(buffers, depth - 1)} : {M} }}")
                buffers.append(result)
            elif depth:
                n, end = len(self.lines), rng.choice(["%i0", "%i3", "%i3"])
                result = self(
                    f"scf.for %n{n} = %i0 to {end} step %i1 iter_args(%c{n} = {x}) -> {M} {{"
                )
                line(f"scf.yield {self.block([*buffers, f'%c{n}'], depth - 1)} : {M} }}")
                buffers.append(result)
        return rng.choice(buffers[-2:])


def program(seed):
    w = Writer(random.Random(seed))
    last = w.block(["%a", "%b"], 2)
    return f"""{SYMBOLS}
    func.func @f(%a: {M}, %b: {M}) -> vector<4xi32> {{
      {" ".join(f"%i{n} = arith.constant {n} : index" for n in (0, 1, 3))}
      %yes = arith.constant true
      %no = arith.constant false
      %seven = arith.constant 7 : i32
      %table = memref.get_global @table : {M}
      {chr(10).join(w.lines)}
      %r = vector.load {last}[%i0] : {M}, vector<4xi32>
      return %r : vector<4xi32>
    }}"""


@pytest.mark.parametrize("seed", range(40))
def test_twins_change_no_result(seed):
    """The device's buffers are simulated by more of the host's."""
    module = harness.load(text := program(seed))
    adopt_copies(module.symbols()["f"])
    place_buffers(module.symbols()["f"])
    verify(module)
    placed = print_op(module)
    for op in module.walk():
        if isinstance(op, gpu.Alloc):
            replace(op, memref.Alloc(op.dynamic_sizes, memref=op.type))
        elif isinstance(op, gpu.Memcpy):
            replace(op, memref.Copy(op.source, op.target))
    np.testing.assert_equal(
        harness.observe(module, None), harness.observe(harness.load(text), None), placed
    )
