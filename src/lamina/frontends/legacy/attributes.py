"""Upgrades the attributes of ops in generic form, whose names or kinds have changed."""

from lamina import ir
from lamina.frontends.legacy.findings import Findings
from lamina.spec import OpDef, kinds
from lamina.spec.fields import AttrField
from lamina.spec.schema import SEGMENTS

_KEYS = {
    "operand_segment_sizes": SEGMENTS,
    "odsOperandSegmentSizes": SEGMENTS,
    "position": "static_position",
    "structIndices": "rawConstantIndices",
    "transp": "permutation",
    "type": "function_type",
}
_NUMBER_LISTS = (
    SEGMENTS,
    *("branch_weights", "case_operand_segments", "mask", "mask_dim_sizes", "permutation"),
    *("position", "rawConstantIndices", "reduction_dims", "static_high", "static_low"),
    *("static_offsets", "static_position", "static_sizes", "static_strides"),
)
#: The lists in which -1 used to mark a dynamic size.
_SIZES = ("static_high", "static_low", "static_sizes")
_SEGMENTS_FIELD = AttrField[object](kinds.I32_ARRAY)


def _numbers(attribute: ir.Attribute) -> list[int] | None:
    if isinstance(attribute, ir.DenseAttr):
        numbers = list(attribute.values())
    elif isinstance(attribute, ir.ArrayAttr):
        numbers = [getattr(element, "value", None) for element in attribute.elements]
    else:
        return None
    return numbers if all(isinstance(number, int) for number in numbers) else None


def _converted(key: str, field: AttrField[object], old: ir.Attribute) -> ir.Attribute | None:
    if key in _NUMBER_LISTS and (numbers := _numbers(old)) is not None:
        return field.encode([ir.DYNAMIC if n == -1 and key in _SIZES else n for n in numbers])
    names = kinds.array_of(kinds.STRING)
    if key == "iterator_types" and names.accepts(old):
        is_valid = set(names.decode(old)) <= {"parallel", "reduction"}
        return field.encode(names.decode(old)) if is_valid else None
    cases = getattr(field.kind.attribute_class, "cases", ())
    if key == "kind" and isinstance(old, ir.StringAttr):
        case = {"maxf": "maxnumf", "minf": "minnumf"}.get(old.value, old.value)
        return field.encode(case) if case in cases else None
    return None


def upgrade_attributes(
    cls: type[OpDef], given: dict[str, ir.Attribute], findings: Findings, loc: ir.Location
) -> dict[str, ir.Attribute]:
    schema, attrs = cls.schema, {}
    for old_key, attribute in given.items():
        key = _KEYS.get(old_key, old_key)
        # The memoized maps are only a cache, and are stale for ops whose loop order has changed.
        if key == "linalg.memoized_indexing_maps" or (key == SEGMENTS and not schema.has_segments):
            continue
        if old_key in schema.inherent or key not in schema.inherent:
            key = old_key
        elif key != old_key:
            findings.rename(old_key, key, loc)
        field = _SEGMENTS_FIELD if key == SEGMENTS else schema.props.get(key)
        if (
            field
            and not field.kind.accepts(attribute)
            and (new := _converted(key, field, attribute))
        ):
            findings.add(f"this form of '{key}'", field.kind.description, loc)
            attribute = new
        attrs[key] = attribute
    map = attrs.get("permutation_map")
    if "in_bounds" in schema.props and "in_bounds" not in attrs and isinstance(map, ir.AffineMap):
        findings.add("a transfer without 'in_bounds'", "a flag for each dimension", loc)
        attrs["in_bounds"] = ir.ArrayAttr((ir.FALSE,) * len(map.results))
    if isinstance(sizes := attrs.get(SEGMENTS), ir.DenseArrayAttr):
        added = (0,) * (len(schema.operands) - len(sizes.values))
        attrs[SEGMENTS] = sizes.replace(values=sizes.values + added)
    return attrs
