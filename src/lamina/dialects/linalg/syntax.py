"""The pieces of text that the structured ops share."""

from lamina import ir
from lamina.dialects.linalg.structured import Structured
from lamina.text import Parser, Printer


def parse_operands(p: Parser) -> tuple[list[ir.Value], list[ir.Value]]:
    """`ins(%a : t) outs(%b : t)`, either of which may be missing."""

    def group(keyword: str) -> list[ir.Value]:
        if not p.accept(keyword):
            return []
        p.expect("(")
        values = p.typed_values()
        p.expect(")")
        return values

    return group("ins"), group("outs")


def operands_text(p: Printer, op: Structured) -> str:
    groups = ("ins", op.inputs), ("outs", op.outputs)
    return "".join(f" {word}({p.typed_values(values)})" for word, values in groups if values)
