"""Damages the project's own MLIR files, and says what must hold of reading any text."""

import re
import warnings
from contextlib import suppress
from pathlib import Path

from lamina import ir
from lamina.api.module import read_module
from lamina.codegen.llvm_ir.modules import translate
from lamina.dialects import func
from lamina.driver.options import Options
from lamina.driver.pipeline import advance
from lamina.targets.host import host_machine
from lamina.targets.machine_code import normalized
from lamina.text import print_op, raised_recursion_limit
from lamina.text.bytecode.writer import bytecode_of

TESTS = Path(__file__).parents[1]
_TOKEN = re.compile(r'\s+|"[^"\n]*"|(?<=[\d?\]])x|\d+|[%@^#!]?[\w.]+|->|.', re.S)
_AWKWARD = [
    *("0", "1", "-1", "64", "4294967296", "9223372036854775807", "-9223372036854775808", "1.0"),
    *("?", "*", "[]", "()", "{}", "<>", '""', "unit", "i0", "i1", "f16", "index", "none", "[4]"),
    *("tensor<f32>", "tensor<*xf32>", "tensor<0x?xi8>", "memref<*xf32>", "memref<f32>"),
    *("vector<f32>", "vector<[2]x3xi1>", "complex<f32>", "tuple<>", "() -> ()", "array<i64>"),
    *("affine_map<() -> ()>", "dense<0> : tensor<i32>", "array<i32: 0, 1>"),
]
_KINDS = [
    (r"\d+|\?", "0 1 2 3 ? [2] 65 4294967296 9223372036854775807"),
    (
        r"[fi]\d+|index",
        "i0 i1 i7 i128 ui8 si32 index f16 bf16 f64 f128 f8E5M2 complex<f32> vector<2xf32>",
    ),
    ("tensor|memref|vector", "tensor memref vector"),
]


def _alone(op):
    """A function that holds only a copy of the op."""
    function = func.Func.build("f", op.operand_types, op.result_types)
    b = ir.Builder.at_end(function.body.entry)
    copy = b.clone(op, dict(zip(op.operands, function.body.entry.arguments, strict=True)))
    b.insert(func.Return(copy.results))
    return function


def seeds(paths):
    """Each part of the files, and in both forms each op that is valid on its own."""
    found = {}
    for path in paths:
        for part in path.read_text().split("// -----"):
            found[text := re.sub(r"(?m)^\s*//.*\n", "", part)] = None
            with suppress(ir.Error), warnings.catch_warnings(action="ignore"):
                for top in read_module(ir.Source(text), True).regions[0].entry.ops:
                    ops = (
                        top.body.entry.ops if isinstance(top, func.Func) and top.body.first else []
                    )
                    for op in [top, *(_alone(op) for op in ops[:-1])]:
                        found[print_op(op, generic=True)] = None
                        with suppress(ir.Error):
                            found[print_op(read_module(ir.Source(print_op(op, generic=True))))] = (
                                None
                            )
    return [text for text in found if len(text) < 4000 and text.strip()]


def mutate(text, rng, other=""):
    """Changes a token or a run of them, perhaps for some of another text."""
    tokens = _TOKEN.findall(text) or [""]
    pool = tokens + _TOKEN.findall(other)
    at, start = rng.randrange(len(tokens)), rng.randrange(len(pool))
    at -= tokens[at].isspace()
    end = at + rng.choice([1, 1, 1, 2, 3, rng.randrange(12)])
    match rng.randrange(8):
        case 0:
            tokens[at:end] = []
        case 1:
            tokens[at:end] *= 2
        case 2:
            tokens[at:end] = pool[start : start + rng.randrange(1, 12)]
        case 3:
            tokens[at] = rng.choice(_AWKWARD)
        case 4:
            tokens[at] = rng.choice([token for token in pool if token[:1] == tokens[at][:1]])
        case 5:  # Everywhere, so that the types still agree.
            old, new = tokens[at], rng.choice([rng.choice(_AWKWARD), pool[start]])
            tokens = [new if token == old else token for token in tokens]
        case _:  # Also for a token of the same kind, which more often leaves the text valid.
            kind, choices = rng.choice(_KINDS)
            old = rng.choice([token for token in tokens if re.fullmatch(kind, token)] or [""])
            new = rng.choice(choices.split())
            tokens = [new if token == old else token for token in tokens]
    return "".join(tokens)


def bytecode_seeds(texts):
    found = []
    for text in texts:
        with suppress(ir.Error), warnings.catch_warnings(action="ignore"):
            found.append(bytecode_of(read_module(ir.Source(text), True)))
    return found


def damage(data, rng):
    """Changes, adds or drops a few bytes after the magic number. Some make a length enormous."""
    data, at = bytearray(data), rng.randrange(4, max(len(data), 5))
    huge = b"\0" + rng.choice([2**31, 2**62, 2**64 - 1]).to_bytes(8, "little")
    small = bytes([2 * rng.randrange(12) + 1])
    new = rng.choice([b"", rng.randbytes(1), rng.randbytes(3), huge, small, small, small])
    data[at : at + rng.choice([0, 1, len(new), len(new), len(new)])] = new
    return bytes(data)


@raised_recursion_limit()
def check(source):
    """Whether the text is accepted. Then both its forms read back; if not, the error has a place."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = read_module(source, True)
    except ir.Error as error:
        assert re.search(f"(?m)^{re.escape(source.name)}:", str(error)), "the error has no place"
        return False
    generic, custom = print_op(module, generic=True), print_op(module)
    assert print_op(read_module(ir.Source(generic), True), generic=True) == generic, "generic"
    try:
        assert print_op(read_module(ir.Source(custom), True)) == custom, "custom"
    except ir.Error as error:
        # As in MLIR, generic form can give a named linalg op a body that its name could not build.
        if not error.message.startswith("the function"):
            raise
    return True


@raised_recursion_limit()
def check_compiling(source):
    """A valid program becomes LLVM IR, or is refused. No pass leaves invalid IR."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = read_module(source)
        advance(module, Options(host_machine()))
        normalized(translate(module))
    except ir.Error as error:
        if "left this behind" in str(error) or "LLVM refuses" in error.message:
            raise
