"""The checks fail exactly where the interpreter finds an access out of bounds."""

import random
from pathlib import Path

import numpy as np
import pytest

import lamina
from lamina import extend as ex
from lamina.interpreter import interpret

MODELS = Path(__file__).parents[3] / "examples/models"
OPS = "addi addi subi subi muli minsi maxsi minui andi remui remsi divsi divui"


def random_program(rng):
    lines = [f"%c{n} = arith.constant {n} : index" for n in range(-1, 6)]
    lines.append("%n = memref.dim %m, %c0 : memref<?xi8>")
    constants, values = [f"%c{n}" for n in range(-1, 6)], ["%n", "%n", "%a"]

    def operand():
        return rng.choice(values[-2:] if rng.random() < 0.5 else values + constants[:4])

    def compute():
        name, kind = f"%v{len(lines)}", rng.choice([*OPS.split(), "narrow", "select", "affine"])
        x, y = operand(), operand()
        if kind == "narrow":
            lines.append(f"{name}a = arith.index_cast {x} : index to i3")
            lines.append(f"{name}b = arith.{rng.choice(['addi', 'andi'])} {name}a, {name}a : i3")
            lines.append(f"{name} = arith.index_cast{rng.choice(['', 'ui'])} {name}b : i3 to index")
        elif kind == "select":
            lines.append(f"{name}a = arith.cmpi slt, {x}, %c2 : index")
            lines.append(f"{name} = arith.select {name}a, {x}, {y} : index")
        elif kind == "affine":
            form = rng.choice(
                ["min {}(i, j - 1)", "max {}(i, j)", "apply {}(i floordiv 2 + j mod 3)"]
            )
            lines.append(f"{name} = affine.{form.format('affine_map<(i, j) -> ')}>({x}, {y})")
        else:
            y = rng.choice(constants[2:]) if kind[:3] in ("rem", "div") else y
            lines.append(f"{name} = arith.{kind} {x}, {y} : index")
        values.append(name)

    for loop in range(depth := rng.randrange(3)):
        if rng.random() < 0.3:
            compute()
        first, end = rng.choice(["%c0", "%c0", "%c1", "%a"]), rng.choice(["%n", "%c4", "%a"])
        end = rng.choice([end, end, f"%i{loop - 1}"]) if loop else end
        step = rng.choice(["%c1", "%c2", "%c3", "%step"])
        lines.append(f"scf.for %i{loop} = {first} to {end} step {step} {{")
        values.append(f"%i{loop}")
    for _ in range(rng.randrange(4)):
        compute()
    lines.append(f"memref.store %x, %m[{values[-1]}] : memref<?xi8>")
    head = "func.func @f(%m: memref<?xi8>, %a: index, %step: index, %x: i8) {"
    return "\n".join([head, *lines, "}" * depth, "return }"])


def outcome(module, size, number):
    arguments = [np.zeros(size, np.int8), np.array(number), np.array(2), np.array(1, np.int8)]
    try:
        interpret(module, "f", arguments, write=print)
    except lamina.Error as error:
        return "assertion" if "index in dimension" in error.message else "fault"
    return "fine"


def compare(seed):
    rng = random.Random(seed)
    text = random_program(rng)
    plain, checked = ex.parse_ir(text), ex.parse_ir(text)
    ex.run_passes(checked, "check-accesses")
    for size in (0, 1, 4, 9):
        number = rng.randrange(-2, 7)
        wanted = {"fault": "assertion", "fine": "fine"}[outcome(plain, size, number)]
        assert outcome(checked, size, number) == wanted, f"{size}, {number}\n{text}"


def test_random_indices():
    for seed in range(150):
        compare(seed)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.mlir")), ids=lambda path: path.stem)
def test_a_model_has_no_check_but_for_an_index_from_data(path):
    module = ex.parse_ir(path)
    ex.run_passes(module, "check-shapes,check-accesses")
    assert ex.print_ir(module).count("lamina.check") == (path.stem == "embedding_argmax")
