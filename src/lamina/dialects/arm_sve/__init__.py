"""The arm_sve dialect."""

from lamina.dialects.arm_sve.intrinsics import BFMMLA, intrinsic
from lamina.dialects.arm_sve.ops import (
    SMMLA,
    UMMLA,
    USMMLA,
    ConvertFromSvbool,
    ConvertToSvbool,
    DupQLane,
    Masked,
    Product,
    PSel,
    Zip,
    ZipX2,
    ZipX4,
)
from lamina.dialects.arm_sve.types import PREDICATES, REGISTER, SVBOOL, as_svbool

__all__ = [
    "BFMMLA",
    "PREDICATES",
    "REGISTER",
    "SMMLA",
    "SVBOOL",
    "UMMLA",
    "USMMLA",
    "ConvertFromSvbool",
    "ConvertToSvbool",
    "DupQLane",
    "Masked",
    "PSel",
    "Product",
    "Zip",
    "ZipX2",
    "ZipX4",
    "as_svbool",
    "intrinsic",
]
