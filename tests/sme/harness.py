"""Runs bodies of functions on matrices under the emulator, and in the interpreter at fixed sizes."""

import re
import zlib

import numpy as np

from lamina.api.module import load
from lamina.cli import runner
from lamina.interpreter import interpret

CUBE = "memref<10x20x20xi32>"
_NUMBERS = np.random.default_rng(0).integers(-9, 10, 4000).astype("<i4").tobytes().hex()
_PROLOGUE = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(6))
_PROLOGUE += f"%pad = arith.constant -1 : i32\n%cube = memref.get_global @cube : {CUBE}\n"


def _data(match):
    name, shape, element = match.groups()
    words, start = f"vector<{shape}i32>", zlib.crc32(name.encode())
    at = f"%c{start % 6}, %c{start // 6 % 3}, %c{start // 18 % 3}"
    read = f"vector.transfer_read %cube[{at}], %pad : {CUBE}, {words}"
    if element == "i32":
        return f"{name} = {read}"
    cast = {"i8": "trunci", "i16": "trunci", "i64": "extsi"}.get(element, "sitofp")
    return (
        f"{name}.w = {read}\n{name} = arith.{cast} {name}.w : {words} to vector<{shape}{element}>"
    )


def program_of(bodies, lengths=()):
    text = f"""func.func private @setArmSVLBits(i32)
        memref.global constant @cube : {CUBE} = dense<"0x{_NUMBERS}">\n"""
    for number, body in enumerate(bodies):
        body = re.sub(r"(%\w+) = data : vector<([\d\[\]x]+x)(\w+)>", _data, body)
        text += f"""func.func private @case{number}() {{ {_PROLOGUE} vector.print str "#\\n"
            {body.replace("show ", "vector.print ")}\nreturn }}\n"""
    calls = "".join(f"call @case{number}() : () -> ()\n" for number in range(len(bodies)))
    runs = "".join(
        f"%bits{n} = arith.constant {n} : i32\ncall @setArmSVLBits(%bits{n}) : (i32) -> ()\n{calls}"
        for n in lengths
    )
    return f"{text} func.func @main() {{ {runs or calls} return }}\n"


def _interpreted(bodies, vscale):
    text = re.sub(r"\[(\d+)\](?=x)", lambda size: str(int(size[1]) * vscale), program_of(bodies))
    printed = []
    interpret(load(text), "main", write=printed.append)
    return "".join(printed)


def _numbers(text):
    """For each case."""
    return [[*map(float, re.findall(r"-?[\d.]+|nan|inf", part))] for part in text.split("#\n")[1:]]


def run(text, tmp_path, capfd, *flags):
    (path := tmp_path / "program.mlir").write_text(text)
    status = runner.main([str(path), "-entry-point-result=void", "-march=aarch64", *flags])
    return status, *capfd.readouterr()


def compare(bodies, tmp_path, capfd, *flags, models=None, lengths=(128, 256), extra=""):
    """`models` stand for the bodies in the interpreter. Gives the warnings."""
    status, out, err = run(program_of(bodies, lengths) + extra, tmp_path, capfd, *flags)
    assert status == 0, err[-1000:]
    expected = "".join(_interpreted(models or bodies, bits // 128) for bits in lengths)
    results = zip(bodies * len(lengths), _numbers(out), _numbers(expected), strict=True)
    for body, found, wanted in results:
        assert found, body
        assert found == wanted, body
    return err
