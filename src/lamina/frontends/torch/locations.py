"""The line of the model's own Python that a node came from."""

import re
from functools import lru_cache

from torch.fx import Node

from lamina import ir
from lamina.ir.location import FileLoc

_FRAME = re.compile(r'File "(.*)", line (\d+)')
#: Matches PyTorch's own frames. It does not use the local install path, since a saved model may
#: name the files of another machine.
_OF_TORCH = re.compile(r"-packages[/\\]torch[/\\]|^<")


@lru_cache(4096)
def _innermost(trace: str) -> ir.Location:
    frames = _FRAME.findall(trace)
    own = [frame for frame in frames if not _OF_TORCH.search(frame[0])] or frames
    return FileLoc(own[-1][0], int(own[-1][1]), 1) if own else ir.UNKNOWN


def location_of(node: Node) -> ir.Location:
    return _innermost(node.meta.get("stack_trace") or "")
