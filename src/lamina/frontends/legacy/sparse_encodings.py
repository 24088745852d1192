"""Sparse encodings as MLIR 14 to 17 wrote them: a list of level types, and an affine map."""

import re
from typing import TYPE_CHECKING, Any

from lamina import ir
from lamina.dialects.sparse_tensor import DimSlice, Encoding, Format, Level

if TYPE_CHECKING:
    from lamina.frontends.legacy.reader import Reader

_LEVEL_KEYS, _SLICE_KEYS = ("dimLevelType", "lvlTypes"), ("slice", "dimSlices")
#: The keys that hold affine maps, in the order in which the maps apply.
_MAP_KEYS = ("higherOrdering", "dimOrdering", "dimToLvl")
_WIDTH_KEYS = {
    "pointerBitWidth": "pos_width",
    "posWidth": "pos_width",
    "indexBitWidth": "crd_width",
    "crdWidth": "crd_width",
}
_KEYS = (*_LEVEL_KEYS, *_MAP_KEYS, *_WIDTH_KEYS, *_SLICE_KEYS)
_SPARSE_LEVEL = re.compile(r"(compressed|singleton|compressed_hi|loose_compressed)(_nu)?(_no)?")
_PLAIN_LEVELS = {
    "dense": Level(Format.DENSE),
    **dict.fromkeys(("compressed24", "block2_4"), Level(Format.STRUCTURED, n=2, m=4)),
}


def is_old(p: "Reader") -> bool:
    """Return whether the encoding body ahead has the old syntax, without consuming any input."""
    start = p.offset
    p.expect("<", "{")
    while p.token in ("posWidth", "crdWidth"):  # Both spellings have these.
        while p.advance() not in (",", ""):
            pass
    found = p.token in _KEYS
    p.seek(start)
    return found


def _parse_level(p: "Reader") -> Level:
    offset, name = p.offset, p.string()
    if name in _PLAIN_LEVELS:
        return _PLAIN_LEVELS[name]
    if not (match := _SPARSE_LEVEL.fullmatch(name.replace("-", "_"))):
        raise p.error(f"'{name}' is not a level type", offset)
    format = Format(match[1].replace("compressed_hi", "loose_compressed"))
    return Level(format, unique=not match[2], ordered=not match[3])


def parse_encoding(p: "Reader") -> Encoding:
    offset, given, maps = p.offset, dict[str, Any](levels=()), dict[str, ir.AffineMap]()

    def entry() -> None:
        key = p.one_of(_KEYS)
        p.expect("=")
        if key in _LEVEL_KEYS:
            given["levels"] = tuple(p.delimited("[", lambda: _parse_level(p)))
        elif key in _SLICE_KEYS:
            given["slices"] = tuple(p.delimited("[", lambda: DimSlice.parse_body(p)))
        elif key in _MAP_KEYS:
            maps[key] = p.attribute_of(ir.AffineMap)
        else:
            given[_WIDTH_KEYS[key]] = p.attribute_of(ir.IntegerAttr).value

    p.expect("<", "{")
    while p.token != "}":
        entry()
        if not p.accept(","):
            break
    p.expect("}", ">")
    first, *later = [maps[key] for key in _MAP_KEYS if key in maps] or [
        ir.AffineMap.identity(len(given["levels"]))
    ]
    for outer in later:
        if outer.dim_count != len(first.results):
            raise p.error("this encoding's ordering does not fit its levels", offset)
        first = outer.compose(first)
    return Encoding(dim_to_lvl=first, **given).checked(p, offset)
