"""Of the nvvm dialect, the attribute that names the NVIDIA processor to compile a module for."""

from lamina import ir
from lamina.dialects._records import Record, attribute, boolean, integer, string

TRIPLE = "nvptx64-nvidia-cuda"


class Target(Record, name="nvvm.target"):
    may_be_bare = True
    entries = {
        "O": integer(2),
        "triple": string(TRIPLE),
        "chip": string("sm_50"),
        "features": string(""),
        "flags": attribute(ir.DictAttr),
        "link": attribute(ir.ArrayAttr),
        "verifyTarget": boolean(True),
    }
