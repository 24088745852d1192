"""Whole files: aliases, top-level ops and resources."""

from collections.abc import Callable
from typing import Any

from lamina import ir
from lamina.ir.location import FileLoc
from lamina.ir.sources import Bytecode, text_source
from lamina.spec import registry
from lamina.text.attribute_parser import AttributeParser
from lamina.text.custom import custom_parser, custom_printer
from lamina.text.limits import raised_recursion_limit
from lamina.text.parser import Parser
from lamina.text.printer import Printer, Style


def parse_module(source: ir.Source | str, *, allow_unregistered: bool = False) -> ir.Op:
    """The file's one `builtin.module`, or a new one around its ops. It is not yet verified."""
    if isinstance(source, str):
        source = text_source(source)
    if isinstance(source, Bytecode):
        from lamina.text.bytecode.reader import read_block

        loc = FileLoc(source.name, 0, 0)
        with raised_recursion_limit(loc), ir.journal.suspended():
            return _module_of(read_block(source, allow_unregistered), loc)
    return parse_file(Parser(source, allow_unregistered, custom_parser))


def parse_file(p: Parser) -> ir.Op:
    # Nothing that is read refers to older IR, so an open transaction has nothing to undo here.
    with raised_recursion_limit(p.loc(0)), ir.journal.suspended():
        top = ir.Block()
        while p.token:
            if p.token == "{-#":
                _parse_metadata(p)
            elif p.token[0] in "#!":
                _parse_alias(p)
            else:
                p.op(top)
        p.scopes.finish()
        for loc, offset in p.written_locs:
            p.seek(offset)
            loc.written = p.location()
        return _module_of(top, p.loc(0))


def _module_of(top: ir.Block, loc: ir.Location) -> ir.Op:
    module_class = registry.op_class("builtin.module")
    if isinstance(top.first, module_class) and top.first is top.last:
        top.first.parent = None
        return top.first
    module = module_class.create(regions=[ir.region_of(top)])
    module.loc = loc
    return module


def _parse_alias(p: Parser) -> None:
    offset, name = p.offset, p.token
    if "." in name or name in p.aliases:
        raise p.error(
            f"the alias '{name}' is defined twice, or has a '.', which only dialects may use"
        )
    p.expect(name, "=")
    p.define_alias(name, p.attribute() if name[0] == "#" else p.type(), offset)


def _parse_metadata(p: Parser) -> None:
    def entry_name() -> str:
        if p.token and not p.at_keyword and not p.at_string:
            raise p.error("expected the name of an entry")
        return p.name()

    def entry(value: Callable[[str], object]) -> None:
        key = entry_name()
        p.expect(":")
        value(key)

    def section(name: str) -> None:
        if name not in ("dialect_resources", "external_resources"):
            raise p.error(f"a file has no metadata section '{name}'")
        p.delimited("{", lambda: entry(dialect if name == "dialect_resources" else external))

    def dialect(name: str) -> None:
        # No attribute can refer to another dialect's resources, so those are checked and dropped.
        resource = p.resource if name == "builtin" else ir.Resource
        p.delimited("{", lambda: blob(resource(entry_name())))

    def external(_: str) -> None:
        p.delimited("{", lambda: entry(lambda _: p.literal()))

    def blob(resource: ir.Resource) -> None:
        offset, data = p.hex_after(":")
        data = p.source.blobs.get(data, data) if p.source.blobs else data
        resource.alignment, resource.data = int.from_bytes(data[:4], "little"), memoryview(data)[4:]
        if len(data) < 4 or resource.alignment.bit_count() > 1:
            raise p.error(
                "a resource starts with its alignment: a power of two, in 4 bytes", offset
            )

    p.expect("{-#")
    if p.token != "#-}":
        p.separated(lambda: entry(section))
    p.expect("#-}")


def parse_type(text: str) -> ir.Type:
    p = AttributeParser(ir.Source(text))
    type = p.type()
    p.expect("")
    return type


def parse_attribute(text: str) -> ir.Attribute:
    p = AttributeParser(ir.Source(text))
    attribute = p.attribute()
    p.expect("")
    return attribute


def printer_for(root: ir.Op, style: Style) -> Printer:
    return Printer(root, style, custom_printer)


def print_op(op: ir.Op, **style: Any) -> str:
    """An op as a file of its own, in a `Style`. Custom form is only for IR that verifies."""
    with raised_recursion_limit(op.loc):
        p = printer_for(op, Style(**style))
        p.op(op)
        if names := p.show.better_names():
            p = printer_for(op, Style(**style))
            p.show.names = names
            p.op(op)
        top, bottom = (p.show.definitions(trailing=trailing) for trailing in (False, True))
        return top + "".join(p.pieces) + bottom + p.show.footer(style.get("longest_resource"))
