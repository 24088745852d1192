"""The token type, memory spaces, mappings of loops to processors, and compiled objects."""

from typing import Self

from lamina import ir
from lamina.dialects._records import Entry, Record, attribute
from lamina.text import AttributeParser, DialectAttr, DialectType, EnumAttr

AXES = ("x", "y", "z")
_PROCESSORS = (*(f"{level}_{axis}" for level in ("block", "thread") for axis in AXES), "sequential")


class TokenType(DialectType, name="gpu.async.token"):
    pass


class AddressSpace(EnumAttr, name="gpu.address_space"):
    cases = ("global", "workgroup", "private")


TOKEN = TokenType()
GLOBAL, WORKGROUP, PRIVATE = map(AddressSpace, AddressSpace.cases)
#: Other names for the spaces: NVIDIA's numbers, and SPIR-V's storage classes.
_SPACES = {3: WORKGROUP, "Workgroup": WORKGROUP, 5: PRIVATE, "Function": PRIVATE}


def address_space(type: ir.Type) -> AddressSpace:
    """Where a memref's elements are."""
    space = getattr(type, "memory_space", None)
    if isinstance(space, AddressSpace):
        return space
    return _SPACES.get(getattr(space, "value", 0), GLOBAL)


class Dimension(EnumAttr, name="gpu.dim"):
    cases, bracketed = AXES, False


class ReductionKind(EnumAttr, name="gpu.all_reduce_op"):
    cases = (
        *("add", "mul", "minui", "minsi", "minnumf", "maxui", "maxsi", "maxnumf"),
        *("and", "or", "xor", "minimumf", "maximumf"),
    )
    bracketed = False


class ShuffleMode(EnumAttr, name="gpu.shuffle_mode"):
    cases, bracketed = ("xor", "up", "down", "idx"), False


class BroadcastKind(EnumAttr, name="gpu.broadcast"):
    cases, bracketed = ("first_active_lane", "specific_lane"), False


class _Mapping(EnumAttr):
    cases = (*AXES, *(f"linear_dim_{number}" for number in range(10)))


class BlockMapping(_Mapping, name="gpu.block"):
    pass


class WarpgroupMapping(_Mapping, name="gpu.warpgroup"):
    pass


class WarpMapping(_Mapping, name="gpu.warp"):
    pass


class ThreadMapping(_Mapping, name="gpu.thread"):
    pass


class LaneMapping(_Mapping, name="gpu.lane"):
    pass


class MemorySpaceMapping(EnumAttr, name="gpu.memory_space"):
    cases = AddressSpace.cases


class LoopMapping(Record, name="gpu.loop_dim_map"):
    entries = {
        "processor": Entry(lambda p: p.one_of(_PROCESSORS)),
        **dict.fromkeys(
            ("map", "bound"),
            Entry(
                AttributeParser.affine_map_or_set,
                text=lambda map: str(map).removeprefix("affine_map<")[:-1],
            ),
        ),
    }


class SelectObject(DialectAttr, name="gpu.select_object"):
    """Picks one of a binary's objects, by its number or its target."""

    choice: ir.Attribute | None = None

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        if not p.accept("<"):
            return cls(None)
        choice = p.attribute()
        p.expect(">")
        return cls(choice)

    def body(self, show: ir.Show) -> str:
        return f"<{show(self.choice)}>" if self.choice else ""


class Object(DialectAttr, name="gpu.object"):
    """A module's code for one target."""

    target: ir.Attribute
    format: str
    code: str
    properties: ir.DictAttr | None = None

    @classmethod
    def parse_body(cls, p: AttributeParser) -> Self:
        p.expect("<")
        target, properties, format = p.attribute(), None, "fatbin"
        p.expect(",")
        if p.accept("properties"):
            p.expect("=")
            properties = attribute(ir.DictAttr).parse(p)
            p.expect(",")
        if not p.at_string:
            format = p.one_of(("offload", "assembly", "bin", "fatbin"))
            p.expect("=")
        code = p.string()
        p.expect(">")
        return cls(target, format, code, properties)

    def body(self, show: ir.Show) -> str:
        properties = f"properties = {show(self.properties)}, " if self.properties else ""
        format = f"{self.format} = " * (self.format != "fatbin")
        return f"<{show(self.target)}, {properties}{format}{ir.quote(self.code)}>"
