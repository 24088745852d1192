"""MLIR's text: the lexer, the parser, the printer and the assembly format."""

from lamina.ir.sources import decode_source, read_source
from lamina.text.attribute_parser import AttributeParser
from lamina.text.custom import CustomSyntax
from lamina.text.dialect_terms import DialectAttr, DialectType, EnumAttr, FlagsAttr, TensorEncoding
from lamina.text.files import (
    parse_attribute,
    parse_module,
    parse_type,
    print_op,
)
from lamina.text.limits import raised_recursion_limit
from lamina.text.parser import Argument, Parser
from lamina.text.printer import Printer
from lamina.text.scopes import Ref

__all__ = [
    "Argument",
    "AttributeParser",
    "CustomSyntax",
    "DialectAttr",
    "DialectType",
    "EnumAttr",
    "FlagsAttr",
    "Parser",
    "Printer",
    "Ref",
    "TensorEncoding",
    "decode_source",
    "parse_attribute",
    "parse_module",
    "parse_type",
    "print_op",
    "raised_recursion_limit",
    "read_source",
]
