"""Tokens, values and groups. Together they are called handles."""

from typing import Self

from lamina import ir
from lamina.spec import instance_of
from lamina.text import AttributeParser, DialectType


class TokenType(DialectType, name="async.token"):
    pass


class GroupType(DialectType, name="async.group"):
    pass


class ValueType(DialectType, name="async.value"):
    payload: ir.Type

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        payload = p.type()
        p.expect(">")
        return cls(payload)

    def body(self, show: ir.Show) -> str:
        return f"<{show(self.payload)}>"


TOKEN, GROUP = TokenType(), GroupType()
VALUE = instance_of("an async value", ValueType)
OUTCOME = instance_of("an async token or value", TokenType, ValueType)
HANDLE = instance_of("an async token, value or group", TokenType, ValueType, GroupType)


def payload_of(type: ir.Type) -> ir.Type | None:
    return type.payload if isinstance(type, ValueType) else None


def payloads(types: tuple[ir.Type, ...]) -> tuple[ir.Type, ...]:
    return tuple([type.payload for type in types if isinstance(type, ValueType)])
