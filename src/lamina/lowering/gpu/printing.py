"""Checks the format of a `gpu.printf` against its arguments."""

import re

from lamina import ir
from lamina.dialects import arith, gpu

_CONVERSION = re.compile(r"(%[-+ #0]*(?:\*|\d*)(?:\.(?:\*|\d*))?)(hh?|ll?|[zjt]|)(.?)", re.DOTALL)


def c_arguments(b: ir.Builder, op: gpu.Printf) -> tuple[str, list[ir.Value]]:
    """Return a format that CUDA and C read alike, and its arguments as i32, i64 or f64 values."""
    given, converted = iter(op.arguments), list[ir.Value]()

    def take(text: str, wanted: ir.Type, unsigned: bool = False) -> None:
        value = next(given, None)
        if value is None:
            raise op.error(f"has no argument for '{text}'")
        if isinstance(value.type, ir.FloatType) != (wanted is ir.F64):
            raise op.error(f"cannot print a value of the type {value.type} with '{text}'")
        if getattr(value.type, "sign", ""):
            raise op.error(f"can print signless integers, but not a {value.type}")
        converted.append(arith.convert(b, value, wanted, unsigned or value.type is ir.I1))

    def convert(found: re.Match[str]) -> str:
        text, (head, length, letter) = found[0], found.groups()
        if text == "%%":
            return text
        for _ in range(head.count("*")):
            take(text, ir.I32)
        if letter and letter in "aAeEfFgG":
            take(text, ir.F64)
            return head + letter
        if not letter or letter not in "cdiouxXp":
            raise op.error(f"cannot print with '{text}': only numbers can be printed")
        is_long = letter == "p" or (length[:1] not in ("", "h") and letter != "c")
        take(text, ir.I64 if is_long else ir.I32, unsigned=letter not in "di")
        if length == "hh" and letter not in "cp":  # CUDA lacks this length.
            byte = arith.convert(b, converted.pop(), ir.I8)
            converted.append(arith.convert(b, byte, ir.I32, letter not in "di"))
            length = ""
        return head + (letter if letter in "cp" else ("ll" if is_long else length) + letter)

    return _CONVERSION.sub(convert, op.format.partition("\0")[0]), converted
